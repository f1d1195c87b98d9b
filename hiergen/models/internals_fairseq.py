"""The layers and heads of one of our sequence models, or of a user's own architecture."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Self

import torch
from fairseq.data import Dictionary
from torch import Tensor

from hiergen.activations import DECODER, ENCODER
from hiergen.errors import InputError
from hiergen.fairseq_plugins.architectures.encoder_decoder import EncoderDecoder
from hiergen.fairseq_plugins.inference.states import reads_start
from hiergen.fairseq_plugins.inference.trained import Pair, Trained
from hiergen.grammars.alignment import common_prefix
from hiergen.grammars.trees import Tokens
from hiergen.huggingface.batches import Ids, padded
from hiergen.models.internals import Internals, Line, Span, Visitor
from hiergen.preprocess.escapes import escaped
from hiergen.preprocess.rows import Row


class FairseqInternals(Internals):
    """`laid_out` gives a row's two sides, with the marker where the model's training had it."""

    def __init__(
        self, name: str, trained: Trained, laid_out: Callable[[Row], Pair], batch_size: int | None
    ) -> None:
        model = trained.model
        if trained.needs_shapes:
            raise InputError("is a tree model, which has no layers of a vector for each word", name)
        if not isinstance(model, EncoderDecoder):
            cause = "is neither one of hiergen's sequence models nor a module under @architecture"
            raise InputError(f"{cause}, so it cannot be inspected", name)
        try:
            layers = model.layers_by_stack()
        except InputError as error:
            raise InputError(str(error), name) from None
        if not layers:
            cause = (
                "its architecture names no layers; give its class the attribute inspected_layers"
            )
            raise InputError(f"{cause}, as `hiergen new-model` does", name)
        super().__init__(name, model, layers, model.multi_heads(), batch_size)
        self.trained = trained
        self.laid_out = laid_out
        self.reading_stack = ENCODER if ENCODER in layers else DECODER

    def untrained(self) -> Self:
        model = self.trained.model
        fresh = type(model)(model.config, self.trained.task).to(self.device).eval()
        trained = replace(self.trained, model=fresh)
        return type(self)(self.name, trained, self.laid_out, self.batch_size)

    def line(self, row: Row, first: Tokens = (), second: Tokens = ()) -> Line:
        model, task = self.trained.model, self.trained.task
        source_words, forced = self.laid_out(row._replace(target=()))
        source = _encoded(source_words, task.src_dict)
        targets = [_encoded((*forced, *output), task.tgt_dict) for output in (first, second)]
        shared = common_prefix([target[:-1] for target in targets])
        step = len(shared)

        def fed_at(steps: Sequence[int]) -> Span:
            return Span(DECODER, [model.position_of_step(each, len(source)) for each in steps])

        # A model reads either `<s> source` or `source </s>`.
        offset = 1 if reads_start(model) else 0
        positions = list(range(offset, offset + len(source_words)))
        marker = Span(self.reading_stack)
        if forced:
            marker = fed_at([0 if model.config.marker_first else 1])
        elif len(source_words) > len(row.source):
            is_last = source_words[:-1] == row.source
            marker = Span(self.reading_stack, [positions.pop(-1 if is_last else 0)])
        return Line(
            source=source,
            fed=[task.tgt_dict.eos(), *shared],
            alternatives=(targets[0][step], targets[1][step]),
            words=[Span(self.reading_stack, [position]) for position in positions],
            marker=marker,
            end=Span(self.reading_stack, [] if reads_start(model) else [len(source_words)]),
            written=fed_at(range(1 + len(forced), step)),
            decision=fed_at([step]),
        )

    def _decision_logits(self, lines: Sequence[Line], visitor: Visitor) -> Tensor:
        encoder, decoder = self.trained.model.encoder, self.trained.model.decoder
        sources = torch.tensor([line.source for line in lines], device=self.device)
        fed = padded([line.fed for line in lines], self.trained.task.tgt_dict.pad(), self.device)
        fed = decoder.input_tokens(fed)
        if self.reading_stack == DECODER:
            with self._visiting(DECODER, visitor):
                logits, _ = decoder.advance(fed, encoder(sources), None)
        else:  # one at a time, since the two stacks may share a module
            with self._visiting(ENCODER, visitor):
                encoded = encoder(sources)
            with self._visiting(DECODER, visitor):
                logits, _ = decoder.advance(fed, encoded, None)
        last_steps = [len(line.fed) - 1 for line in lines]
        return logits[range(len(lines)), last_steps]


def _encoded(words: Tokens, dictionary: Dictionary) -> Ids:
    return [*(dictionary.index(escaped(word)) for word in words), dictionary.eos()]
