"""The papers' numbers, in per cent, and which of our conditions they can be set beside."""

from functools import cache
from pathlib import Path

from hiergen.grammars.catalog import load_task
from hiergen.report.results import Condition, Measure, Study
from hiergen.spreadsheets import read_csv

# Options that leave the experiment the paper's. The thesis searched over rate and width.
NEUTRAL = {
    "marker",
    "punctuation",
    "controlled",
    "validate_every",
    "data_seed",
    "precision",
    "device",
    "threads",
    "curve_every",
    "curve_rows",
}
NEUTRAL_IN_THESIS = {"lr", "width", "positions"}


@cache
def published_values() -> list[dict[str, str]]:
    return read_csv(Path(__file__).with_name("published.csv"), ())


def is_comparable(value: dict[str, str], study: Study, condition: Condition) -> bool:
    options = condition.runs[0].options
    if (value["task"], value["arch"]) != (study.task, condition.arch):
        return False
    if not options.keys() <= NEUTRAL | (
        NEUTRAL_IN_THESIS if value["metric"] == "accuracy" else set()
    ):
        return False
    return not value["positions"] or value["positions"] == options.get(
        "positions", getattr(load_task(study.task), "positions", None)
    )


def published(study: Study, condition: Condition, measure: Measure) -> dict[str, str] | None:
    fitting = (v for v in published_values() if (v["split"], v["metric"]) == measure)
    return next((value for value in fitting if is_comparable(value, study, condition)), None)
