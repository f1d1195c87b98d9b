"""The files of a report. They are made in memory, since matplotlib's PDF writer hides a failed write."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import jinja2

from hiergen.papers.paper import papers
from hiergen.report import appendix, checkpoints, figures, inference, latex, pairs, tables, verdicts
from hiergen.report.findings import findings
from hiergen.report.inspections import Inspected
from hiergen.report.markup import TextTable, markdown_text
from hiergen.report.methods import Methods, methods
from hiergen.report.names import listed, split_name
from hiergen.report.references import bibtex
from hiergen.report.results import Results
from hiergen.report.studies import Study
from hiergen.results.result import Example

DPI = 200


@dataclass(frozen=True)
class Image:
    """A figure as the HTML page embeds it."""

    caption: str
    png: str  # in base 64


@dataclass(frozen=True)
class Section:
    """What the HTML page shows of one study."""

    study: Study
    opening: list[str]  # the main findings
    further: list[str]  # the findings that qualify them
    images: dict[int, list[Image]]  # by their width in columns
    tables: list[TextTable]
    details: list[TextTable]  # the tables that are folded away
    methods: Methods | None  # None for a study on a subset, which follows the whole study

    @property
    def sees_structure(self) -> str:
        """The names of the models that are given gold parses, or "" if there is nothing to say."""
        if self.study.subset:
            return ""
        names = []
        for condition in self.study.conditions:
            if condition.provenance.model.sees_structure:
                names.append(condition.in_prose)
        return listed(names) if names else ""

    @property
    def examples(self) -> list[tuple[str, str, Example]]:
        """The example rows of each condition's first seed, each with its model's and split's name."""
        if self.study.subset:
            return []
        examples = []
        for condition in self.study.scored_conditions:
            for split in [*self.study.gen_splits, "test"]:
                for example in condition.scored[0].examples.get(split, []):
                    examples.append((condition.name, split_name(split), example))
        return examples


@dataclass
class ReportFiles:
    """Collects the report's files, by their path within its folder."""

    contents: dict[str, bytes] = field(default_factory=dict)
    stem_counts: Counter[str] = field(default_factory=Counter)

    def _new_stem(self, folder: str, name: str) -> str:
        """Return a path without a suffix that is safe as a file name and is not yet taken."""
        safe_name = re.sub(r"\W+", "-", name.lower()).strip("-")
        stem = f"{folder}/{safe_name}"
        self.stem_counts[stem] += 1
        if self.stem_counts[stem] == 1:
            return stem
        return self._new_stem(folder, f"{name}-{self.stem_counts[stem]}")

    def add_text(self, path: str, text: str) -> None:
        """Add a text file."""
        self.contents[path] = text.encode()

    def add_tables(self, candidates: Iterable[TextTable]) -> list[TextTable]:
        """Add each table that has rows, as CSV, Markdown and LaTeX, and return those tables."""
        added = [table for table in candidates if table.rows]
        for table in added:
            stem = self._new_stem("tables", table.name)
            self.add_text(f"{stem}.csv", table.csv())
            self.add_text(f"{stem}.md", table.markdown())
            self.add_text(f"{stem}.tex", latex.table(table, label=Path(stem).name))
        return added

    def add_plot(self, plot: figures.Plot, columns: int) -> Image:
        """Add a figure as PDF, PNG and LaTeX, and return it for the HTML page."""
        pdf = BytesIO()
        plot.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        plot.figure.set_layout_engine("none")  # it is laid out now, which is most of the work
        png = BytesIO()
        plot.figure.savefig(png, format="png", dpi=DPI)

        name = f"{plot.name}-column" if columns == 1 else plot.name
        return self._add_figure(name, plot.caption, pdf.getvalue(), png.getvalue(), columns)

    def add_inspection(self, inspected: Inspected) -> Image:
        """Add the figure that `inspect` drew, and return it for the HTML page."""
        caption = f"{inspected.title}. {inspected.record.caption}"
        return self._add_figure(inspected.title, caption, inspected.pdf, inspected.png, columns=2)

    def _add_figure(self, name: str, caption: str, pdf: bytes, png: bytes, columns: int) -> Image:
        stem = self._new_stem("figures", name)
        self.contents[f"{stem}.pdf"] = pdf
        self.contents[f"{stem}.png"] = png
        source = latex.figure(f"{stem}.pdf", caption, Path(stem).name, wide=columns == 2)
        self.add_text(f"{stem}.tex", source)
        return Image(caption, base64.b64encode(png).decode())

    def add_section(self, study: Study, by_length: bool) -> Section:
        """Add a study's figures and tables, and return its section of the HTML page."""
        images = {}
        for columns in (2, 1):
            plots = figures.plots(study, columns)
            images[columns] = [self.add_plot(plot, columns) for plot in plots]
        opening, further = findings(study)
        return Section(
            study=study,
            opening=opening,
            further=further,
            images=images,
            tables=self.add_tables(_main_tables(study, by_length)),
            details=self.add_tables(_detailed_tables(study)),
            methods=None if study.subset else methods(study),
        )

    def add_methods(self, paragraphs: Sequence[Methods]) -> None:
        """Add the methods paragraphs, as Markdown and as LaTeX."""
        in_markdown = [markdown_text(paragraph.text()) + "\n" for paragraph in paragraphs]
        self.add_text("methods.md", "\n".join(in_markdown))
        self.add_text("methods.tex", "\n".join(paragraph.latex() for paragraph in paragraphs))

    def add_preview(self) -> None:
        """Add a LaTeX document with the methods, and with every table and figure added so far."""
        floats = [path for path in self.contents if path.endswith(".tex") and "/" in path]
        inputs = ["methods", *(path.removesuffix(".tex") for path in floats)]
        self.add_text("preview.tex", latex.document(inputs))


def _main_tables(study: Study, by_length: bool) -> list[TextTable]:
    if study.subset:
        return [tables.overview(study)]
    along_training = checkpoints.table(study, study.overview_measures)
    if study.is_of_pairs:
        return [tables.overview(study), pairs.paradigms(study), along_training]
    main = [
        tables.overview(study),
        tables.constructions(study),
        tables.doses(study),
        tables.choices(study),
        along_training,
    ]
    if by_length:
        main.append(tables.lengths(study))
    return main


def _detailed_tables(study: Study) -> list[TextTable]:
    detailed = [
        inference.over_rows(study),
        inference.statistics(study),
        inference.comparisons(study),
    ]
    if not study.subset:
        detailed += [tables.test_constructions(study), tables.typical_errors(study)]
    return detailed


def _all_tasks_tables(studies: Sequence[Study]) -> list[TextTable]:
    """Return the table of all tasks, if there is more than one task."""
    if len({study.task for study in studies}) > 1:
        return [tables.all_tasks(studies)]
    return []


def _paper_tables(studies: Sequence[Study]) -> list[TextTable]:
    found = []
    for paper in papers():
        found.append(verdicts.verdicts(paper, studies))
        found += verdicts.beside(paper, studies)
    return found


def _without_title(caption: str, title: str) -> str:
    """Drop the study's title, which a caption needs in a paper but not under the study's heading."""
    rest = caption.removeprefix(title)
    return rest[0].upper() + rest[1:]


def _page_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["untitled"] = _without_title
    return environment.get_template("page.html.jinja")


def render_report(results: Results) -> tuple[dict[str, bytes], list[Section]]:
    """Return the content of each file of the report by its path, and the page's sections."""
    runs = results.found.runs
    whole_studies = [study for study in results.studies if not study.subset]
    files = ReportFiles()
    sections = [files.add_section(study, results.by_length) for study in results.studies]
    inspections = [(each, files.add_inspection(each)) for each in results.found.inspections]
    all_tasks_tables = files.add_tables(_all_tasks_tables(whole_studies))
    paper_tables = files.add_tables(_paper_tables(whole_studies))
    appendix_tables = files.add_tables(appendix.all_tables(runs, whole_studies))

    paragraphs = [section.methods for section in sections if section.methods]
    references = bibtex(work for paragraph in paragraphs for work in paragraph.cited)
    files.add_methods(paragraphs)
    files.add_text("references.bib", references)
    files.add_preview()

    page = _page_template().render(
        title=", ".join(folder.resolve().name for folder in results.found.folders),
        slice=slice,
        statuses=Counter(run.status for run in runs),
        problems=results.found.problems,
        fast=any(study.recipe == "fast" for study in whole_studies),
        sections=sections,
        inspections=inspections,
        all_tasks=all_tasks_tables,
        papers=paper_tables,
        appendix=appendix_tables,
        bibtex=references,
    )
    files.add_text("index.html", page)
    return files.contents, sections
