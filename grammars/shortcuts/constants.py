"""The simplest family of shortcuts: one answer for every row. It needs no choice of a word."""

from collections.abc import Hashable

from hiergen.grammars.task import Probe, name_of


def describe_constant(answer: Hashable, probe: Probe) -> str:
    """Name the rule in whose every output the probe finds this answer: 'always "some"'."""
    parts = answer if isinstance(answer, tuple) else (answer,)
    text = " ".join(map(str, parts))
    if all(isinstance(part, str) for part in parts):
        return f'always "{text}"'
    return f"always {text} by the probe {name_of(probe)}"
