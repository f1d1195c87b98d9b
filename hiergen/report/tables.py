"""A study's tables of scores, which are in per cent."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from hiergen.eval.statistics import turning_dose
from hiergen.report.conditions import Condition
from hiergen.report.markup import Cell, Percents, TextTable
from hiergen.report.names import (
    count_range,
    listed,
    measure_name,
    split_name,
    subset_of,
    whole_split,
    with_details,
)
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun, Measure
from hiergen.results.result import Example
from hiergen.results.summary import COUNTING, TRANSFORMED, UNDER_MIX

NO_SCORE = "–"
UNLEARNED_NOTE = "† Under 95% on TEST"


def median_and_range(values: Sequence[float]) -> Cell:
    """Return a cell with the median and range of several seeds, or with the score of a single one."""
    if not values:
        return NO_SCORE
    if len(values) == 1:
        return Percents("{}", values)
    return Percents("{} ({}–{})", (median(values), min(values), max(values)))


def seeds_cell(condition: Condition) -> str:
    """Account for every seed that was planned, as in "3 (1†, 1 diverged)".

    That is three seeds with scores, of which one did not learn the task, and a fourth without.
    """
    scored = len(condition.scored)
    unlearned = sum(not run.learned for run in condition.scored)
    unscored = Counter(run.status for run in condition.runs if not run.scores)
    if scored == 1 and unlearned and not unscored:
        return "1†"
    notes = []
    if unlearned:
        notes.append(f"{unlearned}†" if scored > 1 else "†")
    notes += [f"{count} {status}" for status, count in unscored.items()]
    return with_details(str(scored), notes)


def _score_cell(condition: Condition, measure: Measure) -> Cell:
    if condition.is_indistinguishable(measure):
        return "n/a"
    return median_and_range(condition.values(measure))


def _labelled_percents(shares: Mapping[str, float]) -> Percents:
    """Return a cell in which each share follows its label."""
    labels = [label.replace("{", "{{").replace("}", "}}") for label in shares]
    return Percents("; ".join(label + " {}" for label in labels), list(shares.values()))


def _score_table(
    study: Study,
    name: str,
    subject: str,
    conditions: Sequence[Condition],
    headings: Mapping[Measure, str],
) -> TextTable:
    """Tabulate a row for each condition, and a column for each measure that has a heading.

    A negligible alternative to the target gets a note in the caption in place of its column.
    """
    alternatives = [measure for measure in headings if study.is_alternative(measure)]
    omitted = [measure for measure in alternatives if study.is_negligible(measure)]
    measures = [measure for measure in headings if measure not in omitted]
    header = ["model", "seeds", *(headings[measure] for measure in measures)]
    rows = []
    for condition in conditions:
        scores = [_score_cell(condition, measure) for measure in measures]
        rows.append([condition.name, seeds_cell(condition), *scores])

    if any(len(condition.scored) > 1 for condition in conditions):
        sentences = [f"{study.title}: {subject}, in per cent, as median (range) over seeds"]
    else:
        sentences = [f"{study.title}: {subject}, in per cent"]
    if not all(run.learned for condition in conditions for run in condition.scored):
        sentences.append(UNLEARNED_NOTE)
    sentences += study.notes_on_omitted(omitted)
    return TextTable(name, ". ".join(sentences), header, rows)


def overview(study: Study) -> TextTable:
    """Tabulate each condition's scores on TEST and on the GEN splits."""
    measures = study.overview_measures
    for metric in (TRANSFORMED, UNDER_MIX):
        if ("test", metric) in study.measures:
            measures.append(("test", metric))
    if study.unparsed_conditions:
        measures.append((study.gen_splits[0], study.accuracy_metric))
    headings = {}
    for split, metric in measures:
        headings[split, metric] = measure_name((split, metric))
        if (split, COUNTING) in study.measures:
            headings[split, COUNTING] = f"{split_name(split)} by counting"
    return _score_table(study, study.name, "scores", study.conditions, headings)


def all_tasks(studies: Sequence[Study]) -> TextTable:
    """Tabulate the main GEN score, with a row for each model and a column for each study."""
    studies = [study for study in studies if study.gen_splits]
    recipes = list(dict.fromkeys(study.recipe for study in studies if study.recipe))
    header = ["model"]
    cells: dict[tuple[str, str], dict[int, Cell]] = defaultdict(dict)  # by model, then by column
    for column, study in enumerate(studies):
        title = study.title if len(recipes) > 1 else study.task
        header.append(f"{title}: {measure_name(study.gen_measure)}")
        for condition in study.conditions:
            cells[condition.key, condition.name][column] = _marked_score(
                condition, study.gen_measure
            )

    rows = []
    for (_, name), by_column in cells.items():
        rows.append([name, *(by_column.get(column, NO_SCORE) for column in range(len(studies)))])
    recipe_names = listed(recipes) if recipes else "no"
    caption = f"All tasks, {recipe_names} recipe: in per cent, as median (range) over seeds"
    if not all(run.learned for study in studies for run in study.runs):
        caption += ". † Some seed is under 95% on TEST"
    return TextTable("tasks", caption, header, rows)


def _marked_score(condition: Condition, measure: Measure) -> Cell:
    """Return the median and range, with a dagger if some seed did not learn the task."""
    cell = median_and_range(condition.values(measure))
    if isinstance(cell, Percents) and not all(run.learned for run in condition.scored):
        return replace(cell, template=cell.template + "†")
    return cell


def constructions(study: Study) -> TextTable:
    """Tabulate the main GEN score on each subset of the rows."""
    return _subset_table(study, f"{study.name}-constructions", study.subset_measures)


def test_constructions(study: Study) -> TextTable:
    """Tabulate TEST on each subset, since a model can miss a rare construction and still look good."""
    measures = [
        (split, metric)
        for split, metric in study.measures
        if split.startswith("test/") and metric == study.accuracy_metric
    ]
    return _subset_table(study, f"{study.name}-test-constructions", measures)


def _subset_table(study: Study, name: str, measures: Sequence[Measure]) -> TextTable:
    """Tabulate one metric on subsets of one split. The caption gives the size of each subset."""
    if not measures:
        return TextTable(name, caption="", header=[], rows=[])
    first_split, first_metric = measures[0]
    subject = f"{measure_name((whole_split(first_split), first_metric))} by construction"
    headings = {(split, metric): subset_of(split) for split, metric in measures}
    table = _score_table(study, name, subject, study.conditions_with(measures), headings)

    sizes = []
    for split, _ in measures:
        counts = study.values((split, "n"))
        if counts:
            sizes.append(f"{subset_of(split)} {count_range(counts, '–')}")
    return replace(table, caption=f"{table.caption}. Rows: {', '.join(sizes)}")


def lengths(study: Study) -> TextTable:
    """Tabulate the GEN scores at each length of the source."""
    measures = [
        (split, metric)
        for split, metric in study.main_measures
        if split in study.gen_splits and study.highest((split, metric)) > 0
    ]
    if not measures:
        measures = study.gen_measures[:1]
    splits = list(dict.fromkeys(split for split, _ in measures))
    metrics = list(dict.fromkeys(metric for _, metric in measures))
    rows: list[list[Cell]] = []
    for condition in study.conditions:
        for split in splits:
            rows += _length_rows(condition, split, metrics)
    caption = f"{study.title}: GEN by length, in per cent, as median (range) over seeds"
    header = ["model", "split", "length", "rows", *metrics]
    return TextTable(f"{study.name}-lengths", caption, header, rows, text_columns=2)


def _length_rows(condition: Condition, split: str, metrics: Sequence[str]) -> Iterator[list[Cell]]:
    """Yield a row for each length that the split has."""
    by_length = defaultdict(list)  # the scores of each seed
    for run in condition.runs:
        for length, scores in run.lengths.items():
            if (split, "n") in scores:
                by_length[length].append(scores)
    for length in sorted(by_length):
        seeds = by_length[length]
        size = f"{seeds[0][split, 'n']:.0f}"
        row: list[Cell] = [condition.name, split_name(split), str(length), size]
        for metric in metrics:
            values = [scores[split, metric] for scores in seeds if (split, metric) in scores]
            row.append(median_and_range(values))
        yield row


def choices(study: Study) -> TextTable:
    """Tabulate the candidates that were chosen, by the models that were asked to choose."""
    rows: list[list[Cell]] = []
    for condition in study.conditions:
        for split in study.gen_splits:
            log_odds = condition.values((split, "log_odds"))
            if log_odds:
                chosen = _labelled_percents(_chosen_shares(condition, split))
                rows.append([condition.name, split_name(split), chosen, f"{median(log_odds):+.2f}"])
    caption = (
        f"{study.title}: the candidates chosen, in per cent, and the mean log odds of the target "
        "over its first rival, in nats. Medians over seeds"
    )
    header = ["model", "split", "chosen", "log odds"]
    return TextTable(f"{study.name}-choices", caption, header, rows, text_columns=3)


def _chosen_shares(condition: Condition, split: str) -> dict[str, float]:
    """Return for each candidate the median share of the rows on which it was chosen."""
    shares = {}
    for scored_split, metric in condition.scored[0].scores:
        if scored_split == split and metric.startswith("chosen/"):
            shares[metric.removeprefix("chosen/")] = condition.median((split, metric))
    return shares


def doses(study: Study) -> TextTable:
    """Tabulate the dose of disambiguating rows at which each model turns hierarchical."""
    rows = []
    for model, by_dose in study.dose_series:
        medians = {dose: condition.median(study.gen_measure) for dose, condition in by_dose.items()}
        labelled = {f"{dose}:": share for dose, share in medians.items()}
        row: list[Cell] = [model.name, _labelled_percents(labelled)]
        for threshold in (0.5, 0.9):
            dose = turning_dose(medians, threshold)
            row.append("not reached" if dose is None else str(dose))
        rows.append(row)
    caption = (
        f"{study.title}: the least dose tried from which on the median hierarchical "
        "share of GEN stays above a level"
    )
    header = ["model", "median at each dose", "turns hierarchical (above 50%)", "above 90%"]
    return TextTable(f"{study.name}-doses", caption, header, rows, text_columns=2)


def typical_errors(study: Study) -> TextTable:
    """Tabulate an error of each model. This needs the run folders: the CSV files hold no sentences."""
    rows = []
    for condition in study.scored_conditions:
        splits = study.gen_splits_of(condition)
        if not splits:
            continue
        error = _typical_error(condition.scored[0], splits[0])
        if error:
            rows.append(
                [condition.name, error.category, error.source, error.target, error.prediction]
            )
    caption = f"{study.title}: from each model's first seed, a GEN error of the commonest kind"
    header = ["model", "category", "source", "gold", "prediction"]
    return TextTable(f"{study.name}-errors", caption, header, rows, text_columns=5)


def _typical_error(run: ListedRun, split: str) -> Example | None:
    """Return a wrong example from the commonest category, if the run has kept any."""
    errors = [example for example in run.examples.get(split, []) if not example.correct]
    return max(errors, key=lambda error: run.scores.get((split, error.category), 0), default=None)
