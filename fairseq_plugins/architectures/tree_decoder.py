"""A control of the tree model: a GRU encoder, whose last state is the root of its decoder."""

from dataclasses import asdict, dataclass

from fairseq.data import Dictionary
from fairseq.models import register_model
from torch import Tensor

from hiergen.architectures import BUILT_IN
from hiergen.fairseq_plugins.architectures.model import flag, preset
from hiergen.fairseq_plugins.architectures.recurrent import RecurrentConfig, RecurrentEncoder
from hiergen.fairseq_plugins.architectures.tree_gru import Forest, TreeGRU, TreeGRUConfig


@dataclass(frozen=True)
class TreeDecoderConfig(TreeGRUConfig):
    """The flags of the tree decoder."""

    memory_bias: float = flag(0.0, "added at the start to the bias of the encoder's update gate")


@register_model("hg_tree_decoder_model")
class SequenceToTree(TreeGRU):
    """The tree GRU, with an encoder that reads from left to right."""

    Config = TreeDecoderConfig

    def add_encoder(self, dictionary: Dictionary) -> None:
        """Create the GRU that reads the source."""
        self.reader = RecurrentEncoder(RecurrentConfig(**asdict(self.config)), dictionary)

    def encode(self, src_tokens: Tensor, trees: Forest) -> Tensor:
        """Return the GRU's last state for each source (batch, width). The trees are not used."""
        return self.reader(src_tokens)["hidden0"]


preset(SequenceToTree, BUILT_IN["hg_tree_decoder"])
