"""A score object, of a split or of a subset. docs/scoring.md says what each key means."""

from collections.abc import Mapping

from pydantic import ConfigDict

from hiergen.grammars.task import FOIL, NUMERIC_KEYS
from hiergen.options.evaluation import DECODING
from hiergen.provenance import Provenance
from hiergen.records import Json, Record
from hiergen.results.verdict import Verdict

LEARNED = 0.95  # below this TEST score, a GEN score says little
TRANSFORMED = "transformed/exact_match"
UNDER_MIX = "mix/exact_match"
COUNTING = "baseline/counting"


class Summary(Record):
    """The scores of some rows. A sentence task and a formal language each fill some of the fields."""

    model_config = ConfigDict(extra="allow")  # a task's tables, under their own names
    task: str
    signature: str
    n: int

    exact_match: float | None = None
    first_word: float | None = None
    categories: dict[str, float] | None = None
    agreement: dict[str, float] | None = None
    verdict: Verdict | None = None
    folder_verdict: Verdict | None = None  # over all the splits that `score --out` has kept
    bleu: float | None = None
    chrf: float | None = None
    grammar: str = ""
    unparsed: int = 0
    decidable: int = 0
    indistinguishable: dict[str, float] = {}
    subsets: dict[str, "Summary"] = {}

    log_odds: float | None = None
    chosen: dict[str, float] = {}
    transformed_match: float | None = None
    mix_match: float | None = None
    unasked: int = 0
    trained_on: int = 0
    extracted: int = 0
    unclear: int = 0

    setup: str = ""
    accuracy: float | None = None
    counting_baseline: float | None = None
    by_length: dict[str, Json] = {}
    first_error: dict[str, int] = {}

    intervals: dict[str, list[float]] = {}
    normalised: dict[str, dict[str, int]] = {}
    warnings: list[str] = []

    @property
    def metrics(self) -> dict[str, float]:
        """Its numbers and its categories' shares, by name."""
        numbers = {key: getattr(self, key) for key in (*NUMERIC_KEYS, "log_odds")}
        known = {key: value for key, value in numbers.items() if value is not None}
        return known | (self.categories or {})

    @property
    def further_metrics(self) -> dict[str, float]:
        """The figures that qualify the metrics. Each name has a slash, which no category's can."""
        further = {f"indistinguishable/{rule}": n for rule, n in self.indistinguishable.items()}
        further |= {f"chosen/{rule}": share for rule, share in self.chosen.items()}
        further |= {f"agreement/{rule}": share for rule, share in (self.agreement or {}).items()}
        if self.counting_baseline is not None:
            further[COUNTING] = self.counting_baseline
        for count in ("decidable", "unasked", "trained_on", "extracted", "unclear"):
            if getattr(self, count):
                further[f"rows/{count}"] = getattr(self, count)
        if self.transformed_match is not None:
            further[TRANSFORMED] = self.transformed_match
        if self.mix_match is not None:
            further[UNDER_MIX] = self.mix_match
        return further


def learning_score(test: Mapping[str, float], provenance: Provenance) -> float | None:
    """Return the one of TEST's metrics that says whether the model learned the task, if one does.

    The rules agree on TEST, so the few rows that offer a choice among them are no sample of it,
    unless each transformed row has a foil.
    """
    asking = provenance.asking
    chose_among_rules = asking and asking.by != DECODING and "candidates" not in asking.options
    if chose_among_rules and test.get("rows/unasked") and f"chosen/{FOIL}" not in test:
        return None
    for metric in (TRANSFORMED, UNDER_MIX, "exact_match", "accuracy"):
        if metric in test:
            return test[metric]
    return None
