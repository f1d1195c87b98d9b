"""A control of the tree model: the same network, on trees (w1 (w2 (...))) that say only the length."""

from typing import Any

from fairseq.models import register_model
from torch import Tensor

from hiergen.architectures import BUILT_IN
from hiergen.fairseq_plugins.architectures.model import preset
from hiergen.fairseq_plugins.architectures.tree_gru import Forest, TreeGRU, lengths_of
from hiergen.fairseq_plugins.objectives.trees import forest


def right_branching(trees: Forest) -> Forest:
    shapes = ["." * words + "+" * (words - 1) for words in lengths_of(trees).tolist()]
    return {name: nodes.to(trees["roots"].device) for name, nodes in forest(shapes).items()}


@register_model("hg_tree_right_branching_model")
class RightBranching(TreeGRU):
    def forward(
        self, src_tokens: Tensor, source_trees: Forest, target_trees: Forest, **_: Any
    ) -> tuple[Tensor, None]:
        return super().forward(src_tokens, *map(right_branching, (source_trees, target_trees)))


preset(RightBranching, BUILT_IN["hg_tree_right_branching"])
