"""Plain tables, and the numbers in their cells. Nothing is ever cut to fit the terminal."""

from collections.abc import Iterable, Sequence

from hiergen.shares import percent

MISSING = "-"  # the cell of a number that does not exist
INDENT = "  "

Row = Sequence[object]


def print_table(header: Sequence[str], rows: Iterable[Row], text_columns: int = 1) -> None:
    """Print a table whose first `text_columns` are aligned left, and whose numbers right."""
    number_columns = len(header) - text_columns
    _print_columns([header, *rows], ["left"] * text_columns + ["right"] * number_columns)


def print_labelled(rows: Iterable[tuple[str, object]]) -> None:
    """Print pairs of a label and a text, in two columns without a header."""
    _print_columns(rows, ["left", "left"])


def _print_columns(rows: Iterable[Row], alignments: list[str]) -> None:
    from tabulate import tabulate

    cells = [[f"{INDENT}{first}", *map(str, rest)] for first, *rest in rows]
    table = tabulate(
        cells,
        tablefmt="plain",
        colalign=alignments,
        disable_numparse=True,
        preserve_whitespace=True,
    )
    print(table)


def share_cell(share: float | None) -> str:
    """Write a share as a percentage, or a dash if there is none."""
    if share is None:
        return MISSING
    return percent(share)


def count_cell(count: int | None) -> str:
    """Write a count with commas between its thousands, or a dash if there is none."""
    if count is None:
        return MISSING
    return f"{count:,}"


def points_cell(points: float) -> str:
    """Write a score from 0 to 100, such as BLEU, with the decimals of a percentage."""
    return percent(points / 100).removesuffix("%")
