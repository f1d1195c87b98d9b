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

Forest = dict[str, Tensor]  # a batch's trees as one list of nodes; see objectives.trees.forest


def require_task(task: Any, name: str) -> None:
    """Refuse any fairseq task but the one that supplies this model's trees."""
    if task.cfg._name != name:
        raise InputError(f"this tree model needs --task {name}")


def count_words(trees: Forest) -> Tensor:
    """Return the number of words in each tree."""
    words_so_far = (trees["height"] == 0).cumsum(0)
    totals = words_so_far[trees["roots"]]  # a root is its tree's last node
    return totals.diff(prepend=totals.new_zeros(1))


def children_of(nodes: Tensor, trees: Forest) -> Tensor:
    """Return the left child of each node, and then the right child of each."""
    return torch.cat([trees["left"][nodes], nodes - 1])


@dataclass(frozen=True)
class TreeGRUConfig(ModelConfig):
    """The flags of the tree GRU."""

    width: int = flag(256, "size of the embeddings and the hidden states")


class Merge(nn.Module):
    """A GRU with two previous states and no input (Chen et al. 2017)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(2 * width, 5 * width)
        self.candidate = nn.Linear(2 * width, width)

    def forward(self, left: Tensor, right: Tensor) -> Tensor:
        """Return the states of nodes from those of their two children, each (nodes, width)."""
        gates = self.gates(torch.cat([left, right], 1)).sigmoid()
        reset_left, reset_right, keep_left, keep_right, update = gates.chunk(5, 1)
        candidate = self.candidate(torch.cat([reset_left * left, reset_right * right], 1)).tanh()
        return keep_left * left + keep_right * right + update * candidate

    def root_states(self, word_states: Tensor, trees: Forest) -> Tensor:
        """Return each tree's state (batch, width), from those of all the words (words, width)."""
        by_height = trees["height"].argsort(stable=True)  # the words come first, and in their order
        row_of_node = by_height.argsort()
        _words, *levels = by_height.split(trees["height"].bincount().tolist())
        states = word_states  # it gains a row for each node, in the order of `by_height`
        for nodes in levels:
            children = states.index_select(0, row_of_node[children_of(nodes, trees)])
            left, right = children.chunk(2)
            states = torch.cat([states, self(left, right)])
        return states[row_of_node[trees["roots"]]]


class Child(nn.Module):
    """A GRU with no input, from a node's state to one of its children's."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(width, 3 * width)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, parent: Tensor) -> Tensor:
        """Return the children's states from their parents', each (nodes, width)."""
        reset, update, recalled = self.gates(parent).chunk(3, 1)
        candidate = (self.bias + reset.sigmoid() * recalled).tanh()
        keep = update.sigmoid()
        return (1 - keep) * candidate + keep * parent


@register_model("hg_tree_gru_model")
class TreeGRU(Model):
    """Merges the source's words up its tree, and splits that state down the output's tree."""

    Config = TreeGRUConfig

    def __init__(self, config: TreeGRUConfig, task: Any) -> None:
        require_task(task, "hg_tree")
        super().__init__(config, task)
        self.pad = task.source_dictionary.pad()
        self.add_encoder(task.source_dictionary)
        self.left = Child(config.width)
        self.right = Child(config.width)
        self.output = nn.Linear(config.width, len(task.target_dictionary))

    def add_encoder(self, dictionary: Dictionary) -> None:
        """Create the weights that `encode` uses."""
        self.embedding = nn.Embedding(len(dictionary), self.config.width)
        self.merge = Merge(self.config.width)

    def encode(self, src_tokens: Tensor, trees: Forest) -> Tensor:
        """Return one state for each source (batch, width)."""
        words = src_tokens[src_tokens != self.pad]
        return self.merge.root_states(self.embedding(words), trees)

    def decode(self, root_states: Tensor, trees: Forest) -> Tensor:
        """Return the state of every word of the batch's outputs, in order (words, width)."""
        nodes = trees["roots"]  # all those of one depth
        states = root_states
        word_nodes = []
        word_states = []
        while len(nodes) > 0:
            is_word = trees["height"][nodes] == 0
            word_nodes.append(nodes[is_word])
            word_states.append(states[is_word])
            parent_states = states[~is_word]
            nodes = children_of(nodes[~is_word], trees)
            states = torch.cat([self.left(parent_states), self.right(parent_states)])
        return torch.cat(word_states)[torch.cat(word_nodes).argsort()]

    def forward(
        self, src_tokens: Tensor, source_trees: Forest, target_trees: Forest, **_: Any
    ) -> tuple[Tensor, None]:
        """Return the logits of each word of the output (batch, time, vocabulary)."""
        with self.precision():
            root_states = self.encode(src_tokens, source_trees)
            word_states = self.decode(root_states, target_trees)
            logits = self.output(word_states).float()  # (words, vocabulary)
        lengths = count_words(target_trees)
        steps = torch.arange(int(lengths.max()), device=lengths.device)
        is_word = steps < lengths.unsqueeze(1)  # (batch, time)
        padded = logits.new_zeros(*is_word.shape, logits.size(1))
        return padded.index_put((is_word,), logits), None

    def get_normalized_probs(
        self, net_output: tuple[Tensor, None], log_probs: bool, sample: Any = None
    ) -> Tensor:
        """Turn the logits into probabilities or their logarithms, for fairseq's own criteria."""
        logits, _ = net_output
        return logits.log_softmax(2) if log_probs else logits.softmax(2)


preset(TreeGRU, BUILT_IN["hg_tree_gru"])
