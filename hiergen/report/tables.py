"""A study's tables of scores, which are in per cent."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from hiergen.eval.statistics import turning_dose
from hiergen.report.conditions import Condition
from hiergen.report.markup import NO_SCORE, Cell, Lines, Percents, TextTable, percent
from hiergen.report.names import (
    count_range,
    measure_name,
    split_name,
    status_name,
    subset_of,
    whole_split,
)
from hiergen.report.runs import interval_over_rows, rows_behind, score_in
from hiergen.report.studies import Study
from hiergen.results.listed import ListedRun, Measure, Scores
from hiergen.results.result import Example
from hiergen.results.summary import COUNTING, TRANSFORMED, UNDER_MIX

UNLEARNED_NOTE = "† No seed learned the task, so this is the range over all seeds"


def median_and_range(values: Sequence[float]) -> Cell:
    """Return a cell with the median and range of several seeds, or with the score of a single one."""
    if not values:
        return NO_SCORE
    if len(values) == 1:
        return Percents("{}", values)
    return Percents("{} ({}–{})", (median(values), min(values), max(values)))


def _cell_of(condition: Condition, scores: Mapping[int, float | None]) -> Cell:
    """Sum up the scores, by seed, of the seeds that learned the task. If none did, give all with †."""
    runs = condition.learners or condition.scored
    values = [score for run in runs if (score := scores.get(run.seed)) is not None]
    if condition.learners or not values:
        return median_and_range(values)
    if min(values) == max(values):
        return Percents("{}†", values[:1])
    return Percents("{}–{}†", (min(values), max(values)))


def score_cell(condition: Condition, measure: Measure) -> Cell:
    """Return a condition's cell for one measure."""
    if condition.is_indistinguishable(measure):
        return "n/a"
    return _cell_of(condition, {run.seed: score_in(run.scores, measure) for run in condition.runs})


def seeds_heading(study: Study) -> str:
    """Return the heading of the column of `seeds_cell`. Minimal pairs have no task to learn."""
    return "runs" if study.is_of_pairs else "seeds that learned"


def seeds_cell(study: Study, condition: Condition) -> Lines:
    """Account for every seed that was planned, as in "2 of 4; 1 diverged; 6 not run".

    That is four finished seeds, of which one diverged and another stayed under 95% on TEST.
    """
    unscored = Counter(run.status for run in condition.runs if not run.scores)
    notes = [f"{count} {status_name(status)}" for status, count in unscored.items()]
    if study.is_of_pairs:
        return Lines([str(len(condition.scored)), *notes])
    if condition.untested:
        notes.insert(0, f"{len(condition.untested)} with no TEST score")
    learned, tried = condition.learned_of_tried
    return Lines([f"{learned} of {tried}", *notes] if tried else notes)


def caption_of_scores(study: Study, subject: str, conditions: Sequence[Condition]) -> str:
    """Return the caption of a table of `score_cell`s."""
    return f"{study.title}: {subject}. {_how_cells_read(conditions)}"


def _how_cells_read(conditions: Sequence[Condition]) -> str:
    sentences = ["Scores are in per cent"]
    if any(len(condition.scored) > 1 for condition in conditions):
        sentences[0] += ", as the median (range) over the seeds that learned the task"
    if any(condition.scored and not condition.learners for condition in conditions):
        sentences.append(UNLEARNED_NOTE)
    return ". ".join(sentences)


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
    measures = [measure for measure in headings if not study.is_negligible(measure)]
    header = ["model", seeds_heading(study), *(headings[measure] for measure in measures)]
    rows: list[list[Cell]] = []
    for condition in conditions:
        scores = [score_cell(condition, measure) for measure in measures]
        rows.append([condition.name, seeds_cell(study, condition), *scores])
    sentences = [caption_of_scores(study, subject, conditions), *study.notes_on(list(headings))]
    return TextTable(name, ". ".join(sentences), header, rows, text_columns=2)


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
    return _score_table(study, study.name, "the scores on each split", study.conditions, headings)


def all_tasks(studies: Sequence[Study]) -> TextTable:
    """Tabulate the main GEN score, with a row for each model and a column for each study."""
    studies = [study for study in studies if study.gen_splits]
    recipes = list(dict.fromkeys(study.recipe for study in studies if study.recipe))
    header = ["model"]
    cells: dict[str, dict[int, Cell]] = defaultdict(dict)  # by model, and then by column
    for column, study in enumerate(studies):
        title = study.title if len(recipes) > 1 else study.task
        header.append(f"{title}: {measure_name(study.gen_measure)}")
        for condition in study.conditions:
            cells[condition.name][column] = score_cell(condition, study.gen_measure)

    rows = []
    for name, by_column in cells.items():
        rows.append([name, *(by_column.get(column, NO_SCORE) for column in range(len(studies)))])
    conditions = [condition for study in studies for condition in study.conditions]
    subject = f"All tasks, {recipes[0]} recipe" if len(recipes) == 1 else "All tasks"
    return TextTable("tasks", f"{subject}. {_how_cells_read(conditions)}", header, rows)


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
    for split, metric in measures:
        counts = {rows_behind(run, (split, metric)) for run in study.runs} - {0}
        if counts:
            sizes.append(f"{subset_of(split)} {count_range(counts, '–')}")
    if not sizes:
        return table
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
    caption = caption_of_scores(study, "GEN by length", study.conditions)
    header = ["model", "split", "length", "rows", *metrics]
    return TextTable(f"{study.name}-lengths", caption, header, rows, text_columns=2)


def _length_rows(condition: Condition, split: str, metrics: Sequence[str]) -> Iterator[list[Cell]]:
    """Yield a row for each length that the split has."""
    by_length: dict[int, dict[int, Scores]] = defaultdict(dict)  # and then by seed
    for run in condition.runs:
        for length, scores in run.lengths.items():
            if (split, "n") in scores:
                by_length[length][run.seed] = scores
    for length, by_seed in sorted(by_length.items()):
        size = count_range([scores[split, "n"] for scores in by_seed.values()], "–")
        row: list[Cell] = [condition.name, split_name(split), str(length), size]
        for metric in metrics:
            values = {seed: score_in(scores, (split, metric)) for seed, scores in by_seed.items()}
            row.append(_cell_of(condition, values))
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
        "over its first rival, in nats. Both are medians over the seeds that learned the task"
    )
    header = ["model", "split", "chosen", "log odds"]
    return TextTable(f"{study.name}-choices", caption, header, rows, text_columns=3)


def _chosen_shares(condition: Condition, split: str) -> dict[str, float]:
    """Return for each candidate the median share of the rows on which it was chosen."""
    shares = {}
    for scored_split, metric in condition.learners[0].scores:
        if scored_split == split and metric.startswith("chosen/"):
            shares[metric.removeprefix("chosen/")] = condition.median((split, metric))
    return shares


def doses(study: Study) -> TextTable:
    """Tabulate the dose of disambiguating rows from which on each model's GEN score stays high."""
    rows = []
    for model, by_dose in study.dose_series:
        medians = {}  # 0 where no seed learned the task
        cells = []
        for dose, condition in by_dose.items():
            scores = condition.values(study.gen_measure)
            medians[dose] = median(scores) if scores else 0
            cells.append(f"{dose}: {percent(medians[dose]) if scores else 'no seed learned'}")
        row: list[Cell] = [model.name, Lines(cells)]
        for threshold in (0.5, 0.9):
            turning = turning_dose(medians, threshold)
            row.append("not reached" if turning is None else str(turning))
        rows.append(row)
    caption = (
        f"{study.title}: the least dose tried from which on the target's share of GEN stays above a "
        "level, by the median of the seeds that learned the task"
    )
    header = ["model", "median at each dose", "above 50% from", "above 90% from"]
    return TextTable(f"{study.name}-doses", caption, header, rows, text_columns=2)


def paradigms(study: Study) -> TextTable:
    """Tabulate a row for each model and paradigm of minimal pairs, which are too many for columns."""
    rows: list[list[Cell]] = []
    for condition in study.scored_conditions:
        for split, metric in (*study.subset_measures, study.gen_measure):
            scores = condition.values((split, metric))
            if not scores:
                continue
            interval = interval_over_rows(condition.scored[0], (split, metric))
            log_odds = condition.values((split, "log_odds"))
            rows.append(
                [
                    condition.name,
                    subset_of(split) or "all",
                    count_range(condition.values((split, "n"))),
                    median_and_range(scores),
                    Percents("{}–{}", interval) if interval and len(scores) == 1 else NO_SCORE,
                    f"{median(log_odds):+.2f}" if log_odds else NO_SCORE,
                ]
            )
    caption = (
        f"{study.title}: the pairs in which the good sentence is the likelier, in per cent, and its "
        "mean log odds, in nats. Several seeds give a median (range), and a single run an interval"
    )
    header = ["model", "paradigm", "pairs", "right", "95% interval", "log odds"]
    return TextTable(f"{study.name}-paradigms", caption, header, rows, text_columns=2)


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
