"""The command that turns results into a page, figures and tables."""

from pathlib import Path
from typing import Annotated

import typer

from hiergen.cli import display
from hiergen.cli.options import Result


def report(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="Sweep folders, or folders of their CSV files."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The folder to write; by default DIR/report.")
    ] = None,
) -> Result:
    """Write figures, tables and one HTML page for a sweep.

    Example: hiergen report runs/pf
    """
    from hiergen.report.page import report

    return Result({"file": str(report(*folders, out=out))}, display.written)
