"""A file of sources alone, whose gold outputs the task supplies."""

from pathlib import Path
from typing import Any

from hiergen.errors import InputError
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, SENTENCES
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.layouts import RawRows, read_raw
from hiergen.preprocess.readers.spelling import Speller
from hiergen.preprocess.readers.symbols import SymbolSpeller
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.parsing import RowParser
from hiergen.preprocess.strings.splits import row_for


def sources_alone(file: Path, task: ConfiguredTask[Any]) -> RawRows | None:
    """Return the file's rows if it holds sources alone, and None if it has targets."""
    raw = read_raw(file, task, needs_targets=False)
    return None if raw.has_targets else raw


def with_gold(raw: RawRows, task: ConfiguredTask[Any]) -> Corpus:
    rows = (_sentences if task.setup == SENTENCES else _strings)(raw, task)
    return task.corpus(rows, setup=task.setup, file=raw.file, lines=raw.lines)


def _sentences(raw: RawRows, task: ConfiguredTask[Any]) -> list[Row]:
    words = {word for grammar in task.grammars for word in grammar.words}
    marks = raw.transformed or [True] * len(raw.lines)
    drafts = list(map(Row, Speller(words).read(raw.sources)[0], [()] * len(marks), marks))
    parser, rows = RowParser.covering(task.task, task.grammars, drafts), []
    for line, draft in zip(raw.lines, drafts, strict=True):
        readings = parser.readings(draft)
        if len(golds := {reading.gold for reading in readings}) != 1:
            unknown = [word for word in draft.source if word not in parser.grammar.words]
            how = "parses it in ways that disagree" if golds else "cannot parse it"
            how += f' (it lacks the word "{unknown[0]}")' if unknown else ""
            cause = (
                f'"{" ".join(draft.source)}" has no gold output, since {parser.grammar.name} {how}'
            )
            raise InputError(f"{cause}. Give the file targets, or pass a --grammar", raw.file, line)
        source = readings[0].tree.words
        rows.append(Row(source, golds.pop() if draft.transformed else source, draft.transformed))
    return rows


def _strings(raw: RawRows, task: ConfiguredTask[Any]) -> list[Row]:
    language = task.task
    if task.setup not in (CLASSIFY, NEXT_SYMBOL):
        raise InputError(f"needs targets: {task.name} cannot supply the rest of a string", raw.file)

    def row(line: int, string: Tokens) -> Row:
        if stray := set(string) - set(language.alphabet):
            raise InputError(f'has "{min(stray)}", which {task.name} lacks', raw.file, line)
        member = bool(call(language.member, string))
        if task.setup == NEXT_SYMBOL and not member:
            raise InputError(f"has a string that is not in {task.name}", raw.file, line)
        return row_for(language, task.setup, string) if member else Row(string, ("0",))

    return list(map(row, raw.lines, SymbolSpeller(language.alphabet).read(raw.sources)[0]))
