"""Score predictions for a sentence task: the category of each, and the verdict on them all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from hiergen.errors import InputError
from hiergen.eval.evidence import Evidence, Observation, observe
from hiergen.eval.overlap import Overlap
from hiergen.eval.predictions.checks import capped, signs_of_mismatch
from hiergen.eval.predictions.reading import Predictions
from hiergen.eval.statistics import wilson
from hiergen.eval.verdict import verdict_of
from hiergen.grammars.reading import Reading, blame, call
from hiergen.grammars.task import UNDECIDABLE, Table, Task, name_of
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.rows import Row, marker_of
from hiergen.preprocess.sentences.corpus import SentenceCorpus
from hiergen.preprocess.sentences.rule_counts import same_output
from hiergen.preprocess.sentences.task import SentenceTask
from hiergen.records import Json
from hiergen.results.summary import Summary
from hiergen.results.verdict import Verdict

KEYS_BY_LENGTH = ("n", "exact_match", "categories", "intervals")
# The other columns of `score --rows`, whose names a rule's column must not take.
ROW_COLUMNS = (
    *("line", "source", "target", "prediction", "correct"),
    *("marker", "category", "subsets", "response"),
)

Cell = tuple[str, str]  # the names of a row and a column of one of the task's tables


@dataclass(frozen=True, slots=True)
class ScoredRow:
    """One row and its prediction, with all that the task's rules say about them."""

    row: Row
    prediction: Tokens
    parsed: bool
    subsets: tuple[str, ...] = ()
    # Only for a transformed row that parses:
    category: str | None = None
    has_wrong_gold: bool = False  # whether the row's target is not the target rule's output
    # Only if the row is decidable too:
    cells: tuple[Cell, ...] = ()  # one for each of the task's tables
    indistinguishable: tuple[str, ...] = ()  # the diagnostics whose output counts as the target's
    # Only if a verdict is wanted, and the row's parses all agree:
    observation: Observation | None = None


def score_sentences(
    corpus: SentenceCorpus, predictions: Predictions, with_verdict: bool
) -> tuple[Summary, list[Json], Evidence | None]:
    """Return the score of the predictions, each row's further columns, and the verdict's evidence."""
    task = corpus.parser.task
    warnings = [
        *predictions.warnings,
        *capped(corpus, predictions),
        *signs_of_mismatch(corpus, predictions),
    ]
    scored = []
    for index, (row, output) in enumerate(zip(corpus.rows, predictions.outputs, strict=True)):
        if not row.transformed and not task.subsets:  # no tree is needed, so none is built
            scored.append(ScoredRow(row, output, parsed=corpus.parser.can_parse(row.source)))
            continue
        readings = corpus.parser.readings(row)
        item = score_row(row, readings, output)
        if with_verdict and row.transformed and len(readings) == 1:
            offered = predictions.offered[index] if predictions.offered else None
            item = replace(item, observation=observe(readings[0], output, offered))
        scored.append(item)
    categorise = _enough_rows_parse(scored)
    evidence = _evidence_in(corpus, scored if categorise else [])
    verdict = verdict_of(evidence)
    warnings += _unparsed_warnings(corpus, scored, categorise)
    warnings += _rule_warnings(corpus, scored)

    overlap = Overlap(predictions.outputs, [row.target for row in corpus.rows])
    summary = Summary(
        task=task.name,
        signature=corpus.signature,
        grammar=corpus.grammar.name,
        **measures(task, scored, categorise),
        agreement=evidence.agreement(),
        verdict=verdict,
        **overlap.scores(list(range(len(scored)))),
        subsets=_subset_scores(corpus, scored, overlap) if categorise else {},
        by_length=_measures_by_length(task, scored, categorise),
        warnings=warnings,
    )
    details = [_row_details(task, item) for item in scored]
    for column, outputs in _columns_of_rules(task, scored, evidence, verdict).items():
        for of_row, output in zip(details, outputs, strict=True):
            of_row[column] = " ".join(output)
    return summary, details, evidence


def score_row(row: Row, readings: Sequence[Reading], prediction: Tokens) -> ScoredRow:
    """Find a row's subsets and the category of its prediction. `readings` are its source's."""
    if not readings:
        return ScoredRow(row, prediction, parsed=False)
    reading = readings[0]
    task = reading.task
    subsets = tuple(name_of(subset) for subset in task.subsets if reading.meets(subset))
    if not row.transformed:
        return ScoredRow(row, prediction, parsed=True, subsets=subsets)

    category = reading.category(prediction) if len(readings) == 1 else UNDECIDABLE
    cells = []
    indistinguishable = []
    if category != UNDECIDABLE:
        cells = [_cell_of(table, reading, prediction) for table in task.tables.values()]
        indistinguishable = [name_of(rule) for rule in reading.hidden_diagnostics]
    return ScoredRow(
        row,
        prediction,
        parsed=True,
        subsets=subsets,
        category=category,
        has_wrong_gold=not same_output(row.target, reading.gold),
        cells=tuple(cells),
        indistinguishable=tuple(indistinguishable),
    )


def _cell_of(table: Table, reading: Reading, prediction: Tokens) -> Cell:
    """Ask the task in which cell of one of its tables the prediction belongs."""
    cell = call(table.cell, reading.tree, without_punctuation(prediction))
    if cell[0] not in table.rows or cell[1] not in table.columns:
        raise blame(table.cell, f"returned {cell!r}, which is no cell of its table", reading.tree)
    return cell


def _evidence_in(corpus: SentenceCorpus, scored: Iterable[ScoredRow]) -> Evidence:
    assert isinstance(corpus.task, SentenceTask)
    return Evidence(corpus.task, [item.observation for item in scored if item.observation])


def _enough_rows_parse(scored: Sequence[ScoredRow]) -> bool:
    """Whether at least half of the transformed rows parse, so that categories can be given.

    Where most do not, the few that happen to would be no sample of the rest.
    """
    transformed = [item for item in scored if item.row.transformed]
    parsed = [item for item in transformed if item.parsed]
    return 2 * len(parsed) >= len(transformed)


def measures(task: Task, scored: Sequence[ScoredRow], categorise: bool) -> Json:
    """Return the measures of these rows, except BLEU and chrF. docs/scoring.md explains each key.

    Without `categorise`, those that need a parse are None or empty.
    """
    transformed = [item for item in scored if item.row.transformed]
    categorised = [item for item in transformed if item.parsed] if categorise else []
    decidable = [item for item in categorised if item.category != UNDECIDABLE]

    exact_matches = sum(item.prediction == item.row.target for item in scored)
    right_first_words = sum(item.prediction[:1] == item.row.target[:1] for item in transformed)
    in_category = Counter(item.category for item in categorised)

    intervals = {}
    categories = None
    if scored:
        intervals["exact_match"] = wilson(exact_matches, len(scored))
    if transformed:
        intervals["first_word"] = wilson(right_first_words, len(transformed))
    if categorised:
        categories = {name: in_category[name] / len(categorised) for name in task.categories}
        intervals |= {name: wilson(in_category[name], len(categorised)) for name in categories}
    return {
        "n": len(scored),
        "exact_match": exact_matches / len(scored) if scored else None,
        "first_word": right_first_words / len(transformed) if transformed else None,
        "categories": categories,
        "unparsed": sum(not item.parsed for item in scored),
        "decidable": len(decidable),
        "indistinguishable": _indistinguishable_shares(task, decidable),
        "intervals": intervals,
        **_tables(task, decidable),
    }


def _indistinguishable_shares(task: Task, decidable: Sequence[ScoredRow]) -> dict[str, float]:
    """Return the share of rows on which each diagnostic would count as the target, if it ever would."""
    rows = Counter(name for item in decidable for name in item.indistinguishable)
    return {name: rows[name] / len(decidable) for name in task.categories if rows[name]}


def _tables(task: Task, decidable: Sequence[ScoredRow]) -> Json:
    """Return each of the task's tables, with the share of the predictions in each cell."""
    if not decidable:
        return dict.fromkeys(task.tables)
    tables = {}
    for index, (name, table) in enumerate(task.tables.items()):
        in_cell = Counter(item.cells[index] for item in decidable)
        tables[name] = {
            row: {column: in_cell[row, column] / len(decidable) for column in table.columns}
            for row in table.rows
        }
    return tables


def _subset_scores(
    corpus: SentenceCorpus, scored: Sequence[ScoredRow], overlap: Overlap
) -> dict[str, Summary]:
    """Return a score of its own for each of the task's subsets, such as subject-rc."""
    task = corpus.parser.task
    present = {name for item in scored for name in item.subsets}
    scores = {}
    for name in task.scored_subsets(present):
        indices = [index for index, item in enumerate(scored) if name in item.subsets]
        members = [scored[index] for index in indices]
        evidence = _evidence_in(corpus, members)
        scores[name] = Summary(
            task=task.name,
            signature=f"{corpus.signature}|subset:{name}",
            **measures(task, members, categorise=True),
            agreement=evidence.agreement(),
            verdict=verdict_of(evidence, search_all=False),
            **overlap.scores(indices),
            subsets={},
        )
    return scores


def _measures_by_length(
    task: Task, scored: Sequence[ScoredRow], categorise: bool
) -> dict[str, Json]:
    """Return the main measures for each length of source, without marker and final punctuation."""
    rows_of_length = defaultdict(list)
    for item in scored:
        length = len(without_punctuation(item.row.source))
        rows_of_length[length].append(item)
    by_length = {}
    for length in sorted(rows_of_length):
        all_measures = measures(task, rows_of_length[length], categorise)
        by_length[str(length)] = {key: all_measures[key] for key in KEYS_BY_LENGTH}
    return by_length


def _row_details(task: Task, item: ScoredRow) -> Json:
    """Return the columns that a sentence task adds to the table of `score --rows`."""
    if not item.parsed:
        category = "unparsed"
    elif item.category is None:
        category = "identity"
    else:
        category = item.category
    return {
        "marker": " ".join(marker_of(task.markers, item.row.transformed)),
        "category": category,
        "subsets": " ".join(item.subsets),
    }


def _columns_of_rules(
    task: Task, scored: Sequence[ScoredRow], evidence: Evidence, verdict: Verdict | None
) -> dict[str, list[Tokens]]:
    """Return each row's output by each of the task's rules, and by a surface rule that the verdict names."""
    columns = {}
    for number, name in enumerate(map(name_of, task.rules)):
        columns[f"{name} (rule)" if name in ROW_COLUMNS else name] = [
            item.observation.listed[number].output if item.observation else () for item in scored
        ]
    if verdict and verdict.kind == "surface" and verdict.rule:
        rule = evidence.surface_rule(verdict.rule)
        if rule.family != "constant":
            outputs = (
                rule.output_for(n, each) or () for n, each in enumerate(evidence.observations)
            )
            columns[rule.name] = [next(outputs) if item.observation else () for item in scored]
    return columns


def _unparsed_warnings(
    corpus: SentenceCorpus, scored: Sequence[ScoredRow], categorise: bool
) -> list[str]:
    """Warn if some sources do not parse, and say what that costs the score."""
    unparsed = [index for index, item in enumerate(scored) if not item.parsed]
    if not unparsed:
        return []
    transformed = [item for item in scored if item.row.transformed]
    categorised = sum(item.parsed for item in transformed)
    problem = f"{corpus.grammar.name} cannot parse {len(unparsed):,} of {len(scored):,} sources"
    if not categorise:
        problem = f"{problem}, so there are no categories"
    elif categorised < len(transformed):
        problem = f"{problem}, so the categories are over {categorised:,} rows"
    example = _describe_unparsed(corpus, unparsed[0])
    return [f"{problem}. The first is {example}. Pass a --grammar that covers them"]


def _describe_unparsed(corpus: SentenceCorpus, index: int) -> str:
    """Quote a source with its place, and name its first word that the grammar lacks, if any."""
    source = corpus.rows[index].source
    example = f'{corpus.place(index)}, "{" ".join(source)}"'
    for word in without_punctuation(source):
        if word not in corpus.grammar.words:
            return f'{example}, with the unknown word "{word}"'
    return example


def _rule_warnings(corpus: SentenceCorpus, scored: Sequence[ScoredRow]) -> list[str]:
    """Warn if the target rule misses gold outputs, or if a `--grammar` leaves all rows undecidable.

    Both at once are refused, since the rules then plainly do not work on that grammar.
    """
    target = name_of(corpus.parser.task.target)
    wrong_gold = [index for index, item in enumerate(scored) if item.has_wrong_gold]
    categories = {item.category for item in scored if item.category is not None}
    if categories == {UNDECIDABLE} and corpus.labels_not_in_grammar:
        cause = (
            f"no row tells {target} from its rivals, and {corpus.grammar.name} lacks nodes or tags "
            f"that the rules may need: {', '.join(corpus.labels_not_in_grammar)}"
        )
        if wrong_gold:
            place = corpus.place(wrong_gold[0])
            raise InputError(f"the rules miss the gold output, {cause}", place)
        return [cause]
    if wrong_gold:
        return [
            f"the gold output is not that of {target} on {len(wrong_gold):,} rows, "
            f"first on {corpus.place(wrong_gold[0])}; `hiergen audit` says more"
        ]
    return []
