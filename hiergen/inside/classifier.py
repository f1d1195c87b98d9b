"""The linear classifier of a probe: logistic regression on standardised features."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

PENALTY = 1e-3  # on the squared weights. It is fixed, so that nothing is tuned on any split
MOST_ITERATIONS = 100


@dataclass(frozen=True)
class Classifier:
    """A linear map from a word's features to a score for each class."""

    weight: Tensor  # (classes, features)
    bias: Tensor  # (classes)

    @classmethod
    def fit(cls, features: Tensor, labels: Tensor) -> Self:
        """Fit features (words, features) to labels (words), which count from 0."""
        mean = features.mean(0)
        deviation = features.std(0, correction=0)
        deviation[deviation < 1e-6] = 1  # a constant feature stays at zero
        standardised = (features - mean) / deviation

        classes = max(int(labels.max()) + 1, 2)
        weight = torch.zeros(classes, features.size(1), requires_grad=True)
        bias = torch.zeros(classes, requires_grad=True)
        optimizer = torch.optim.LBFGS(
            [weight, bias], max_iter=MOST_ITERATIONS, history_size=10, line_search_fn="strong_wolfe"
        )

        def loss() -> Tensor:
            optimizer.zero_grad()
            scores = functional.linear(standardised, weight, bias)
            total = functional.cross_entropy(scores, labels) + PENALTY * weight.square().sum()
            total.backward()
            return total.detach()

        optimizer.step(loss)
        on_raw_features = weight.detach() / deviation
        return cls(on_raw_features, bias.detach() - on_raw_features @ mean)

    def scores(self, features: Tensor) -> Tensor:
        """Return the logits (words, classes)."""
        return functional.linear(features, self.weight, self.bias)
