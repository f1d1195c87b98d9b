"""Rewrite the docs' tables and figures from experiments/results/: `make results`.

In a page, whatever stands between `<!-- results: KINDS NAMES -->` and `<!-- end -->` is replaced.
KINDS are keys of `BLOCKS`, and NAMES are folders of results; both are lists with commas.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from hiergen import files
from hiergen.papers.paper import papers
from hiergen.report import figures, tables
from hiergen.report.markup import TextTable
from hiergen.report.results import read_sweeps, studies_of
from hiergen.report.verdicts import verdicts
from hiergen.run.listing import ListedRun

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(<!-- results: (\S+) (\S+) -->\n).*?(<!-- end -->)", re.S)
Save = Callable[[figures.Plot, Path], None]


@dataclass(frozen=True)
class Block:
    names: list[str]
    page: Path
    save: Save

    @property
    def runs(self) -> list[ListedRun]:
        return read_sweeps([ROOT / "experiments/results" / name for name in self.names])


def claims(block: Block) -> Iterator[str]:
    for paper in papers():
        if (table := verdicts(paper, studies_of(block.runs))).rows:
            yield table.markdown()


def plots(block: Block, start: int = 0) -> Iterator[str]:
    """A study's first plot has a dot for each seed; any others are curves."""
    for study in studies_of(block.runs):
        for plot in islice(figures.plots(study), start, None):
            file = ROOT / "docs/figures" / f"{block.names[0]}-{plot.name}.png"
            block.save(plot, file)
            yield f"![{plot.caption}]({file.relative_to(block.page.parent)})\n"


def overviews(block: Block) -> Iterator[str]:
    for study in studies_of(block.runs):
        yield from (t.markdown() for t in (tables.overview(study), tables.doses(study)) if t.rows)


def compute(block: Block) -> Iterator[str]:
    rows = []
    for name in block.names:
        runs = replace(block, names=[name]).runs
        done = [run for run in runs if run.status in ("done", "diverged")]
        devices = ", ".join(sorted({run.device for run in done}))
        minutes = f"{tables.cpu_seconds(done) / 60:.0f}"
        rows.append([name, devices, f"{len(done)} of {len(runs)}", minutes])
    header = ["experiment", "on", "runs done", "CPU minutes"]
    yield TextTable("", "What has been run, grid searches included", header, rows, 2).markdown()


BLOCKS: dict[str, Callable[[Block], Iterable[str]]] = {
    "claims": claims,
    "figures": plots,
    "curves": lambda block: plots(block, start=1),
    "headline": lambda block: islice(plots(block), 1),
    "tables": overviews,
    "compute": compute,
}


def updated(page: Path, save: Save) -> str:
    def filled(match: re.Match[str]) -> str:
        block = Block(match[3].split(","), page, save)
        pieces = (piece for kind in match[2].split(",") for piece in BLOCKS[kind](block))
        return match[1] + "\n".join(pieces) + match[4]

    with figures.style():
        return BLOCK.sub(filled, files.read_text(page))


def save_png(plot: figures.Plot, file: Path) -> None:
    with files.whole_file(file) as scratch:
        plot.figure.savefig(scratch, format="png", dpi=100)


if __name__ == "__main__":
    for page in PAGES:
        files.write_text(page, updated(page, save_png))
