"""What `--data` and `--split` name: a split of a dataset folder, or anybody's file."""

import re
from contextlib import suppress
from pathlib import Path

from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike
from hiergen.options.data import READING, DataOptions
from hiergen.preprocess.corpus import Corpus, corpus_of_file
from hiergen.preprocess.dataset import MANIFEST, Dataset
from hiergen.preprocess.kinds import configure

SAMPLE = 200  # rows that tell whether a file is held out


def folder_of(data: Path, split: str | None) -> tuple[Path, str | None]:
    """A dataset's own SPLIT.src or SPLIT.tgt stands for its folder and that split."""
    in_dataset = data.suffix in (".src", ".tgt") and (data.parent / MANIFEST).is_file()
    if (
        in_dataset
        and split in (None, data.stem)
        and data.stem in Dataset.open(data.parent, verify=False).splits
    ):
        return data.parent, data.stem
    return data, split


def corpus_at(
    task: TaskLike, data: Path, split: str | None, options: DataOptions, names_file: bool = False
) -> Corpus:
    """With `names_file`, a `split` may come with a file, as the name for its results."""
    data, split = folder_of(data, split)
    if not data.is_dir():
        if split and not names_file:
            raise InputError("is a file; --split is for a dataset folder, or for --out", data)
        return corpus_of_file(
            data, configure(task, options.within([READING], "is for making data"))
        )
    options.within([], "is for files: a dataset folder records its own", refused=True)
    dataset = Dataset.open(data)
    if not split and "gen" not in dataset.splits:
        raise InputError(
            f"has the splits {', '.join(dataset.splits)}; choose one with --split", data
        )
    return dataset.corpus(dataset.task(task), split or "gen")


def name_of_split(corpus: Corpus, given: str | None) -> str:
    """A file is "gen" if the task holds out most of its transformed rows, and otherwise "test"."""
    if corpus.dataset:
        return corpus.file.stem
    if given is not None:
        if not re.fullmatch(r"[\w-]+", given):
            raise InputError(f'--split "{given}" should be a plain name, such as gen or test')
        return given
    held_out = []
    for at in [at for at, row in enumerate(corpus.rows) if row.transformed][:SAMPLE]:
        with suppress(InputError):  # a row that does not parse has no say
            held_out.append(corpus.held_out_as(at) is not None)
    return "gen" if 2 * sum(held_out) > len(held_out) else "test"
