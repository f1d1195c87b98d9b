"""Load a grammar from its files: NLTK's CFG, PCFG and feature grammars, or the .gr format."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from hiergen.errors import InputError
from hiergen.files import read_lines
from hiergen.grammars.syntax.checks import check_size, checked
from hiergen.grammars.syntax.features import expand_features
from hiergen.grammars.syntax.gr_notation import is_gr, read_gr
from hiergen.grammars.syntax.grammar import Grammar, Production
from hiergen.grammars.syntax.nltk_notation import read_nltk


def load_grammar(files: Sequence[Path], ignore_undefined: bool = False) -> Grammar:
    """Read and check a grammar. The first file gives its start symbol, and the others add rules.

    A feature grammar is multiplied out into a plain one.
    """
    starts = []
    productions: list[Production] = []
    symbols: set[str] = set()  # those that may have features
    for file in files:
        lines = read_lines(file)
        if is_gr(lines, file):
            start, in_file = read_gr(lines, file)
            # A name in this format may hold "(", "/" or "?", so only "[" is a sign of features.
            symbols |= {name for name in _symbols_of(in_file) if "[" in name}
        else:
            start, in_file = read_nltk(lines, file)
            symbols |= _symbols_of(in_file)
        if not in_file:
            raise InputError("holds no rules", file)
        starts.append(start or in_file[0].left)
        productions += in_file
    check_size(productions)

    name = " + ".join(file.name for file in files)
    grammar = Grammar(name, starts[0], tuple(productions))
    if _have_features(symbols):
        grammar = expand_features(grammar, ignore_undefined)
    return checked(grammar, ignore_undefined)


def _symbols_of(productions: Iterable[Production]) -> set[str]:
    """Return the symbols on either side of the productions."""
    symbols = set()
    for production in productions:
        symbols.add(production.left)
        symbols.update(production.symbols)
    return symbols


def _have_features(symbols: set[str]) -> bool:
    """Return whether these symbols must be unified, and cannot simply be compared by name."""
    if any(re.search(r"[\[(\s]", name) for name in symbols):  # NP[NUM=sg], (1)NP or S / NP
        return True
    # S/NP is a name like any other, and so is S/?x, unless the variable has another gap to match.
    gaps = {name.partition("/")[2] for name in symbols if "/" in name}
    return len(gaps) > 1 and any("?" in gap for gap in gaps)
