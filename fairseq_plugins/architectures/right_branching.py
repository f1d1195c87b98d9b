"""A control of the tree model: the same network, on trees (w1 (w2 (...))) that say only the length."""

from typing import Any

from fairseq.models import register_model
from torch import Tensor

from hiergen.architectures import BUILT_IN
from hiergen.fairseq_plugins.architectures.model import preset
from hiergen.fairseq_plugins.architectures.tree_gru import Forest, TreeGRU, count_words
from hiergen.fairseq_plugins.objectives.trees import MERGE, WORD, forest


def right_branching(trees: Forest) -> Forest:
    """Return a right-branching tree over the words of each of these trees."""
    shapes = [WORD * words + MERGE * (words - 1) for words in count_words(trees).tolist()]
    device = trees["roots"].device
    return {name: nodes.to(device) for name, nodes in forest(shapes).items()}


@register_model("hg_tree_right_branching_model")
class RightBranching(TreeGRU):
    """The tree GRU, with right-branching trees in place of the gold ones."""

    def forward(
        self, src_tokens: Tensor, source_trees: Forest, target_trees: Forest, **_: Any
    ) -> tuple[Tensor, None]:
        """Return the logits of each word of the output (batch, time, vocabulary)."""
        return super().forward(
            src_tokens, right_branching(source_trees), right_branching(target_trees)
        )


preset(RightBranching, BUILT_IN["hg_tree_right_branching"])
