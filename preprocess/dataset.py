"""Read a dataset folder: text splits, fairseq binaries, and dataset.json, which vouches for them."""

import logging
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from sys import intern
from typing import Any

from hiergen import files, formats
from hiergen.errors import InputError, require_choice
from hiergen.grammars.catalog import TaskLike, load_task, task_names
from hiergen.grammars.trees import Tokens
from hiergen.options.data import DataOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.kinds import kind_of
from hiergen.preprocess.manifest import MANIFEST, Joined, Manifest
from hiergen.preprocess.rows import Part, Row, row_of
from hiergen.provenance import DataProvenance
from hiergen.records import Json

log = logging.getLogger(__name__)
TRIAL_ROWS = 200  # of each split, on which a task of another name must give the gold outputs


def is_dataset(folder: Path) -> bool:
    """Whether this is a dataset folder."""
    return (folder / MANIFEST).is_file()


@dataclass(frozen=True)
class Dataset:
    """A dataset folder."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path, verify: bool = True) -> "Dataset":
        """Open the folder. With `verify`, refuse it if any of its files has been edited."""
        if not is_dataset(folder):
            raise InputError(f"is not a dataset folder: it has no {MANIFEST}", folder)
        file = folder / MANIFEST
        manifest = Manifest.read(file)
        if manifest.checksum != manifest.true_checksum:
            raise InputError("has been edited since the dataset was made; make it again", file)
        for name in (*manifest.files, *manifest.sizes, manifest.options.get("grammar", "")):
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise InputError(f'names "{name}", which is outside the folder', file)
        dataset = cls(folder, manifest)
        if verify:
            dataset.verify()
        return dataset

    @classmethod
    def made_by(cls, task: ConfiguredTask[Any], folder: Path) -> "Dataset | None":
        """Open the folder if it holds just what the task would generate. An edited one is refused."""
        manifest = Manifest.read_if_whole(folder / MANIFEST)
        if manifest is None or not all((folder / name).exists() for name in manifest.files):
            return None
        dataset = cls(folder, manifest)
        if dataset._has_options(task.options) and dataset._has_rules_of(task):
            return cls.open(folder)
        return None

    def _has_options(self, options: DataOptions) -> bool:
        """A grammar and a joined dataset count by their hashes, wherever their files lie."""
        paths = {"grammar": None, "with": None}
        if self.options.changed() | paths != options.changed() | paths:
            return False
        if options.with_ is None:
            return self.manifest.joined_from is None
        other = Manifest.read_if_whole(options.with_ / MANIFEST)
        return other is not None and other.signature == self.manifest.joined_from

    def _has_rules_of(self, task: ConfiguredTask[Any]) -> bool:
        stored = formats.completed_task(self.provenance.task, task.provenance)
        return stored.rules == task.provenance.rules

    def verify(self) -> None:
        """Refuse the folder if one of its files is not what dataset.json says."""
        for name, expected in self.manifest.files.items():
            path = self.folder / name
            if not path.is_file() or files.digest(path) != expected:
                what_happened = "edited" if path.exists() else "removed"
                raise InputError(
                    f"has been {what_happened} since the dataset was made, "
                    f"so {MANIFEST} no longer describes it. Generate the dataset again, "
                    "or make a new one from the edited files with `hiergen import`",
                    path,
                )

    @property
    def record(self) -> Json:
        """Its dataset.json."""
        return self.manifest.plain()

    @property
    def signature(self) -> str:
        """The line that identifies its rows and the rules that made them."""
        return self.manifest.signature

    @property
    def splits(self) -> list[str]:
        """The names of its splits."""
        return list(self.manifest.sizes)

    @cached_property
    def options(self) -> DataOptions:
        """The options that it was made with. Its --grammar is the copy in the folder."""
        options = dict(self.manifest.options)
        options.pop("with", None)  # that key names tasks, and no folder
        if "grammar" in options:
            options["grammar"] = self.folder / options["grammar"]
        return DataOptions.of(options)

    @cached_property
    def provenance(self) -> DataProvenance:
        """What made the rows, with the task as it was then."""
        return self.manifest.provenance

    def provenance_under(self, task: ConfiguredTask[Any]) -> DataProvenance:
        """Return what made the rows, with the task as it stands now."""
        stage = task.provenance.replace(grammar=self.manifest.grammar_hash)
        return self.provenance.replace(task=stage)

    def task(self, named: TaskLike | None = None) -> ConfiguredTask[Any]:
        """Load the dataset's task. A user's module is code, so it is loaded only if it is `named`."""
        name = self.manifest.task
        if named is None and (self.manifest.task_module or name not in task_names()):
            raise InputError(
                f'was made for the task "{name}", which is not installed. Name its module with '
                f'--task PATH/{name}.py, or in an experiment file with task = "PATH/{name}.py"',
                self.folder,
            )
        loaded = load_task(name if named is None else named)
        task = kind_of(loaded)(loaded, self.options)
        if task.name != name and not self._is_data_of(task):
            raise InputError(
                f'was made for the task "{name}", and "{task.name}" has another grammar, other '
                f"markers or other outputs. A task is named after its file, so a changed {name} "
                f"must be in {name}.py",
                self.folder,
            )
        if loaded.version != self.manifest.task_version:
            versions = f"version {self.manifest.task_version} of {name}, not {loaded.version}"
            raise InputError(f"was made for {versions}", self.folder)

        # A built-in task that would give other rows has another version, whatever its hash.
        rules = "" if task.provenance.built_in else self.provenance.task.rules
        if not self._has_grammar_of(task):
            log.warning("the grammar of %s has changed since %s was made", name, self.folder)
        elif task.name == name and rules and rules != task.provenance.rules:
            log.warning("the task %s has changed since %s was made", name, self.folder)
        return task

    def _has_grammar_of(self, task: ConfiguredTask[Any]) -> bool:
        return any(grammar.hash == self.manifest.grammar_hash for grammar in task.grammars)

    def _is_data_of(self, task: ConfiguredTask[Any]) -> bool:
        """Whether the task could have made these rows, as a copy of their own task could."""
        if (task.kind, list(task.markers)) != (self.manifest.kind, self.manifest.markers):
            return False
        try:
            if not self._has_grammar_of(task):
                return False
            rows = [row for split in self.splits for row in self.rows(split)[:TRIAL_ROWS]]
            return task.check_joined_rows(rows).contradiction is None
        except InputError:  # it lacks the dataset's variant or setup
            return False

    def lines(self, split: str, side: str) -> list[str]:
        """Read one side of a split, "src" or "tgt", as the model sees it."""
        require_choice("split", split, self.splits)
        return files.read_lines(self.folder / f"{split}.{side}")

    def rows(self, split: str) -> list[Row]:
        """Read the task's own rows of a split, without those that --with added to train."""
        return self._parts(split)[0].rows

    def training_parts(self) -> list[Part]:
        """Read all of train: the task's own rows, and then each other task's."""
        return self._parts("train")

    def _parts(self, split: str) -> list[Part]:
        file = self.folder / f"{split}.src"
        sources = self.lines(split, "src")
        targets = self.lines(split, "tgt")
        if len(sources) != len(targets) or not sources:
            raise InputError(f"has {len(sources)} lines, and {split}.tgt has {len(targets)}", file)
        joined = self.manifest.joined if split == "train" else []
        own_rows = len(sources) - sum(block.rows for block in joined)
        if own_rows < 1:
            raise InputError("has fewer lines than --with added", file)

        first = Joined(task=self.manifest.task, markers=self.manifest.markers, rows=own_rows)
        pairs = zip(sources, targets, strict=True)
        parts = []
        for block in (first, *joined):
            markers = tuple(block.markers)
            rows = [
                row_of(_words(source), _words(target), markers, self.options.marker)
                for source, target in islice(pairs, block.rows)
            ]
            parts.append(Part(block.task, markers, rows))
        return parts

    def corpus(self, task: ConfiguredTask[Any], split: str) -> Corpus:
        """Read a split, ready to be scored or audited under the task."""
        rows = self.rows(split)
        return task.corpus(
            rows,
            setup=self.manifest.setup,
            file=self.folder / f"{split}.src",
            lines=range(1, len(rows) + 1),
            marker_in_target=bool(self.manifest.forced_prefix),
            dataset=self,
        )


def _words(line: str) -> Tokens:
    """Split a line. Each word is kept once in memory, however many rows have it."""
    return tuple(map(intern, line.split()))
