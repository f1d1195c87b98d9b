"""What `hiergen inspect` found, as its result.json keeps it."""

from hiergen.records import Record

Cells = dict[str, str | int | float | None]  # one row of a table, by column


class Inspection(Record):
    """One analysis of a model's insides. The result's `by` says which."""

    split: str
    n: int  # the rows of that split which it rests on
    findings: list[str]
    caption: str  # of its figure
    table: list[Cells]  # the rows of its CSV file
