"""The layers and heads of a causal Hugging Face model, which reads each row in its prompt."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from itertools import pairwise
from typing import Any, NamedTuple, Self

from torch import Tensor, nn
from transformers import AutoModelForCausalLM
from transformers.pytorch_utils import Conv1D

from hiergen.activations import DECODER, MultiHead
from hiergen.errors import InputError
from hiergen.grammars.alignment import common_prefix
from hiergen.grammars.trees import Tokens
from hiergen.huggingface.batches import Ids
from hiergen.huggingface.causal import Causal
from hiergen.huggingface.loading import Release
from hiergen.models.internals import Head, Internals, Line, Span, Visitor
from hiergen.preprocess.rows import Row

# The names that transformers gives to the linear map which joins an attention's heads.
OUTPUT_PROJECTIONS = ("o_proj", "out_proj", "c_proj", "dense")


class Wording(NamedTuple):
    """How the model is asked to choose, as `evaluate` asks it."""

    prompt: Callable[[Row], str]  # all that it reads before an answer
    text: Callable[[Tokens], str]  # of a source or an output
    encode: Callable[[str], Ids]  # a text that opens with a prompt


class HuggingFaceInternals(Internals):
    """Its layers are the token embeddings, and the output of each block."""

    def __init__(self, name: str, runner: Causal, release: Release, wording: Wording) -> None:
        network = runner.network
        blocks = _blocks(network)
        if not blocks:
            raise InputError("keeps its layers in no list that hiergen can find", name)
        layers = {DECODER: [network.get_input_embeddings(), *blocks]}
        super().__init__(name, network, layers, _multi_heads(network, blocks), runner.batch_size)
        self.runner = runner
        self.release = release
        self.wording = wording

    def untrained(self) -> Self:
        network = self.runner.network
        fresh = AutoModelForCausalLM.from_config(deepcopy(network.config), trust_remote_code=False)
        runner = Causal(fresh.to(self.device, network.dtype).eval(), self.release, self.batch_size)
        return type(self)(self.name, runner, self.release, self.wording)

    @contextmanager
    def switched_off(self, head: Head) -> Iterator[None]:
        self.runner.forget_openings()
        try:
            with super().switched_off(head):
                yield
        finally:
            self.runner.forget_openings()

    def line(self, row: Row, first: Tokens = (), second: Tokens = ()) -> Line:
        """The outputs part at their first token that differs, which may lie within a word."""
        prompt, text, encode = self.wording.prompt(row), self.wording.text, self.wording.encode
        wholes = [encode(prompt + text(output)) for output in (first, second)]
        fed = common_prefix(wholes)
        end_token = self.release.tokenizer.eos_token_id or 0  # it follows an output that is over
        of_first, of_second = ([*whole, end_token][len(fed)] for whole in wholes)

        def tokens_in(opening: str) -> int:
            """Count the tokens that spell an opening of the prompt. The last may reach beyond it."""
            own = encode(opening.rstrip())
            shared = len(common_prefix([own, fed]))
            return shared if shared == len(own) else shared + 1

        start = prompt.rfind(text(row.source))
        if start < 0:
            raise InputError("has a chat template that rewrites the sentence", self.name)
        openings = [prompt[:start] + text(row.source[:n]) for n in range(len(row.source) + 1)]
        edges = [tokens_in(opening) for opening in openings]
        prompt_end, decision = min(tokens_in(prompt), len(fed) - 1), len(fed) - 1
        return Line(
            source=[],
            fed=fed,
            alternatives=(of_first, of_second),
            # Two words may share a token.
            words=[
                Span(DECODER, range(min(left, right - 1), right)) for left, right in pairwise(edges)
            ],
            marker=Span(DECODER),
            end=Span(DECODER, range(edges[-1], prompt_end)),
            written=Span(DECODER, range(prompt_end, decision)),
            decision=Span(DECODER, [decision]),
        )

    def _decision_logits(self, lines: Sequence[Line], visitor: Visitor) -> Tensor:
        """The exemplars and the instruction, which all lines open with, are read only once."""
        before_source = min(line.words[0].positions[0] for line in lines)
        opening = common_prefix(line.fed[:before_source] for line in lines)
        if not self.runner.keeps(opening):
            opening = []
        with self._visiting(DECODER, visitor, start=len(opening)):
            return self.runner.last_logits(opening, [line.fed[len(opening) :] for line in lines])


def _blocks(network: Any) -> list[nn.Module]:
    """Return the first list of modules that has a member for each layer."""
    count = getattr(network.config.get_text_config(), "num_hidden_layers", None)
    for module in network.get_decoder().modules():
        if isinstance(module, nn.ModuleList) and len(module) == count:
            return list(module)
    return []


def _multi_heads(network: Any, blocks: Sequence[nn.Module]) -> list[MultiHead]:
    """Return the self-attention of each block that has one."""
    heads = getattr(network.config.get_text_config(), "num_attention_heads", None)
    found = []
    for number, block in enumerate(blocks, 1):
        weight = _output_weight(block)
        if weight is not None and isinstance(heads, int) and weight.size(1) % heads == 0:
            found.append(MultiHead(DECODER, "self", number, heads, weight))
    return found


def _output_weight(block: nn.Module) -> Tensor | None:
    """Return the weight (width, heads · head width) that joins the heads of a block's attention."""
    for module in block.modules():
        if not type(module).__name__.endswith("Attention"):
            continue
        for name in OUTPUT_PROJECTIONS:
            projection = getattr(module, name, None)
            if isinstance(projection, nn.Linear):
                return projection.weight
            if isinstance(projection, Conv1D):  # GPT-2's, whose weight is transposed
                return projection.weight.T
    return None
