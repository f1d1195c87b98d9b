"""The one way to reach a model's layers and heads: read vectors, patch them, switch a head off.

A subclass says how its kind of model is given a row, and runs it. All else is done here, by forward
hooks on the modules that the model names.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from hiergen.activations import ENCODER, MultiHead
from hiergen.errors import InputError, RunError
from hiergen.grammars.trees import Tokens
from hiergen.huggingface.batches import Ids, batches
from hiergen.preprocess.rows import Row


class Layer(NamedTuple):
    """One layer of one stack. Layer 0 is the embeddings."""

    stack: str
    number: int

    @property
    def name(self) -> str:
        """What a reader calls it: "encoder layer 2"."""
        return f"{self.stack} layer {self.number}" if self.number else f"{self.stack} embeddings"


class Head(NamedTuple):
    """One attention head. Layers and heads count from 1."""

    stack: str
    kind: str
    layer: int
    number: int

    @property
    def name(self) -> str:
        """What a reader calls it: "head 3 of decoder layer 1 (cross)"."""
        return f"head {self.number} of {self.stack} layer {self.layer} ({self.kind})"


class Span(NamedTuple):
    """Some positions in one stack. There are none if the model's line lacks the part in question."""

    stack: str
    positions: Sequence[int] = ()


@dataclass(frozen=True)
class Line:
    """A row in a model's tokens, with its output up to where two outputs part."""

    source: Ids  # what an encoder reads; empty if the source is part of `fed`
    fed: Ids  # what the decoder reads before it must decide
    alternatives: tuple[int, int]  # the next token of the first output, and of the second
    words: list[Span]  # for each word of the row's source
    marker: Span
    end: Span  # what stands between the source and the output: </s>, or the rest of a prompt
    written: Span  # the output so far
    decision: Span  # the one position that predicts the alternatives


class Patch(NamedTuple):
    """Vectors to put in place of one layer's own. Each tensor has an entry for each vector."""

    layer: Layer
    lines: Tensor  # the line's number in the batch
    positions: Tensor
    vectors: Tensor  # (vectors, width)


# It is shown a layer's vectors (batch, time, width) from some position on, and returns those to use.
Visitor = Callable[[Layer, Tensor, int], Tensor]


class Internals(ABC):
    """A model's layers and heads. The `lines` of one call must be one of its `batches`."""

    def __init__(
        self,
        name: str,
        network: nn.Module,
        layers_by_stack: Mapping[str, Sequence[nn.Module]],
        multi_heads: Sequence[MultiHead],
        batch_size: int | None,
    ) -> None:
        self.name = name
        self.device = next(network.parameters()).device
        self.batch_size = batch_size
        self._modules = {
            Layer(stack, number): module
            for stack, modules in layers_by_stack.items()
            for number, module in enumerate(modules)
        }
        self._output_weights = {}  # of each head: a view of its columns
        for stack, kind, layer, heads, weight in multi_heads:
            for number, columns in enumerate(weight.detach().chunk(heads, 1), 1):
                self._output_weights[Head(stack, kind, layer, number)] = columns
        self.layers = list(self._modules)
        self.heads = list(self._output_weights)

    @abstractmethod
    def line(self, row: Row, first: Tokens = (), second: Tokens = ()) -> Line:
        """Lay out the row's source, followed by all that two outputs open with."""

    @abstractmethod
    def untrained(self) -> Self:
        """Return the internals of the same architecture, with weights drawn afresh."""

    @abstractmethod
    def _decision_logits(self, lines: Sequence[Line], visitor: Visitor) -> Tensor:
        """Run the model while `_visiting` its layers. Return the logits (batch, vocabulary)."""

    def batches(self, lines: Sequence[Line]) -> Iterator[list[int]]:
        """Yield the numbers of the lines in each batch.

        A batch's sources have one length, so that no padding moves a word from its position.
        """
        by_source_length = defaultdict(list)
        for number, line in enumerate(lines):
            by_source_length[len(line.source)].append(number)
        for length, numbers in by_source_length.items():
            lengths = [length + len(lines[number].fed) for number in numbers]
            for batch in batches(lengths, [1] * len(numbers), self.batch_size, self.device):
                yield [numbers[index] for index in batch]

    def check(self, row: Row) -> None:
        """Refuse a model in which some layer does not give one vector for each token of this row."""
        line = self.line(row, row.target, row.target)
        vectors = self.vectors([line])
        for layer in self.layers:
            tokens = len(line.source) if layer.stack == ENCODER else line.decision.positions[0] + 1
            if layer not in vectors or vectors[layer].size(1) != tokens:
                raise self._no_vectors(layer)

    def vectors(self, lines: Sequence[Line]) -> dict[Layer, Tensor]:
        """Return each layer's vectors (batch, time, width). Those before the source may be zeros."""
        parts: dict[Layer, list[Tensor]] = defaultdict(list)

        def record(layer: Layer, vectors: Tensor, start: int) -> Tensor:
            if layer not in parts:
                parts[layer].append(vectors.new_zeros(len(lines), start, vectors.size(2)))
            parts[layer].append(vectors.clone())  # the model may go on to change them in place
            return vectors

        self._run(lines, record)
        return {layer: torch.cat(of_layer, 1) for layer, of_layer in parts.items()}

    def log_odds(self, lines: Sequence[Line], patch: Patch | None = None) -> Tensor:
        """Return, for each line, the log odds of its first alternative against its second."""

        def apply_patch(layer: Layer, vectors: Tensor, start: int) -> Tensor:
            if patch is None or layer != patch.layer:
                return vectors
            offsets = patch.positions - start
            is_here = (offsets >= 0) & (offsets < vectors.size(1))
            places = (patch.lines[is_here], offsets[is_here])
            return vectors.index_put(places, patch.vectors[is_here])

        logits = self._run(lines, apply_patch)
        alternatives = torch.tensor([line.alternatives for line in lines], device=self.device)
        first, second = logits.gather(1, alternatives).double().unbind(1)
        log_odds = (first - second).cpu()
        if not log_odds.isfinite().all():
            raise RunError(f"{self.name} gives no number for some of the rows")
        return log_odds

    @contextmanager
    def switched_off(self, head: Head) -> Iterator[None]:
        """Within the block the head adds nothing to its layer, however the model is asked."""
        columns = self._output_weights[head]
        kept = columns.clone()
        columns.zero_()
        try:
            yield
        finally:
            columns.copy_(kept)

    @torch.no_grad()
    def _run(self, lines: Sequence[Line], visitor: Visitor) -> Tensor:
        def check_and_visit(layer: Layer, vectors: Tensor, start: int) -> Tensor:
            if not isinstance(vectors, Tensor) or vectors.dim() != 3 or len(vectors) != len(lines):
                raise self._no_vectors(layer)
            return visitor(layer, vectors, start)

        # On their fast path, torch's own Transformer layers pass nested tensors to each other.
        had_fast_path = torch.backends.mha.get_fastpath_enabled()
        torch.backends.mha.set_fastpath_enabled(False)
        try:
            return self._decision_logits(lines, check_and_visit)
        finally:
            torch.backends.mha.set_fastpath_enabled(had_fast_path)

    @contextmanager
    def _visiting(self, stack: str, visitor: Visitor, start: int = 0) -> Iterator[None]:
        """Show the visitor the output of each of a stack's layers, which read from position `start` on.

        A layer may read its line in parts, as a language model does the source and the output.
        """
        positions_read = dict.fromkeys(self.layers, start)

        def visit(layer: Layer, vectors: Tensor) -> Tensor:
            vectors = visitor(layer, vectors, positions_read[layer])
            positions_read[layer] += vectors.size(1)
            return vectors

        def hook(layer: Layer, module: nn.Module, inputs: Any, output: Any) -> Any:
            return _with_vectors_visited(output, partial(visit, layer))

        with ExitStack() as hooks:
            for layer, module in self._modules.items():
                if layer.stack == stack:
                    hooks.enter_context(module.register_forward_hook(partial(hook, layer)))
            yield

    def _no_vectors(self, layer: Layer) -> InputError:
        cause = f"the module for {layer.name} must run once, and return (batch, time, width) first"
        return InputError(cause, self.name)


def _with_vectors_visited(output: Any, visit: Callable[[Tensor], Tensor]) -> Any:
    """Rebuild a module's output around what `visit` makes of the vectors, which come first in it."""
    if isinstance(output, PackedSequence):
        vectors, lengths = pad_packed_sequence(output, batch_first=True)
        return pack_padded_sequence(visit(vectors), lengths, batch_first=True, enforce_sorted=False)
    if isinstance(output, tuple | list):
        first, *others = output
        return (_with_vectors_visited(first, visit), *others)
    return visit(output)
