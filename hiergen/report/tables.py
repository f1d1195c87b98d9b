"""A study's tables. Scores are in per cent."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from hiergen.eval.statistics import spread, turning_dose
from hiergen.report.markup import Cell, Named, Percents, TextTable
from hiergen.report.names import listed, measure_name, split_name
from hiergen.report.studies import Condition, Role, Study
from hiergen.run.listing import Measure


def model_cell(condition: Condition) -> Named:
    return Named(condition.label, condition.name)


def measure_cell(measure: Measure) -> Named:
    split, metric = measure
    stored = f"{split.upper() if split in ('test', 'gen') else split} {metric.replace('_', ' ')}"
    return Named(stored, measure_name(measure))


def median_and_range(values: Sequence[float]) -> Cell:
    if len(values) < 2:
        return Percents("{}", values) if values else "–"
    return Percents("{} ({}–{})", (median(values), min(values), max(values)))


def _score(condition: Condition, measure: Measure) -> Cell:
    return "n/a" if condition.hides(measure) else median_and_range(condition.values(measure))


def seeds_of(condition: Condition) -> Named:
    """Every seed that was planned is accounted for."""
    unlearned = sum(not run.learned for run in condition.scored)
    unscored = Counter(run.status for run in condition.runs if not run.scores)

    def text(weak: str) -> str:
        notes = [weak] * bool(unlearned) + [f"{n} {status}" for status, n in unscored.items()]
        return f"{len(condition.scored)}" + f" ({', '.join(notes)})" * bool(notes)

    marked = f"{unlearned}†" if len(condition.scored) > 1 else "†"
    return Named(text(f"{unlearned} of them under 95% on TEST"), text(marked).replace(" (†)", "†"))


def _medians(
    study: Study, name: str, about: str, shown: Sequence[Measure], stored: Sequence[Measure] = ()
) -> TextTable:
    measures = list(dict.fromkeys([*stored, *shown]))
    chief = (Role.TEST, Role.TARGET)
    zeros = [m for m in shown if study.role(m) not in chief and not study.is_worth_a_panel(m)]
    conditions = [c for c in study.conditions if stored or any(map(c.values, measures))]
    rows = [[model_cell(c), seeds_of(c), *(_score(c, m) for m in measures)] for c in conditions]
    several = any(len(condition.scored) > 1 for condition in conditions)
    notes = [f"{study.title}: {about}, in per cent" + ", as median (range) over seeds" * several]
    notes += ["† Under 95% on TEST"] * any(not r.learned for c in conditions for r in c.scored)
    return TextTable(
        name,
        ". ".join([*notes, *study.left_out(zeros)]),
        ["model", "seeds", *map(measure_cell, measures)],
        rows,
        csv_only=[at for at, m in enumerate(measures, 2) if m in zeros or m not in shown],
    )


def _with_subsets(study: Study) -> list[Measure]:
    """The headline of each GEN split, and of each of their subsets."""
    splits = dict.fromkeys(split for split, _ in study.measures)
    own = [s for s in splits if s in study.gens or s.partition("/")[0] in study.gens]
    return list(map(study.headline, own))


def _test_subsets(study: Study) -> list[Measure]:
    return [m for m in study.measures if m[0].startswith("test/") and m[1] == study.overall]


def overview(study: Study) -> TextTable:
    shown = list(dict.fromkeys([*study.panels, *map(study.headline, study.gens)]))
    stored = [*study.panels, *_with_subsets(study), *([] if study.subset else _test_subsets(study))]
    return _medians(study, study.name, "scores", shown, stored)


def brief(studies: Sequence[Study]) -> TextTable:
    """Several tasks in one table: the target's share of GEN, with a row for each model."""
    cells: dict[Named, dict[int, Cell]] = {}
    for at, study in enumerate(studies := [study for study in studies if study.gens]):
        for condition in study.conditions:
            cell = median_and_range(condition.values(study.headline(study.gens[0])))
            if isinstance(cell, Percents) and not all(run.learned for run in condition.scored):
                cell = replace(cell, template=cell.template + "†")
            cells.setdefault(model_cell(condition), {})[at] = cell
    recipes = listed(dict.fromkeys(study.recipe for study in studies if study.recipe) or ["no"])
    titles = (study.title if " and " in recipes else study.task for study in studies)
    header = [
        f"{t}: {measure_name(s.headline(s.gens[0]))}" for t, s in zip(titles, studies, strict=True)
    ]
    rows = [
        [model, *(own.get(at, "–") for at in range(len(header)))] for model, own in cells.items()
    ]
    caption = f"All tasks, {recipes} recipe: in per cent, as median (range) over seeds"
    if not all(run.learned for study in studies for run in study.runs):
        caption += ". † Some seed is under 95% on TEST"
    return TextTable("tasks", caption, ["model", *header], rows)


def constructions(study: Study) -> TextTable:
    table = _medians(
        study, f"{study.name}-constructions", "GEN by construction", study.constructions
    )
    sizes = [
        f"{split.partition('/')[2]} "
        + "–".join(f"{n:,.0f}" for n in dict.fromkeys([min(rows), max(rows)]))
        for split, _ in study.constructions
        if (rows := [n for c in study.conditions for n in c.values((split, "n"))])
    ]
    return replace(table, caption=f"{table.caption}. Rows: {', '.join(sizes)}")


def test_constructions(study: Study) -> TextTable:
    """A model can miss every row of a rare construction, and still look good."""
    return _medians(
        study, f"{study.name}-test-constructions", "TEST by construction", _test_subsets(study)
    )


def lengths(study: Study) -> TextTable:
    measures = [m for m in study.panels if m[0] in study.gens and study.highest(m)]
    measures = measures or list(map(study.headline, study.gens[:1]))
    metrics, rows = list(dict.fromkeys(metric for _, metric in measures)), list[list[Cell]]()
    for condition in study.conditions:
        for split in dict.fromkeys(split for split, _ in measures):
            for length in sorted({length for run in condition.runs for length in run.lengths}):
                own = [
                    s
                    for run in condition.runs
                    if (split, "n") in (s := run.lengths.get(length, {}))
                ]
                if own:
                    found = ([s[split, m] for s in own if (split, m) in s] for m in metrics)
                    start: list[Cell] = [
                        model_cell(condition),
                        Named(split, split_name(split)),
                        str(length),
                    ]
                    rows.append(
                        [*start, f"{own[0][split, 'n']:.0f}", *map(median_and_range, found)]
                    )
    caption = f"{study.title}: GEN by length, in per cent, as median (range) over seeds"
    header = ["model", "split", "length", "rows", *metrics]
    return TextTable(f"{study.name}-lengths", caption, header, rows, text_columns=2)


def over_rows(study: Study) -> TextTable:
    """Where there is one run, and so nothing to say about seeds."""
    rows: list[list[Cell]] = []
    for condition in (c for c in study.conditions if len(c.scored) == 1):
        for measure in (study.test, *map(study.headline, study.gens), *study.constructions):
            if ends := (run := condition.scored[0]).interval(measure):
                numbers = Percents("{}", [run.scores[measure]]), Percents("{}–{}", ends)
                count = f"{run.scores[measure[0], 'n']:.0f}"
                rows.append([model_cell(condition), measure_cell(measure), count, *numbers])
    caption = (
        f"{study.title}: single runs, with Wilson's interval over rows. It says how the model would "
        "do on more such rows, and nothing of another seed"
    )
    header = ["model", "measure", "rows", "score", "95% interval"]
    return TextTable(f"{study.name}-intervals", caption, header, rows, text_columns=2)


def _published(condition: Condition, measure: Measure) -> str:
    return "; ".join(
        f"{value['value']} ({value['statistic']}"
        + (")" if condition.follows(paper) else f", under the recipe of {paper.name})")
        for paper, value in condition.published(measure)
    )


def statistics(study: Study) -> TextTable:
    shown = [*study.panels[:1], *map(study.headline, study.gens)]
    rows: dict[bool, list[list[Cell]]] = {True: [], False: []}
    for condition in study.conditions:
        for measure in dict.fromkeys([*shown, *_with_subsets(study)]):
            if values := condition.values(measure):
                s = spread(values)
                rows[measure in shown].append(
                    [
                        model_cell(condition),
                        measure_cell(measure),
                        str(s.seeds),
                        *(Percents("{}", [x]) for x in (s.median, s.min, s.max, s.mean, s.sigma)),
                        Percents("{}–{}", s.interval) if s.interval else "–",
                        _published(condition, measure),
                    ]
                )
    header = [
        "model",
        "measure",
        "seeds",
        "median",
        "min",
        "max",
        "mean",
        "σ",
        "95% interval",
        "published",
    ]
    caption = (
        f"{study.title}: statistics over seeds, in per cent. σ is the population's; "
        "the interval is a bootstrap of the mean, and too narrow with few seeds"
    )
    unpublished = [len(header) - 1] * (not any(row[-1] for row in rows[True]))
    return TextTable(
        f"{study.name}-statistics", caption, header, rows[True], 2, unpublished, rows[False]
    )


def comparisons(study: Study) -> TextTable:
    rows: list[list[Cell]] = [
        [
            *(model_cell(study.condition(label)) for label in (d.first, d.second)),
            measure_cell(study.headline(study.gens[0])),
            f"{100 * d.of_medians:+.1f}",
            f"{d.p:.4f}",
            f"{d.corrected:.4f}",
        ]
        for d in study.differences
    ]
    caption = (
        f"{study.title}: differences, in points. Two-sided rank-sum permutation test with seeds as "
        "the unit, and Holm's correction over this table"
    )
    header = ["first", "second", "measure", "difference of medians", "p", "corrected p"]
    return TextTable(f"{study.name}-differences", caption, header, rows, text_columns=3)


def doses(study: Study) -> TextTable:
    rows: list[list[Cell]] = []
    for model, series in study.dose_series:
        medians = {dose: c.median(study.headline(study.gens[0])) for dose, c in series.items()}
        turns = (turning_dose(medians, level) for level in (0.5, 0.9))
        tried = Percents("; ".join(f"{dose}: {{}}" for dose in medians), [*medians.values()])
        reached = ("not reached" if dose is None else str(dose) for dose in turns)
        rows.append([model_cell(model), tried, *reached])
    caption = (
        f"{study.title}: the least dose tried from which on the median hierarchical "
        "share of GEN stays above a level"
    )
    header = ["model", "median at each dose", "turns hierarchical (above 50%)", "above 90%"]
    return TextTable(f"{study.name}-doses", caption, header, rows, text_columns=2)


def typical_errors(study: Study) -> TextTable:
    """Empty without the run folders: the CSV files hold no sentences."""
    rows: list[list[Cell]] = []
    for condition in (condition for condition in study.conditions if condition.scored):
        run = condition.scored[0]
        for split in study.gens_of(condition)[:1]:
            if wrong := [row for row in run.examples.get(split, []) if not row.correct]:
                row = max(wrong, key=lambda row: run.scores.get((split, row.category), 0))
                rows.append(
                    [model_cell(condition), row.category, row.source, row.target, row.prediction]
                )
    caption = f"{study.title}: from each model's first seed, a GEN error of the commonest kind"
    header = ["model", "category", "source", "gold", "prediction"]
    return TextTable(f"{study.name}-errors", caption, header, rows, text_columns=5)
