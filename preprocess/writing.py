"""Write a dataset folder, whole or not at all, and never over anything else."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.environment import require_fairseq
from hiergen.errors import InputError
from hiergen.grammars.catalog import is_named
from hiergen.grammars.language import ALONE, CLASSIFY, NEXT_SYMBOL, SENTENCES
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens
from hiergen.options.fields import Values
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.manifest import MANIFEST, Joined, Manifest, sides_in
from hiergen.preprocess.rows import Part, Splits, laid_out
from hiergen.provenance import DataProvenance, DataStage
from hiergen.records import Json

LEFT_OUT = "left-out.tsv"
OUR_FILES = re.compile(
    r"dataset\.json|left-out\.tsv|grammar[.\w]*|(train|valid|test|gen[\w-]*)\.(src|base|tgt)"
    r"|trees/[\w-]+\.shapes|bin/(dict(\.\w+)?\.txt|[\w-]+(\.src-tgt\.\w+)?\.(bin|idx))"
)
LENGTH_MARGIN = 10  # decoding stops at max_len_a times the source's length, plus this


def check_destination(out: Path, overwrite: bool) -> Dataset | None:
    """Refuse a folder in which anything but a dataset is in the way.

    Returns the dataset that is there and must be kept, if any.
    """
    present = files.contents(out)
    if MANIFEST in present and not overwrite:
        return Dataset.open(out)
    replaceable = set()
    if MANIFEST in present:
        manifest = Manifest.read_if_whole(out / MANIFEST)
        written = manifest.files if manifest else filter(OUR_FILES.fullmatch, present)
        replaceable = {MANIFEST, "bin/", "trees/", *written}
    foreign = files.foreign(out, lambda name: name in replaceable)
    if foreign:
        raise InputError(f"holds other files, such as {foreign[0]}; choose an empty folder", out)
    return None


@dataclass(frozen=True)
class NewDataset:
    """All that goes into a dataset folder."""

    task: ConfiguredTask[Any]
    grammar: Grammar
    splits: Splits
    facts: Json  # further keys of dataset.json
    joined: Sequence[Part] = ()  # the rows that --with adds to train
    left_out: Sequence[str] = ()  # the lines of left-out.tsv

    def write(self, out: Path, overwrite: bool) -> Dataset:
        """Write the folder. One that holds the very same dataset is kept."""
        existing = check_destination(out, overwrite)
        if existing is None:
            with files.whole_folder(out) as folder:
                self._write_into(folder)
            return Dataset.open(out, verify=False)

        with files.scratch_folder() as folder:
            manifest = self._write_into(folder)
        if manifest.files != existing.manifest.files:
            cause = "holds a different dataset; choose another folder, or pass --overwrite"
            raise InputError(cause, out)
        if existing.provenance.task.rules not in ("", self.task.provenance.rules):
            manifest.write(out / MANIFEST)  # the same rows now stand under other rules
        return Dataset.open(out, verify=False)

    @cached_property
    def _lines(self) -> dict[str, dict[str, Sequence[Tokens]]]:
        """The "src" and "tgt" lines of each split, as a model sees them."""
        placement = self.task.options.marker
        lines: dict[str, dict[str, Sequence[Tokens]]] = {}
        for split, rows in self.splits.items():
            parts = [Part(self.task.name, self.task.markers, rows)]
            if split == "train":
                parts += self.joined
            pairs = (laid_out(row, part.markers, placement) for part in parts for row in part.rows)
            sources, targets = zip(*pairs, strict=True)
            lines[split] = {"src": sources, "tgt": targets}
        return lines

    @cached_property
    def _stored_options(self) -> Values:
        """The options as dataset.json has them, with no path that leads out of the folder."""
        options = self.task.options
        stored = options.changed()
        if options.grammar:
            stored["grammar"] = f"grammar{options.grammar.suffix.lower()}"
        if options.with_:
            stored["with"] = "+".join(part.task for part in self.joined)
        return stored

    def _write_into(self, folder: Path) -> Manifest:
        options = self.task.options
        setup = self.facts.get("setup", SENTENCES)
        for split, sides in self._lines.items():
            for side, lines in zip(sides_in(setup), sides.values(), strict=True):
                files.write_lines(folder / f"{split}.{side}", map(" ".join, lines))
        text_hash = files.fingerprint(_file_hashes(folder))  # of the splits alone

        if options.grammar:
            copy = folder / self._stored_options["grammar"]
            files.write_text(copy, files.read_text(options.grammar))
        if options.trees:
            joined_shapes = [shapes for part in self.joined for shapes in part.shapes]
            self.task.write_trees(folder / "trees", self.splits, joined_shapes)
        if self.left_out:
            files.write_lines(folder / LEFT_OUT, ["line\treason\tsource\ttarget", *self.left_out])
        if options.binaries:
            require_fairseq()
            from hiergen.preprocess.binaries import write_binaries, write_sentences_alone

            if setup == ALONE:
                sentences = {split: sides["tgt"] for split, sides in self._lines.items()}
                write_sentences_alone(folder / "bin", sentences)
            else:
                shares_words = setup not in (CLASSIFY, NEXT_SYMBOL)
                write_binaries(folder / "bin", self._lines, shares_words)

        manifest = self._manifest(text_hash, _file_hashes(folder))
        manifest = manifest.replace(checksum=manifest.true_checksum)
        manifest.write(folder / MANIFEST)
        return manifest

    def _manifest(self, text_hash: str, file_hashes: dict[str, str]) -> Manifest:
        task, options = self.task, self.task.options
        provenance = DataProvenance(
            task=task.provenance.replace(grammar=self.grammar.hash),
            data=DataStage(text=text_hash, seed=options.seed),
        )
        facts = dict(self.facts)
        if self.joined:
            facts["joined"] = [
                Joined(task=part.task, markers=list(part.markers), rows=len(part.rows))
                for part in self.joined
            ]
        sides = [lines for split in self._lines.values() for lines in split.values()]
        return Manifest(
            format=Manifest.FORMAT,
            task=task.name,
            task_version=provenance.task.version,
            task_module=None if is_named(task.named) else provenance.task.rules,
            built_in=provenance.task.built_in,
            kind=task.kind,
            grammar=self.grammar.name,
            grammar_hash=self.grammar.hash,
            seed=options.seed,
            options=self._stored_options,
            sizes={split: len(lines["src"]) for split, lines in self._lines.items()},
            longest=max(max(map(len, lines)) for lines in sides),
            max_len_a=self._output_ratio(),
            max_len_b=LENGTH_MARGIN,
            forced_prefix=int(options.marker == "decoder"),
            markers=list(task.markers),
            ending=self._ending(),
            signature=provenance.signature,
            files=file_hashes,
            **facts,
        )

    def _output_ratio(self) -> int:
        """How many times its source's length an output may have. Only train has a say, if there is one."""
        lines = self._lines.get("train") or next(iter(self._lines.values()))
        pairs = zip(lines["src"], lines["tgt"], strict=True)
        growth = max(len(target) / (len(source) + 1) for source, target in pairs)
        return max(2, math.ceil(growth))

    def _ending(self) -> str:
        """The punctuation that ends every source, or nothing."""
        if self.facts.get("setup") == ALONE:
            return ""
        endings = {row.source[-1:] for rows in self.splits.values() for row in rows}
        for mark in FINAL_PUNCTUATION:
            if endings == {(mark,)}:
                return mark
        return ""


def _file_hashes(folder: Path) -> dict[str, str]:
    return {name: files.digest(folder / name) for name in files.contents(folder)}
