"""The dataset folder: text splits, fairseq binaries, and dataset.json, which vouches for them."""

import json
import logging
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from hiergen import files
from hiergen.environment import require_fairseq
from hiergen.errors import InputError, require_choice
from hiergen.grammars.catalog import TaskLike, is_named, load_task, task_names
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, SENTENCES
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.trees import FINAL_PUNCTUATION
from hiergen.options.data import DataOptions
from hiergen.options.fields import Values
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.kinds import kind_of
from hiergen.preprocess.rows import Part, Row, Splits, laid_out, row_of
from hiergen.provenance import DataStage, Provenance, TaskStage
from hiergen.records import Json, Record, StoredRecord

log = logging.getLogger(__name__)
MANIFEST, LEFT_OUT = "dataset.json", "left-out.tsv"
OURS = re.compile(
    r"dataset\.json|left-out\.tsv|grammar[.\w]*|(train|valid|test|gen[\w-]*)\.(src|tgt)"
    r"|trees/[\w-]+\.shapes|bin/(dict\.\w+\.txt|[\w-]+\.src-tgt\.\w+\.(bin|idx))"
)
LENGTH_MARGIN = 10  # decoding stops at max_len_a * source length + this


class Joined(Record):
    """So many lines of train, after those before, are another task's."""

    task: str
    markers: list[str]
    rows: int


class Manifest(StoredRecord):
    model_config = ConfigDict(extra="allow")  # the checksum covers all that the file holds
    task: str
    task_version: int
    task_module: str | None  # a hash, if the task's name is not enough to load it
    built_in: bool | None = None
    kind: str
    grammar: str
    grammar_hash: str
    seed: int
    options: Values
    sizes: dict[str, int]
    longest: int
    max_len_a: int
    max_len_b: int
    forced_prefix: int
    markers: list[str]
    ending: str
    signature: str
    files: dict[str, str]
    setup: str = SENTENCES
    training: Values = {}
    dose_rows: list[Json] = []
    joined: list[Joined] = []
    joined_from: str | None = None  # the signature of the dataset of --with
    imported: bool = False
    checksum: str = ""

    @property
    def true_checksum(self) -> str:
        record = {key: value for key, value in self.plain().items() if key != "checksum"}
        text = json.dumps(record, sort_keys=True, ensure_ascii=False)
        return files.fingerprint(unicodedata.normalize("NFC", text))  # as reading leaves it


@dataclass(frozen=True)
class Dataset:
    """A dataset folder."""

    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path, verify: bool = True) -> "Dataset":
        if not (file := folder / MANIFEST).is_file():
            raise InputError(f"is not a dataset folder: it has no {MANIFEST}", folder)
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
        """The folder, if it holds all that the task would give again. An edited one is refused."""
        if not (manifest := Manifest.read_if_whole(folder / MANIFEST)):
            return None
        dataset, apart = cls(folder, manifest), {"grammar": None, "with": None}  # known by hashes
        same = dataset.options.changed() | apart == task.options.changed() | apart
        other = task.options.with_ and Manifest.read_if_whole(task.options.with_ / MANIFEST)
        same &= manifest.joined_from == (other.signature if other else task.options.with_)
        whole = all((folder / name).exists() for name in manifest.files)
        fits = same and whole and dataset.provenance.has_rules_of(task.provenance)
        return cls.open(folder) if fits else None

    def verify(self) -> None:
        for name, expected in self.manifest.files.items():
            path = self.folder / name
            if not path.is_file() or files.digest(path) != expected:
                raise InputError(
                    f"has been {'edited' if path.exists() else 'removed'} since the dataset was made, "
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
        return self.manifest.signature

    @property
    def splits(self) -> list[str]:
        return list(self.manifest.sizes)

    @cached_property
    def options(self) -> DataOptions:
        stored = self.manifest.options
        copy = {"grammar": self.folder / stored["grammar"]} if "grammar" in stored else {}
        return DataOptions.of(stored | copy | {"with": None})  # which names tasks, and no folder

    @cached_property
    def provenance(self) -> Provenance:
        m = self.manifest
        built_in = not m.task_module if m.built_in is None else m.built_in
        stages = Provenance.of_signature(m.task, m.signature)
        options = DataOptions.of(m.options).for_provenance()
        data = stages.data.replace(options=options, imported=m.imported)
        return Provenance(task=stages.task.replace(built_in=built_in), data=data)

    def provenance_under(self, task: ConfiguredTask[Any]) -> Provenance:
        """With the task as it stands now."""
        return self.provenance.replace(
            task=task.provenance.replace(grammar=self.manifest.grammar_hash)
        )

    def task(self, named: TaskLike | None = None) -> ConfiguredTask[Any]:
        """A user's module is code, so it is loaded only if `named`."""
        name, version = self.manifest.task, self.manifest.task_version
        if named is None and (self.manifest.task_module or name not in task_names()):
            raise InputError(
                f'was made for the task "{name}", which is not installed. Name its module with '
                f'--task PATH/{name}.py, or in an experiment file with task = "PATH/{name}.py"',
                self.folder,
            )
        loaded = load_task(name if named is None else named)
        if (loaded.name, loaded.version) != (name, version):
            cause = f"version {version} of {name}, not version {loaded.version} of {loaded.name}"
            raise InputError(f"was made for {cause}", self.folder)
        task = kind_of(loaded)(loaded, self.options)
        if self.manifest.grammar_hash not in [grammar.hash for grammar in task.grammars]:
            log.warning("the grammar of %s has changed since %s was made", name, self.folder)
        elif self.provenance.task.rules not in (None, task.provenance.rules):
            log.warning("the task %s has changed since %s was made", name, self.folder)
        return task

    def lines(self, split: str, side: str) -> list[str]:
        require_choice("split", split, self.splits)
        return files.read_lines(self.folder / f"{split}.{side}")

    def rows(self, split: str) -> list[Row]:
        """The task's own, without those that --with added to train."""
        return self._parts(split)[0].rows

    def training_parts(self) -> list[Part]:
        """All of train: the task's own rows, and then each other task's."""
        return self._parts("train")

    def _parts(self, split: str) -> list[Part]:
        manifest, words = self.manifest, dict[str, str]()
        sources, targets = self.lines(split, "src"), self.lines(split, "tgt")
        if len(sources) != len(targets) or not sources:
            cause = f"has {len(sources)} lines, and {split}.tgt has {len(targets)}"
            raise InputError(cause, self.folder / f"{split}.src")
        others = manifest.joined if split == "train" else []
        if (own := len(sources) - sum(other.rows for other in others)) < 1:
            raise InputError("has fewer lines than --with added", self.folder / f"{split}.src")
        parts, pairs = [], zip(sources, targets, strict=True)
        for held in (Joined(task=manifest.task, markers=manifest.markers, rows=own), *others):
            parts.append(part := Part(held.task, tuple(held.markers), []))
            for pair in islice(pairs, held.rows):
                source, target = (tuple([words.setdefault(w, w) for w in t.split()]) for t in pair)
                part.rows.append(row_of(source, target, part.markers, self.options.marker))
        return parts

    def corpus(self, task: ConfiguredTask[Any], split: str) -> Corpus:
        return task.corpus(
            rows := self.rows(split),
            setup=self.manifest.setup,
            file=self.folder / f"{split}.src",
            lines=range(1, len(rows) + 1),
            marker_in_target=bool(self.manifest.forced_prefix),
            dataset=self,
        )


def check_destination(out: Path, overwrite: bool) -> Dataset | None:
    """The dataset in `out` that is to be kept. Nothing else may be in the way."""
    present = files.contents(out)
    if MANIFEST in present and not overwrite:
        return Dataset.open(out)
    listed = old.files if (old := Manifest.read_if_whole(out / MANIFEST)) else None
    written = {MANIFEST, "bin/", "trees/", *(listed or filter(OURS.fullmatch, present))}
    if foreign := files.foreign(out, lambda name: MANIFEST in present and name in written):
        raise InputError(f"holds other files, such as {foreign[0]}; choose an empty folder", out)
    return None


def write_dataset(
    out: Path,
    task: ConfiguredTask[Any],
    grammar: Grammar,
    splits: Splits,
    facts: Json,
    overwrite: bool,
    left_out: Sequence[str] = (),
    joined: Sequence[Part] = (),
) -> Dataset:
    old, options, sides = check_destination(out, overwrite), task.options, {}
    for name, rows in splits.items():
        parts = [Part(task.name, task.markers, rows), *(joined if name == "train" else ())]
        pairs = (laid_out(row, p.markers, options.marker) for p in parts for row in p.rows)
        sides[name] = dict(zip(("src", "tgt"), zip(*pairs, strict=True), strict=True))
    with files.scratch_folder() if old else files.whole_folder(out) as folder:

        def digests() -> dict[str, str]:
            return {name: files.digest(folder / name) for name in files.contents(folder)}

        for name, split in sides.items():
            for side, lines in split.items():
                files.write_lines(folder / f"{name}.{side}", map(" ".join, lines))
        stage: TaskStage = task.provenance.replace(grammar=grammar.hash)
        data, stored = (
            DataStage(text=files.fingerprint(digests()), seed=options.seed),
            options.changed(),
        )
        if options.grammar:
            stored["grammar"] = f"grammar{options.grammar.suffix.lower()}"
            files.write_text(folder / stored["grammar"], files.read_text(options.grammar))
        if options.trees:
            task.write_trees(folder / "trees", splits, [s for part in joined for s in part.shapes])
        if options.with_:
            stored["with"] = "+".join(part.task for part in joined)
            listed = [
                Joined(task=p.task, markers=list(p.markers), rows=len(p.rows)) for p in joined
            ]
            facts = facts | {"joined": listed}
        if left_out:
            files.write_lines(folder / LEFT_OUT, ["line\treason\tsource\ttarget", *left_out])
        if options.binaries:
            require_fairseq()
            from hiergen.preprocess.binaries import write_binaries

            write_binaries(folder / "bin", sides, facts.get("setup") not in (CLASSIFY, NEXT_SYMBOL))
        seen = sides.get("train") or next(iter(sides.values()))
        growth = max(len(t) / (len(s) + 1) for s, t in zip(seen["src"], seen["tgt"], strict=True))
        ending, *others = {"".join(row.source[-1:]) for rows in splits.values() for row in rows}
        manifest = Manifest(
            format=Manifest.FORMAT,
            task=task.name,
            task_version=stage.version,
            task_module=None if is_named(task.named) else stage.rules,
            built_in=stage.built_in,
            kind=task.kind,
            grammar=grammar.name,
            grammar_hash=grammar.hash,
            seed=options.seed,
            options=stored,
            sizes={name: len(split["src"]) for name, split in sides.items()},
            longest=max(len(line) for s in sides.values() for side in s.values() for line in side),
            max_len_a=max(2, math.ceil(growth)),
            max_len_b=LENGTH_MARGIN,
            forced_prefix=int(options.marker == "decoder"),
            markers=list(task.markers),
            ending=ending if ending in FINAL_PUNCTUATION and not others else "",
            signature=Provenance(task=stage, data=data).signature,
            files=digests(),
            **facts,
        )
        manifest.replace(checksum=manifest.true_checksum).write(folder / MANIFEST)
        if old and manifest.files != old.manifest.files:
            cause = "holds a different dataset; choose another folder, or pass --overwrite"
            raise InputError(cause, out)
        if old and old.provenance.task.rules not in (None, stage.rules):  # the rows are the same
            files.write_text(out / MANIFEST, files.read_text(folder / MANIFEST))
    return Dataset.open(out, verify=False)
