"""Tasks and their grammars: what a model is to learn.

The names below are all that a task module needs to import.
"""

from hiergen.grammars.alignment import align
from hiergen.grammars.catalog import load_task, task_names
from hiergen.grammars.language import Language, blocks, forced_after
from hiergen.grammars.task import (
    Choice,
    Diagnostic,
    Table,
    Task,
    first_word,
    grammatical,
    whole_output,
)
from hiergen.grammars.trees import (
    Tokens,
    Tree,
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
    "Choice",
    "Diagnostic",
    "Language",
    "Table",
    "Task",
    "Tokens",
    "Tree",
    "align",
    "blocks",
    "children",
    "depth",
    "end_with",
    "find_all",
    "first_word",
    "forced_after",
    "front",
    "grammatical",
    "load_task",
    "path",
    "position",
    "substitute",
    "task_names",
    "whole_output",
]
