"""The tree-structured encoder-decoder of McCoy, Frank and Linzen (2020).

It is given gold structure twice: the source's parse, and the shape (not the words) of the gold
output's tree. All the nodes of one height or depth in a batch are computed together.
"""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.architectures import BUILT_IN
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.model import Model, ModelConfig, flag, preset

Forest = dict[str, Tensor]  # see objectives.trees.forest


def require_task(task: Any, name: str) -> None:
    if task.cfg._name != name:
        raise InputError(f"this tree model needs --task {name}")


def lengths_of(trees: Forest) -> Tensor:
    """The number of words in each tree."""
    ends = (trees["height"] == 0).cumsum(0)[trees["roots"]]
    return ends.diff(prepend=ends.new_zeros(1))


@dataclass(frozen=True)
class TreeGRUConfig(ModelConfig):
    width: int = flag(256, "size of the embeddings and the hidden states")


class Merge(nn.Module):
    """A GRU with two previous states and no input (Chen et al. 2017)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates, self.candidate = nn.Linear(2 * width, 5 * width), nn.Linear(2 * width, width)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        gates = self.gates(torch.cat([left, right], 1)).sigmoid()
        reset_left, reset_right, keep_left, keep_right, update = gates.chunk(5, 1)
        candidate = self.candidate(torch.cat([reset_left * left, reset_right * right], 1)).tanh()
        return keep_left * left + keep_right * right + update * candidate

    def roots(self, states: Tensor, trees: Forest) -> Tensor:
        """Each tree's state, from that of every word in the batch."""
        order = trees["height"].argsort(stable=True)  # the words come first, and in their order
        row_of = order.argsort()
        for nodes in order.split(trees["height"].bincount().tolist())[1:]:
            children = states.index_select(0, row_of[torch.cat([trees["left"][nodes], nodes - 1])])
            states = torch.cat([states, self(*children.chunk(2))])
        return states[row_of[trees["roots"]]]


class Child(nn.Module):
    """A GRU with no input, from a node's state to one of its children's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates, self.bias = nn.Linear(width, 3 * width), nn.Parameter(torch.zeros(width))

    def forward(self, parent: Tensor) -> Tensor:
        reset, update, recalled = self.gates(parent).chunk(3, 1)
        candidate, kept = (self.bias + reset.sigmoid() * recalled).tanh(), update.sigmoid()
        return (1 - kept) * candidate + kept * parent


@register_model("hg_tree_gru_model")
class TreeGRU(Model):
    Config = TreeGRUConfig

    def __init__(self, config: TreeGRUConfig, task: Any) -> None:
        require_task(task, "hg_tree")
        super().__init__(config, task)
        self.pad = task.source_dictionary.pad()
        self.add_encoder(task.source_dictionary)
        self.left, self.right = Child(config.width), Child(config.width)
        self.output = nn.Linear(config.width, len(task.target_dictionary))

    def add_encoder(self, words: Dictionary) -> None:
        self.embedding = nn.Embedding(len(words), self.config.width)
        self.merge = Merge(self.config.width)

    def encode(self, src_tokens: Tensor, trees: Forest) -> Tensor:
        return self.merge.roots(self.embedding(src_tokens[src_tokens != self.pad]), trees)

    def decode(self, states: Tensor, trees: Forest) -> Tensor:
        """The state of every word in the batch, in order."""
        nodes, words, word_states = trees["roots"], [], []
        while len(nodes):
            is_word = trees["height"][nodes] == 0
            words.append(nodes[is_word])
            word_states.append(states[is_word])
            nodes, states = nodes[~is_word], states[~is_word]
            nodes = torch.cat([trees["left"][nodes], nodes - 1])
            states = torch.cat([self.left(states), self.right(states)])
        return torch.cat(word_states)[torch.cat(words).argsort()]

    def forward(
        self, src_tokens: Tensor, source_trees: Forest, target_trees: Forest, **_: Any
    ) -> tuple[Tensor, None]:
        with self.precision():
            roots = self.encode(src_tokens, source_trees)
            logits = self.output(self.decode(roots, target_trees)).float()
        lengths = lengths_of(target_trees)
        is_word = torch.arange(int(lengths.max()), device=lengths.device) < lengths.unsqueeze(1)
        return logits.new_zeros(*is_word.shape, logits.size(1)).index_put((is_word,), logits), None

    def get_normalized_probs(
        self, net_output: tuple[Tensor, None], log_probs: bool, sample: Any = None
    ) -> Tensor:
        return net_output[0].log_softmax(2) if log_probs else net_output[0].softmax(2)


preset(TreeGRU, BUILT_IN["hg_tree_gru"])
