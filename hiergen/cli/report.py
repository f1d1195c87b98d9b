"""The command that turns results into findings, figures and tables."""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from hiergen.cli import display
from hiergen.cli.options import Payload, Result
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
) -> Result:
    """Say what was found, and write one HTML page, with figures and tables for a paper.

    Example: hiergen report runs/pf runs/gpt2 --by subject-gap --name hg_gru=Baseline
    """
    from hiergen.report.page import write_report

    written = write_report(folders, out, by or (), dict(map(_renaming, name or ())))
    found = {"file": str(written.page), "findings": written.findings, "warnings": written.problems}
    return Result(found, _show)


def _renaming(text: str) -> tuple[str, str]:
    """At the last =, since a condition is spelt like "hg_gru, dose=200"."""
    old, _, new = text.rpartition("=")
    if not (old.strip() and new.strip()):
        raise InputError(f'--name "{text}" should look like hg_gru=Baseline')
    return old.strip(), new.strip()


def _show(payload: Payload) -> None:
    for title, sentences in payload["findings"].items():
        text = textwrap.wrap(" ".join(sentences), 96, break_on_hyphens=False)
        print(title, *(f"  {line}" for line in text), sep="\n")
    display.written(payload)
