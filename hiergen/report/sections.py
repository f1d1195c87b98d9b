"""What the page shows of a study: its summary, and under that one topic after another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hiergen.report import appendix, checkpoints, figures, findings, inference, summary, tables
from hiergen.report.conditions import Condition
from hiergen.report.files import ReportFiles, SavedFigure, SavedTable
from hiergen.report.markup import TextTable
from hiergen.report.methods import Methods, methods
from hiergen.report.names import some_of, split_name
from hiergen.report.studies import Study
from hiergen.report.terms import Term
from hiergen.results.result import Example

MakeTable = Callable[[Study], TextTable]


@dataclass(frozen=True)
class Topic:
    """Figures and tables that the page folds away under one heading."""

    heading: str
    figures: dict[int, list[SavedFigure]]  # by their width in columns
    tables: list[SavedTable]
    gap: str  # says which models it lacks, and why
    terms: list[Term]  # those of the task's own that it uses


class ExampleRow(NamedTuple):
    """A scored row, with the names of its model and its split."""

    model: str
    split: str
    example: Example


@dataclass(frozen=True)
class Section:
    """What the page shows of one study."""

    study: Study
    alerts: list[str]
    summary: SavedTable
    findings: list[str]
    warnings: list[str]
    topics: list[Topic]
    examples: list[ExampleRow]
    gap_in_examples: str
    methods: Methods | None  # None for a study on a subset, which follows the whole study


def section_of(study: Study, files: ReportFiles, by_length: bool) -> Section:
    """Add a study's figures and tables to the files, and return its section of the page."""
    (summary_table,) = files.add_tables([summary.table(study)])
    is_whole = not study.subset
    has_examples = is_whole and not study.is_of_pairs
    return Section(
        study=study,
        alerts=findings.alerts(study),
        summary=summary_table,
        findings=findings.findings(study),
        warnings=findings.warnings(study) if is_whole else [],
        topics=_topics(study, files, by_length),
        examples=_examples(study) if is_whole else [],
        gap_in_examples=_gap_in_examples(study) if has_examples else "",
        methods=methods(study) if is_whole else None,
    )


def _topics(study: Study, files: ReportFiles, by_length: bool) -> list[Topic]:
    """Return those of the study's topics that have something to show, or a gap to explain."""
    topics = []

    def add(
        heading: str, kinds: Sequence[figures.Kind], makers: Sequence[MakeTable], gap: str = ""
    ) -> None:
        saved_figures = {}
        for columns in (2, 1):
            plots = figures.plots(study, columns, kinds)
            saved_figures[columns] = [files.add_plot(plot, columns) for plot in plots]
        saved_tables = files.add_tables(make_table(study) for make_table in makers)
        if saved_figures[2] or saved_tables or gap:
            topics.append(
                Topic(heading, saved_figures, saved_tables, gap, _subsets_in(saved_tables, study))
            )

    statistics = [inference.over_rows, inference.statistics, inference.comparisons]
    add("The scores of each seed", [figures.seeds], [tables.overview])
    if study.subset:
        add("Statistics and tests", [], statistics)
        return topics

    if study.is_of_pairs:
        add("By paradigm", [figures.constructions], [tables.paradigms])
    else:
        by_construction = [tables.constructions, tables.test_constructions]
        add("By construction", [figures.constructions], by_construction, _gap_in_subsets(study))
        add(
            "By length",
            [figures.lengths],
            [tables.lengths] if by_length else [],
            _gap_in_lengths(study),
        )
        add("By dose", [figures.doses], [tables.doses])
        add("Choices among the rules' outputs", [], [tables.choices])
        add("Typical errors", [], [tables.typical_errors])
    along_training = [figures.curves, figures.along_training, figures.log_odds]
    add("Along training", along_training, [checkpoints.table])
    add("Statistics and tests", [], statistics)
    add("Models and their options", [], [appendix.models])
    return topics


def _subsets_in(saved_tables: Sequence[SavedTable], study: Study) -> list[Term]:
    """Return what the task says of the subsets that head a column of these tables."""
    headings = {heading for saved in saved_tables for heading in saved.table.header}
    subsets = study.outline.subsets if study.outline else {}
    return [
        Term(name, f"{words}.") for name, words in subsets.items() if words and name in headings
    ]


def _gap(study: Study, has_it: Callable[[Condition], bool], sentence: str) -> str:
    """Return the sentence with the names of the models that lack something, or "" if none does."""
    names = [condition.name for condition in study.scored_conditions if not has_it(condition)]
    if len(names) == len(study.scored_conditions):
        return sentence.format("any model")
    return sentence.format(some_of(names)) if names else ""


def _gap_in_subsets(study: Study) -> str:
    if not study.subset_measures and not (study.outline and study.outline.subsets):
        return ""  # the task has no constructions to tell apart
    return _gap(
        study,
        lambda condition: not condition.measures.isdisjoint(study.subset_measures),
        "There are no GEN scores by construction for {}. They need GEN rows of several "
        "constructions, scored by a release that knew them.",
    )


def _gap_in_lengths(study: Study) -> str:
    return _gap(
        study,
        lambda condition: any(run.lengths for run in condition.scored),
        "There are no scores by length for {}. They are kept only in each run's own folder.",
    )


def _gap_in_examples(study: Study) -> str:
    return _gap(
        study,
        lambda condition: bool(condition.scored[0].examples),
        "There are no example rows for {}. They are kept only in each run's own folder.",
    )


def _examples(study: Study) -> list[ExampleRow]:
    """Return the example rows of each condition's first seed."""
    rows = []
    for condition in study.scored_conditions:
        for split in [*study.gen_splits, "test"]:
            for example in condition.scored[0].examples.get(split, []):
                rows.append(ExampleRow(condition.name, split_name(split), example))
    return rows
