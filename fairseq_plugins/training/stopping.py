"""When training stops, and with which weights. Only the valid split has a say."""

import math
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

AVERAGE_EVERY = 5  # updates; neighbouring weights are too alike to be worth a pass each


@dataclass
class Stopping:
    goal_accuracy: float
    goal_loss: float
    patience: int
    min_delta: float
    average: float
    when_settled: bool = False

    # All below is saved in checkpoints, so that a resumed run stops where an unbroken one would.
    loss: float = math.inf  # of the weights that would be kept if training stopped now
    accuracy: float = 0.0
    waited: int = 0
    reason: str | None = None
    best: list[Tensor] = field(default_factory=list)
    averaged: list[Tensor] = field(default_factory=list)
    set_aside: list[Tensor] = field(default_factory=list)  # while the model holds the average
    scores: dict[str, float] = field(default_factory=dict)  # all that was logged beside `loss`

    SAVED = ("loss", "accuracy", "waited", "reason", "best", "averaged", "set_aside", "scores")

    def state(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.SAVED}

    def restore(self, state: dict[str, Any], weights: list[Tensor]) -> None:
        for key in self.SAVED:
            setattr(self, key, state.get(key, getattr(self, key)))
        if self.reason:  # it had finished, so only the model holds the weights that scored `loss`
            self._keep(weights)
        self.reason = None

    @torch.no_grad()
    def after_update(self, weights: list[Tensor], updates: int) -> None:
        if not self.average or updates % AVERAGE_EVERY:
            return
        weights = [weight.float() for weight in weights]  # fp16 would round small steps away
        if not self.averaged:
            self.averaged = [weight.clone() for weight in weights]
        if self.averaged[0].device != weights[0].device:
            self.averaged = [weight.to(weights[0].device) for weight in self.averaged]
        # Early on the average is over the last tenth or so of the updates.
        torch._foreach_lerp_(
            self.averaged, weights, 1 - min(self.average, updates / (9 + updates)) ** AVERAGE_EVERY
        )

    @torch.no_grad()
    def put_in_average(self, weights: list[Tensor]) -> None:
        """It stays until the next update, so that a checkpoint holds what was validated."""
        if self.averaged and not self.set_aside:
            self.set_aside = [weight.clone() for weight in weights]
            for weight, averaged in zip(weights, self.averaged, strict=True):
                weight.copy_(averaged)

    def take_out_average(self, weights: list[Tensor]) -> None:
        for weight, own in zip(weights, self.set_aside, strict=False):
            weight.detach().copy_(own)
        self.set_aside = []

    def after_validation(self, weights: list[Tensor], loss: float, accuracy: float) -> None:
        reached = (
            self.goal_accuracy > 0 and accuracy >= self.goal_accuracy and loss <= self.goal_loss
        )
        if reached or not self.patience or loss < self.loss - self.min_delta:
            self.loss, self.accuracy, self.waited = loss, accuracy, 0
            self._keep(weights)
        else:
            self.waited += 1
        if not math.isfinite(loss):
            self.reason = "diverged"
        elif reached:
            self.reason = "learned"
        elif self.patience > 0 and (self.waited >= self.patience or self._settled()):
            self.reason = "patience"

    def _keep(self, weights: list[Tensor]) -> None:
        self.best = [weight.detach().clone() for weight in weights] if self.patience else []

    def _settled(self) -> bool:
        """No loss is below zero, so from here patience can only run out, on these same weights."""
        return self.when_settled and self.loss <= self.min_delta

    @torch.no_grad()
    def finish(self, weights: list[Tensor]) -> None:
        self.reason = self.reason or "budget"
        for weight, kept in zip(weights, self.best or self.averaged, strict=False):
            weight.copy_(kept)
        self.best, self.averaged, self.set_aside = [], [], []
