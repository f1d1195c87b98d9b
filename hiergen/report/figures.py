"""Which figures a study has, and their captions."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from matplotlib.figure import Figure

from hiergen.report import drawing
from hiergen.report.drawing import Series
from hiergen.report.studies import Condition, Role, Study
from hiergen.results.listing import ListedRun, Measure, Scores

T = TypeVar("T")
MOST_PANELS = {1: 3, 2: 5}  # side by side, in a figure of one column or two
MOST_NAME_LINES, MOST_LINE_PANELS = 36, 8  # so that a figure fits on a page
LEAST_ROWS = 5  # a length with fewer is not drawn
DOTS = "Each dot is a seed; a line spans their range, and a bar marks their median"
WHISKERS = "Whiskers on a single run are its 95% interval over rows"


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    figure: Figure


def _parts(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """As few as can be, and of about one size."""
    size = -(-len(items) // -(-len(items) // most)) if items else 1
    return [items[at : at + size] for at in range(0, len(items), size)]


def _numbered(name: str, figures: Sequence[tuple[str, Figure]]) -> Iterator[Plot]:
    for part, (caption, figure) in enumerate(figures, 1):
        yield Plot(name + f"-{part}" * (part > 1), caption, figure)


def _dots(
    study: Study, measures: Sequence[Measure], about: str, columns: int, zeros: Sequence[Measure]
) -> list[tuple[str, Figure]]:
    conditions = [c for c in study.conditions if any(map(c.values, measures))]
    tallest = max((len(drawing.name_lines(c, columns)) for c in conditions), default=1)
    marks = sorted({DOTS if len(condition.scored) > 1 else WHISKERS for condition in conditions})
    notes = [f"{study.title}: {about}", *marks, *study.left_out(zeros)]
    return [
        (". ".join(notes), drawing.dots(study, rows, panels, columns))
        for rows in _parts(conditions, MOST_NAME_LINES // max(2, tallest))
        for panels in _parts(measures, MOST_PANELS[columns])
    ]


def seeds(study: Study, columns: int) -> Iterator[Plot]:
    """One column has room for TEST, the target and its commonest alternative."""
    wanted = list(dict.fromkeys([*study.panels, *map(study.headline, study.gens)]))
    drawn = [m for m in wanted if study.is_worth_a_panel(m)] or wanted[:1]
    zeros = [measure for measure in wanted if measure not in drawn]
    if study.categories and columns == 1:
        others = [m for m in drawn if study.role(m) not in (Role.TEST, Role.TARGET)]
        commonest = sorted(others, key=lambda m: -sum(run.scores.get(m, 0) for run in study.runs))
        drawn = [m for m in drawn if m not in commonest[1:]][: MOST_PANELS[1]]
    elif study.categories and len(drawn) > MOST_PANELS[2]:  # the table has the further GEN splits
        drawn = drawn[: max(MOST_PANELS[2], len([m for m in drawn if m in study.panels]))]
    about = "the rule that outputs follow" if study.categories else "accuracy"
    yield from _numbered(study.name, _dots(study, drawn, about, columns, zeros))


def constructions(study: Study, columns: int) -> Iterator[Plot]:
    drawn = list(filter(study.is_worth_a_panel, study.constructions))
    zeros = [measure for measure in study.constructions if measure not in drawn]
    figures = _dots(study, drawn, "GEN by construction", columns, zeros)
    yield from _numbered(f"{study.name}-constructions", figures)


def _lines(
    study: Study,
    panels: Sequence[tuple[str, Series]],
    about: str,
    axis: str,
    columns: int,
    medians: bool = True,
) -> list[tuple[str, Figure]]:
    """Less the panels, and the lines of alternatives, that never leave zero."""

    def moves(seeds: Sequence[Mapping[int, float]]) -> bool:
        return any(value for seed in seeds for value in seed.values())

    moving = {
        measure
        for _, series in panels
        for measure in series
        if moves(series[measure]) or study.role(measure) is Role.TARGET
    }
    kept = [
        (title, {measure: seeds for measure, seeds in series.items() if measure in moving})
        for title, series in panels
        if any(map(moves, series.values()))
    ]
    caption = f"{study.title}: {about}"
    if flat := [title for title, series in panels if series and title not in dict(kept)]:
        caption += f". Left out, at zero throughout: {'; '.join(flat)}"
    return [
        (caption, drawing.lines(study, part, axis, columns, medians))
        for part in _parts(kept, MOST_LINE_PANELS)
    ]


def _series(
    condition: Condition,
    measures: Sequence[Measure],
    points: Callable[[ListedRun], Mapping[int, Scores]],
) -> Series:
    found = {
        m: [{x: s[m] for x, s in sorted(points(run).items()) if m in s} for run in condition.runs]
        for m in measures
    }
    return {measure: [*filter(None, seeds)] for measure, seeds in found.items() if any(seeds)}


def doses(study: Study, columns: int) -> Iterator[Plot]:
    measures, panels = [study.test, *map(study.headline, study.gens[:2])], []
    for model, series in study.dose_series:
        by_seed: dict[int, dict[int, Scores]] = {}
        for dose, run in ((dose, run) for dose, own in series.items() for run in own.scored):
            by_seed.setdefault(run.seed, {})[dose] = run.scores
        found = {
            m: [{dose: s[m] for dose, s in own.items() if m in s} for own in by_seed.values()]
            for m in measures
        }
        panels.append((model.name, {m: seeds for m, seeds in found.items() if any(seeds)}))
    about = (
        "dose and response. Faint lines are seeds, and bold ones their median. A model that stops "
        "within its first epoch has seen only part of its dose"
    )
    figures = _lines(study, panels, about, "disambiguating rows", columns)
    for _, figure in figures:
        drawing.space_by_logarithm(figure, sorted({d for _, own in study.dose_series for d in own}))
    yield from _numbered(f"{study.name}-doses", figures)


def curves(study: Study, columns: int) -> Iterator[Plot]:
    measures = study.panels[:3] if study.categories else study.panels
    panels = [(c.name, _series(c, measures, lambda run: run.curve)) for c in study.conditions]
    about = "learning curves, a line for each seed. They were never used to choose anything"
    figures = _lines(study, panels, about, "updates", columns, medians=False)
    yield from _numbered(f"{study.name}-curves", figures)


def log_odds(study: Study, columns: int) -> Iterator[Plot]:
    measures = [(split, "log_odds") for split in study.gens[:2]]
    panels = [(c.name, _series(c, measures, lambda run: run.curve)) for c in study.conditions]
    about = "log odds of the target over its first rival during training, a line for each seed"
    figures = _lines(study, panels, about, "updates", columns, medians=False)
    yield from _numbered(f"{study.name}-log-odds", figures)


def lengths(study: Study, columns: int) -> Iterator[Plot]:
    """A language has few strings of each length, and all are drawn."""
    least = LEAST_ROWS if study.categories else 1
    measures = [m for m in study.panels if study.is_worth_a_panel(m)]

    def points(run: ListedRun) -> dict[int, Scores]:
        return {
            length: {m: value for m, value in scores.items() if scores[m[0], "n"] >= least}
            for length, scores in run.lengths.items()
        }

    panels = [(c.name, _series(c, measures, points)) for c in study.conditions]
    about = "scores by length. Bold lines are medians over seeds"
    about += f"; lengths with fewer than {least} rows are not drawn" * (least > 1)
    axis = "words in the source" if study.categories else "length"
    yield from _numbered(f"{study.name}-lengths", _lines(study, panels, about, axis, columns))


KINDS = (seeds, doses, curves, log_odds, constructions, lengths)


def plots(
    study: Study, columns: int = 2, kinds: Sequence[Callable[[Study, int], Iterator[Plot]]] = KINDS
) -> list[Plot]:
    with drawing.style():
        return [
            plot for kind in ([seeds] if study.subset else kinds) for plot in kind(study, columns)
        ]
