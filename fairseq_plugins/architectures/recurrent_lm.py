"""A GRU or LSTM language model, as in Ahuja et al. (2024)."""

from dataclasses import asdict, dataclass
from typing import Any

from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.architectures import BUILT_IN
from hiergen.fairseq_plugins.architectures.encoder_decoder import EncoderDecoderConfig, State
from hiergen.fairseq_plugins.architectures.language_model import LanguageModel, Reader
from hiergen.fairseq_plugins.architectures.model import flag, preset
from hiergen.fairseq_plugins.architectures.recurrent import (
    CELLS,
    Cell,
    RecurrentConfig,
    layer_state,
    real_steps,
    run_recurrence,
    starting_from,
    taps_of,
)


@dataclass(frozen=True)
class RecurrentLMConfig(EncoderDecoderConfig):
    """The flags of a GRU or LSTM language model."""

    cell: str = flag("gru", "the recurrent unit", CELLS)
    width: int = flag(256, "size of the embeddings and the hidden state")
    memory_bias: float = flag(0.0, "added at the start to the bias of the forget or update gate")
    layers: int = flag(1, "layers")
    dropout: float = flag(0.0, "dropout on each layer's input, and on the last one's output")


class RecurrentReader(Reader):
    """A stack of GRU or LSTM layers."""

    def __init__(self, config: RecurrentLMConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.plain = config.plain
        self.dropout_rate = config.dropout
        cell_config = RecurrentConfig(**asdict(config))
        self.cells: Any = nn.ModuleList([Cell(cell_config, vocabulary_size)])
        self.cells.extend(Cell(cell_config) for _ in range(config.layers - 1))

    def forward(
        self, tokens: Tensor, state: State | None, is_padding: Tensor | None = None
    ) -> tuple[Tensor, State]:
        """Return the outputs (batch, time, width), and each layer's state after the last token."""
        real = None
        if is_padding is not None:
            real = real_steps(is_padding, self.cells[0].bias.dtype)
        new_state: State = {}
        states: Any = None  # (time, batch, width): the outputs of the layer below
        recurrence = self.cells[0].over_words(tokens, rectified=False)
        for depth, cell in enumerate(self.cells):
            if depth > 0:
                recurrence = cell.over_vectors(states)
            if state:
                recurrence = starting_from(recurrence, state, depth)
            states, memory = run_recurrence(recurrence._replace(real=real), self.plain, cell.tap)
            new_state |= layer_state(depth, states, memory)
        states = nn.functional.dropout(states, self.dropout_rate, self.training)
        return states.transpose(0, 1), new_state

    def taps(self) -> list[nn.Module]:
        """Return the taps of the embeddings, and then of each layer."""
        return taps_of(*self.cells)


@register_model("hg_recurrent_lm")
class RecurrentLM(LanguageModel):
    """A language model of GRU or LSTM layers."""

    Config = RecurrentLMConfig
    Reader = RecurrentReader


preset(RecurrentLM, BUILT_IN["hg_gru_lm"], cell="gru")
preset(RecurrentLM, BUILT_IN["hg_lstm_lm"], cell="lstm")
