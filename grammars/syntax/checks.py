"""Find the faults in a grammar that NLTK lets pass, and name the line of each."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from hiergen.errors import did_you_mean
from hiergen.grammars.syntax.grammar import (
    Grammar,
    Production,
    Symbol,
    lowest_heights,
    transitive_closure,
)
from hiergen.limits import MAX_NONTERMINALS, MAX_PRODUCTIONS, MAX_TREE_HEIGHT

log = logging.getLogger(__name__)

PUNCTUATION = frozenset(".,?!")
MAX_LISTED_SYMBOLS = 30


def checked(grammar: Grammar, ignore_undefined: bool = False) -> Grammar:
    """Refuse a grammar that cannot be sampled or parsed, and return it without unused productions.

    Every symbol must be defined and have a finite tree, and no sentence may have endlessly many
    parses. With `ignore_undefined`, undefined symbols are dropped instead of refused.
    """
    _check_start(grammar)
    _check_number_of_symbols(grammar)
    _refuse_duplicates(grammar)
    grammar = _without_undefined(grammar, ignore_undefined)
    _warn_of_unreachable(grammar)
    grammar = grammar.without_unreachable()
    _refuse_endless_recursion(grammar)
    _refuse_cycles(grammar)
    return grammar


def check_size(productions: Sequence[Production]) -> None:
    """Refuse too many productions, and point to the first that is past the limit."""
    if len(productions) > MAX_PRODUCTIONS:
        raise productions[MAX_PRODUCTIONS].error(f"is past the limit of {MAX_PRODUCTIONS:,} rules")


def check_undefined(
    undefined: Mapping[str, Production],
    defined: Collection[str],
    words: Collection[str],
    ignore_undefined: bool,
) -> None:
    """Refuse the undefined symbols, unless the user has asked to drop them as mere tags.

    `undefined` maps each to the first production that uses it. Such a symbol is a misspelling, a
    tag, or a word that lacks its quotes, and the message suggests whichever is likely.
    """
    if not undefined:
        return
    unquoted = [name for name in undefined if _looks_like_a_word(name, undefined[name])]
    symbol = unquoted[0] if unquoted else next(iter(undefined))
    production = undefined[symbol]
    quoting_advice = f"Words go in quotes, as in '{symbol}'"
    has_words = not PUNCTUATION.issuperset(words)

    if ignore_undefined and not unquoted:
        return
    # Dropping what looks like a word is allowed only where other words remain.
    if ignore_undefined and has_words:
        log.warning("%s", production.error(f'"{symbol}" is dropped as a tag. {quoting_advice}'))
        return

    hint = did_you_mean(symbol, defined) if has_words else ""
    fault = f'"{symbol}" is used but never defined{hint}'
    likely_words_first = unquoted + [name for name in undefined if name not in unquoted]
    others = likely_words_first[1:]
    if others:
        fault = f"{fault}; so are {', '.join(others[:MAX_LISTED_SYMBOLS])}"
    if unquoted or not has_words:
        raise production.error(f"{fault}. {quoting_advice}")
    raise production.error(f"{fault}. If such symbols are mere tags, pass --ignore-undefined")


def _looks_like_a_word(name: str, production: Production) -> bool:
    """Return whether a symbol is in lower case, or is a proper name alone on its right side."""
    if name[0].islower():
        return True
    return name.istitle() and name.isalpha() and len(production.right) == 1


def _check_start(grammar: Grammar) -> None:
    if grammar.start not in grammar.alternatives:
        hint = did_you_mean(grammar.start, grammar.alternatives)
        cause = f'the start symbol "{grammar.start}" is never defined{hint}'
        raise grammar.productions[0].error(cause)


def _check_number_of_symbols(grammar: Grammar) -> None:
    symbols = list(grammar.alternatives)
    if len(symbols) > MAX_NONTERMINALS:
        first_too_many = symbols[MAX_NONTERMINALS]
        production = grammar.alternatives[first_too_many][0]
        raise production.error(f"is past the limit of {MAX_NONTERMINALS:,} nonterminals")


def _refuse_duplicates(grammar: Grammar) -> None:
    """Refuse a production that is written twice, which would give each sentence two parses."""
    first_lines: dict[str, int] = {}
    for production in grammar.productions:
        text = str(production)
        if text in first_lines:
            raise production.error(
                f"duplicate rule {text} (first on line {first_lines[text]}); "
                "to make it more likely, give it a weight"
            )
        first_lines[text] = production.line


def _without_undefined(grammar: Grammar, ignore_undefined: bool) -> Grammar:
    """Return the grammar with its undefined symbols dropped, if `check_undefined` allows that."""
    undefined: dict[str, Production] = {}
    for production in grammar.productions:
        for symbol in production.symbols:
            if symbol not in grammar.alternatives:
                undefined.setdefault(symbol, production)
    if not undefined:
        return grammar
    check_undefined(undefined, grammar.alternatives, grammar.words, ignore_undefined)

    tags = {Symbol(name) for name in undefined}
    productions = []
    for production in grammar.productions:
        right = tuple(item for item in production.right if item not in tags)
        productions.append(replace(production, right=right))
    return replace(grammar, productions=tuple(productions), dropped=True)


def _warn_of_unreachable(grammar: Grammar) -> None:
    for symbol, productions in grammar.alternatives.items():
        if symbol not in grammar.reachable:
            cause = f'"{symbol}" is unreachable from "{grammar.start}", so it is never used'
            log.warning("%s", productions[0].error(cause))


def _refuse_endless_recursion(grammar: Grammar) -> None:
    """Refuse a symbol that has no finite tree, as A has none if its only rule is `A -> A 'a'`."""
    heights = lowest_heights(grammar.productions)
    endless = [symbol for symbol in grammar.alternatives if symbol not in heights]
    if not endless:
        return
    # The symbols above a faulty one may be endless too, so blame a recursive one if possible.
    recursive = [symbol for symbol in endless if symbol in grammar.below[symbol]]
    culprit = recursive[-1] if recursive else endless[-1]
    raise grammar.alternatives[culprit][0].error(
        f'"{culprit}" never ends in words (within {MAX_TREE_HEIGHT} levels): '
        "it needs a rule that is not recursive"
    )


def _refuse_cycles(grammar: Grammar) -> None:
    """Refuse a symbol that can be rewritten as itself alone, as in `A -> B` with `B -> A`."""
    nullable = {Symbol(name) for name in grammar.nullable}
    edges = []
    for production in grammar.productions:
        edges += [(production.left, symbol) for symbol in _sole_symbols(production, nullable)]
    can_become = transitive_closure(edges)

    for production in grammar.productions:
        for symbol in _sole_symbols(production, nullable):
            if production.left in can_become[symbol]:
                raise production.error(
                    f'through {production}, "{production.left}" can be rewritten as itself, '
                    "which gives a sentence endlessly many parses"
                )


def _sole_symbols(production: Production, nullable: Collection[Symbol]) -> list[str]:
    """Return each symbol that can make up the whole right side, because the rest can be empty."""
    never_empty = [item for item in production.right if item not in nullable]
    if not never_empty:
        return production.symbols
    if len(never_empty) == 1 and isinstance(never_empty[0], Symbol):
        return [never_empty[0].name]
    return []
