"""A study's tables of intervals and tests."""

from string import ascii_lowercase

from hiergen.eval.statistics import spread
from hiergen.report.markup import Cell, Named, Percents, TextTable
from hiergen.report.studies import Condition, Study
from hiergen.report.tables import measure_cell, model_cell, with_subsets
from hiergen.results.listing import Measure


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


def _published(condition: Condition, measure: Measure, notes: dict[str, str]) -> Named:
    """A reader gets a letter, which is added to `notes`; the CSV file gets the note itself."""
    stored, shown = [], []
    for paper, value in condition.published(measure):
        whose = "" if condition.follows(paper) else f", under the recipe of {paper.name}"
        letter = notes.setdefault(note := value["statistic"] + whose, ascii_lowercase[len(notes)])
        stored.append(f"{value['value']} ({note})")
        shown.append(f"{value['value']} [{letter}]")
    return Named("; ".join(stored), "; ".join(shown))


def statistics(study: Study) -> TextTable:
    shown = [*study.panels[:1], *map(study.headline, study.gens)]
    rows: dict[bool, list[list[Cell]]] = {True: [], False: []}
    notes: dict[str, str] = {}
    for condition in study.conditions:
        for measure in dict.fromkeys([*shown, *with_subsets(study)]):
            if values := condition.values(measure):
                s = spread(values)
                rows[measure in shown].append(
                    [
                        model_cell(condition),
                        measure_cell(measure),
                        str(s.seeds),
                        *(Percents("{}", [x]) for x in (s.median, s.min, s.max, s.mean, s.sigma)),
                        Percents("{}–{}", s.interval) if s.interval else "–",
                        _published(condition, measure, notes if measure in shown else {}),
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
    caption += "".join(f". [{letter}] A {note}" for note, letter in notes.items())
    unpublished = [len(header) - 1] * (not notes)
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
