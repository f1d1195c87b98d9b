"""The dataset folder: text splits, fairseq binaries, and dataset.json, which vouches for them."""

import json
import math
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.environment import require_fairseq
from hiergen.errors import InputError, require_choice
from hiergen.grammars.catalog import AnyTask, TaskLike, load_task, task_names
from hiergen.grammars.grammar import Grammar
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, Language
from hiergen.grammars.task import Task
from hiergen.grammars.trees import FINAL_PUNCTUATION
from hiergen.preprocess.options import DataOptions
from hiergen.preprocess.rows import Row, Splits, laid_out, markers_of

FORMAT = 1
MANIFEST = "dataset.json"
LENGTH_MARGIN = 10  # decoding stops at max_len_a * source length + this


def configured(task: AnyTask, options: DataOptions) -> AnyTask:
    if isinstance(task, Task):
        return task._variant(options.variant)
    return task._with_options(options.language_options)


def grammar_for(task: AnyTask, options: DataOptions) -> Grammar:
    files = options.grammar.resolve() if options.grammar else task.grammar
    return task._load(files, options.ignore_undefined)


def signature(task: AnyTask, grammar: Grammar, *more: str) -> str:
    return "|".join(
        [f"task:{task.name}", f"version:{task.version}", f"grammar:{grammar.hash}", *more]
    )


def _checksum(record: dict[str, Any]) -> str:
    text = json.dumps(
        {k: v for k, v in record.items() if k != "checksum"}, sort_keys=True, ensure_ascii=False
    )
    return files.fingerprint(unicodedata.normalize("NFC", text))  # as reading leaves it


@dataclass(frozen=True)
class Dataset:
    """A dataset folder. `record` is its dataset.json."""

    folder: Path
    record: dict[str, Any]

    @classmethod
    def open(cls, folder: Path, verify: bool = True) -> "Dataset":
        manifest = folder / MANIFEST
        if not manifest.is_file():
            raise InputError(f"is not a dataset folder: it has no {MANIFEST}", folder)
        record = files.read_record(manifest, "dataset", FORMAT)
        if record.get("checksum") != _checksum(record):
            raise InputError(
                "has been edited since the dataset was made; make the dataset again", manifest
            )
        for name in (*record["files"], *record["sizes"], record["options"].get("grammar", "")):
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise InputError(f'names "{name}", which is outside the folder', manifest)
        dataset = cls(folder, record)
        if verify:
            dataset._verify()
        return dataset

    def _verify(self) -> None:
        for name, expected in self.record["files"].items():
            path = self.folder / name
            if not path.is_file() or files.digest(path) != expected:
                raise InputError(
                    f"has been {'edited' if path.exists() else 'removed'} since the dataset was made, "
                    f"so {MANIFEST} no longer describes it. Generate the dataset again, "
                    "or make a new one from the edited files with `hiergen import`",
                    path,
                )

    @property
    def signature(self) -> str:
        return self.record["signature"]

    @property
    def splits(self) -> list[str]:
        return list(self.record["sizes"])

    @property
    def _options(self) -> DataOptions:
        stored = dict(self.record["options"])
        if "grammar" in stored:
            stored["grammar"] = self.folder / stored["grammar"]
        return DataOptions.of(stored)

    def _task(self, named: TaskLike | None = None) -> AnyTask:
        """The folder's task. A user's module is code, so it is loaded only if `named`."""
        name = self.record["task"]
        if named is None and (self.record.get("task_module") or name not in task_names()):
            raise InputError(
                f'was made for the task "{name}", which is not installed. '
                f"Name its module with --task PATH/{name}.py",
                self.folder,
            )
        task = load_task(name if named is None else named)
        if (task.name, task.version) != (name, self.record.get("task_version")):
            raise InputError(
                f"was made for version {self.record.get('task_version')} of {name}, "
                f"not version {task.version} of {task.name}",
                self.folder,
            )
        return configured(task, self._options)

    def _lines(self, split: str, side: str) -> list[str]:
        require_choice("split", split, self.splits)
        return files.read_lines(self.folder / f"{split}.{side}")

    def _rows(self, task: AnyTask, split: str) -> list[Row]:
        placement, marker = self._options.marker, markers_of(task)[:1]
        rows, words = [], dict[str, str]()
        sources, targets = self._lines(split, "src"), self._lines(split, "tgt")
        if len(sources) != len(targets) or not sources:
            cause = f"has {len(sources)} lines, and {split}.tgt has {len(targets)}"
            raise InputError(cause, self.folder / f"{split}.src")
        for line, gold in zip(sources, targets, strict=True):
            source, target = (
                tuple([words.setdefault(w, w) for w in t.split()]) for t in (line, gold)
            )
            if not marker:
                rows.append(Row(source, target))
            elif placement == "decoder":
                rows.append(Row(source, target[1:], target[:1] == marker))
            elif placement == "start":
                rows.append(Row(source[1:], target, source[:1] == marker))
            else:
                rows.append(Row(source[:-1], target, source[-1:] == marker))
        return rows


def check_destination(out: Path, overwrite: bool) -> Dataset | None:
    """The dataset that is already in `out`, if it may be kept or replaced."""
    present = files.contents(out)
    if not present:
        return None
    old = Dataset.open(out, verify=not overwrite) if MANIFEST in present else None
    foreign = set(present) - {MANIFEST, *old.record["files"]} if old else set(present)
    if foreign and (overwrite or not old):
        raise InputError(f"holds other files, such as {min(foreign)}; choose an empty folder", out)
    return old


def write_dataset(
    out: Path,
    task: AnyTask,
    grammar: Grammar,
    options: DataOptions,
    splits: Splits,
    facts: dict[str, Any],
    overwrite: bool,
    write_extras: Callable[[Path], None],
) -> Dataset:
    old = check_destination(out, overwrite)
    sides, markers = {}, markers_of(task)
    for name, rows in splits.items():
        sources, targets = zip(
            *(laid_out(row, markers, options.marker) for row in rows), strict=True
        )
        sides[name] = {"src": sources, "tgt": targets}
    with files.whole_folder(out) if overwrite or not old else files.scratch_folder() as folder:
        for name, split in sides.items():
            for side, lines in split.items():
                files.write_lines(folder / f"{name}.{side}", map(" ".join, lines))
        text = files.fingerprint(
            {name: files.digest(folder / name) for name in files.contents(folder)}
        )
        stored = options.changed()
        if options.grammar:
            stored["grammar"] = f"grammar{options.grammar.suffix.lower()}"
            files.write_text(folder / stored["grammar"], files.read_text(options.grammar))
        write_extras(folder)
        if options.binaries:
            require_fairseq()
            from hiergen.preprocess.binaries import write_binaries

            write_binaries(
                folder / "bin", sides, joined=facts.get("setup") not in (CLASSIFY, NEXT_SYMBOL)
            )
        seen = sides.get("train") or next(iter(sides.values()))
        growth = max(len(t) / (len(s) + 1) for s, t in zip(seen["src"], seen["tgt"], strict=True))
        endings = {"".join(row.source[-1:]) for rows in splits.values() for row in rows}
        record = {
            "format": FORMAT,
            "task": task.name,
            "task_version": task.version,
            "task_module": task._module_hash,
            "kind": "language" if isinstance(task, Language) else "sentences",
            "grammar": grammar.name,
            "grammar_hash": grammar.hash,
            "seed": options.seed,
            "options": stored,
            "sizes": {name: len(rows) for name, rows in splits.items()},
            "longest": max(
                len(line) for s in sides.values() for side in s.values() for line in side
            ),
            "max_len_a": max(2, math.ceil(growth)),
            "max_len_b": LENGTH_MARGIN,
            "forced_prefix": int(bool(markers) and options.marker == "decoder"),
            "markers": markers,
            "ending": "".join(endings)
            if len(endings) == 1 and endings < {*FINAL_PUNCTUATION}
            else "",
            "signature": signature(task, grammar, f"seed:{options.seed}", f"data:{text}"),
            "files": {name: files.digest(folder / name) for name in files.contents(folder)},
            **facts,
        }
        files.write_json(folder / MANIFEST, record | {"checksum": _checksum(record)})
        if old and not overwrite and record["files"] != old.record["files"]:
            raise InputError(
                "holds a different dataset; choose another folder, or pass --overwrite", out
            )
    return Dataset.open(out, verify=False)
