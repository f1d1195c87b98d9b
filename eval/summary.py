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

    setup: str = ""
    accuracy: float | None = None
    by_length: dict[str, Json] = {}
    first_error: dict[str, int] = {}

    normalised: dict[str, dict[str, int]] = {}
    warnings: list[str] = []

    @property
    def metrics(self) -> dict[str, float]:
        """Its numbers and categories, flat."""
        numbers = {key: value for key in NUMERIC_KEYS if (value := getattr(self, key)) is not None}
        return numbers | (self.categories or {})

    @property
    def overall(self) -> float:
        return self.accuracy or self.exact_match or 0.0
