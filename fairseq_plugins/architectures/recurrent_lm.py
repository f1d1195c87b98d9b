"""A GRU or LSTM language model, as in Ahuja et al. (2024)."""

from dataclasses import asdict, dataclass
from typing import Any

from fairseq.models import register_model
from torch import Tensor, nn

from hiergen.architectures import BUILT_IN
from hiergen.fairseq_plugins.architectures.encoder_decoder import EncoderDecoderConfig, State
from hiergen.fairseq_plugins.architectures.language_model import LanguageModel, Reader
from hiergen.fairseq_plugins.architectures.model import flag, preset
from hiergen.fairseq_plugins.architectures.recurrent import CELLS, Cell, RecurrentConfig, run


@dataclass(frozen=True)
class RecurrentLMConfig(EncoderDecoderConfig):
    cell: str = flag("gru", "the recurrent unit", CELLS)
    width: int = flag(256, "size of the embeddings and the hidden state")
    memory_bias: float = flag(0.0, "added at the start to the bias of the forget or update gate")
    layers: int = flag(1, "layers")
    dropout: float = flag(0.0, "dropout on each layer's input, and on the last one's output")


class Cells(Reader):
    def __init__(self, config: RecurrentLMConfig, words: int) -> None:
        super().__init__()
        self.config = RecurrentConfig(**asdict(config))
        self.cells: Any = nn.ModuleList(
            Cell(self.config, 0 if n else words) for n in range(config.layers)
        )
        self.plain = config.plain

    def forward(
        self, tokens: Tensor, state: State | None, padding: Tensor | None = None
    ) -> tuple[Tensor, State]:
        dtype, after, states = self.cells[0].bias.dtype, dict[str, Tensor](), None
        real = None if padding is None else (~padding).T.unsqueeze(2).to(dtype)
        for n, cell in enumerate(self.cells):
            steps = cell.over_vectors(states) if n else cell.over_words(tokens, rectified=False)
            if state:
                steps = steps._replace(hidden=state[f"hidden{n}"], memory=state[f"memory{n}"])
            states, memory = run(steps._replace(real=real), self.plain)
            after |= {f"hidden{n}": states[-1], f"memory{n}": memory}
        assert states is not None
        states = nn.functional.dropout(states, self.config.dropout, self.training)
        return states.transpose(0, 1), after


@register_model("hg_recurrent_lm")
class RecurrentLM(LanguageModel):
    Config, Reader = RecurrentLMConfig, Cells


preset(RecurrentLM, BUILT_IN["hg_gru_lm"], cell="gru")
preset(RecurrentLM, BUILT_IN["hg_lstm_lm"], cell="lstm")
