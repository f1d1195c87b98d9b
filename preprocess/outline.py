"""A task in words, with one example. A result keeps it, so that a report needs no task module."""

import inspect
import re
from collections.abc import Callable
from typing import Any, Literal

from hiergen.grammars.task import name_of
from hiergen.records import Record

RuleRole = Literal["target", "rival", "diagnostic"]
# The words that a probe's docstring has for programmers, around those that say what it finds.
FOR_PROGRAMMERS = re.compile(r"^(?:Returns?,? |A probe: |The default probe: )|, or None\b.*")


class RuleOutline(Record):
    """One of a task's rules."""

    name: str
    role: RuleRole
    description: str
    output: str  # for the outline's source


class Outline(Record):
    """What a task asks of a model. A sentence task and a formal language each fill some fields."""

    description: str
    setup: str
    has_training: bool = True
    source: str = ""  # a held-out sentence, or a small member; empty if none could be drawn

    rules: list[RuleOutline] = []
    holdout: str = ""  # empty if a sentence is held out wherever a rival disagrees
    probe: str = ""
    has_copies: bool = False  # whether some rows only copy their sentence
    has_choice: bool = False  # without one, a verdict searches for no surface rules
    subsets: dict[str, str] = {}  # the description of each

    demand: str = ""  # what a model of a formal language must do, in a sentence
    output: str = ""  # the right one for the source
    sizes: tuple[int, int] | None = None  # the least and the greatest in training


def first_paragraph(text: str) -> str:
    """Return the text up to its first blank line, on one line."""
    return " ".join(text.strip().partition("\n\n")[0].split())


def description_of(function: Callable[..., Any]) -> str:
    """Return the first paragraph of a function's docstring, without its full stop, or else ""."""
    is_function = inspect.isfunction(function)  # another callable has the docstring of its class
    text = inspect.getdoc(function) if is_function else None
    return first_paragraph(text or "").removesuffix(".")


def name_in_words(function: Callable[..., Any]) -> str:
    """Return what stands in for a missing docstring: "subject is modified", from the name."""
    return name_of(function).replace("-", " ")


def probe_in_words(probe: Callable[..., Any]) -> str:
    """Return what a probe looks at, such as "the output's first word"."""
    return FOR_PROGRAMMERS.sub("", description_of(probe)) or name_in_words(probe)
