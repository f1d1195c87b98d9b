"""A score object, of a split or of a subset. docs/scoring.md says what each key means."""

from pydantic import ConfigDict

from hiergen.grammars.task import NUMERIC_KEYS
from hiergen.records import Json, Record

LEARNED = 0.95  # below this TEST score, a GEN score says little


class Summary(Record):
    model_config = ConfigDict(extra="allow")  # a task's tables, under their own names
    task: str
    signature: str
    n: int

    exact_match: float | None = None
    first_word: float | None = None
    categories: dict[str, float] | None = None
    bleu: float | None = None
    chrf: float | None = None
    grammar: str = ""
    unparsed: int = 0
    indistinguishable: dict[str, float] = {}
    subsets: dict[str, "Summary"] = {}

    log_odds: float | None = None
    chosen: dict[str, float] = {}
    transformed_match: float | None = None
    unasked: int = 0
    extracted: int = 0
    unclear: int = 0

    setup: str = ""
    accuracy: float | None = None
    by_length: dict[str, Json] = {}
    first_error: dict[str, int] = {}

    intervals: dict[str, list[float]] = {}
    normalised: dict[str, dict[str, int]] = {}
    warnings: list[str] = []

    @property
    def metrics(self) -> dict[str, float]:
        """Its numbers and categories, flat."""
        keys = (*NUMERIC_KEYS, "log_odds")
        numbers = {key: value for key in keys if (value := getattr(self, key)) is not None}
        return numbers | (self.categories or {})

    @property
    def further_metrics(self) -> dict[str, float]:
        """What qualifies the metrics. Each name has a slash, which no category's can."""
        groups = {
            "indistinguishable": self.indistinguishable,
            "chosen": self.chosen,
            "rows": {
                key: n for key in ("unasked", "extracted", "unclear") if (n := getattr(self, key))
            },
        }
        if self.transformed_match is not None:
            groups["transformed"] = {"exact_match": self.transformed_match}
        return {f"{group}/{k}": v for group, values in groups.items() for k, v in values.items()}

    @property
    def overall(self) -> float:
        return self.accuracy or self.exact_match or 0.0
