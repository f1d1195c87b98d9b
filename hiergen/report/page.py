"""Write the report: index.html, which needs no other file, and what goes into a paper beside it."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from hiergen import files
from hiergen.errors import InputError
from hiergen.records import StoredRecord
from hiergen.report.contents import contents
from hiergen.report.results import Results

log = logging.getLogger(__name__)
LISTING = "report.json"


class Written(StoredRecord):
    files: list[str] = []


@dataclass(frozen=True)
class Report:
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
    results = Results.of(folders, by, names)
    out = Path(out) if out else results.found.folders[0] / "report"
    made, sections = contents(results)
    _write(out, made)
    found = {section.study.title: section.opening + section.further for section in sections}
    return Report(out / "index.html", found, results.found.problems)


def _write(out: Path, made: dict[str, bytes]) -> None:
    """Replace an earlier report's files, and no others; if one cannot be written, replace none."""
    present = files.contents(out)
    listed = Written.read(out / LISTING).files if LISTING in present else []
    earlier = {name for name in listed if not (out / name).is_symlink()}
    if clashes := [name for name in made.keys() - earlier if os.path.lexists(out / name)]:
        raise InputError(
            "was not written by an earlier report; choose another --out", out / min(clashes)
        )
    with ExitStack() as all_or_none:
        for name, content in made.items():
            all_or_none.enter_context(files.whole_file(out / name)).write_bytes(content)
        Written(format=Written.FORMAT, files=sorted({*made, *earlier})).write(out / LISTING)
    for name in earlier.intersection(present) - made.keys():
        (out / name).unlink()
    Written(format=Written.FORMAT, files=sorted(made)).write(out / LISTING)
