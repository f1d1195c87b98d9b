"""A control of the tree model: its encoder, and a GRU decoder that starts from the root's state."""

from dataclasses import asdict, dataclass
from typing import Any

from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.architectures import BUILT_IN
from hiergen.fairseq_plugins.architectures.encoder_decoder import (
    Encoder,
    EncoderDecoder,
    EncoderDecoderConfig,
    Maps,
    State,
)
from hiergen.fairseq_plugins.architectures.model import flag, preset
from hiergen.fairseq_plugins.architectures.recurrent import RecurrentConfig, RecurrentDecoder
from hiergen.fairseq_plugins.architectures.tree_gru import Forest, Merge, require_task

TASK = "hg_source_tree"


@dataclass(frozen=True)
class TreeEncoderConfig(EncoderDecoderConfig):
    width: int = flag(256, "size of the embeddings and the hidden states")
    memory_bias: float = flag(0.0, "added at the start to the bias of the decoder's update gate")


class TreeEncoder(Encoder):
    def __init__(self, width: int, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.embedding, self.merge = nn.Embedding(len(dictionary), width), Merge(width)

    def forward(
        self, src_tokens: Tensor, src_lengths: Any = None, *, source_trees: Forest, **_: Any
    ) -> State:
        words = self.embedding(src_tokens[src_tokens != self.dictionary.pad()])
        roots = self.merge.roots(words, source_trees)
        return {"hidden0": roots, "memory0": roots.new_zeros(roots.shape)}


@register_model("hg_tree_encoder_model")
class TreeToSequence(EncoderDecoder):
    Config = TreeEncoderConfig

    def __init__(self, config: TreeEncoderConfig, task: Any) -> None:
        require_task(task, TASK)
        super().__init__(config, task)
        encoder = TreeEncoder(config.width, task.source_dictionary)
        plain_gru = RecurrentConfig(**asdict(config))
        self.join(encoder, RecurrentDecoder(plain_gru, task.target_dictionary, None))

    def attention_maps(self, src_tokens: Tensor, prev_output_tokens: Tensor) -> Maps:
        return []


preset(TreeToSequence, BUILT_IN["hg_tree_encoder"])
