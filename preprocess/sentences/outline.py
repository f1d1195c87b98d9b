"""Put a sentence task into words, from the docstrings of its functions."""

from collections.abc import Iterable
from contextlib import suppress

from hiergen.errors import InputError
from hiergen.grammars.reading import Reading
from hiergen.grammars.task import Rule, Task, name_of
from hiergen.preprocess.outline import (
    Outline,
    RuleOutline,
    RuleRole,
    description_of,
    first_paragraph,
    name_in_words,
    probe_in_words,
)

CANDIDATES = 12  # the example is the shortest of so many held-out sentences


def outline_of(task: Task, setup: str, readings: Iterable[Reading]) -> Outline:
    """Return the outline of a task. Its example is one of the `readings`."""
    source = ""
    outputs: dict[str, str] = {}
    with suppress(InputError):  # a grammar may serve only to parse a file, and yield no sentence
        source, outputs = _example(task, readings)
    rules = [
        RuleOutline(
            name=name_of(rule),
            role=_role_of(rule, task),
            description=description_of(rule),
            output=outputs.get(name_of(rule), ""),
        )
        for rule in task.rules
    ]
    return Outline(
        description=first_paragraph(task.description),
        setup=setup,
        source=source,
        rules=rules,
        has_training=not task.pairs_only,
        holdout=_holdout_of(task),
        has_copies=task.identity_marker is not None,
        probe=probe_in_words(task.probe),
        has_choice=task.choice is not None,
        subsets={name_of(subset): description_of(subset) for subset in task.subsets},
    )


def _holdout_of(task: Task) -> str:
    if task.holdout is None:
        return ""
    return description_of(task.holdout) or name_in_words(task.holdout)


def _role_of(rule: Rule, task: Task) -> RuleRole:
    if rule is task.target:
        return "target"
    return "rival" if rule in task.rivals else "diagnostic"


def _example(task: Task, readings: Iterable[Reading]) -> tuple[str, dict[str, str]]:
    """Return a short sentence such as GEN has, and each rule's output for it."""
    candidates = []
    for reading in readings:
        if reading.held_out and reading.decisive and reading.meets(task.narrow):
            candidates.append(reading)
        if len(candidates) == CANDIDATES:
            break
    if not candidates:
        return "", {}
    shortest = min(candidates, key=lambda reading: len(reading.words))
    outputs = {name_of(rule): " ".join(shortest.output(rule)) for rule in task.rules}
    return " ".join(shortest.words), outputs
