"""The stopping rule, on made-up losses."""

import math

import pytest
import torch

from hiergen.fairseq_plugins.training.stopping import Stopping


def test_patience_needs_a_gain_of_delta_and_keeps_the_best_weights():
    stopping, weights = (
        Stopping(0, math.inf, patience=2, min_delta=0.1, average=0),
        [torch.zeros(1)],
    )
    reasons = []
    for loss in (1.0, 0.95, 0.8, 0.75, 0.72):
        weights[0].fill_(loss)
        stopping.after_validation(weights, loss, 0.5)
        reasons.append(stopping.reason)
    stopping.finish(weights)
    assert reasons == [None] * 4 + ["patience"]
    assert weights[0].item() == pytest.approx(0.8)


def test_stopping_when_settled_keeps_the_weights_that_patience_would():
    def kept(losses, when_settled):
        stopping, weights = Stopping(0, math.inf, 3, 0.1, 0, when_settled), [torch.zeros(1)]
        for epoch, loss in enumerate(losses):
            weights[0].fill_(epoch)
            stopping.after_validation(weights, loss, 0.5)
            if stopping.reason:
                break
        stopping.finish(weights)
        return weights[0].item(), epoch

    saved = 0
    for losses in torch.rand(200, 12, generator=torch.Generator().manual_seed(0)).square().tolist():
        (best, last), (same, sooner) = kept(losses, False), kept(losses, True)
        assert same == best
        saved += last - sooner
    assert saved > 0
