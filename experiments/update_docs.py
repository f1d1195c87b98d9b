"""Rewrite the docs' tables and figures from experiments/results/: `make results`.

In a page, whatever stands between `<!-- results: KINDS NAMES [KEY=VALUE ...] -->` and `<!-- end -->`
is replaced. KINDS are keys of `BLOCKS`, and NAMES are folders of results; both are lists with commas.
`task=A,B` keeps those tasks, `by=SUBSET` takes GEN on those rows, and `columns=1` draws a narrow figure.
Any other pair is a name, as in `hiergen report --name`; quote one that has spaces.
"""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from hiergen import files
from hiergen.papers.paper import papers
from hiergen.report import figures, published, summary, tables
from hiergen.report.markup import TextTable, markdown_text
from hiergen.report.results import Results
from hiergen.report.studies import Study
from hiergen.spreadsheets import read_csv

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"(?P<start><!-- results: (?P<kinds>\S+) (?P<names>\S+)(?P<settings>[^\n]*?) -->\n)"
    r".*?"
    r"(?P<end><!-- end -->)",
    re.DOTALL,
)
SETTINGS = ("task", "by", "columns")  # any other key renames a model
SaveFigure = Callable[[figures.Plot, Path], None]


@dataclass(frozen=True)
class Block:
    """One marked place in a page, with the results that it asks for."""

    folder_names: list[str]
    settings: dict[str, str]
    page: Path
    save_figure: SaveFigure

    @cached_property
    def results(self) -> Results:
        """The results in its folders. A folder without any ends the program."""
        folders = [ROOT / "experiments/results" / name for name in self.folder_names]
        names = {old: new for old, new in self.settings.items() if old not in SETTINGS}
        results = Results.of(folders, self.settings.get("by", ()), names)
        if results.found.folders != folders:
            raise SystemExit("\n".join(results.found.problems))
        return results

    @property
    def studies(self) -> list[Study]:
        """The studies that its settings select."""
        if "by" in self.settings:
            studies = [study for study in self.results.studies if study.subset]
        else:
            studies = self.results.studies
        if "task" in self.settings:
            tasks = self.settings["task"].split(",")
            studies = [study for study in studies if study.task in tasks]
        return studies


def _markdown(candidates: Iterable[TextTable]) -> list[str]:
    return [table.markdown() for table in candidates if table.rows]


def study_tables(make_table: Callable[[Study], TextTable], block: Block) -> list[str]:
    """Return one kind of table for each of the block's studies."""
    return _markdown(make_table(study) for study in block.studies)


def _image(plot: figures.Plot, block: Block) -> str:
    """Save a figure, and return the Markdown that shows it above its caption."""
    file = ROOT / "docs/figures" / f"{block.folder_names[0]}-{plot.name}.png"
    block.save_figure(plot, file)
    subject, _, _ = plot.caption.partition(". ")
    image = f"![{markdown_text(subject)}]({file.relative_to(block.page.parent)})"
    return f"{image}\n\n*{markdown_text(plot.caption)}.*\n"


def _plots(kind: figures.Kind, study: Study, block: Block) -> list[figures.Plot]:
    return figures.plots(study, int(block.settings.get("columns", 2)), [kind])


def study_figures(kind: figures.Kind, block: Block) -> list[str]:
    """Return one kind of figure for each of the block's studies."""
    return [_image(plot, block) for study in block.studies for plot in _plots(kind, study, block)]


def headline(block: Block) -> list[str]:
    """Return the first figure of the first study."""
    plots = _plots(figures.seeds, block.studies[0], block)
    return [_image(plots[0], block)]


def all_tasks(block: Block) -> list[str]:
    """Return one table of every model on every task."""
    return _markdown([tables.all_tasks(block.studies)])


def claims(block: Block) -> list[str]:
    """Return the verdicts on the claims of each paper that the results follow."""
    return _markdown(published.claims_table(paper, block.studies) for paper in papers())


def beside_papers(block: Block) -> list[str]:
    """Return the tables that set published numbers beside ours."""
    return _markdown(
        table for paper in papers() for table in published.beside(paper, block.studies)
    )


def decoding_and_choice(block: Block) -> list[str]:
    """Return a table of models that were each asked twice: by decoding, and by choice."""
    rows = []
    for study in block.studies:
        gen = study.headline("gen")
        runs = {(run.arch, run.labels["by"]): run for run in study.runs}
        for arch in dict.fromkeys(run.arch for run in study.runs):
            decoding = runs[arch, "decoding"]
            choice = runs[arch, "choice"]
            rows.append(
                [
                    study.task,
                    arch.rpartition("/")[2],
                    f"{decoding.tested:.0%}",
                    f"{decoding.scores[gen]:.0%}",
                    f"{choice.scores[gen]:.0%}",
                    f"{choice.scores['gen', 'log_odds']:+.1f}",
                ]
            )
    header = ["task", "model", "TEST", "GEN, decoding", "GEN, choice", "log odds"]
    caption = "Exact match on TEST's transformed rows, and the target rule's share of GEN"
    return _markdown([TextTable("asked", caption, header, rows, text_columns=2)])


def verdict_rates(block: Block) -> list[str]:
    """Return the table of the verdicts that simulated models got."""
    rows = []
    for counts in read_csv(ROOT / "experiments/results" / block.folder_names[0], ()):
        model, data, size, *kinds = counts.values()
        trials = sum(map(int, kinds))
        shares = [f"{100 * int(count) / trials:.1f}" for count in kinds]
        rows.append([model, data, f"{int(size):,}", *shares])
    header = ["the model follows", *list(counts)[1:]]
    caption = f"The verdicts on simulated models, in per cent of {trials} trials"
    return _markdown([TextTable("rates", caption, header, rows, text_columns=2)])


# Each kind of block returns its paragraphs of Markdown.
BLOCKS: dict[str, Callable[[Block], list[str]]] = {
    "figures": partial(study_figures, figures.seeds),
    "headline": headline,
    "curves": partial(study_figures, figures.curves),
    "doses": partial(study_figures, figures.doses),
    "summary": partial(study_tables, summary.table),
    "tables": partial(study_tables, tables.overview),
    "brief": all_tasks,
    "claims": claims,
    "papers": beside_papers,
    "asked": decoding_and_choice,
    "verdict-rates": verdict_rates,
}


def updated(page: Path, save_figure: SaveFigure) -> str:
    """Return the text of a page with its blocks filled anew, and pass each figure to `save_figure`."""

    def fill(match: re.Match[str]) -> str:
        settings = {}
        for pair in shlex.split(match["settings"]):
            key, _, value = pair.rpartition("=")
            settings[key] = value
        block = Block(match["names"].split(","), settings, page, save_figure)
        paragraphs = []
        for kind in match["kinds"].split(","):
            paragraphs += BLOCKS[kind](block)
        return match["start"] + "\n".join(paragraphs) + match["end"]

    return BLOCK.sub(fill, files.read_text(page))


def save_png(plot: figures.Plot, file: Path) -> None:
    """Save a figure at the resolution of the docs."""
    with files.whole_file(file) as scratch:
        plot.figure.savefig(scratch, format="png", dpi=130)


if __name__ == "__main__":
    for page in PAGES:
        files.write_text(page, updated(page, save_png))
