"""When training stops, and with which weights. Only the valid split has a say."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

AVERAGE_EVERY = 5  # updates; neighbouring weights are too alike to be worth a pass each
# The fields that a checkpoint holds, so that a resumed run stops where an unbroken one would.
SAVED = ("loss", "accuracy", "waited", "reason", "best", "averaged", "set_aside", "scores")


def _clone(weights: list[Tensor]) -> list[Tensor]:
    return [weight.detach().clone() for weight in weights]


def _overwrite(weights: list[Tensor], values: list[Tensor]) -> None:
    for weight, value in zip(weights, values, strict=True):
        weight.detach().copy_(value)


@dataclass
class Stopping:
    """The stopping rule of one run, and the weights that it may end with.

    Each method is given the model's weights, which it may overwrite in place.
    """

    goal_accuracy: float  # stop on reaching this, if it is not 0
    goal_loss: float  # but only with a loss this low
    patience: int  # stop after so many validations without a gain, if it is not 0
    min_delta: float  # the least fall in the loss that is a gain
    average: float  # the decay of a moving average of the weights, if it is not 0
    when_settled: bool = False  # also stop once no further gain is possible

    # The scores of the weights that would be kept if training stopped now.
    loss: float = math.inf
    accuracy: float = 0.0
    scores: dict[str, float] = field(default_factory=dict)  # all that fairseq logged for them

    waited: int = 0  # validations since the last gain
    reason: str | None = None  # for stopping: "learned", "patience", "diverged" or "budget"
    best: list[Tensor] = field(default_factory=list)  # under patience, the weights to keep
    averaged: list[Tensor] = field(default_factory=list)
    set_aside: list[Tensor] = field(default_factory=list)  # the model's, while it holds the average

    def state(self) -> dict[str, Any]:
        """Return what a checkpoint is to hold."""
        return {name: getattr(self, name) for name in SAVED}

    def restore(self, state: dict[str, Any], weights: list[Tensor]) -> None:
        """Go on from a checkpoint's state, even if that run had stopped."""
        for name in SAVED:
            if name in state:
                setattr(self, name, state[name])
        if self.reason:  # it had finished, so only the model holds the weights that scored `loss`
            self._remember_as_best(weights)
        self.reason = None

    @torch.no_grad()
    def after_update(self, weights: list[Tensor], updates: int) -> None:
        """Move the average towards the weights, if it is due after so many updates."""
        if not self.average or updates % AVERAGE_EVERY != 0:
            return
        weights = [weight.float() for weight in weights]  # fp16 would round small steps away
        if not self.averaged:
            self.averaged = _clone(weights)
        device = weights[0].device
        if self.averaged[0].device != device:  # a checkpoint's are on the CPU
            self.averaged = [weight.to(device) for weight in self.averaged]
        # Early on the average is over the last tenth or so of the updates.
        decay = min(self.average, updates / (9 + updates))
        torch._foreach_lerp_(self.averaged, weights, 1 - decay**AVERAGE_EVERY)

    def put_in_average(self, weights: list[Tensor]) -> None:
        """Give the model the average of its weights.

        It stays until the next update, so that a checkpoint holds what was validated.
        """
        if self.averaged and not self.set_aside:
            self.set_aside = _clone(weights)
            _overwrite(weights, self.averaged)

    def take_out_average(self, weights: list[Tensor]) -> None:
        """Give the model back the weights that it was training, if it holds their average."""
        if self.set_aside:
            _overwrite(weights, self.set_aside)
            self.set_aside = []

    def after_validation(self, weights: list[Tensor], loss: float, accuracy: float) -> None:
        """Note how the weights scored, and set `reason` if training is to stop."""
        has_learned = 0 < self.goal_accuracy <= accuracy and loss <= self.goal_loss
        has_gained = loss < self.loss - self.min_delta
        if has_learned or has_gained or not self.patience:
            self.loss = loss
            self.accuracy = accuracy
            self.waited = 0
            self._remember_as_best(weights)
        else:
            self.waited += 1
        if not math.isfinite(loss):
            self.reason = "diverged"
        elif has_learned:
            self.reason = "learned"
        elif self.patience > 0 and (self.waited >= self.patience or self._is_settled()):
            self.reason = "patience"

    def _remember_as_best(self, weights: list[Tensor]) -> None:
        """Copy the weights. Without patience the latest are always kept, so no copy is needed."""
        self.best = _clone(weights) if self.patience else []

    def _is_settled(self) -> bool:
        """Whether a further gain would need a loss below zero, so that patience can only run out."""
        return self.when_settled and self.loss <= self.min_delta

    def finish(self, weights: list[Tensor]) -> None:
        """Give the model its final weights: the best, or else the average, or else those it has."""
        if self.reason is None:
            self.reason = "budget"
        if self.best:
            _overwrite(weights, self.best)
        elif self.averaged:
            _overwrite(weights, self.averaged)
        self.best = []
        self.averaged = []
        self.set_aside = []
