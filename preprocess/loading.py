"""Open the data that a command names: a dataset folder, one of its splits, or anybody's file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from hiergen.errors import InputError, require_choice
from hiergen.files import read_lines
from hiergen.grammars.catalog import TaskLike, task_names
from hiergen.options.data import READING, DataOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus, corpus_of_file
from hiergen.preprocess.dataset import Dataset, is_dataset
from hiergen.preprocess.kinds import configure
from hiergen.preprocess.pairs import PairSet
from hiergen.preprocess.readers.pair_files import names_its_pairs

SAMPLE = 200  # the rows that are looked at to tell whether a file is held out


def names_a_folder(subject: TaskLike) -> bool:
    """Whether an argument that may be a task or a dataset folder is the folder.

    A task's name wins over a folder of that name, unless the folder holds a dataset.
    """
    if not isinstance(subject, str | Path):
        return False
    return is_dataset(Path(subject)) or (Path(subject).is_dir() and subject not in task_names())


def open_dataset(
    folder: Path, task: TaskLike | None, options: DataOptions, verify: bool = True
) -> tuple[ConfiguredTask[Any], Dataset]:
    """Open a dataset folder and its task. The folder records its options, so none may be given."""
    options.require_groups([], "is not for a dataset folder, which records its own options")
    dataset = Dataset.open(folder, verify)
    return dataset.task(task), dataset


def open_subject(
    subject: TaskLike, module: TaskLike | None, options: DataOptions
) -> tuple[ConfiguredTask[Any], Dataset | None]:
    """Open a dataset folder, whose task may be the user's `module`; or else load a task."""
    if names_a_folder(subject):
        return open_dataset(Path(str(subject)), module, options)
    require_no_other_task(subject, module)
    return configure(subject, options), None


def require_no_other_task(task: TaskLike, module: TaskLike | None) -> None:
    """Refuse a --task that differs from the task which the command names first."""
    if module not in (None, task):
        raise InputError("--task is for a dataset folder, and the first argument names a task")


def task_for_files(task: TaskLike, options: DataOptions) -> ConfiguredTask[Any]:
    """Load a task under which to read files. Options that would make new rows are refused."""
    options.require_groups([READING], "is for making data")
    return configure(task, options)


def dataset_folder_of(data: Path) -> Path | None:
    """Return the dataset folder that `data` is, or of which it is a split's .src or .tgt file."""
    if data.is_dir():
        return data
    is_side = data.suffix in (".src", ".tgt") and is_dataset(data.parent)
    if is_side and data.stem in Dataset.open(data.parent, verify=False).splits:
        return data.parent
    return None


def could_be_pairs(data: Path) -> bool:
    """Whether `data` is a file or a folder that is no part of a dataset, whole or damaged."""
    if data.is_dir():
        return not is_dataset(data) and not any([*data.glob("*.src"), *data.glob("*.base")])
    return data.is_file() and dataset_folder_of(data) is None


def says_it_is_pairs(file: Path) -> bool:
    """Whether a file names a good and a bad sentence."""
    return names_its_pairs(read_lines(file), file)


def open_pairs(data: Path, options: DataOptions, good: str | None) -> PairSet:
    """Read a file of minimal pairs, or a folder of them. They have no task, and so no grammar."""
    options.require_groups([], "is for the rows of a --task, and not for minimal pairs")
    return PairSet.read(data, good)


def open_splits(
    data: Path,
    task: TaskLike | None,
    options: DataOptions,
    splits: Sequence[str] = (),
    *,
    default: str | None = None,
    needs_targets: bool = True,
) -> dict[str, Corpus]:
    """Read the named splits of a dataset folder, or a file as one split.

    If no split of a folder is named, it is the `default`, or without one, all but train. Unless
    it `needs_targets`, a file may hold sources alone, and the task's rules supply the gold outputs.
    """
    folder = dataset_folder_of(data)
    if folder is None:
        return _open_file(data, task, options, splits, needs_targets)
    if folder != data:
        if list(splits) not in ([], [data.stem]):
            raise InputError(f"is the split {data.stem}; for others, name its folder", data)
        splits = [data.stem]
    configured, dataset = open_dataset(folder, task, options)
    for split in splits:
        require_choice("split", split, dataset.splits)
    wanted = splits or _default_splits(dataset, default)
    return {name: dataset.corpus(configured, name) for name in dataset.splits if name in wanted}


def _default_splits(dataset: Dataset, default: str | None) -> list[str]:
    if default is None:
        return [split for split in dataset.splits if split != "train"] or ["train"]
    if default not in dataset.splits:
        cause = f"has the splits {', '.join(dataset.splits)}; choose one with --split"
        raise InputError(cause, dataset.folder)
    return [default]


def _open_file(
    file: Path,
    task: TaskLike | None,
    options: DataOptions,
    splits: Sequence[str],
    needs_targets: bool,
) -> dict[str, Corpus]:
    if not file.exists():
        raise InputError("does not exist; name a dataset folder or a file", file)
    if task is None or len(splits) > 1:
        raise InputError("is a file, so it needs a --task, and is a single split", file)
    if splits and not re.fullmatch(r"[\w-]+", splits[0]):
        raise InputError(f'--split "{splits[0]}" should be a plain name, such as gen or test')
    corpus = corpus_of_file(file, task_for_files(task, options), needs_targets)
    return {splits[0] if splits else _likely_split(corpus): corpus}


def _likely_split(corpus: Corpus) -> str:
    """A file is "gen" if the task holds out most of its transformed rows, and otherwise "test"."""
    transformed = [index for index, row in enumerate(corpus.rows) if row.transformed]
    held_out = []
    for index in transformed[:SAMPLE]:
        with suppress(InputError):  # a row that does not parse has no say
            held_out.append(corpus.held_out_as(index) is not None)
    return "gen" if 2 * sum(held_out) > len(held_out) else "test"
