"""Write the report: index.html, which needs no other file, and figures/ and tables/ beside it."""

import base64
import re
import shutil
from collections import Counter
from pathlib import Path

import jinja2

from hiergen import files
from hiergen.errors import InputError
from hiergen.records import StoredRecord
from hiergen.report import figures, tables
from hiergen.report.markup import TextTable
from hiergen.report.results import Study, read_sweeps, studies_of
from hiergen.run.listing import ListedRun
from hiergen.spreadsheets import write_csv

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
    with files.scratch_folder() as scratch, figures.style():
        _write(
            scratch,
            ", ".join(Path(folder).resolve().name for folder in folders),
            runs,
            studies_of(runs),
        )
        _move_in(scratch, out)
    return out / "index.html"


def _write(folder: Path, title: str, runs: list[ListedRun], studies: list[Study]) -> None:
    names: Counter[str] = Counter()

    def file_name(kind: str, name: str) -> str:
        stem = f"{kind}/" + re.sub(r"\W+", "-", name.lower()).strip("-")
        names[stem] += 1
        return stem if names[stem] == 1 else f"{stem}-{names[stem]}"

    def saved_tables(*candidates: TextTable) -> list[TextTable]:
        kept = [table for table in candidates if table.rows]
        for table in kept:
            name = file_name("tables", table.name)
            write_csv(
                folder / f"{name}.csv",
                table.header,
                table.rows,
            )
            files.write_text(folder / f"{name}.md", table.markdown())
            files.write_text(folder / f"{name}.tex", table.latex())
        return kept

    def saved_plot(plot: figures.Plot) -> dict[str, object]:
        name = file_name("figures", plot.name)
        (folder / "figures").mkdir(exist_ok=True)
        plot.figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
        plot.figure.savefig(folder / f"{name}.png", dpi=160)
        png = base64.b64encode((folder / f"{name}.png").read_bytes()).decode()
        return {
            "caption": plot.caption,
            "png": png,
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
        papers=saved_tables(*tables.beside_the_papers(studies)),
        appendix=saved_tables(
            tables.unfinished(runs), tables.grid_choices(runs), tables.provenance(runs)
        ),
    )
    files.write_text(folder / "index.html", page)


def _move_in(scratch: Path, out: Path) -> None:
    """Replace an earlier report's files, and no others."""
    new, present = files.contents(scratch), set(files.contents(out))
    earlier = set(Written.read(out / LISTING).files if LISTING in present else [])
    if clashes := (present - earlier) & set(new):
        raise InputError(
            "was not written by an earlier report; choose another --out", out / min(clashes)
        )
    Written(format=Written.FORMAT, files=sorted({*new, *earlier})).write(out / LISTING)
    for name in new:
        with files.whole_file(out / name) as target:
            shutil.copyfile(scratch / name, target)
    for name in (earlier & present) - set(new):
        (out / name).unlink()
    Written(format=Written.FORMAT, files=new).write(out / LISTING)
