"""Turn the text of somebody's file into rows of a sentence task."""

from collections.abc import Iterable, Sequence

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.task import Task
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.readers.spelling import Changes, Speller
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.parsing import RowParser
from hiergen.preprocess.sentences.rule_counts import same_output

ROWS_COMPARED = 300  # to tell the column of targets from the column of predictions


def words_of(grammars: Iterable[Grammar]) -> set[str]:
    """Return the words that any of the grammars has."""
    return {word for grammar in grammars for word in grammar.words}


def read_rows(
    raw: RawRows, task: Task, grammars: Sequence[Grammar]
) -> tuple[RowParser, list[Row], dict[str, Changes]]:
    """Respell a file's sources and targets in the task's words.

    Returns a parser for the grammar that covers them, the rows, and what was respelled on each side.
    """
    source_speller = Speller(words_of(grammars), learn=True, keep_case=raw.keep_case)
    sources, source_changes = source_speller.read(raw.sources)
    for line, source, target in zip(raw.lines, sources, raw.targets, strict=True):
        if not source or not target.strip():
            raise InputError("has a marker and no sentence", raw.file, line)

    # Targets are spelled as the rules spell them, which only parsing the sources can show.
    transformed = _which_are_transformed(raw)
    written_targets = [tuple(target.split()) for target in raw.targets]
    drafts = list(map(Row, sources, written_targets, transformed))
    parser = RowParser.covering(task, grammars, drafts)
    speller = _target_speller(parser, drafts, raw.keep_case)
    targets, target_changes = speller.read(raw.targets, sources)
    for line, words in zip(raw.lines, targets, strict=True):
        if not words:
            raise InputError("has no target", raw.file, line)

    rows = list(map(Row, sources, targets, transformed))
    if raw.transformed is None and task.identity_marker:  # a copy is then taken for an identity row
        rows = [row._replace(transformed=row.source != row.target) for row in rows]
    if raw.predictions and not raw.headed:
        _refuse_swapped_columns(raw, parser, rows, map(speller.words, raw.predictions))
    return parser, rows, {"sources": source_changes, "targets": target_changes}


def _which_are_transformed(raw: RawRows) -> list[bool]:
    """Return what each row's marker asks for. In a file without markers, all are transformed."""
    if raw.transformed:
        return raw.transformed
    return [True] * len(raw.lines)


def _target_speller(parser: RowParser, rows: Sequence[Row], keep_case: bool) -> Speller:
    """Return a speller for the words that the rules give, and those that identity rows copy."""
    rule_words = parser.rule_vocabulary(rows)
    copied_words = {word for row in rows if not row.transformed for word in row.source}
    return Speller(
        rule_words | copied_words,
        rule_words | parser.grammar.words,
        learn=True,
        keep_case=keep_case,
    )


def _refuse_swapped_columns(
    raw: RawRows, parser: RowParser, rows: list[Row], predictions: Iterable[Tokens]
) -> None:
    """Refuse a file whose last column looks more like the gold outputs than its targets do.

    Taking the gold outputs for the predictions would make any model look hierarchical.
    """
    right_targets = 0
    right_predictions = 0
    for row, prediction in zip(rows[:ROWS_COMPARED], predictions, strict=False):
        reading = parser.first_reading(row)
        gold = reading.gold if reading and row.transformed else row.source
        right_targets += same_output(row.target, gold)
        right_predictions += same_output(prediction, gold)
    if right_predictions > right_targets:
        raise InputError(
            "has no header, and its last column is right more often than the one taken for the "
            "target; name the columns in a header: source, target, prediction",
            raw.file,
            raw.lines[0],
        )


def rows_with_gold(raw: RawRows, task: Task, grammars: Sequence[Grammar]) -> list[Row]:
    """Parse a file's sources, and give each the target rule's output, or a copy, as its target."""
    sources, _ = Speller(words_of(grammars)).read(raw.sources)
    drafts = [
        Row(source, (), transformed)
        for source, transformed in zip(sources, _which_are_transformed(raw), strict=True)
    ]
    parser = RowParser.covering(task, grammars, drafts)
    rows = []
    for line, draft in zip(raw.lines, drafts, strict=True):
        readings = parser.readings(draft)
        golds = {reading.gold for reading in readings}
        if len(golds) != 1:
            cause = _why_no_gold(draft.source, parser.grammar, parses=bool(readings))
            raise InputError(f"{cause}. Give the file targets, or pass a --grammar", raw.file, line)
        source = readings[0].words
        target = readings[0].gold if draft.transformed else source
        rows.append(Row(source, target, draft.transformed))
    return rows


def _why_no_gold(source: Tokens, grammar: Grammar, parses: bool) -> str:
    """Say why the grammar does not fix one gold output for this source."""
    sentence = " ".join(source)
    if parses:
        cause = (
            f'"{sentence}" has no gold output, since {grammar.name} parses it in ways that disagree'
        )
    else:
        cause = f'"{sentence}" has no gold output, since {grammar.name} cannot parse it'
    unknown = [word for word in source if word not in grammar.words]
    if unknown:
        return f'{cause} (it lacks the word "{unknown[0]}")'
    return cause
