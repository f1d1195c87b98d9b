"""Turn the text of somebody's file into rows of a formal language."""

from hiergen.errors import InputError
from hiergen.grammars.language import CLASSIFY, END, NEXT_SYMBOL, TRANSDUCE, Language
from hiergen.grammars.reading import call
from hiergen.preprocess.readers.layouts import RawRows
from hiergen.preprocess.readers.spelling import Changes
from hiergen.preprocess.readers.symbols import LABELS, LabelSpeller, SymbolSpeller
from hiergen.preprocess.rows import Row
from hiergen.preprocess.strings.corpus import target_speller
from hiergen.preprocess.strings.flare import flare_symbols
from hiergen.preprocess.strings.splits import NON_MEMBER, row_for

ROWS_INSPECTED = 1_000  # to tell a file's setup


def _possible_symbols(language: Language) -> set[str]:
    """Return the symbols in which a file may write the language: its own, or FLaRe's."""
    return {*language.alphabet, "0", "1", *flare_symbols(language)}


def detect_setup(raw: RawRows, language: Language) -> str:
    """Tell a file's setup by whether its targets are labels, sets of next symbols, or strings.

    Targets that are none of these, such as NaN, are taken for faulty labels.
    """
    symbols = {*_possible_symbols(language), END}
    source_speller = SymbolSpeller(symbols)
    for source in raw.sources[:ROWS_INSPECTED]:
        symbols.update(source_speller.words(source))

    label_speller = LabelSpeller()
    string_speller = SymbolSpeller(symbols)
    labels = []
    strings = []
    for target in raw.targets[:ROWS_INSPECTED]:
        before_slash, _, _ = target.partition("/")
        if label_speller.words(target) in LABELS:
            labels.append(target)
        elif not symbols.isdisjoint(string_speller.words(before_slash)):
            strings.append(target)

    if not strings or len(labels) > len(strings):
        return CLASSIFY
    if any(END in target for target in strings):
        return NEXT_SYMBOL
    return TRANSDUCE


def read_rows(raw: RawRows, language: Language, setup: str) -> tuple[list[Row], dict[str, Changes]]:
    """Split a file's text into symbols. Returns the rows, and what was respelled on each side."""
    symbols = _possible_symbols(language)
    sources, source_changes = SymbolSpeller(symbols).read(raw.sources)
    targets, target_changes = target_speller(language, setup, symbols).read(raw.targets)
    for line, written, target in zip(raw.lines, raw.targets, targets, strict=True):
        if setup == CLASSIFY and target not in LABELS:
            cause = f'has "{written}" where the label 1 or 0 belongs'
            raise InputError(cause, raw.target_file, line)
        if not target:
            raise InputError(f'has "{written}" where a target belongs', raw.target_file, line)
    rows = list(map(Row, sources, targets))
    return rows, {"sources": source_changes, "targets": target_changes}


def rows_with_gold(raw: RawRows, language: Language, setup: str) -> list[Row]:
    """Give each of a file's strings its label, or its sets of next symbols, as its target."""
    if setup == TRANSDUCE:
        cause = f"needs targets: {language.name} cannot supply the rest of a string"
        raise InputError(cause, raw.file)
    strings, _ = SymbolSpeller(language.alphabet).read(raw.sources)
    rows = []
    for line, string in zip(raw.lines, strings, strict=True):
        foreign = set(string).difference(language.alphabet)
        if foreign:
            raise InputError(f'has "{min(foreign)}", which {language.name} lacks', raw.file, line)
        if call(language.member, string):
            rows.append(row_for(language, setup, string))
        elif setup == CLASSIFY:
            rows.append(Row(string, NON_MEMBER))
        else:
            raise InputError(f"has a string that is not in {language.name}", raw.file, line)
    return rows
