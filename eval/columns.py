"""The columns of the CSV files that sweeps write and reports read. docs/formats.md describes them."""

from pathlib import Path

from hiergen.errors import InputError
from hiergen.spreadsheets import read_csv

FORMAT = 1
KEYS = ("task", "arch", "recipe", "seed")
SCORE_COLUMNS = ("split", "metric", "value")
CURVE_COLUMNS = ("update", *SCORE_COLUMNS)
FACTS = (
    "status",
    "valid_loss",
    "updates",
    "stopped",
    "cpu_seconds",
    "signature",
    "device",
    "precision",
)
RUN_COLUMNS = (
    "selected",
    *FACTS,
    "target",
    "versions",
    "options",
    "grid",
    "run",
    "error",
    "format",
)
LEARNED = 0.95  # below this TEST score, a GEN score says little


def read_runs(file: Path) -> list[dict[str, str]]:
    runs = read_csv(file, (*KEYS, *RUN_COLUMNS))
    if any(run["format"] != str(FORMAT) for run in runs):
        raise InputError(
            f"is not in format {FORMAT}, which this release reads; upgrade hiergen", file
        )
    return runs
