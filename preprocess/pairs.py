"""Anybody's minimal pairs, from a file or a folder of files. They need no task."""

import logging
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from hiergen import files
from hiergen.errors import InputError
from hiergen.grammars.language import ALONE
from hiergen.options.evaluation import MINIMAL_PAIRS
from hiergen.preprocess.manifest import MANIFEST
from hiergen.preprocess.readers.pair_files import MinimalPair, read_pair_file
from hiergen.preprocess.rows import Row
from hiergen.provenance import DataProvenance, DataStage, TaskStage

log = logging.getLogger(__name__)

PAIRS = "pairs"  # the name of their split
NOT_DATA = re.compile(r"\..*|(readme|licen[cs]e|citation).*|.*\.md", re.IGNORECASE)


@dataclass(frozen=True)
class PairSet:
    """Minimal pairs, which an evaluation takes in place of a task's `Corpus`."""

    file: Path  # or their folder
    pairs: list[MinimalPair]
    # They are no split of a dataset folder, and no task's rules made them.
    dataset = None
    task = None
    setup = ALONE

    @classmethod
    def read(cls, path: Path, good: str | None) -> Self:
        """Read a file, or each file of a folder. There a file's name stands in for its paradigm."""
        if not path.is_dir():
            return cls(path, read_pair_file(path, good))
        pairs = []
        for file in _files_in(path):
            for pair in read_pair_file(file, good):
                pairs.append(pair._replace(paradigm=pair.paradigm or file.stem))
        return cls(path, pairs)

    @cached_property
    def rows(self) -> list[Row]:
        """A row for each pair, with the good sentence's words as its source."""
        return [Row(tuple(pair.good.split()), ()) for pair in self.pairs]

    @property
    def asks_for_per_word(self) -> bool:
        """Whether they were exported from a task whose candidates are compared per word."""
        return all(pair.per_word for pair in self.pairs)

    @cached_property
    def provenance(self) -> DataProvenance:
        """What the pairs say. Their file's name only describes them, and is in no key."""
        content = [(pair.good, pair.bad, pair.paradigm, pair.rule, pair.row) for pair in self.pairs]
        data = DataStage(
            text=files.fingerprint(content), options={"data": self.file.resolve().name}
        )
        return DataProvenance(task=TaskStage(name=MINIMAL_PAIRS, built_in=False), data=data)

    @property
    def signature(self) -> str:
        """The line to quote with a score on these pairs."""
        return self.provenance.signature

    def place(self, index: int) -> str:
        """Return where a pair stands, as FILE:LINE."""
        pair = self.pairs[index]
        return f"{pair.file}:{pair.line}"

    def head(self, count: int | None) -> Self:
        """Return the first so many pairs of each file, or all of them if `count` is None."""
        by_file: dict[Path, list[MinimalPair]] = {}
        for pair in self.pairs:
            by_file.setdefault(pair.file, []).append(pair)
        return replace(self, pairs=[pair for pairs in by_file.values() for pair in pairs[:count]])


def _files_in(folder: Path) -> list[Path]:
    entries = [path for path in sorted(folder.iterdir()) if not NOT_DATA.fullmatch(path.name)]
    found = [path for path in entries if not path.is_dir()]
    if not found:
        raise InputError(f"has no {MANIFEST}, and no file of minimal pairs", folder)
    for subfolder in filter(Path.is_dir, entries):
        log.warning("%s is not read: only a folder's own files count as its pairs", subfolder)
    return found
