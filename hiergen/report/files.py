"""The files of a report. They are made in memory, since matplotlib's PDF writer hides a failed write."""

import base64
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path

from hiergen.report import latex
from hiergen.report.figures import Plot
from hiergen.report.inspections import Inspected
from hiergen.report.markup import TextTable, markdown_text
from hiergen.report.methods import Methods
from hiergen.report.references import bibtex

DPI = 200


@dataclass(frozen=True)
class SavedFigure:
    """A figure as the page shows it. Its files have the path `stem`, each with its suffix."""

    caption: str
    png: str  # in base 64
    stem: str


@dataclass(frozen=True)
class SavedTable:
    """A table as the page shows it. Its files have the path `stem`, each with its suffix."""

    table: TextTable
    stem: str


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

    def add_tables(self, tables: Iterable[TextTable]) -> list[SavedTable]:
        """Add each table that has rows, as CSV, Markdown and LaTeX."""
        saved = []
        for table in tables:
            if table.rows:
                stem = self._new_stem("tables", table.name)
                self.add_text(f"{stem}.csv", table.csv())
                self.add_text(f"{stem}.md", table.markdown())
                self.add_text(f"{stem}.tex", latex.table(table, label=Path(stem).name))
                saved.append(SavedTable(table, stem))
        return saved

    def add_plot(self, plot: Plot, columns: int) -> SavedFigure:
        """Add a figure as PDF, PNG and LaTeX, and its points as CSV."""
        pdf = BytesIO()
        plot.figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        plot.figure.set_layout_engine("none")  # it is laid out now, which is most of the work
        png = BytesIO()
        plot.figure.savefig(png, format="png", dpi=DPI)

        name = f"{plot.name}-column" if columns == 1 else plot.name
        formats = {"pdf": pdf.getvalue(), "png": png.getvalue(), "csv": plot.csv().encode()}
        return self._add_figure(name, plot.caption, formats, columns)

    def add_inspection(self, inspected: Inspected) -> SavedFigure:
        """Add the figure that `inspect` drew, with its table."""
        caption = f"{inspected.title}: {inspected.record.caption}"
        formats = {"pdf": inspected.pdf, "png": inspected.png, "csv": inspected.csv}
        return self._add_figure(inspected.title, caption, formats, columns=2)

    def _add_figure(
        self, name: str, caption: str, formats: dict[str, bytes], columns: int
    ) -> SavedFigure:
        stem = self._new_stem("figures", name)
        for suffix, content in formats.items():
            self.contents[f"{stem}.{suffix}"] = content
        source = latex.figure(f"{stem}.pdf", caption, Path(stem).name, wide=columns == 2)
        self.add_text(f"{stem}.tex", source)
        return SavedFigure(caption, base64.b64encode(formats["png"]).decode(), stem)

    def add_methods(self, all_methods: Sequence[Methods]) -> None:
        """Add the methods as Markdown and as LaTeX, and the works that they cite as BibTeX."""
        paragraphs = []
        for methods in all_methods:
            paragraphs.append(f"## {markdown_text(methods.title)}\n")
            paragraphs += [f"{markdown_text(text)}\n" for text in methods.paragraphs()]
        self.add_text("methods.md", "\n".join(paragraphs))
        self.add_text("methods.tex", "\n".join(methods.latex() for methods in all_methods))
        cited = [work for methods in all_methods for work in methods.cited]
        self.add_text("references.bib", bibtex(cited))

    def add_preview(self) -> None:
        """Add a LaTeX document with the methods, and with every table and figure added so far."""
        floats = [path for path in self.contents if path.endswith(".tex") and "/" in path]
        inputs = ["methods", *(path.removesuffix(".tex") for path in floats)]
        self.add_text("preview.tex", latex.document(inputs))
