"""Sort predictions for sentences into the task's categories."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hiergen.errors import InputError
from hiergen.eval.overlap import Overlap
from hiergen.eval.predictions.checks import capped, signs_of_mismatch
from hiergen.eval.predictions.reading import Predictions
from hiergen.eval.statistics import wilson
from hiergen.grammars.reading import blame, call
from hiergen.grammars.task import UNDECIDABLE, Task, name_of
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.rows import Row, marker_of
from hiergen.preprocess.sentences.corpus import SentenceCorpus
from hiergen.preprocess.sentences.rule_counts import same_output
from hiergen.records import Json
from hiergen.results.summary import Summary


@dataclass(frozen=True, slots=True)
class Verdict:
    row: Row
    prediction: Tokens
    parsed: bool
    gold_is_the_targets: bool = True
    category: str | None = None  # of a transformed row that parses
    subsets: tuple[str, ...] = ()
    cells: tuple[tuple[str, str], ...] = ()  # one for each of the task's tables, if decisive
    hidden: tuple[str, ...] = ()  # the diagnostics that would count as the target, if decisive


def share(hits: Sequence[bool]) -> float | None:
    return sum(hits) / len(hits) if hits else None


def judge(corpus: SentenceCorpus, row: Row, prediction: Tokens) -> Verdict:
    task = corpus.parser.task
    if not row.transformed and not task.subsets:
        return Verdict(row, prediction, corpus.parser.parseable(row.source) is not None)
    readings = corpus.parser.readings(row)
    if not readings:
        return Verdict(row, prediction, parsed=False)
    reading = readings[0]
    subsets = tuple(name_of(subset) for subset in task.subsets if reading.meets(subset))
    if not row.transformed:
        return Verdict(row, prediction, True, subsets=subsets)
    category = reading.category(prediction) if len(readings) == 1 else UNDECIDABLE
    cells = []
    for table in task.tables.values() if category != UNDECIDABLE else []:
        cells.append(cell := call(table.cell, reading.tree, without_punctuation(prediction)))
        if cell[0] not in table.rows or cell[1] not in table.columns:
            raise blame(
                table.cell, f"returned {cell!r}, which is no cell of its table", reading.tree
            )
    right_gold = same_output(row.target, reading.gold)
    hidden = tuple(map(name_of, reading.hidden_diagnostics)) if category != UNDECIDABLE else ()
    return Verdict(row, prediction, True, right_gold, category, subsets, tuple(cells), hidden)


def summarise(task: Task, verdicts: Sequence[Verdict], parsed: bool) -> Json:
    """The measures that need no n-gram counts."""
    transformed = [v for v in verdicts if v.row.transformed]
    judged = [v for v in transformed if v.parsed] if parsed else []
    decisive = [v for v in judged if v.category != UNDECIDABLE]
    counts = Counter(v.category for v in judged)
    hidden = Counter(name for v in decisive for name in v.hidden)
    hits = {
        "exact_match": [v.prediction == v.row.target for v in verdicts],
        "first_word": [v.prediction[:1] == v.row.target[:1] for v in transformed],
    }
    tallies = {name: (sum(each), len(each)) for name, each in hits.items()}
    tallies |= {c: (counts[c], len(judged)) for c in task.categories}
    summary: Json = {
        "n": len(verdicts),
        **{name: share(each) for name, each in hits.items()},
        "categories": {c: counts[c] / len(judged) for c in task.categories} if judged else None,
        "unparsed": sum(not v.parsed for v in verdicts),
        "indistinguishable": {c: hidden[c] / len(decisive) for c in task.categories if hidden[c]},
        "intervals": {name: wilson(*tally) for name, tally in tallies.items() if tally[1]},
    }
    for at, (name, table) in enumerate(task.tables.items()):
        cells = Counter(v.cells[at] for v in decisive)
        summary[name] = (
            {r: {c: cells[r, c] / len(decisive) for c in table.columns} for r in table.rows}
            if decisive
            else None
        )
    return summary


def by_length(task: Task, verdicts: Sequence[Verdict], parsed: bool) -> dict[str, Json]:
    """By the number of words in the source, without its marker and final punctuation."""
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[len(without_punctuation(verdict.row.source))].append(verdict)
    parts = {str(length): summarise(task, groups[length], parsed) for length in sorted(groups)}
    kept = ("n", "exact_match", "categories", "intervals")
    return {length: {key: part[key] for key in kept} for length, part in parts.items()}


def score_sentences(corpus: SentenceCorpus, predictions: Predictions) -> tuple[Summary, list[Json]]:
    outputs = predictions.outputs
    warnings = [
        *predictions.warnings,
        *capped(corpus, predictions),
        *signs_of_mismatch(corpus, predictions),
    ]
    task, grammar = corpus.parser.task, corpus.parser.grammar
    verdicts = [
        judge(corpus, row, output) for row, output in zip(corpus.rows, outputs, strict=True)
    ]
    unparsed = [at for at, verdict in enumerate(verdicts) if not verdict.parsed]
    transformed = [verdict.parsed for verdict in verdicts if verdict.row.transformed]
    # Where most do not parse, the few that happen to would be no sample of the rest.
    parsed = 2 * sum(transformed) >= len(transformed)
    if unparsed:
        source = corpus.rows[unparsed[0]].source
        unknown = [w for w in without_punctuation(source) if w not in grammar.words]
        cost = ", so there are no categories"
        if parsed:
            cost = f", so the categories are over {sum(transformed):,} rows" * (
                not all(transformed)
            )
        warnings.append(
            f"{grammar.name} cannot parse {len(unparsed):,} of {len(verdicts):,} sources"
            f"{cost}. The first is "
            f'{corpus.place(unparsed[0])}, "{" ".join(source)}"'
            + (f', with the unknown word "{unknown[0]}"' if unknown else "")
            + ". Pass a --grammar that covers them"
        )
    if wrong := [at for at, verdict in enumerate(verdicts) if not verdict.gold_is_the_targets]:
        warnings.append(
            f"the gold output is not that of {name_of(task.target)} on {len(wrong):,} rows, "
            f"first on {corpus.place(wrong[0])}; `hiergen audit` says more"
        )
    if {v.category for v in verdicts} - {None} == {UNDECIDABLE} and corpus.lacking:
        cause = f"no row tells {name_of(task.target)} from its rivals, and {corpus.lacking}"
        if wrong:
            raise InputError(f"the rules miss the gold output, {cause}", corpus.place(wrong[0]))
        warnings.append(cause)
    overlap = Overlap(outputs, [row.target for row in corpus.rows])

    def summary(rows: list[int], more: str = "", **rest: Any) -> Summary:
        measures = summarise(task, [verdicts[at] for at in rows], parsed) | overlap.scores(rows)
        return Summary(task=task.name, signature=corpus.signature + more, **measures, **rest)

    subsets = {
        name: summary(
            [at for at, v in enumerate(verdicts) if name in v.subsets],
            f"|subset:{name}",
            subsets={},
        )
        for name in (
            task.scored_subsets({s for v in verdicts for s in v.subsets}) if parsed else []
        )
    }
    rows = [
        {
            "marker": " ".join(marker_of(task.markers, verdict.row.transformed)),
            "category": verdict.category or ("identity" if verdict.parsed else "unparsed"),
            "subsets": " ".join(verdict.subsets),
        }
        for verdict in verdicts
    ]
    parts: Json = {"subsets": subsets, "by_length": by_length(task, verdicts, parsed)}
    every = list(range(len(verdicts)))
    return summary(every, grammar=grammar.name, **parts, warnings=warnings), rows
