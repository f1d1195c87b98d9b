"""The command that turns results into findings, figures and tables."""

from pathlib import Path
from typing import Annotated

import typer

from hiergen.cli.display.files import print_report
from hiergen.cli.outcome import Outcome
from hiergen.errors import InputError


def report(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="DIR...", help="Sweep folders and result folders, in any mixture."),
    ],
    out: Annotated[
        Path | None, typer.Option(help="The folder to write; by default DIR/report.")
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SUBSET",
            help="Add GEN on this subset's rows; construction is every subset, and length a table.",
        ),
    ] = None,
    name: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Your name for an architecture, label or condition."),
    ] = None,
) -> Outcome:
    """Say what was found, and write one HTML page, with figures and tables for a paper.

    Example: hiergen report runs/pf runs/gpt2 --by subject-gap --name hg_gru=Baseline
    """
    from hiergen.report.writing import write_report

    new_names = dict(_parse_renaming(text) for text in name or ())
    written = write_report(folders, out, by or (), new_names)
    payload = {
        "file": str(written.page),
        "findings": written.findings,
        "warnings": written.problems,
    }
    return Outcome(payload, print_report)


def _parse_renaming(text: str) -> tuple[str, str]:
    """Split OLD=NEW at its last "=", since an old name may hold one: "hg_gru, dose=200"."""
    old, _, new = text.rpartition("=")
    if not old.strip() or not new.strip():
        raise InputError(f'--name "{text}" should look like hg_gru=Baseline')
    return old.strip(), new.strip()
