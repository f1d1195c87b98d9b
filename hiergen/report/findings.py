"""What a reader should know besides the summary, in plain sentences. docs/report.md gives the thresholds.

Each kind of finding has a function that returns its sentences, and none if there is nothing to say.
"""

import re
from collections import defaultdict
from statistics import fmean, median
from typing import NamedTuple

from hiergen.eval.statistics import wilson
from hiergen.preprocess.sentences.audit import UNDEFEATED
from hiergen.report import summary
from hiergen.report.conditions import Condition
from hiergen.report.markup import percent_range
from hiergen.report.names import count_range, listed, some_of, split_name, subset_of, without_paths
from hiergen.report.runs import rows_behind, score_in
from hiergen.report.significance import significance
from hiergen.report.studies import Study
from hiergen.results.summary import COUNTING

MAJORITY = 0.5
GAP = 0.15  # two scores of one model that are this far apart are worth a sentence
LEAST_ROWS = 10  # a subset with fewer decidable rows is not compared with others
# The split that it begins with, its figures, and the plural after a count.
WHAT_VARIES_IN_A_WARNING = re.compile(r"^[\w-]+: |\d[\d.,]*|s\b")


def in_sentences(study: Study) -> list[str]:
    """Return all that a study found, as the terminal shows it."""
    return [*alerts(study), *summary.sentences(study), *findings(study)]


def alerts(study: Study) -> list[str]:
    """Return the reasons not to trust some of the study's scores. They come before all else."""
    return [*_unsound_data(study), *_partial_doses(study), *_tested_beyond_the_mix(study)]


def findings(study: Study) -> list[str]:
    """Return the sentences that qualify a study's summary."""
    if not study.gen_splits:
        return []
    if study.is_of_pairs:
        return [*_hardest_paradigm(study), *significance(study)]
    return [
        *_undefeated_rules(study),
        *_gold_structure(study),
        *_counting_baseline(study),
        *_indistinguishable_rules(study),
        *_controlled_split(study),
        *_construction_gap(study),
        *_kinds_of_sentence(study),
        *_row_counts(study),
        *significance(study),
    ]


def warnings(study: Study) -> list[str]:
    """Return what the audits and the runs warned of. Of warnings that differ in figures, give one."""
    kinds: dict[str, dict[str, None]] = defaultdict(dict)  # the wordings of each kind
    names: dict[str, dict[str, None]] = defaultdict(dict)
    for condition in study.conditions:
        for run in condition.runs:
            for warning in run.all_warnings:
                kind = WHAT_VARIES_IN_A_WARNING.sub("", warning)
                kinds[kind][without_paths(warning)] = None
                names[kind][condition.name] = None

    sentences = []
    for kind, (first, *others) in kinds.items():
        is_of_all = len(names[kind]) > 1 and all(
            c.name in names[kind] for c in study.scored_conditions
        )
        models = "every model" if is_of_all else some_of(list(names[kind]))
        if others:
            sentences.append(f"{first}. This and warnings like it are for {models}.")
        else:
            sentences.append(f"{first}. This is for {models}.")
    return sentences


def _unsound_data(study: Study) -> list[str]:
    """Say whose data fails its audit, since nothing that follows then holds for them."""
    by_error = defaultdict(list)
    for condition in study.conditions:
        errors = [error for run in condition.runs for error in run.audit_errors]
        if errors:
            by_error[without_paths(errors[0])].append(condition.name)
    return [
        f"The data of {listed(names)} fails its audit, so do not rely on those scores: {error}."
        for error, names in by_error.items()
    ]


def _partial_doses(study: Study) -> list[str]:
    """Name the conditions whose stored runs had a smaller dose than their name says."""
    names = []
    for condition in study.conditions:
        if any(run.saw_part_of_dose for run in condition.runs):
            names.append(condition.name)
    if not names:
        return []
    return [
        "An earlier release stopped training after a part of the dose, so train these again: "
        f"{listed(names)}."
    ]


def _tested_beyond_the_mix(study: Study) -> list[str]:
    """Name the conditions that may seem to have failed only because of rows that they never saw."""
    names = []
    for condition in study.scored_conditions:
        failures = [run for run in condition.scored if not run.learned]
        if condition.provenance.training_mix and any(run.verdict is None for run in failures):
            names.append(condition.name)
    if not names:
        return []
    return [
        "These models may have learned the task after all, since an earlier release also tested "
        f"them on the kinds of row that their mix left out: {listed(names)}."
    ]


def _undefeated_rules(study: Study) -> list[str]:
    """Bring the audit's gravest warning to the fore: that GEN cannot show the target rule."""
    warned = [warning for run in study.runs for warning in run.all_warnings]
    gravest = [warning for warning in warned if warning.startswith(UNDEFEATED)]
    return [f"The audit warns that {warning}." for warning in dict.fromkeys(gravest)]


def _gold_structure(study: Study) -> list[str]:
    """Name the models that are given gold parses."""
    names = [each.name for each in study.scored_conditions if each.provenance.model.sees_structure]
    if not names or study.subset:
        return []
    return [
        "These models are given the gold tree of the source, of the output or of both, even on "
        f"TEST and GEN: {listed(names)}."
    ]


def _counting_baseline(study: Study) -> list[str]:
    """Give the accuracy of counting symbols on each split that has one."""
    scores = []
    for split in ["test", *study.gen_splits]:
        baselines = study.values((split, COUNTING))
        if baselines:
            scores.append(f"{percent_range(*baselines)} on {split_name(split)}")
    if not scores:
        return []
    return [f"Counting symbols, with no regard to order, scores {listed(scores)}."]


def _indistinguishable_rules(study: Study) -> list[str]:
    """Name the rules that a model with a high GEN score could be following in place of the target."""
    split = study.gen_splits[0]
    rules = []
    for condition in study.conditions:
        if max(condition.values(study.gen_measure), default=0) > MAJORITY:
            rules += [
                rule for rule in study.categories if condition.is_indistinguishable((split, rule))
            ]
    if not rules:
        return []
    others = listed(dict.fromkeys(rules), "or")
    return [f"The rows of {split_name(split)} alone cannot tell {study.target} from {others}."]


def _controlled_split(study: Study) -> list[str]:
    """Say whose high GEN scores fall on GEN-controlled.

    This goes by seed, since a median can hide the few seeds that look hierarchical.
    """
    suffix = f"/{study.subset}" if study.subset else ""
    gen = study.headline(f"gen{suffix}")
    controlled = study.headline(f"gen-controlled{suffix}")
    falls = []
    for condition in study.conditions:
        high_seeds = []  # the two scores of each
        for run in condition.learners:
            before, after = score_in(run.scores, gen), score_in(run.scores, controlled)
            if before is not None and after is not None and before > MAJORITY:
                high_seeds.append((before, after))
        if not high_seeds:
            continue
        before, after = (median(scores) for scores in zip(*high_seeds, strict=True))
        if before - after >= GAP:
            falls.append(
                f"{condition.name} (from {percent_range(before)} to {percent_range(after)})"
            )
    if not falls:
        return []
    split, _ = controlled
    return [f"The seeds above 50% on GEN score less on {split_name(split)} for {some_of(falls)}."]


class SubsetScore(NamedTuple):
    """A model's headline score on one subset of GEN, with the ends of its interval over rows."""

    share: float
    subset: str
    low: float
    high: float


def _subset_scores(study: Study, condition: Condition) -> list[SubsetScore]:
    """Return a model's score on each subset that has enough decidable rows."""
    scores = []
    for measure in study.subset_measures:
        rows = min((rows_behind(run, measure) for run in condition.learners), default=0)
        if rows >= LEAST_ROWS and condition.values(measure):
            split, _ = measure
            share = condition.median(measure)
            low, high = wilson(round(share * rows), rows)
            scores.append(SubsetScore(share, subset_of(split), low, high))
    return scores


def _construction_gap(study: Study) -> list[str]:
    """Describe the widest gap between a model's best and worst subset, if chance cannot explain it."""
    gaps = []  # the size and description of each
    for condition in study.conditions:
        scores = _subset_scores(study, condition)
        if not scores:
            continue
        worst = min(scores)
        best = max(scores)
        if best.share - worst.share >= GAP and best.low > worst.high:
            _, metric = study.subset_measures[0]
            description = (
                f"{condition.name}: {metric} is {percent_range(best.share)} on "
                f"{best.subset} rows and {percent_range(worst.share)} on {worst.subset} rows"
            )
            gaps.append((best.share - worst.share, description))
    if not gaps:
        return []
    _, widest = max(gaps)
    if len(gaps) == 1:
        return [f"The construction matters for {widest}."]
    return [f"The construction matters for {len(gaps)} models, and most of all for {widest}."]


def _hardest_paradigm(study: Study) -> list[str]:
    """Name the paradigm with the lowest mean over the runs, if one stands below the others."""
    means = {measure: fmean(study.values(measure)) for measure in study.subset_measures}
    lowest = [measure for measure in means if means[measure] == min(means.values())]
    if len(means) < 2 or len(lowest) > 1:
        return []
    split, _ = lowest[0]
    scores = percent_range(*study.values(lowest[0]))
    return [f"The paradigm with the lowest score is {subset_of(split)} ({scores})."]


def _kinds_of_sentence(study: Study) -> list[str]:
    """Say if the models met different kinds of GEN, so that a difference may lie in the data."""
    kinds = set()
    for run in study.runs:
        data = run.provenance.data
        source = data.options.get("variant") if data.is_generated else data.text
        kinds.add((run.provenance.task.grammar, source))
    if len(kinds) < 2:
        return []
    return [
        "The models' data comes from different variants, grammars or files. A difference between "
        "their scores may be due to that."
    ]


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
