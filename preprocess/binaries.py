"""Write splits as `fairseq-preprocess --padding-factor 1` would, without starting it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from fairseq.data import Dictionary, indexed_dataset

from hiergen.grammars.trees import Tokens
from hiergen.preprocess.escapes import escaped

Sides = Mapping[str, Sequence[Tokens]]  # "src" and "tgt"


def write_binaries(folder: Path, splits: Mapping[str, Sides], joined: bool) -> None:
    """The dictionaries hold every split's words, so that none turns into <unk>.

    A word's count is its count in train: a model has never seen a word whose count is 0.
    """
    folder.mkdir()
    for side in ("src", "tgt"):
        dictionary = _dictionary(splits, ("src", "tgt") if joined else (side,))
        dictionary.save(str(folder / f"dict.{side}.txt"))
        for name, sides in splits.items():
            _write(str(folder / f"{name}.src-tgt.{side}"), sides[side], dictionary)


def _dictionary(splits: Mapping[str, Sides], sides: Sequence[str]) -> Dictionary:
    counts: Counter[str] = Counter()
    for name, split in splits.items():
        words = chain.from_iterable(chain.from_iterable(split[side] for side in sides))
        counts.update(words if name == "train" else dict.fromkeys(words, 0))
    dictionary = Dictionary()
    for word in sorted(counts, key=lambda word: (-counts[word], word)):
        dictionary.add_symbol(escaped(word), counts[word])
    return dictionary


def _write(prefix: str, lines: Sequence[Tokens], dictionary: Dictionary) -> None:
    dtype = indexed_dataset.best_fitting_int_dtype(len(dictionary))
    sizes = np.array([len(line) + 1 for line in lines])
    indices = {word: dictionary.index(escaped(word)) for word in set(chain.from_iterable(lines))}
    words = np.fromiter(map(indices.__getitem__, chain.from_iterable(lines)), dtype)
    ended = np.insert(words, np.cumsum(sizes - 1), dictionary.eos())
    Path(indexed_dataset.data_file_path(prefix)).write_bytes(ended.tobytes())
    index_file = indexed_dataset.index_file_path(prefix)
    with indexed_dataset.MMapIndexedDataset.Index.writer(index_file, dtype) as index:
        index.write(sizes.tolist())
