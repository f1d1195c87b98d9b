"""Write splits as `fairseq-preprocess --padding-factor 1` would, without starting it."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from fairseq.data import Dictionary, indexed_dataset

from hiergen.grammars.trees import Tokens
from hiergen.preprocess.escapes import escaped

SIDES = ("src", "tgt")
Sides = Mapping[str, Sequence[Tokens]]  # the lines of one split, under "src" and "tgt"


def write_binaries(folder: Path, splits: Mapping[str, Sides], joined: bool) -> None:
    """Write fairseq's dictionaries, and each split's .bin and .idx files, to a new folder.

    With `joined`, sources and targets share one dictionary, as under `--joined-dictionary`.
    """
    folder.mkdir()
    for side in SIDES:
        dictionary = _dictionary(splits, SIDES if joined else [side])
        dictionary.save(str(folder / f"dict.{side}.txt"))
        for name, split in splits.items():
            _write_side(str(folder / f"{name}.src-tgt.{side}"), split[side], dictionary)


def write_sentences_alone(folder: Path, splits: Mapping[str, Sequence[Tokens]]) -> None:
    """Write each sentence as the target of an empty source.

    The targets also get the names under which fairseq's `--task language_modeling` looks for them.
    """
    sides = {name: {"src": [()] * len(lines), "tgt": lines} for name, lines in splits.items()}
    write_binaries(folder, sides, joined=True)
    shutil.copyfile(folder / "dict.tgt.txt", folder / "dict.txt")
    for name in splits:
        for suffix in ("bin", "idx"):
            shutil.copyfile(folder / f"{name}.src-tgt.tgt.{suffix}", folder / f"{name}.{suffix}")


def _dictionary(splits: Mapping[str, Sides], sides: Sequence[str]) -> Dictionary:
    """Return a dictionary of the words on these sides of all splits, so that none becomes <unk>.

    A word's count is its count in train: a model has never seen a word whose count is 0.
    """
    counts: Counter[str] = Counter()
    for name, split in splits.items():
        for side in sides:
            words = chain.from_iterable(split[side])
            if name == "train":
                counts.update(words)
            else:
                counts.update(dict.fromkeys(words, 0))
    commonest_first = sorted(counts, key=lambda word: (-counts[word], word))
    dictionary = Dictionary()
    for word in commonest_first:
        dictionary.add_symbol(escaped(word), counts[word])
    return dictionary


def _write_side(prefix: str, lines: Sequence[Tokens], dictionary: Dictionary) -> None:
    """Write PREFIX.bin, with the ids of each line's words and </s>, and PREFIX.idx, its index."""
    dtype = indexed_dataset.best_fitting_int_dtype(len(dictionary))
    id_of = {word: dictionary.index(escaped(word)) for word in set(chain.from_iterable(lines))}
    ids = np.array([id_of[word] for line in lines for word in line], dtype)
    lengths = np.array([len(line) for line in lines])
    ids_with_eos = np.insert(ids, np.cumsum(lengths), dictionary.eos())
    Path(indexed_dataset.data_file_path(prefix)).write_bytes(ids_with_eos.tobytes())

    index_file = indexed_dataset.index_file_path(prefix)
    with indexed_dataset.MMapIndexedDataset.Index.writer(index_file, dtype) as index:
        index.write((lengths + 1).tolist())
