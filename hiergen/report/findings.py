"""What a study found, in plain sentences. docs/report.md gives the thresholds.

Each kind of finding has a function that returns its sentences, and none if there is nothing to say.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import NamedTuple

from hiergen.eval.statistics import wilson
from hiergen.grammars.task import OTHER, UNDECIDABLE
from hiergen.report import pairs
from hiergen.report.clauses import (
    SCORES,
    Predicate,
    Statement,
    names_in_prose,
    percent_range,
    sentence,
)
from hiergen.report.conditions import Condition
from hiergen.report.names import count_range, listed, measure_name, split_name, subset_of
from hiergen.report.significance import significance
from hiergen.report.studies import Study
from hiergen.results.listed import Measure
from hiergen.results.summary import COUNTING, LEARNED, TRANSFORMED, UNDER_MIX
from hiergen.results.verdict import Verdict

MAJORITY = 0.5
CLEAR_MAJORITY = 2 / 3  # of the outputs must match a rule that is named, since chance may give half
GAP = 0.15  # two scores of one model that are this far apart are worth a sentence
LEAST_ROWS = 10  # a subset with fewer is not compared with others


def findings(study: Study) -> tuple[list[str], list[str]]:
    """Return the opening sentences on a study, and the further ones that qualify them."""
    if not study.gen_splits:
        return _unsound_data(study) + _learning(study), []
    if study.is_of_pairs:
        further = [*pairs.hardest_paradigm(study), *significance(study)]
        return _unsound_data(study) + pairs.opening(study), further
    outcome = _rules_matched(study) if study.gen_has_categories else _accuracy_kept(study)
    # The whole study, which comes just before one on a subset, has said who learned the task.
    opening = outcome[:1] if study.subset and outcome else _learning(study) + outcome[:1]
    opening += _verdicts(study) + _counting_baseline(study)
    further = [
        *outcome[1:],
        *_controlled_split(study),
        *_construction_gap(study),
        *_divided_seeds(study),
        *_missing_categories(study),
        *_row_counts(study),
        *significance(study),
    ]
    return _unsound_data(study) + _partial_doses(study) + opening, further


def _partial_doses(study: Study) -> list[str]:
    """Name the conditions whose stored runs had a smaller dose than their name says."""
    names = [
        condition.in_prose
        for condition in study.conditions
        if any(run.saw_part_of_dose for run in condition.runs)
    ]
    if not names:
        return []
    return [
        f"An earlier release stopped training {listed(names, 'and')} after a part of the dose; "
        "train those again."
    ]


def _unsound_data(study: Study) -> list[str]:
    """Say first of all whose data fails its audit, since nothing that follows then holds for them."""
    by_error = defaultdict(list)
    for condition in study.conditions:
        errors = [error for run in condition.runs for error in run.audit_errors]
        if errors:
            by_error[errors[0]].append(condition.in_prose)
    return [
        f"The data of {listed(names, 'and')} fails its audit, so do not rely on those scores: {error}."
        for error, names in by_error.items()
    ]


def _test_score(condition: Condition) -> float | None:
    """Return the median TEST score, or None if TEST was not scored."""
    scores = [run.tested for run in condition.scored if run.tested is not None]
    return median(scores) if scores else None


def _learners(study: Study) -> list[Condition]:
    """Return the conditions with a GEN score, and no sign that they failed to learn the task."""
    learners = []
    for condition in study.conditions:
        test_score = _test_score(condition)
        if study.gen_splits_of(condition) and (test_score is None or test_score >= LEARNED):
            learners.append(condition)
    return learners


def _decidable_share(condition: Condition, measure: Measure) -> float | None:
    """Return a category's median share of those rows that tell the rules apart, if there are any."""
    split, _ = measure
    shares = []
    for run in condition.runs:
        decidable = 1 - run.scores.get((split, UNDECIDABLE), 0)
        if measure in run.scores and decidable > 1e-5:  # stored scores are rounded
            shares.append(min(1, run.scores[measure] / decidable))
    return median(shares) if shares else None


def _learning(study: Study) -> list[str]:
    """Say which models learned the task, by their TEST scores."""
    reservation = _weak_seeds(study)
    statements = []
    for condition in study.scored_conditions:
        score = _test_score(condition)
        if condition.values(("test", TRANSFORMED)):
            evidence = f"{SCORES} of TEST's transformed rows"
        elif condition.values(("test", UNDER_MIX)):
            evidence = f"{SCORES} of TEST's rows of the kinds in the mix"
        else:
            evidence = f"TEST {SCORES}"

        if score is None:
            predicate = Predicate("has", "have", "no TEST score to show that the task was learned")
        elif score >= LEARNED:
            predicate = Predicate("learned", "learned", f"the task ({evidence}{reservation})")
        else:
            complement = f"to learn the task ({evidence}), so GEN says little there"
            predicate = Predicate("failed", "failed", complement)
        statements.append(Statement(condition, predicate, score or 0.0))
    return [sentence(statements, study)]


def _weak_seeds(study: Study) -> str:
    """Return a clause on the runs that failed although their median learned the task, or ""."""
    runs = []
    for condition in study.conditions:
        score = _test_score(condition)
        if score is not None and score >= LEARNED:
            runs += condition.scored
    weak = sum(not run.learned for run in runs)
    return f", though {weak} of {len(runs)} runs stayed under 95%" if weak else ""


def _verdicts(study: Study) -> list[str]:
    """Say which rule each model follows, by the verdicts on its seeds that learned the task."""
    if study.subset or not study.gen_has_categories:
        return []
    statements = []
    for condition in _learners(study):
        runs = [run for run in condition.scored if run.learned]
        counts = Counter(_predicate_of(run.verdict) for run in runs)
        for predicate, count in counts.most_common():
            if len(counts) > 1:
                complement = f"{predicate.complement} in {count} of {len(runs)} seeds"
                predicate = replace(predicate, complement=complement)
            statements.append(Statement(condition, predicate, 0))
    return [sentence(statements, study, "Over all the splits, ")] if statements else []


def _predicate_of(verdict: Verdict | None) -> Predicate:
    if verdict is None:
        return Predicate("has", "have", "no verdict")
    if verdict.kind == "none":
        return Predicate("follows", "follow", "no one rule")
    if verdict.kind == "undecided":
        if not verdict.rule:
            return Predicate("has", "have", "too few rows for a verdict")
        rules = f'{verdict.rule}, which the rows cannot tell from "{verdict.not_excluded[0]}"'
        return Predicate("fits", "fit", rules)
    names = {
        "target": f"the target rule, {verdict.rule}",
        "rival": f"{verdict.rule}",
        "surface": f'the surface rule "{verdict.rule}"',
    }
    if verdict.is_seldom_whole:
        return Predicate(
            "makes", "make", f"the choice of {names[verdict.kind]}, but not its output"
        )
    return Predicate("follows", "follow", names[verdict.kind])


def _counting_baseline(study: Study) -> list[str]:
    """Give the accuracy of counting symbols on each split that has one."""
    scores = []
    for split in ["test", *study.gen_splits]:
        baselines = study.values((split, COUNTING))
        if baselines:
            scores.append(f"{percent_range(*baselines)} on {split_name(split)}")
    return (
        [f"Counting symbols, with no regard to order, scores {listed(scores)}."] if scores else []
    )


def _rules_matched(study: Study) -> list[str]:
    """Say which rule most of each model's outputs match, on the first GEN split that it was scored on."""
    by_split = defaultdict(list)
    for condition in _learners(study):
        by_split[study.gen_splits_of(condition)[0]].append(condition)

    sentences = []
    for split, conditions in by_split.items():
        if 0 < study.highest((split, UNDECIDABLE)) < 1:
            opening = f"On the decidable rows of {split_name(split)}, "
        else:
            opening = f"On {split_name(split)}, "
        statements = [_rule_statement(study, condition, split) for condition in conditions]
        sentences.append(sentence(statements, study, opening))
        sentences += _indistinguishable_rules(study, conditions, split)
    return sentences


def _rule_statement(study: Study, condition: Condition, split: str) -> Statement:
    """Return what the categories say of one model. Only a verdict can say which rule it follows."""
    shares = {}
    for category in study.categories:
        share = _decidable_share(condition, (split, category))
        if share is not None:
            shares[category] = share
    if not shares:
        return Statement(
            condition, Predicate("has", "have", "no row that tells the rules apart"), 0
        )

    rule = max(shares, key=lambda category: shares[category])
    if shares[rule] < CLEAR_MAJORITY:
        predicate = Predicate("matches", "match", f"no one rule ({study.target} {SCORES})")
        return Statement(condition, predicate, shares[study.target])
    if rule == OTHER:
        predicate = Predicate("matches", "match", f"none of the rules (other outputs {SCORES})")
        return Statement(condition, predicate, shares[rule])

    name = f"the target rule, {rule}" if rule == study.target else rule
    predicate = Predicate("matches", "match", f"{name} ({SCORES})", (split, rule))
    return Statement(condition, predicate, shares[rule])


def _indistinguishable_rules(
    study: Study, conditions: Sequence[Condition], split: str
) -> list[str]:
    """Name the rules that a model which seems to follow the target could be following instead."""
    followers = []
    for condition in conditions:
        share = _decidable_share(condition, (split, study.target))
        if share is not None and share > MAJORITY:
            followers.append(condition)
    rules = []
    for rule in study.categories:
        if any(condition.is_indistinguishable((split, rule)) for condition in followers):
            rules.append(rule)
    if not rules:
        return []
    return [
        f"The rows of {split_name(split)} cannot tell {study.target} from {listed(rules, 'or')}."
    ]


def _accuracy_kept(study: Study) -> list[str]:
    """Say how far each model stays right, where outputs have no categories."""
    statements = [_accuracy_statement(study, condition) for condition in _learners(study)]
    return [sentence(statements, study)] if statements else []


def _accuracy_statement(study: Study, condition: Condition) -> Statement:
    """Return the first GEN split on which one model falls under 95%, or that there is none."""
    for split in study.gen_splits_of(condition):
        score = condition.median(study.headline(split))
        if score < LEARNED:
            predicate = Predicate("falls", "fall", f"to {SCORES} on {split_name(split)}")
            return Statement(condition, predicate, score)
    return Statement(condition, Predicate("keeps", "keep", "95% or more on every GEN split"), 1)


def _controlled_split(study: Study) -> list[str]:
    """Say whether high GEN scores fall or hold on GEN-controlled.

    This goes by seed, since a median can hide the few seeds that look hierarchical.
    """
    suffix = f"/{study.subset}" if study.subset else ""
    gen = study.headline(f"gen{suffix}")
    controlled_split = f"gen-controlled{suffix}"
    controlled = study.headline(controlled_split)
    falling = []
    holding = []
    for condition in study.conditions:
        runs = [run for run in condition.scored if run.learned and controlled in run.scores]
        high_runs = [run for run in runs if run.scores.get(gen, 0) > MAJORITY]
        if not high_runs:
            continue
        name = condition.in_prose
        if len(high_runs) < len(runs):
            name = f"{name} in {len(high_runs)} of {len(runs)} seeds"
        before = median(run.scores[gen] for run in high_runs)
        after = median(run.scores[controlled] for run in high_runs)
        if before - after >= GAP:
            falling.append(f"{name}, from {percent_range(before)} to {percent_range(after)}")
        else:
            holding.append(name)

    sentences = []
    split = split_name(controlled_split)
    if falling:
        sentences.append(f"GEN scores above 50% fall on {split}: {'; '.join(falling)}.")
    if holding:
        sentences.append(
            f"GEN scores above 50% hold on {split}, to within 15 points: {'; '.join(holding)}."
        )
    return sentences


class SubsetScore(NamedTuple):
    """A model's headline score on one subset of GEN, with the ends of its interval over rows."""

    share: float
    subset: str
    low: float
    high: float


def _subset_scores(study: Study, condition: Condition) -> list[SubsetScore]:
    """Return a model's score on each subset that has enough rows."""
    scores = []
    for split, metric in study.subset_measures:
        rows = int(min(condition.values((split, "n")), default=0))
        share = _decidable_share(condition, (split, metric))
        if rows >= LEAST_ROWS and share is not None:
            low, high = wilson(round(share * rows), rows)
            scores.append(SubsetScore(share, subset_of(split), low, high))
    return scores


def _construction_gap(study: Study) -> list[str]:
    """Describe the widest gap between a model's best and worst subset, if chance cannot explain it."""
    gaps = []  # the size and description of each
    for condition in _learners(study):
        scores = _subset_scores(study, condition)
        if not scores:
            continue
        worst = min(scores)
        best = max(scores)
        if best.share - worst.share >= GAP and best.low > worst.high:
            _, metric = study.subset_measures[0]
            description = (
                f"for {condition.in_prose}, {metric} is {percent_range(best.share)} on "
                f"{best.subset} rows and {percent_range(worst.share)} on {worst.subset} rows"
            )
            gaps.append((best.share - worst.share, description))
    if not gaps:
        return []
    _, widest = max(gaps)
    if len(gaps) == 1:
        return [f"The construction matters: {widest}."]
    return [f"The construction matters for {len(gaps)} models, and most of all: {widest}."]


def _divided_seeds(study: Study) -> list[str]:
    """Name the models that have seeds well on either side of 50% on GEN."""
    measure = study.gen_measure
    divided = []
    for condition in _learners(study):
        runs = [run for run in condition.scored if run.learned and measure in run.scores]
        shares = [run.scores[measure] for run in runs]
        if shares and min(shares) + GAP <= MAJORITY <= max(shares) - GAP:
            divided.append(f"{condition.in_prose} ({percent_range(*shares)})")
    if not divided:
        return []
    return [f"The seeds disagree on {measure_name(measure)} for {listed(divided)}."]


def _missing_categories(study: Study) -> list[str]:
    """Name the models whose outputs could not be sorted by rule."""
    if not study.unparsed_conditions:
        return []
    _, metric = study.gen_measure
    names = names_in_prose(study.unparsed_conditions)
    return [f"There is no {metric} score for {names}, whose rows the grammar does not cover."]


def _row_counts(study: Study) -> list[str]:
    """Say how many GEN rows there are, if that differs between runs or they are only a subset."""
    split = study.gen_splits[0]
    counts = set(study.values((split, "n")))
    if len(counts) > 1:
        return [
            f"The scores are over {count_range(counts)} rows of {split_name(split)}, "
            "and so not all over the same ones."
        ]
    if counts and study.subset:
        return [f"The scores are over {count_range(counts)} rows of {split_name(split)}."]
    return []
