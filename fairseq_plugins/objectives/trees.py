"""`--task hg_tree`: translation, with the shape of each source's parse and of its gold output.

`--task hg_source_tree` gives the source's alone, and the output is decoded word by word.

A shape is a binary tree in postfix, without its words: `..+.+` is ((w1 w2) w3). Each row has two,
the source's and the target's.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary
from fairseq.tasks import register_task
from torch import Tensor

from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.model import flag
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample, TokenLines
from hiergen.fairseq_plugins.objectives.config import SupervisedConfig
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.objectives.translation import FastTranslation
from hiergen.files import read_lines
from hiergen.grammars.trees import Tokens

WORD = "."
MERGE = "+"  # joins the two trees before it


@dataclass
class TreeConfig(SupervisedConfig):
    """The flags of the tasks that give a model trees."""

    trees: str = flag("", "the folder of SPLIT.shapes files; by default trees/ beside the binaries")


@lru_cache(100_000)
def nodes_of(shape: str) -> np.ndarray:
    """Return a row for each node, in postfix order: how far back its left child is, and its height.

    Both are 0 for a word.
    """
    distances = []
    heights: list[int] = []
    unmerged: list[int] = []  # the nodes that have no parent yet
    for node, mark in enumerate(shape):
        if mark == WORD:
            distances.append(0)
            heights.append(0)
        else:
            right = unmerged.pop()
            left = unmerged.pop()
            distances.append(node - left)
            heights.append(1 + max(heights[left], heights[right]))
        unmerged.append(node)
    return np.column_stack([distances, heights])


def forest(shapes: Sequence[str]) -> dict[str, Tensor]:
    """Return a batch's trees as one list of nodes, in postfix order.

    "left" has each node's left child, "height" each node's height, and "roots" each tree's root.
    A node's right child is the node before it.
    """
    nodes = np.concatenate([nodes_of(shape) for shape in shapes])  # (nodes, 2)
    distance_to_left, height = torch.from_numpy(nodes).T
    left = torch.arange(len(nodes)) - distance_to_left
    roots = torch.tensor([len(shape) for shape in shapes]).cumsum(0) - 1
    return {"left": left, "height": height, "roots": roots}


class ShapedPairs(Pairs):
    """Pairs whose batches have the trees of both sides. Neither side has a </s>."""

    def __init__(
        self, source: TokenLines, target: TokenLines, pad: int, shapes: list[list[str]]
    ) -> None:
        super().__init__(source.without_eos(), target.without_eos(), pad, start=pad, left_pad=False)
        self.shapes = shapes

    def collater(self, samples: Sequence[int] | np.ndarray) -> Sample:
        """Return the batch of the rows with these numbers."""
        sample = super().collater(samples)
        if sample:
            source_shapes, target_shapes = zip(*(self.shapes[row] for row in samples), strict=True)
            sample["net_input"]["source_trees"] = forest(source_shapes)
            sample["net_input"]["target_trees"] = forest(target_shapes)
        return sample


class ShapedSources(Pairs):
    """Pairs whose batches have the source's trees alone. The source has no </s>."""

    def __init__(
        self,
        source: TokenLines,
        target: TokenLines,
        dictionary: Dictionary,
        shapes: list[list[str]],
    ) -> None:
        super().__init__(
            source.without_eos(), target, dictionary.pad(), start=dictionary.eos(), left_pad=False
        )
        self.shapes = shapes

    def collater(self, samples: Sequence[int] | np.ndarray) -> Sample:
        """Return the batch of the rows with these numbers."""
        sample = super().collater(samples)
        if sample:
            source_shapes = [self.shapes[row][0] for row in samples]
            sample["net_input"]["source_trees"] = forest(source_shapes)
        return sample


def _line_sizes(shapes: list[str]) -> list[int]:
    """Return the number of tokens in the line of each shape: its words, and </s>."""
    return [shape.count(WORD) + 1 for shape in shapes]


@register_task("hg_tree", dataclass=TreeConfig)
class TreeTranslation(Supervised):
    """Put a word at each leaf of the gold output's tree, given the source and its tree."""

    cfg: TreeConfig

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        """Return the dataset of a split's rows, with the shapes from that split's file."""
        if target is None or split is None:
            raise InputError("the tree model needs parses; question it with `hiergen predict`")
        folder = self.cfg.trees or Path(self.cfg.data).resolve().parent / "trees"
        file = Path(folder, f"{split}.shapes")
        if not file.exists():
            raise InputError("is missing; generate the dataset with --trees", file)
        shapes = [line.split() for line in read_lines(file)]
        sizes_in_binaries = np.column_stack([source.sizes, target.sizes]).tolist()
        if [_line_sizes(pair) for pair in shapes] != sizes_in_binaries:
            raise InputError("holds the shapes of other sentences than the binaries", file)
        return self.shaped(source, target, shapes)

    def shaped(self, source: TokenLines, target: TokenLines, shapes: list[list[str]]) -> Pairs:
        """Return the dataset of these rows, given the two shapes of each."""
        return ShapedPairs(source, target, self.pad, shapes)

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        """Return the likeliest word at each leaf of each output's tree."""
        logits = model(**sample["net_input"])[0]  # (batch, time, vocabulary)
        logits[:, :, : self.tgt_dict.nspecial] = -torch.inf
        outputs = logits.argmax(2).tolist()
        lengths = (sample["target"] != self.pad).sum(1).tolist()  # the shape fixes them
        return [
            self.words(output[:length]) for output, length in zip(outputs, lengths, strict=True)
        ]


@register_task("hg_source_tree", dataclass=TreeConfig)
class SourceTreeTranslation(FastTranslation, TreeTranslation):
    """Write an output word by word, given the source and its tree."""

    def shaped(self, source: TokenLines, target: TokenLines, shapes: list[list[str]]) -> Pairs:
        """Return the dataset of these rows. Of each row's two shapes, only the source's is used."""
        return ShapedSources(source, target, self.tgt_dict, shapes)
