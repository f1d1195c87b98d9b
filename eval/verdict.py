"""Say which rule a model follows, and claim no more than its rows show. See docs/verdicts.md."""

from collections.abc import Sequence

import numpy as np

from hiergen.eval.contest import FEWEST_ROWS, FITS, Contest, count_wins
from hiergen.eval.evidence import Contender, Evidence
from hiergen.results.verdict import FAR_BELOW, PartingRow, Verdict, VerdictKind
from hiergen.shares import percent

ROWS_SHOWN = 3
NO_SEARCH = "The task has no choice, so no search for surface rules was made."
SCORE_TEST_TOO = "A verdict that is also over TEST could tell."
OFFER_EACH_WORD = "With --candidates each-word, the model is offered the output of every such rule."


def verdict_of(evidence: Evidence, search_all: bool = True) -> Verdict | None:
    """Judge the rows, or return None if none of them is held out.

    With `search_all`, a surface rule can be named even though it does not fit training.
    """
    if not evidence.held_out.any():
        return None
    contest = Contest(evidence, search_all)
    if contest.rows < FEWEST_ROWS:
        return _too_few_rows(contest)

    best = contest.best_others()
    if best and contest.beats_target(best[0]):
        return _follows_other(contest, best[0], tied=best[1:])
    if contest.fit(contest.target) < FITS:
        if best and contest.siding(best[0]).parting < FEWEST_ROWS:
            return _undecided(contest, best[0], [contest.target, *best[1:]])
        return _no_rule(contest)

    not_excluded = contest.not_excluded()
    contested = [other for other in not_excluded if contest.is_contested(other)]
    if contested:
        return _mixed(contest, contested)
    if not_excluded:
        return _undecided(contest, contest.target, not_excluded)
    still_open = contest.open_without_test() if search_all else []
    if still_open:
        verdict = _undecided(contest, contest.target, still_open)
        return verdict.replace(text=f"{verdict.text} {SCORE_TEST_TOO}")
    return _follows_target(contest)


def _too_few_rows(contest: Contest) -> Verdict:
    return Verdict(
        kind="undecided",
        rule=None,
        fit=None,
        whole=None,
        not_excluded=[other.name for other in contest.not_excluded()],
        text=(
            f"Undecided: a verdict needs at least {FEWEST_ROWS} held-out rows, "
            f"and this score has {contest.rows}."
        ),
    )


def _follows_target(contest: Contest) -> Verdict:
    sentences = [_claim(contest, contest.target)]
    shortcuts = contest.evidence.shortcuts
    if shortcuts is None:
        sentences.append("The task's other rules and constant answers are excluded.")
    else:
        sentences.append(
            "The task's other rules and constant answers are excluded, and so is every surface "
            f"rule that the search found to fit training ({len(contest.evidence.fitting_training):,})."
        )
        if shortcuts.search.left_out:
            sentences.append(shortcuts.search.left_out)
    # The rule that the fewest rows refute is the most instructive to show.
    hardest_first = sorted(contest.to_exclude, key=lambda other: contest.siding(other).parting)
    return _verdict(contest, "target", contest.target, sentences, shown=hardest_first)


def _follows_other(contest: Contest, rule: Contender, tied: Sequence[Contender]) -> Verdict:
    with_rule = int((rule.parts & rule.followed).sum())
    sentences = [
        _claim(contest, rule),
        f"Where that rule and {contest.target.name} part, the model sides with it on "
        f"{with_rule:,} of {contest.siding(rule).parting:,} rows.",
    ]
    kind: VerdictKind = "rival" if rule.family == "listed" else "surface"
    return _verdict(contest, kind, rule, sentences, tied, shown=[rule])


def _undecided(contest: Contest, rule: Contender, not_excluded: Sequence[Contender]) -> Verdict:
    sentences = [
        f"Undecided: the model fits {_quoted(rule)} on {_share_of_rows(contest, rule)}, "
        f"but these rows cannot tell that from {_some_of(not_excluded)}."
    ]
    if _is_seldom_whole(contest, rule):
        whole = percent(contest.evidence.whole_share(rule))
        sentences.append(f"Only {whole} of its outputs are wholly those of {_quoted(rule)}.")
    if any(contest.evidence.was_not_offered(other) for other in not_excluded):
        sentences.append(OFFER_EACH_WORD)
    return _verdict(
        contest, "undecided", rule, sentences, not_excluded, shown=[rule, *not_excluded]
    )


def _mixed(contest: Contest, contested: Sequence[Contender]) -> Verdict:
    nearest = max(contested, key=lambda each: each.followed.sum())
    parting, with_target = contest.siding(nearest)
    sentence = (
        f"The model follows no one rule. It fits {contest.target.name} on "
        f"{_share_of_rows(contest, contest.target)}, but on only {with_target:,} of the "
        f"{parting:,} rows that part that rule from {_quoted(nearest)}."
    )
    return _verdict(contest, "none", contest.target, [sentence], contested, shown=[nearest])


def _no_rule(contest: Contest) -> Verdict:
    nearest = contest.nearest()
    if contest.is_above_half(nearest):
        detail = f"The nearest is {_quoted(nearest)}, on {_share_of_rows(contest, nearest)}."
    else:
        detail = f"None accounts for clearly more than half of the {contest.rows:,} held-out rows."
    sentences = ["The model follows no one rule.", detail]
    if contest.fit(nearest) >= FITS and not contest.beats_target(nearest):
        target = contest.target
        sentences.append(
            f"That rule fits, but the model does not clearly prefer it to {target.name}. Where the "
            f"two part, the model sides with it on {count_wins(nearest, target):,} rows, and with "
            f"{target.name} on {count_wins(target, nearest):,}."
        )
    return _verdict(contest, "none", nearest, sentences, shown=[nearest, *contest.to_exclude])


def _verdict(
    contest: Contest,
    kind: VerdictKind,
    rule: Contender,
    sentences: Sequence[str],
    not_excluded: Sequence[Contender] = (),
    *,
    shown: Sequence[Contender],
) -> Verdict:
    """`shown` has the rules whose difference from the target may be shown, the best first."""
    if contest.evidence.shortcuts is None:
        sentences = [*sentences, NO_SEARCH]
    return Verdict(
        kind=kind,
        rule=rule.name,
        fit=contest.fit(rule),
        whole=contest.evidence.whole_share(rule),
        not_excluded=[each.name for each in not_excluded],
        text=" ".join(sentences),
        examples=_parting_rows(contest, shown),
    )


def _claim(contest: Contest, rule: Contender) -> str:
    """Say that the model follows a rule; or only that it makes its choice, if that is all."""
    share = _share_of_rows(contest, rule)
    if _is_seldom_whole(contest, rule):
        return (
            f"The model makes the same choice as {_quoted(rule)} on {share}, but only "
            f"{percent(contest.evidence.whole_share(rule))} of its outputs are wholly that rule's."
        )
    choice = contest.evidence.task.task.choice
    if rule is contest.target:
        return f"The model follows the target rule, {rule.name}, on {share}."
    if rule.family == "listed":
        return f"The model follows {rule.name}, and not the target rule, on {share}."
    if rule.family == "constant" or choice is None:
        return f"The model gives one answer, {rule.name}, on {share}."
    return f"The model follows a surface rule on {share}: it {choice.action} {rule.name}."


def _is_seldom_whole(contest: Contest, rule: Contender) -> bool:
    return contest.fit(rule) - contest.evidence.whole_share(rule) > FAR_BELOW


def _share_of_rows(contest: Contest, rule: Contender) -> str:
    return f"{percent(contest.fit(rule))} of {contest.rows:,} held-out rows"


def _quoted(rule: Contender) -> str:
    """Return a rule's name as it can stand in a sentence."""
    return rule.name if rule.family in ("listed", "constant") else f'"{rule.name}"'


def _some_of(rules: Sequence[Contender]) -> str:
    """Name one or two rules, or else the first of them and the number of the rest."""
    if len(rules) <= 2:
        return " or from ".join(map(_quoted, rules))
    return f"{_quoted(rules[0])} or from {len(rules) - 1:,} other rules"


def _parting_rows(contest: Contest, rules: Sequence[Contender]) -> list[PartingRow]:
    """Return the shortest rows that part the target from the first of the rules that has any."""
    rule = next((each for each in rules if each.parts.any()), None)
    if rule is None:
        return []
    observations = contest.evidence.observations
    indices = sorted(np.flatnonzero(rule.parts).tolist(), key=lambda n: len(observations[n].source))
    # They should be typical, so they come from the side that the model takes more often.
    side = max([rule, contest.target], key=lambda each: (each.followed & rule.parts).sum())
    typical = [index for index in indices if side.followed[index]] or indices
    rows = []
    for index in typical[:ROWS_SHOWN]:
        observation = observations[index]
        output = rule.output_for(index, observation)
        rows.append(
            PartingRow(
                source=" ".join(observation.source),
                target=" ".join(observation.gold),
                rule=rule.name,
                output=None if output is None else " ".join(output),
                prediction=" ".join(observation.prediction),
            )
        )
    return rows
