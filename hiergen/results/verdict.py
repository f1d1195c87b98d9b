"""A verdict as a score or a result holds it. `hiergen.eval.verdict` reaches it."""

from typing import Literal

from hiergen.records import Record

VerdictKind = Literal["target", "undecided", "rival", "surface", "none"]
FAR_BELOW = 0.2  # a `whole` that falls so far short of `fit` is always mentioned


class PartingRow(Record):
    """A row on which some rule and the target differ, with what the model did there."""

    source: str
    target: str
    rule: str
    output: str | None  # the rule's, unless it is a constant or finds no word to take
    prediction: str


class Verdict(Record):
    """Which rule a model follows. docs/verdicts.md says what each field means."""

    kind: VerdictKind
    rule: str | None  # this and the two shares are None if there are too few rows to name any
    fit: float | None
    whole: float | None
    not_excluded: list[str]
    text: str
    examples: list[PartingRow] = []

    @property
    def is_seldom_whole(self) -> bool:
        """Whether the model often makes the rule's choice without giving the rule's output."""
        return (self.fit or 0) - (self.whole or 0) > FAR_BELOW
