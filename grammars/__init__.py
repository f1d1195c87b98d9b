"""What is to be learned. These names are all that a task module needs."""

from hiergen.grammars.catalog import load_task, task_names
from hiergen.grammars.language import Language, blocks, forced_after
from hiergen.grammars.task import Diagnostic, Table, Task, construction, first_word, whole_output
from hiergen.grammars.trees import (
    Tokens,
    Tree,
    align,
    children,
    depth,
    end_with,
    find_all,
    front,
    path,
    position,
    substitute,
)

__all__ = [
    "Diagnostic",
    "Language",
    "Table",
    "Task",
    "Tokens",
    "Tree",
    "align",
    "blocks",
    "children",
    "construction",
    "depth",
    "end_with",
    "find_all",
    "first_word",
    "forced_after",
    "front",
    "load_task",
    "path",
    "position",
    "substitute",
    "task_names",
    "whole_output",
]
