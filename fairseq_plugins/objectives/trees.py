"""`--task hg_tree`: translation, with the shape of each source's parse and of its gold output.

`--task hg_source_tree` gives the source's alone, and the output is decoded word by word.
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
from hiergen.fairseq_plugins.objectives.batches import Pairs, Sample, TokenLines
from hiergen.fairseq_plugins.objectives.supervised import Supervised, SupervisedConfig, option
from hiergen.fairseq_plugins.objectives.translation import FastTranslation
from hiergen.files import read_lines
from hiergen.grammars.trees import Tokens


@dataclass
class TreeConfig(SupervisedConfig):
    trees: str = option(
        "", "the folder of SPLIT.shapes files; by default trees/ beside the binaries"
    )


@lru_cache(100_000)
def nodes_of(shape: str) -> np.ndarray:
    """For each node, in postfix order: how far back its left child is (0 for a word), and its height."""
    nodes, stack = list[tuple[int, int]](), list[int]()
    for at, mark in enumerate(shape):
        if mark == ".":
            nodes.append((0, 0))
        else:
            right, left = stack.pop(), stack.pop()
            nodes.append((at - left, 1 + max(nodes[left][1], nodes[right][1])))
        stack.append(at)
    return np.array(nodes)


def forest(shapes: Sequence[str]) -> dict[str, Tensor]:
    """A batch's trees as one list of nodes. A node's right child is the node before it."""
    back, height = torch.from_numpy(np.concatenate([nodes_of(shape) for shape in shapes])).T
    roots = torch.tensor([len(shape) for shape in shapes]).cumsum(0) - 1
    return {"left": torch.arange(len(back)) - back, "height": height, "roots": roots}


class ShapedPairs(Pairs):
    def __init__(
        self, source: TokenLines, target: TokenLines, pad: int, shapes: list[list[str]]
    ) -> None:
        super().__init__(source.without_eos(), target.without_eos(), pad, pad, left_pad=False)
        self.shapes = shapes

    def collater(self, samples: Sequence[int] | np.ndarray) -> Sample:
        sample = super().collater(samples)
        if sample:
            sources, targets = zip(*(self.shapes[index] for index in samples), strict=True)
            sample["net_input"] |= {
                "source_trees": forest(sources),
                "target_trees": forest(targets),
            }
        return sample


class ShapedSources(Pairs):
    def __init__(
        self, source: TokenLines, target: TokenLines, words: Dictionary, shapes: list[list[str]]
    ) -> None:
        super().__init__(source.without_eos(), target, words.pad(), words.eos(), left_pad=False)
        self.shapes = shapes

    def collater(self, samples: Sequence[int] | np.ndarray) -> Sample:
        sample = super().collater(samples)
        if sample:
            sample["net_input"]["source_trees"] = forest([self.shapes[n][0] for n in samples])
        return sample


@register_task("hg_tree", dataclass=TreeConfig)
class TreeTranslation(Supervised):
    cfg: TreeConfig

    def pairs(
        self, source: TokenLines, target: TokenLines | None, split: str | None = None
    ) -> Pairs:
        if target is None or split is None:
            raise InputError("the tree model needs parses; question it with `hiergen predict`")
        file = Path(
            self.cfg.trees or Path(self.cfg.data).resolve().parent / "trees", f"{split}.shapes"
        )
        if not file.exists():
            raise InputError("is missing; generate the dataset with --trees", file)
        shapes = [line.split() for line in read_lines(file)]
        words = [[shape.count(".") + 1 for shape in pair] for pair in shapes]
        if words != np.stack([source.sizes, target.sizes], 1).tolist():
            raise InputError("holds the shapes of other sentences than the binaries", file)
        return self.shaped(source, target, shapes)

    def shaped(self, source: TokenLines, target: TokenLines, shapes: list[list[str]]) -> Pairs:
        return ShapedPairs(source, target, self.pad, shapes)

    def predict_batch(self, model: Any, sample: Sample) -> list[Tokens]:
        logits = model(**sample["net_input"])[0]
        logits[:, :, : self.tgt_dict.nspecial] = -torch.inf
        lengths = (sample["target"] != self.pad).sum(1).tolist()  # the shape fixes them
        return [
            self.words(line[:n]) for line, n in zip(logits.argmax(2).tolist(), lengths, strict=True)
        ]


@register_task("hg_source_tree", dataclass=TreeConfig)
class SourceTreeTranslation(FastTranslation, TreeTranslation):
    def shaped(self, source: TokenLines, target: TokenLines, shapes: list[list[str]]) -> Pairs:
        return ShapedSources(source, target, self.tgt_dict, shapes)
