"""Rewrite the docs' tables and figures from experiments/results/: `make results`.

In a page, whatever stands between `<!-- results: KINDS NAMES [KEY=VALUE ...] -->` and `<!-- end -->`
is replaced. KINDS are keys of `BLOCKS`, and NAMES are folders of results; both are lists with commas.
`task=A,B` keeps those tasks, `by=SUBSET` takes GEN on those rows, and `columns=1` draws a narrow figure.
Any other pair is a name, as in `hiergen report --name`; quote one that has spaces.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from hiergen import files
from hiergen.papers.paper import papers
from hiergen.report import appendix, figures, inference, tables, verdicts
from hiergen.report.findings import findings
from hiergen.report.markup import TextTable, markdown_text
from hiergen.report.results import Results
from hiergen.report.studies import Study

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- results: (\S+) (\S+)([^\n]*?) -->\n).*?(<!-- end -->)", re.S)
KEYS = ("task", "by", "columns")
Save = Callable[[figures.Plot, Path], None]


@dataclass(frozen=True)
class Block:
    names: list[str]
    settings: dict[str, str]
    page: Path
    save: Save

    @cached_property
    def results(self) -> Results:
        folders = [ROOT / "experiments/results" / name for name in self.names]
        names = {old: new for old, new in self.settings.items() if old not in KEYS}
        read = Results.of(folders, self.settings.get("by", ()), names)
        if read.found.folders != folders:
            raise SystemExit("\n".join(read.found.problems))
        return read

    @property
    def studies(self) -> list[Study]:
        tasks, by = self.settings.get("task"), "by" in self.settings
        own = (study for study in self.results.studies if bool(study.subset) == by)
        return [study for study in own if not tasks or study.task in tasks.split(",")]


Kind = Callable[[Block], Iterable[str]]


def _markdown(found: Iterable[TextTable]) -> Iterator[str]:
    return (table.markdown() for table in found if table.rows)


def tabled(table: Callable[[Study], TextTable]) -> Kind:
    return lambda block: _markdown(map(table, block.studies))


def drawn(kind: Callable[[Study, int], Iterator[figures.Plot]]) -> Kind:
    def images(block: Block) -> Iterator[str]:
        for study in block.studies:
            for plot in figures.plots(study, int(block.settings.get("columns", 2)), [kind]):
                file = ROOT / "docs/figures" / f"{block.names[0]}-{plot.name}.png"
                block.save(plot, file)
                caption = markdown_text(plot.caption)
                yield f"![{caption}]({file.relative_to(block.page.parent)})\n"

    return images


def sentences(block: Block, further: bool) -> Iterator[str]:
    for opening, rest in map(findings, block.studies):
        yield markdown_text(" ".join(opening + rest * further)) + "\n"


def compute(block: Block) -> Iterator[str]:
    rows = []
    for name in block.names:
        runs = replace(block, names=[name]).results.found.runs
        done = [run for run in runs if run.status in ("done", "diverged")]
        devices = ", ".join(sorted({run.device for run in done}))
        minutes = f"{appendix.cpu_seconds(done) / 60:.0f}"
        rows.append([name, devices, f"{len(done)} of {len(runs)}", minutes])
    header = ["experiment", "on", "runs done", "CPU minutes"]
    yield TextTable("", "What has been run, grid searches included", header, rows, 2).markdown()


def asked(block: Block) -> Iterator[str]:
    """A row for each task and model, which was asked once by decoding and once by choice."""
    rows = []
    for study in block.studies:
        ways = {(run.arch, run.labels["by"]): run for run in study.runs}
        for model in dict.fromkeys(model for model, _ in ways):
            wrote, chose, gen = (
                ways[model, "decoding"],
                ways[model, "choice"],
                study.headline("gen"),
            )
            shares = (
                f"{share:.0%}" for share in (wrote.tested, wrote.scores[gen], chose.scores[gen])
            )
            odds = f"{chose.scores['gen', 'log_odds']:+.1f}"
            rows.append([study.task, model.rpartition("/")[2], *shares, odds])
    header = ["task", "model", "TEST", "GEN, decoding", "GEN, choice", "log odds"]
    caption = "Exact match on TEST's transformed rows, and the target rule's share of GEN"
    yield TextTable("", caption, header, rows, 2).markdown()


BLOCKS: dict[str, Kind] = {
    "figures": drawn(figures.seeds),
    "headline": lambda block: [next(iter(drawn(figures.seeds)(block)))],
    "curves": drawn(figures.curves),
    "log-odds": drawn(figures.log_odds),
    "doses": drawn(figures.doses),
    "constructions": drawn(figures.constructions),
    "tables": tabled(tables.overview),
    "brief": lambda block: _markdown([tables.brief(block.studies)]),
    "dose-table": tabled(tables.doses),
    "construction-table": tabled(tables.constructions),
    "choices": tabled(tables.choices),
    "differences": tabled(inference.comparisons),
    "opening": lambda block: sentences(block, further=False),
    "findings": lambda block: sentences(block, further=True),
    "claims": lambda block: _markdown(verdicts.verdicts(p, block.studies) for p in papers()),
    "papers": lambda block: _markdown(
        t for p in papers() for t in verdicts.beside(p, block.studies)
    ),
    "grid": lambda block: _markdown([appendix.grid_choices(block.results.found.runs)]),
    "compute": compute,
    "asked": asked,
}


def updated(page: Path, save: Save) -> str:
    def filled(match: re.Match[str]) -> str:
        settings = dict(pair.rpartition("=")[::2] for pair in shlex.split(match[4]))
        block = Block(match[3].split(","), settings, page, save)
        pieces = (piece for kind in match[2].split(",") for piece in BLOCKS[kind](block))
        return match[1] + "\n".join(pieces) + match[5]

    return BLOCK.sub(filled, files.read_text(page))


def save_png(plot: figures.Plot, file: Path) -> None:
    with files.whole_file(file) as scratch:
        plot.figure.savefig(scratch, format="png", dpi=130)


if __name__ == "__main__":
    for page in PAGES:
        files.write_text(page, updated(page, save_png))
