"""A file of sources alone, whose gold outputs the task supplies."""

from pathlib import Path
from typing import Any

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, SENTENCES
from hiergen.grammars.reading import call
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.columns import check_row_limit, read_columns, role_of, unquoted
from hiergen.preprocess.readers.json_rows import is_json
from hiergen.preprocess.readers.layouts import RawRows, marker_meaning, unwrapped, with_markers_off
from hiergen.preprocess.readers.spelling import Speller
from hiergen.preprocess.readers.symbols import SymbolSpeller
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.parsing import RowParser
from hiergen.preprocess.strings.splits import row_for
from hiergen.spreadsheets import delimiter_of

SAMPLE = 200  # lines that tell whether a file has targets


def sources_alone(file: Path, task: ConfiguredTask[Any]) -> RawRows | None:
    """The file's rows, unless it has targets. Until the task supplies those, the sources stand in."""
    partner = {".src": file.with_suffix(".tgt"), ".tok": file.with_name("labels.txt")}
    if file.suffix == ".tgt" or (file.suffix in partner and partner[file.suffix].exists()):
        return None
    lines = read_lines(file)
    numbered = {number: line for number, line in enumerate(lines, 1) if line.strip()}
    check_row_limit(len(numbered), file)
    first, marks = next(iter(numbered.values()), ""), None
    headings = [role_of(cell) for cell in first.split(delimiter_of(first))]
    if is_json(lines) or (len(headings) > 1 and "source" in headings):
        table = read_columns(lines, file, enough="source")
        if "target" in table.roles or "source" not in table.roles:
            return None
        numbered = dict(zip(table.lines, table.columns[table.roles["source"]], strict=True))
        marks = table.columns[table.roles["marker"]] if "marker" in table.roles else None
    elif _has_targets(list(numbered.values())[:SAMPLE], task):
        return None
    elif headings == ["source"]:
        del numbered[min(numbered)]
    if not numbered:
        raise InputError("holds no rows", file)
    sources = [unwrapped(unquoted(text)) for text in numbered.values()]
    return with_markers_off(RawRows(file, list(numbered), sources, sources), task, marks)


def _has_targets(lines: list[str], task: ConfiguredTask[Any]) -> bool:
    """Whether most lines hold a delimiter that is no word of the task's, or a marker within."""
    words = {word for grammar in task.grammars for word in grammar.words}
    delimiters = {"\t", *({";", ",", "|"} - words)}

    def is_cut(line: str) -> bool:
        inner = (marker_meaning(word, task.markers, words) for word in line.split()[1:-1])
        return not delimiters.isdisjoint(line.strip()) or any(m is not None for m in inner)

    return 2 * sum(map(is_cut, lines)) > len(lines)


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
