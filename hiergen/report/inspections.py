"""The result folders of `hiergen inspect`, as a report shows them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from hiergen.errors import InputError
from hiergen.report.names import model_name, split_name, without_paths
from hiergen.results.folder import ResultFolder
from hiergen.results.inspection import Inspection
from hiergen.results.result import Result


@dataclass(frozen=True)
class Inspected:
    """One analysis of one model, with its figure."""

    result: Result
    record: Inspection
    folder: ResultFolder
    png: bytes
    pdf: bytes
    csv: bytes
    title: str = ""

    @classmethod
    def read(cls, result: Result, folder: ResultFolder) -> Self:
        """Read the figure and the table that belong to the result of an inspection."""
        assert result.inspection
        png, pdf, csv = (folder.inspection(result.by, suffix) for suffix in ("png", "pdf", "csv"))
        for file in (png, pdf, csv):
            if not file.is_file():
                raise InputError("is missing; the same `hiergen inspect` makes it again", file)
        contents = png.read_bytes(), pdf.read_bytes(), csv.read_bytes()
        return cls(result, result.inspection, folder, *contents)

    @property
    def key(self) -> str:
        """The model's label or architecture, under which `--name` renames it."""
        return self.result.label or self.result.arch

    @property
    def identity(self) -> tuple[str, str]:
        """What it shares only with a copy of itself."""
        return self.result.provenance.scores_key, self.result.label

    @property
    def warnings(self) -> list[str]:
        """All that a reader of its findings should know, of the data too."""
        warnings = self.result.audit_errors + self.result.warnings
        return [without_paths(warning) for warning in warnings]


def titled(inspections: Sequence[Inspected], names: Mapping[str, str]) -> list[Inspected]:
    """Give each inspection a title. Those that would share one also get a number and their folder."""
    titles = [_title(inspected, names) for inspected in inspections]
    counts = Counter(titles)
    with_titles = []
    for number, (inspected, title) in enumerate(zip(inspections, titles, strict=True), start=1):
        if counts[title] > 1:
            title = f"{title} (no. {number}, {inspected.folder.path.resolve().name})"
        with_titles.append(replace(inspected, title=title))
    return with_titles


def _title(inspected: Inspected, names: Mapping[str, str]) -> str:
    result = inspected.result
    name = names.get(inspected.key) or result.label or model_name(result.arch)
    return f"Inside {name}: {result.by}, on {split_name(inspected.record.split)} of {result.task}"
