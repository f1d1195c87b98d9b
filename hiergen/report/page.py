"""Write the report: index.html, which needs no other file, and figures/ and tables/ beside it."""

import base64
import os
import re
from collections import Counter
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

import jinja2

from hiergen import files
from hiergen.errors import InputError
from hiergen.papers.paper import papers
from hiergen.records import StoredRecord
from hiergen.report import figures, tables
from hiergen.report.markup import TextTable
from hiergen.report.results import Study, read_sweeps, studies_of
from hiergen.report.verdicts import verdicts
from hiergen.run.listing import ListedRun
from hiergen.spreadsheets import csv_text

LISTING = "report.json"


class Written(StoredRecord):
    files: list[str] = []


def report(*folders: str | Path, out: str | Path | None = None) -> Path:
    """Report on one or more sweeps, whole or half done, and return the path of the page.

    Each folder needs only its CSV files. `out` is by default `report` inside the first.
    """
    if not folders:
        raise InputError("name at least one sweep folder")
    runs = read_sweeps([Path(folder) for folder in folders])
    out = Path(out) if out else Path(folders[0], "report")
    title = ", ".join(Path(folder).resolve().name for folder in folders)
    with figures.style():
        _write(out, _rendered(title, runs, studies_of(runs)))
    return out / "index.html"


def _rendered(title: str, runs: list[ListedRun], studies: list[Study]) -> dict[str, bytes]:
    """Each file, in memory: matplotlib's PDF writer hides a failed write behind its own error."""
    names: Counter[str] = Counter()
    made: dict[str, bytes] = {}

    def file_name(kind: str, name: str) -> str:
        stem = f"{kind}/" + re.sub(r"\W+", "-", name.lower()).strip("-")
        names[stem] += 1
        return stem if names[stem] == 1 else f"{stem}-{names[stem]}"

    def saved_tables(*candidates: TextTable) -> list[TextTable]:
        kept = [table for table in candidates if table.rows]
        for table in kept:
            name = file_name("tables", table.name)
            made[f"{name}.csv"] = csv_text(table.header, table.rows).encode()
            made[f"{name}.md"] = table.markdown().encode()
            made[f"{name}.tex"] = table.latex().encode()
        return kept

    def saved_plot(plot: figures.Plot) -> dict[str, object]:
        name = file_name("figures", plot.name)
        plot.figure.savefig(pdf := BytesIO(), format="pdf", metadata={"CreationDate": None})
        plot.figure.savefig(png := BytesIO(), format="png", dpi=160)
        made[f"{name}.pdf"], made[f"{name}.png"] = pdf.getvalue(), png.getvalue()
        return {
            "caption": plot.caption,
            "png": base64.b64encode(png.getvalue()).decode(),
            "width": round(100 * plot.figure.get_figwidth()),
        }

    sections = [
        {
            "title": study.title,
            "plots": [saved_plot(plot) for plot in figures.plots(study)],
            "tables": saved_tables(
                tables.overview(study), tables.doses(study), tables.typical_errors(study)
            ),
            "details": saved_tables(tables.statistics(study), tables.comparisons(study)),
            "see_structure": sorted(
                {
                    c.arch
                    for c in study.conditions
                    if getattr(c.provenance.model, "sees_structure", 0)
                }
            ),
        }
        for study in studies
    ]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("page.html.jinja").render(
        title=title,
        statuses=Counter(run.status for run in runs),
        fast=any(study.recipe == "fast" for study in studies),
        sections=sections,
        papers=saved_tables(
            *(verdicts(paper, studies) for paper in papers()), *tables.beside_the_papers(studies)
        ),
        appendix=saved_tables(
            tables.unfinished(runs), tables.grid_choices(runs), tables.provenance(runs)
        ),
    )
    return made | {"index.html": page.encode()}


def _write(out: Path, made: dict[str, bytes]) -> None:
    """Replace an earlier report's files, and no others; if one cannot be written, replace none."""
    present = files.contents(out)
    listed = Written.read(out / LISTING).files if LISTING in present else []
    earlier = {name for name in listed if not (out / name).is_symlink()}
    if clashes := [name for name in made.keys() - earlier if os.path.lexists(out / name)]:
        raise InputError(
            "was not written by an earlier report; choose another --out", out / min(clashes)
        )
    with ExitStack() as all_or_none:
        for name, content in made.items():
            all_or_none.enter_context(files.whole_file(out / name)).write_bytes(content)
        Written(format=Written.FORMAT, files=sorted({*made, *earlier})).write(out / LISTING)
    for name in earlier.intersection(present) - made.keys():
        (out / name).unlink()
    Written(format=Written.FORMAT, files=sorted(made)).write(out / LISTING)
