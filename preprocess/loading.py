"""What `--data` and `--split` name: a split of a dataset folder, or anybody's file."""

import re
from contextlib import suppress
from pathlib import Path

from hiergen.errors import InputError, require_choice
from hiergen.grammars.catalog import TaskLike
from hiergen.options.asking import AskOptions
from hiergen.options.data import READING, DataOptions
from hiergen.preprocess.corpus import Corpus, corpus_of_file
from hiergen.preprocess.dataset import MANIFEST, Dataset
from hiergen.preprocess.kinds import configure
from hiergen.preprocess.sources import sources_alone, with_gold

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


def corpora_at(
    data: Path, task: TaskLike | None, reading: DataOptions, asking: AskOptions
) -> dict[str, Corpus]:
    """The splits to ask about, by default all but train. A file may hold sources alone."""
    names, (folder, own) = asking.split, folder_of(data, None)
    if own and names not in ((), (own,)):
        raise InputError(f"is the split {own}; for others, name its folder", data)
    if folder.is_dir():
        reading.within([], "is for files: a dataset folder records its own", refused=True)
        dataset = Dataset.open(folder)
        configured, names = dataset.task(task), (own,) if own else names
        for name in names:
            require_choice("split", name, dataset.splits)
        wanted = names or set(dataset.splits) - {"train"} or {"train"}
        found = {
            name: dataset.corpus(configured, name) for name in dataset.splits if name in wanted
        }
    elif not data.exists():
        raise InputError("does not exist; name a dataset folder or a file", data)
    elif task is None or len(names) > 1:
        raise InputError("is a file, so it needs a --task, and is a single split", data)
    else:
        configured = configure(task, reading.within([READING], "is for making data"))
        alone = sources_alone(data, configured)
        corpus = with_gold(alone, configured) if alone else corpus_of_file(data, configured)
        found = {name_of_split(corpus, names[0] if names else None): corpus}
    return {name: c.part(range(len(c.rows))[: asking.limit]) for name, c in found.items()}
