"""`hiergen report`: write the page, and beside it what goes into a paper."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from hiergen import files
from hiergen.errors import InputError
from hiergen.records import StoredRecord
from hiergen.report.findings import in_sentences
from hiergen.report.page import render_report
from hiergen.report.results import Results

log = logging.getLogger(__name__)
FILE_LIST = "report.json"


class FileList(StoredRecord):
    """The files that a report wrote, which are the only ones that a later report may replace."""

    files: list[str] = []


@dataclass(frozen=True)
class Report:
    """Where a report was written, what it found, and what was wrong with its folders."""

    page: Path
    findings: dict[str, list[str]]  # by the title of a study
    problems: list[str]


def report(
    *folders: str | Path,
    out: str | Path | None = None,
    by: str | Iterable[str] = (),
    names: Mapping[str, str] | None = None,
) -> Path:
    """Report on sweep folders and result folders, and return the path of the page.

    `out` is by default `report` inside the first. `by` names subsets, or "length", to break GEN
    down by; `names` replaces the names of models. A folder that cannot be read is named in a warning.
    """
    written = write_report(folders, out, by, names)
    for problem in written.problems:
        log.warning("%s", problem)
    return written.page


def write_report(
    folders: Sequence[str | Path],
    out: str | Path | None,
    by: str | Iterable[str],
    names: Mapping[str, str] | None,
) -> Report:
    """Write the report as `report` does, and return its findings and problems with its path."""
    results = Results.of(folders, by, names)
    out = Path(out) if out else results.found.folders[0] / "report"
    _replace_files(out, render_report(results))
    findings = {study.title: in_sentences(study) for study in results.studies}
    findings |= {each.title: each.record.findings for each in results.found.inspections}
    return Report(out / "index.html", findings, results.found.problems)


def _replace_files(out: Path, contents: Mapping[str, bytes]) -> None:
    """Replace an earlier report's files, and no others. If one cannot be written, replace none."""
    present = files.contents(out)
    listed = FileList.read(out / FILE_LIST).files if FILE_LIST in present else []
    replaceable = {name for name in listed if not (out / name).is_symlink()}
    for name in sorted(contents.keys() - replaceable):
        if os.path.lexists(out / name):
            raise InputError(
                "was not written by an earlier report; choose another --out", out / name
            )

    with ExitStack() as all_or_none:
        for name, content in contents.items():
            scratch = all_or_none.enter_context(files.whole_file(out / name))
            scratch.write_bytes(content)
        # Until the outdated files are gone, the list must name both them and the new ones.
        _write_file_list(out, {*contents, *replaceable})
    for name in replaceable.intersection(present) - contents.keys():
        (out / name).unlink()
    _write_file_list(out, contents)


def _write_file_list(out: Path, names: Iterable[str]) -> None:
    FileList(format=FileList.FORMAT, files=sorted(names)).write(out / FILE_LIST)
