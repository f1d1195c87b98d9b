"""The files of a report, made in memory: matplotlib's PDF writer hides a failed write."""

import base64
import re
from collections import Counter
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

import jinja2

from hiergen.papers.paper import papers
from hiergen.report import appendix, figures, inference, latex, tables, verdicts
from hiergen.report.findings import findings
from hiergen.report.markup import TextTable, markdown_text
from hiergen.report.methods import Methods, methods
from hiergen.report.names import listed, split_name
from hiergen.report.results import Results
from hiergen.report.studies import Study
from hiergen.results.listing import Example

DPI = 200


@dataclass(frozen=True)
class Image:
    caption: str
    png: str  # in base 64


@dataclass(frozen=True)
class Section:
    study: Study
    opening: list[str]
    further: list[str]
    images: dict[int, list[Image]]  # by their width in columns
    tables: list[TextTable]
    details: list[TextTable]
    methods: Methods | None

    @property
    def sees_structure(self) -> str:
        models = ((c.in_prose, c.provenance.model) for c in self.study.conditions)
        seeing = [name for name, model in models if model and model.sees_structure]
        return listed(seeing) if seeing and self.methods else ""

    @property
    def examples(self) -> list[tuple[str, str, Example]]:
        """From each condition's first seed."""
        firsts = ((c.name, run) for c in self.study.conditions for run in c.scored[:1])
        return [
            (name, split_name(split), row)
            for name, run in (firsts if self.methods else ())
            for split in [*self.study.gens, "test"]
            for row in run.examples.get(split, [])
        ]


@dataclass
class Contents:
    made: dict[str, bytes] = field(default_factory=dict)
    taken: Counter[str] = field(default_factory=Counter)

    def _stem(self, kind: str, name: str) -> str:
        stem = f"{kind}/" + re.sub(r"\W+", "-", name.lower()).strip("-")
        self.taken[stem] += 1
        return stem if self.taken[stem] == 1 else self._stem(kind, f"{name}-{self.taken[stem]}")

    def tables(self, *candidates: TextTable) -> list[TextTable]:
        kept = [table for table in candidates if table.rows]
        for table in kept:
            stem = self._stem("tables", table.name)
            self.made[f"{stem}.csv"] = table.csv().encode()
            self.made[f"{stem}.md"] = table.markdown().encode()
            self.made[f"{stem}.tex"] = latex.table(table, Path(stem).name).encode()
        return kept

    def image(self, plot: figures.Plot, columns: int) -> Image:
        stem = self._stem("figures", plot.name + "-column" * (columns == 1))
        plot.figure.savefig(pdf := BytesIO(), format="pdf", metadata={"CreationDate": None})
        plot.figure.set_layout_engine("none")  # it is laid out now, which is most of the work
        plot.figure.savefig(png := BytesIO(), format="png", dpi=DPI)
        source = latex.figure(f"{stem}.pdf", plot.caption, Path(stem).name, wide=columns == 2)
        self.made |= {f"{stem}.pdf": pdf.getvalue(), f"{stem}.png": png.getvalue()}
        self.made[f"{stem}.tex"] = source.encode()
        return Image(plot.caption, base64.b64encode(png.getvalue()).decode())

    def section(self, study: Study, by_length: bool) -> Section:
        images = {n: [self.image(plot, n) for plot in figures.plots(study, n)] for n in (2, 1)}
        shown = [tables.overview(study)]
        hidden = [
            make(study)
            for make in (inference.over_rows, inference.statistics, inference.comparisons)
        ]
        if not study.subset:
            shown += [tables.constructions(study), tables.doses(study), tables.choices(study)]
            shown += [tables.lengths(study)] if by_length else []
            hidden += [tables.test_constructions(study), tables.typical_errors(study)]
        paragraph = None if study.subset else methods(study)
        return Section(
            study, *findings(study), images, self.tables(*shown), self.tables(*hidden), paragraph
        )

    def texts(self, sections: list[Section]) -> str:
        """Returns the BibTeX."""
        paragraphs = [section.methods for section in sections if section.methods]
        cited = dict.fromkeys(work.entry for paragraph in paragraphs for work in paragraph.cited)
        floats = [name.removesuffix(".tex") for name in self.made if name.endswith(".tex")]
        texts = {
            "methods.md": [markdown_text(paragraph.text()) + "\n" for paragraph in paragraphs],
            "methods.tex": [paragraph.latex() for paragraph in paragraphs],
            "references.bib": [f"{entry}\n" for entry in cited],
            "preview.tex": [latex.document(["methods", *floats])],
        }
        self.made |= {name: "\n".join(parts).encode() for name, parts in texts.items()}
        return "\n".join(texts["references.bib"])


def _untitled(caption: str, title: str) -> str:
    """A caption must name its study in a paper, but not under the study's own heading."""
    rest = caption.removeprefix(title)
    return rest[0].upper() + rest[1:]


def contents(results: Results) -> tuple[dict[str, bytes], list[Section]]:
    files, runs = Contents(), results.found.runs
    sections = [files.section(study, results.by_length) for study in results.studies]
    whole = [study for study in results.studies if not study.subset]
    beside = [
        t for p in papers() for t in (verdicts.verdicts(p, whole), *verdicts.beside(p, whole))
    ]
    about_runs = (
        appendix.unfinished(runs),
        appendix.warnings(whole),
        appendix.grid_choices(runs),
        appendix.provenance(runs),
    )
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["untitled"] = _untitled
    page = environment.get_template("page.html.jinja").render(
        title=", ".join(folder.resolve().name for folder in results.found.folders),
        slice=slice,
        statuses=Counter(run.status for run in runs),
        problems=results.found.problems,
        fast=any(study.recipe == "fast" for study in whole),
        brief=files.tables(tables.brief(whole)) if len({s.task for s in whole}) > 1 else [],
        sections=sections,
        papers=files.tables(*beside),
        appendix=files.tables(*about_runs),
        bibtex=files.texts(sections),
    )
    return files.made | {"index.html": page.encode()}, sections
