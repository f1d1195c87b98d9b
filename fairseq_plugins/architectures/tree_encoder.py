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


@dataclass(frozen=True)
class TreeEncoderConfig(EncoderDecoderConfig):
    """The flags of the tree encoder."""

    width: int = flag(256, "size of the embeddings and the hidden states")
    memory_bias: float = flag(0.0, "added at the start to the bias of the decoder's update gate")


class TreeEncoder(Encoder):
    """Merges the source's words up its tree."""

    def __init__(self, width: int, dictionary: Dictionary) -> None:
        super().__init__(dictionary)
        self.embedding = nn.Embedding(len(dictionary), width)
        self.merge = Merge(width)

    def forward(
        self, src_tokens: Tensor, src_lengths: Any = None, *, source_trees: Forest, **_: Any
    ) -> State:
        """Return each root's state (batch, width), as the state that a GRU decoder starts from."""
        words = src_tokens[src_tokens != self.dictionary.pad()]
        root_states = self.merge.root_states(self.embedding(words), source_trees)
        return {"hidden0": root_states, "memory0": root_states.new_zeros(root_states.shape)}


@register_model("hg_tree_encoder_model")
class TreeToSequence(EncoderDecoder):
    """The tree GRU's encoder, with a decoder that writes from left to right."""

    Config = TreeEncoderConfig

    def __init__(self, config: TreeEncoderConfig, task: Any) -> None:
        require_task(task, "hg_source_tree")
        super().__init__(config, task)
        encoder = TreeEncoder(config.width, task.source_dictionary)
        gru_config = RecurrentConfig(**asdict(config))
        decoder = RecurrentDecoder(gru_config, task.target_dictionary, attention=None)
        self.attach(encoder, decoder)

    def attention_maps(self, src_tokens: Tensor, prev_output_tokens: Tensor) -> Maps:
        """Return no maps: the model has no attention."""
        return []


preset(TreeToSequence, BUILT_IN["hg_tree_encoder"])
