"""Switch off each attention head in turn, and see what that does to the rule and to TEST.

A head carries a rule if without it the model no longer prefers that rule, and still does TEST as well.
One half of the rows chooses such a head, and the other half must bear it out.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from hiergen.errors import InputError, RunError
from hiergen.eval.prompting.candidates import candidates_of
from hiergen.grammars.task import name_of
from hiergen.grammars.trees import Tokens
from hiergen.inside.analysis import (
    LEAST_ROWS,
    Analysis,
    Subject,
    choosing_half,
    has_rows_for_a_claim,
    interval,
    nats,
)
from hiergen.inside.choices import hidden_rule_warnings
from hiergen.inside.figures import Grid, draw_grids
from hiergen.models.internals import Head
from hiergen.models.model import Model
from hiergen.preprocess.rows import Row
from hiergen.results.inspection import Cells, Inspection

# TEST stands if its loss rises by no more nats a row. Its outputs then keep 90% of their probability.
TEST_MARGIN = 0.1
LEARNED_LOSS = math.log(2)  # above it, a right output has less than half of the probability


class Scores(NamedTuple):
    """How the model does, whole or with one head off. Each array has an entry for each row."""

    log_odds: np.ndarray  # of the target's whole output against the first rival's
    test_loss: np.ndarray  # the negative log probability of the right output


@dataclass(frozen=True)
class Trial:
    """The rows on which every head is tried."""

    rows: list[Row]  # those that tell the target from the rival
    outputs: list[Sequence[Tokens]]  # for each of them, the target's and the rival's
    test_rows: list[Row]

    def scores(self, model: Model) -> Scores:
        """Ask the model as it stands now."""
        of_target, of_rival = np.array(model.score(self.rows, self.outputs, alone=False)).T
        right_outputs = [[row.target] for row in self.test_rows]
        (of_test,) = np.array(model.score(self.test_rows, right_outputs, alone=False)).T
        scores = Scores(of_target - of_rival, -of_test)
        if not all(np.isfinite(figures).all() for figures in scores):
            raise RunError(f"{model.name} gives no number for some of the rows")
        return scores

    def halves(self, scores: Scores) -> tuple[Scores, Scores]:
        """Return the scores on the rows that choose a head, and on those that test the choice."""
        of_rows, of_test = choosing_half(self.rows), choosing_half(self.test_rows)
        choosing = Scores(scores.log_odds[of_rows], scores.test_loss[of_test])
        return choosing, Scores(scores.log_odds[~of_rows], scores.test_loss[~of_test])


def heads(subject: Subject) -> Analysis:
    """Score the whole model, and then the model without each of its heads."""
    model, internals, corpus = subject.model, subject.internals, subject.corpus
    task = corpus.parser.task
    if not internals.heads:
        cause = "has no attention heads to switch off; try --by patching or --by probe"
        raise InputError(cause, model.name)
    if not task.rivals:
        raise InputError(f"{corpus.task.name} has no rival, so its target has no log odds")
    trial = _trial(subject)

    whole = trial.scores(model)
    without = {}
    for done, head in enumerate(internals.heads):
        subject.progress("switching off heads", done, len(internals.heads))
        with internals.switched_off(head):
            without[head] = trial.scores(model)

    target, rival = name_of(task.target), name_of(task.rivals[0])
    record = Inspection(
        split=subject.split,
        n=len(trial.rows),
        findings=_findings(trial, whole, without, target, rival),
        caption=(
            f"What switching off each head adds to the log odds of {target} against {rival} "
            f"({nats(whole.log_odds.mean())} in the whole model), and to the loss on TEST "
            f"({whole.test_loss.mean():.2f}), in nats a row"
        ),
        table=[_cells(None, whole), *(_cells(head, scores) for head, scores in without.items())],
    )
    return Analysis(record, _figure(whole, without, target), _warnings(subject, trial, whole))


def _trial(subject: Subject) -> Trial:
    corpus = subject.corpus
    rows = []
    outputs: list[Sequence[Tokens]] = []
    for index, candidates in enumerate(candidates_of(corpus)):
        if candidates.rival:
            rows.append(corpus.rows[index])
            outputs.append(
                [candidates.outputs[name] for name in (candidates.target, candidates.rival)]
            )
    if not rows:
        raise InputError("has no row on which the rules part", corpus.file)
    return Trial(rows, outputs, subject.corpora["test"].rows)


def _cells(head: Head | None, scores: Scores) -> Cells:
    place = head or (None, None, None, None)
    return {
        **dict(zip(("stack", "kind", "layer", "head"), place, strict=True)),
        "log_odds": float(scores.log_odds.mean()),
        "test_loss": float(scores.test_loss.mean()),
    }


def _figure(whole: Scores, without: Mapping[Head, Scores], target: str) -> Figure:
    to_odds, to_loss = {}, {}
    for head, scores in without.items():
        cell = f"{head.stack} layer {head.layer}, {head.kind}", str(head.number)
        to_odds[cell] = float(scores.log_odds.mean() - whole.log_odds.mean())
        to_loss[cell] = float(scores.test_loss.mean() - whole.test_loss.mean())
    rows = list(dict.fromkeys(row for row, _ in to_odds))
    columns = list(dict.fromkeys(column for _, column in to_odds))
    odds_title = f"change in log odds of {target}\n(whole model: {nats(whole.log_odds.mean())})"
    loss_title = f"change in TEST loss\n(whole model: {whole.test_loss.mean():.2f})"
    grids = [Grid(odds_title, rows, columns, to_odds), Grid(loss_title, rows, columns, to_loss)]
    return draw_grids(grids, column_label="head switched off")


def _findings(
    trial: Trial, whole: Scores, without: Mapping[Head, Scores], target: str, rival: str
) -> list[str]:
    """Choose heads on one half of the rows, and give only the figures of the other half."""
    if not all(has_rows_for_a_claim(choosing_half(rows)) for rows in (trial.rows, trial.test_rows)):
        return [
            f"The log odds of {target} against {rival} are {nats(whole.log_odds.mean())}.",
            f"No head is named, since that takes {LEAST_ROWS} rows to choose it and as many others "
            "to test it, of TEST too.",
        ]
    whole_choosing, whole_testing = trial.halves(whole)
    sign = np.sign(whole_choosing.log_odds.mean())  # toward the rule that the model prefers
    measured = (
        f"On the {len(whole_testing.log_odds):,} rows that chose no head, the log odds of {target} "
        f"against {rival} are {nats(whole_testing.log_odds.mean())}."
    )
    if interval(sign * whole_testing.log_odds)[0] <= 0:
        return [measured, "The model clearly prefers neither rule, so no head is named."]

    choosing, testing = {}, {}
    for head, scores in without.items():
        choosing[head], testing[head] = trial.halves(scores)
    ranked = sorted(without, key=lambda head: sign * choosing[head].log_odds.mean())
    harmless = [head for head in ranked if _test_stands(choosing[head], whole_choosing)]

    def outcome(head: Head) -> str:
        return (
            f"without {head.name} the log odds are {nats(testing[head].log_odds.mean())}, and the loss on "
            f"TEST goes from {whole_testing.test_loss.mean():.2f} to "
            f"{testing[head].test_loss.mean():.2f}"
        )

    rule = target if sign > 0 else rival
    if harmless and _carries(testing[harmless[0]], whole_testing, sign):
        return [measured, f"One head carries {rule}: {outcome(harmless[0])}."]
    return [
        measured,
        f"No head is shown to carry {rule}, for none turns the log odds while TEST stands.",
        f"The strongest is this: {outcome(ranked[0])}.",
    ]


def _test_stands(scores: Scores, whole: Scores) -> bool:
    return scores.test_loss.mean() - whole.test_loss.mean() <= TEST_MARGIN


def _carries(scores: Scores, whole: Scores, sign: float) -> bool:
    """Whether the preference of this sign is gone, by more than chance, while TEST stands."""
    is_gone = sign * scores.log_odds.mean() <= 0
    least_change, _ = interval(sign * (whole.log_odds - scores.log_odds))
    return is_gone and least_change > 0 and _test_stands(scores, whole)


def _warnings(subject: Subject, trial: Trial, whole: Scores) -> list[str]:
    corpus = subject.corpus
    warnings = hidden_rule_warnings([corpus.parser.readings(row)[0] for row in trial.rows])
    if len(trial.rows) < len(corpus.rows):
        warnings.append(
            f"{len(corpus.rows) - len(trial.rows):,} of {len(corpus.rows):,} rows are left out, "
            "since they cannot tell the rules apart"
        )
    if whole.test_loss.mean() > LEARNED_LOSS:
        warnings.append(
            f"the whole model's loss on TEST is {whole.test_loss.mean():.1f} nats a row, so it may "
            "not have learned the task"
        )
    return warnings
