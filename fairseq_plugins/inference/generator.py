"""Hand our own predictions to fairseq-generate and fairseq-interactive."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.data import Dictionary
from torch import Tensor

from hiergen.fairseq_plugins.objectives.batches import Sample
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.escapes import escaped


@dataclass
class UnscoredGenerator:
    """A generator in fairseq's sense, which gives one hypothesis for each row, with a score of 0."""

    dictionary: Dictionary
    predict: Callable[[Sample, Tensor | None], list[Tokens]]  # from a batch and its forced prefix

    @property
    def eos(self) -> int:
        """The token that fairseq strips from the outputs that it prints."""
        return self.dictionary.eos()

    def generate(
        self, models: Any, sample: Sample, prefix_tokens: Tensor | None = None, **_: Any
    ) -> list[list[dict[str, Any]]]:
        """Return the list of hypotheses of each row in the batch."""
        return [[self._hypothesis(output)] for output in self.predict(sample, prefix_tokens)]

    def _hypothesis(self, output: Tokens) -> dict[str, Any]:
        # A model may predict a set of symbols, or a word, that no gold output has.
        indices = [self.dictionary.add_symbol(escaped(word), n=0) for word in output]
        tokens = torch.tensor([*indices, self.eos])
        return {
            "tokens": tokens,
            "alignment": None,
            "attention": None,
            "score": 0.0,
            "positional_scores": torch.zeros(len(tokens)),
        }
