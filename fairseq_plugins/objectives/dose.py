"""A dataset's dose of disambiguating rows, all of which training must see.

Valid holds no such rows, so it cannot tell whether the model has met them. No validation therefore
has a say until the first epoch is over, or the budget, if that ends sooner. In the second case the
whole dose is dealt among the batches that the budget has room for.
"""

from pathlib import Path

from hiergen.errors import InputError
from hiergen.preprocess.manifest import Manifest

VERSION = 2  # under version 1, training could end before it had seen the whole dose


def dose_rows(binaries: Path) -> list[int]:
    """Return the numbers of the dose's rows in train, from 0, if these are a dataset's binaries."""
    manifest = Manifest.of_binaries(binaries)
    return [line - 1 for line in manifest.dose_lines] if manifest else []


def require_room(dose: int, rows_in_budget: int) -> None:
    """Refuse a budget that ends before the model could have seen each row of the dose once."""
    if dose > rows_in_budget:
        raise InputError(
            f"the dose has {dose:,} rows, and training would end after {rows_in_budget:,} rows; "
            "allow more updates, or choose a smaller --dose"
        )
