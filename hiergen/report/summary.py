"""What each model of a study did, as a short table for the page and as a sentence for the terminal."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from hiergen.eval.contest import FITS
from hiergen.grammars.task import OTHER
from hiergen.report import tables
from hiergen.report.conditions import Condition
from hiergen.report.markup import NO_SCORE, Cell, Lines, Percents, TextTable, percent_range
from hiergen.report.names import listed, split_name
from hiergen.report.runs import score_in
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun, Measure
from hiergen.results.summary import TRANSFORMED, UNDER_MIX
from hiergen.results.verdict import Verdict

MOST_ROWS = 20  # of a longer table, the page shows so many until it is asked for all


def table(study: Study) -> TextTable:
    """Tabulate how many of each model's seeds learned the task, and what those do on GEN.

    That is the rule that they follow. Where there are no rules, it is their accuracy on each split.
    """
    measures = _measures(study)
    header = ["model", tables.seeds_heading(study)]
    if study.gen_has_categories:
        header += ["the rule that they follow", f"whole {split_name(measures[0][0])} outputs right"]
    else:
        header += [f"right on {split_name(split)}" for split, _ in measures]

    conditions = study.conditions
    if len(conditions) > MOST_ROWS:
        conditions = sorted(conditions, key=_place_in_a_long_table)
    rows = []
    for condition in conditions:
        row: list[Cell] = [condition.name, tables.seeds_cell(study, condition)]
        if study.gen_has_categories:
            row.append(Lines(_behaviours(study, condition, "{count}: {behaviour}")))
        rows.append(row + [_accuracy_cell(study, condition, measure) for measure in measures])
    caption = tables.caption_of_scores(study, "how each model did", study.conditions)
    text_columns = 3 if study.gen_has_categories else 2
    return TextTable(f"{study.name}-summary", caption, header, rows, text_columns)


def _accuracy_cell(study: Study, condition: Condition, measure: Measure) -> Cell:
    """Mark a choice among a few outputs, which is far easier than writing the right one."""
    cell = tables.score_cell(condition, measure)
    if isinstance(cell, Percents) and condition.only_chooses and not study.is_of_pairs:
        return replace(cell, template=f"{cell.template} by choice")
    return cell


def _place_in_a_long_table(condition: Condition) -> tuple[bool, bool, int]:
    """Put the plain models before all their variants, and those with many seeds first."""
    return not condition.scored, bool(condition.details), -len(condition.scored)


def _measures(study: Study) -> list[Measure]:
    """Return the accuracies that the summary gives. All models are compared on the same splits."""
    if not study.gen_splits:
        return study.main_measures
    splits = study.gen_splits[:1] if study.gen_has_categories else study.gen_splits
    return [(split, study.accuracy_metric) for split in splits]


def sentences(study: Study) -> list[str]:
    """Say of each model that has scores what the table says."""
    return [_sentence(study, condition) for condition in study.scored_conditions]


def _sentence(study: Study, condition: Condition) -> str:
    said = [] if study.is_of_pairs else [_learning(condition)]
    if condition.learners and study.gen_has_categories:
        if len(condition.scored) == 1:
            said.append(f"It {_behaviour(study, condition.scored[0])}.")
        else:
            said += _behaviours(study, condition, "In {count} seeds, it {behaviour}.")

    scores = []
    for split, metric in _measures(study):
        if condition.values((split, metric)):
            score = percent_range(condition.median((split, metric)))
            scores.append(f"{score} of {'the pairs' if study.is_of_pairs else split_name(split)}")
    if scores:
        subject = "The median seed" if len(condition.learners) > 1 else "It"
        if study.is_of_pairs:
            verb = "prefers the good sentence in"
        else:
            verb = "chooses the right output on" if condition.only_chooses else "is wholly right on"
        said.append(f"{subject} {verb} {listed(scores)}.")
    return f"{condition.name}: {' '.join(said)}"


def _learning(condition: Condition) -> str:
    """Say how many seeds learned the task, with the TEST scores of those that did not."""
    learned, tried = condition.learned_of_tried
    if tried == 0:
        return "There is no TEST score to show that it learned the task."
    if tried == 1 == len(condition.scored):
        outcome = "learned" if learned else "did not learn"
        return f"It {outcome} the task ({_test_scores(condition.scored)})."

    sentence = f"{learned} of {tried} seeds learned the task."
    failures = [run for run in condition.scored if not run.learned]
    if failures:
        sentence += f" {len(failures)} did not ({_test_scores(failures)})."
    if condition.untested:
        sentence += f" {len(condition.untested)} more had no TEST score, and may have."
    return sentence


def _test_scores(runs: Sequence[ListedRun]) -> str:
    """Give the scores by which these runs learned the task or did not, and say of which rows they are."""
    scores = percent_range(*(run.tested or 0 for run in runs))
    if ("test", TRANSFORMED) in runs[0].scores:
        return f"{scores} of TEST's transformed rows"
    if ("test", UNDER_MIX) in runs[0].scores:
        return f"{scores} of TEST's rows of the kinds in its mix"
    return f"TEST {scores}"


def _behaviours(study: Study, condition: Condition, template: str) -> list[str]:
    """Say what the seeds that learned the task do, and how many do each thing, the most first."""
    if not condition.scored:
        return [NO_SCORE]
    if not condition.learners:
        return [f"did not learn the task ({_test_scores(condition.scored)})"]
    counts = Counter(_behaviour(study, run) for run in condition.learners)
    if len(condition.scored) == 1:
        return list(counts)
    return [
        template.format(behaviour=behaviour, count=f"{count} of {len(condition.learners)}")
        for behaviour, count in counts.most_common()
    ]


def _behaviour(study: Study, run: ListedRun) -> str:
    """Say what one seed does. A verdict is over all the rows, and so says nothing of a subset."""
    if run.verdict and not study.subset:
        return _by_verdict(run.verdict)

    splits = [split for split in study.gen_splits if (split, study.target) in run.scores]
    if not splits:
        if any((split, study.accuracy_metric) in run.scores for split in study.gen_splits):
            return "cannot be judged, since the grammar does not cover its rows"
        return f"has no score on {split_name(study.gen_splits[0])}"
    shares = {rule: score_in(run.scores, (splits[0], rule)) or 0 for rule in study.categories}
    split = split_name(splits[0])
    if not any(shares.values()):
        return f"has no row on {split} that tells the rules apart"

    shares.pop(OTHER, None)
    commonest = sorted(shares, key=lambda rule: shares[rule], reverse=True)
    if shares[commonest[0]] >= FITS:
        lacks_verdict = commonest[0] == study.target and not study.subset
        template = "matches {} on {}, but has no verdict" if lacks_verdict else "matches {} on {}"
        return template.format(commonest[0], split)
    two = [rule for rule in study.categories if rule in commonest[:2]]
    if sum(shares[rule] for rule in two) >= FITS:
        return f"mixes {listed(two)} on {split}"
    return f"matches no listed rule on {split}"


def _by_verdict(verdict: Verdict) -> str:
    if verdict.kind == "none":
        return "follows no one rule"
    if verdict.kind == "undecided":
        if not verdict.rule:
            return "has too few rows for a verdict"
        return f"fits {verdict.rule}, which the rows cannot tell from “{verdict.not_excluded[0]}”"
    rules = {
        "target": f"the target rule {verdict.rule}",
        "rival": f"{verdict.rule}",
        "surface": f"the surface rule “{verdict.rule}”",
    }
    if verdict.is_seldom_whole:
        return f"makes the choice of {rules[verdict.kind]}, but often not its whole output"
    return f"follows {rules[verdict.kind]}"
