"""A study's tables. Scores are in per cent."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from hiergen.eval.statistics import turning_dose
from hiergen.report.markup import Cell, Named, Percents, TextTable
from hiergen.report.names import listed, measure_name, split_name
from hiergen.report.studies import Condition, Role, Study
from hiergen.results.listing import TRANSFORMED, Measure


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


def with_subsets(study: Study) -> list[Measure]:
    """The headline of each GEN split, and of each of their subsets."""
    splits = dict.fromkeys(split for split, _ in study.measures)
    own = [s for s in splits if s in study.gens or s.partition("/")[0] in study.gens]
    return list(map(study.headline, own))


def _test_subsets(study: Study) -> list[Measure]:
    return [m for m in study.measures if m[0].startswith("test/") and m[1] == study.overall]


def overview(study: Study) -> TextTable:
    shown = list(dict.fromkeys([*study.panels, *map(study.headline, study.gens)]))
    stored = [*study.panels, *with_subsets(study), *([] if study.subset else _test_subsets(study))]
    if ("test", TRANSFORMED) in study.measures:
        shown.append(("test", TRANSFORMED))
    for split in study.gens[:1]:
        if not all(
            c.values(study.headline(split))
            for c in study.conditions
            if c.values((split, study.overall))
        ):
            shown.append((split, study.overall))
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


def _by_construction(study: Study, name: str, measures: Sequence[Measure]) -> TextTable:
    if not measures:
        return TextTable(name, "", [], [])
    whole = measure_name((measures[0][0].partition("/")[0], measures[0][1]))
    table = _medians(study, f"{study.name}-{name}", f"{whole} by construction", measures)
    header, sizes = [*table.header[:2]], []
    for measure in measures:
        subset = measure[0].partition("/")[2]
        header.append(replace(measure_cell(measure), text=subset))
        rows = sorted({n for c in study.conditions for n in c.values((measure[0], "n"))})
        sizes += [f"{subset} " + "–".join(f"{n:,.0f}" for n in rows[:1] + rows[1:][-1:])] * bool(
            rows
        )
    return replace(table, header=header, caption=f"{table.caption}. Rows: {', '.join(sizes)}")


def constructions(study: Study) -> TextTable:
    return _by_construction(study, "constructions", study.constructions)


def test_constructions(study: Study) -> TextTable:
    """A model can miss every row of a rare construction, and still look good."""
    return _by_construction(study, "test-constructions", _test_subsets(study))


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


def choices(study: Study) -> TextTable:
    """Of models that were asked to choose. Several candidates may fall into one category."""
    rows: list[list[Cell]] = []
    for condition, split in ((c, split) for c in study.conditions for split in study.gens):
        if odds := condition.values((split, "log_odds")):
            chosen = {
                metric.removeprefix("chosen/"): condition.median((split, metric))
                for own, metric in condition.scored[0].scores
                if own == split and metric.startswith("chosen/")
            }
            names = (name.replace("{", "{{").replace("}", "}}") for name in chosen)
            shares = Percents("; ".join(f"{name} {{}}" for name in names), [*chosen.values()])
            rows.append(
                [
                    model_cell(condition),
                    Named(split, split_name(split)),
                    shares,
                    f"{median(odds):+.2f}",
                ]
            )
    caption = (
        f"{study.title}: the candidates chosen, in per cent, and the mean log odds of the target "
        "over its first rival, in nats. Medians over seeds"
    )
    return TextTable(
        f"{study.name}-choices", caption, ["model", "split", "chosen", "log odds"], rows, 3
    )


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
