"""A masked language model, such as BERT. It judges sentences alone, and writes nothing."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice, pairwise

from hiergen import devices
from hiergen.activations import AttentionMap
from hiergen.errors import InputError
from hiergen.grammars.trees import Tokens
from hiergen.huggingface import activations
from hiergen.huggingface.masked import Masked, MaskedInput, masked_inputs
from hiergen.huggingface.words import word_ends
from hiergen.models.hugging_face import HuggingFaceModel
from hiergen.models.model import Response, WordFigures, takes_no_source
from hiergen.options.evaluation import WITHIN_WORD
from hiergen.preprocess.rows import Row


class MaskedModel(HuggingFaceModel):
    """Wherever another model gives a log probability, this one gives a pseudo-log-likelihood."""

    reads_ahead = True

    @cached_property
    def _masked(self) -> Masked:
        return Masked(self._network, self.options.batch_size)

    def check(self, row: Row, candidates: Sequence[Tokens] = (), alone: bool = False) -> None:
        if not alone:
            raise takes_no_source(self.name)
        for words in candidates:
            self._inputs(self._text(words))

    def decode(self, rows: Sequence[Row]) -> list[Response]:
        raise takes_no_source(self.name)

    def score(
        self, rows: Sequence[Row], candidates: Sequence[Sequence[Tokens]], alone: bool
    ) -> list[list[float]]:
        if not alone:
            raise takes_no_source(self.name)
        texts = [self._text(words) for outputs in candidates for words in outputs]
        sums = map(sum, self._of_tokens(texts))
        return [list(islice(sums, len(outputs))) for outputs in candidates]

    def word_log_probabilities(self, sentences: Sequence[str]) -> list[WordFigures]:
        """A word's figure is that of its tokens, given the words on both sides of it."""
        split = [sentence.split() for sentence in sentences]
        results = []
        for words, figures in zip(split, self._of_tokens(list(map(" ".join, split))), strict=True):
            spans = pairwise([0, *word_ends(self.release, words)])
            results.append(list(zip(words, [sum(figures[a:b]) for a, b in spans], strict=True)))
        return results

    def attention_maps(self, row: Row) -> list[AttentionMap]:
        """The model reads the sentence alone, with no prompt and nothing masked."""
        ids = self.release.encode(self._text(row.source), framed=True)
        self._require_room(len(ids))
        self._network.set_attn_implementation("eager")  # the other implementations keep no weights
        return activations.attention_maps(self._network, self.release.tokenizer, ids, [], "source")

    def _of_tokens(self, texts: Sequence[str]) -> list[list[float]]:
        """Return the figure of each token of each text."""
        by_text = [self._inputs(text) for text in texts]
        inputs = [each for of_text in by_text for each in of_text]
        with devices.using_threads(self.options.threads):
            figures = iter(self._masked.log_probabilities(inputs))
        return [list(islice(figures, len(of_text))) for of_text in by_text]

    def _inputs(self, text: str) -> list[MaskedInput]:
        length = len(self.release.encode(text, framed=True))
        if not length:
            raise InputError("an output needs at least one word")
        self._require_room(length)
        return masked_inputs(self.release, text, within_word=self.options.masking == WITHIN_WORD)

    def _require_room(self, length: int) -> None:
        if length > self.release.context:
            raise InputError(
                f"the sentence has {length:,} tokens, and the context of {self.name} holds "
                f"{self.release.context:,}"
            )
