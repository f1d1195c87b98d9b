"""The result folders of `hiergen inspect`, as a report shows them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from hiergen.errors import InputError
from hiergen.report.names import model_name, split_name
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
    title: str = ""

    @classmethod
    def read(cls, result: Result, folder: ResultFolder) -> Self:
        """Read the figure that belongs to the result of an inspection."""
        assert result.inspection
        png, pdf = folder.inspection(result.by, "png"), folder.inspection(result.by, "pdf")
        for file in (png, pdf):
            if not file.is_file():
                raise InputError("is missing; the same `hiergen inspect` makes it again", file)
        return cls(result, result.inspection, folder, png.read_bytes(), pdf.read_bytes())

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
        return self.result.audit_errors + self.result.warnings


def titled(inspections: Sequence[Inspected], names: Mapping[str, str]) -> list[Inspected]:
    """Give each inspection a title. Those that would share one also get their folders' names."""
    titles = [_title(inspected, names) for inspected in inspections]
    counts = Counter(titles)
    return [
        replace(each, title=f"{title} ({each.folder.path})" if counts[title] > 1 else title)
        for each, title in zip(inspections, titles, strict=True)
    ]


def _title(inspected: Inspected, names: Mapping[str, str]) -> str:
    result = inspected.result
    name = names.get(inspected.key) or result.label or ", ".join(model_name(result.arch))
    return f"Inside {name}: {result.by}, on {split_name(inspected.record.split)} of {result.task}"
