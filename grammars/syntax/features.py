"""Multiply a feature grammar out into the plain grammar with the same trees."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any

from nltk.featstruct import SLASH, TYPE, FeatStructReader, unify
from nltk.grammar import FeatStructNonterminal

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import (
    Grammar,
    Production,
    Symbol,
    check_size,
    check_undefined,
)
from hiergen.limits import (
    MAX_FEATURE_CATEGORIES,
    MAX_FEATURE_LENGTH,
    MAX_FEATURE_NESTING,
    MAX_UNIFICATIONS,
)

READER = FeatStructReader((SLASH, TYPE), FeatStructNonterminal)
Category = Any  # an NLTK feature structure
Instance = tuple[int, str, tuple[Symbol | str, ...]]  # the rule's index, its left and right side


def expand_features(grammar: Grammar, ignore_undefined: bool) -> Grammar:
    """Work up from the words: apply each rule to every run of categories that unifies with it.

    A rule's weight is shared among its instances, so features do not make it more likely.
    """
    expansion = _Expansion(grammar, ignore_undefined)
    instances = expansion.run()
    start = _read(grammar.start, grammar.productions[0])
    roots = [name for name, found in expansion.known[start[TYPE]].items() if unify(start, found)]
    instances += [(rule, start[TYPE], right) for rule, left, right in instances if left in roots]
    if not roots:
        raise grammar.productions[0].error("no sentence satisfies the grammar's features")
    siblings = Counter((rule, left) for rule, left, _ in instances)
    merged: dict[tuple[object, ...], Production] = {}
    for rule, left, right in instances:
        written = grammar.productions[rule]
        share = written.weight / siblings[rule, left]
        weight = share + (merged[left, right].weight if (left, right) in merged else 0)
        merged[left, right] = replace(written, left=left, right=right, weight=weight)
    check_size(list(merged.values()))
    plain = Grammar(grammar.name, start[TYPE], tuple(merged.values()), expansion.dropped)
    used = plain.below[plain.start] | {plain.start}
    return replace(plain, productions=tuple(p for p in plain.productions if p.left in used))


def category_end(text: str, at: int) -> int | None:
    """Where the category that begins here ends, if NLTK can read one."""
    try:
        return int(READER.read_partial(text, at)[1])
    except Exception:  # NLTK's reader raises whatever it runs into
        return None


def _read(text: str, production: Production) -> Category:
    if category_end(text, 0) != len(text):
        raise production.error(f"cannot read the features of {text}")
    category = READER.fromstring(text)
    if not (isinstance(category, dict) and isinstance(category.get(TYPE), str)):
        raise production.error(f"{text} needs a name, right before its features: NP[NUM=sg]")
    return category


def _nesting(name: str) -> int:
    return max(accumulate(1 if b in "[({" else -1 for b in re.findall(r"[][(){}]", name)))


class _Expansion:
    def __init__(self, grammar: Grammar, ignore_undefined: bool) -> None:
        self.productions = grammar.productions
        self.known: dict[str, dict[str, Category]] = defaultdict(dict)
        self.unifications = 0
        self.lefts = [_read(p.left, p) for p in self.productions]
        self.rights: list[list[Category | str]] = []
        defined, undefined = {left[TYPE] for left in self.lefts}, dict[str, Production]()
        for production in self.productions:
            self.rights.append([])
            for item in production.right:
                slot = item if isinstance(item, str) else _read(item.name, production)
                if isinstance(slot, str) or slot[TYPE] in defined:
                    self.rights[-1].append(slot)
                else:
                    undefined.setdefault(slot[TYPE], production)
        check_undefined(undefined, defined, grammar.words, ignore_undefined)
        self.dropped = bool(undefined)

    def run(self) -> list[Instance]:
        instances: dict[Instance, None] = {}
        count = -1
        while count != (count := sum(map(len, self.known.values()))):
            for rule, production in enumerate(self.productions):
                try:
                    for right, bindings in list(self._fillings(rule, 0, {})):
                        category = self.lefts[rule].substitute_bindings(bindings)
                        instances[rule, self._register(category, production), right] = None
                except InputError:
                    raise
                except Exception as error:  # as where a list meets a structure
                    cause = f"NLTK cannot combine the features in {production}: {error}"
                    raise production.error(cause) from error
        return list(instances)

    def _register(self, category: Category, production: Production) -> str:
        fresh = sorted(category.variables(), key=lambda v: repr(category).index(v.name))
        names = {variable: type(variable)(f"?_{i}") for i, variable in enumerate(fresh)}
        name = repr(category.rename_variables(vars=[], new_vars=names))
        self.known[category[TYPE]].setdefault(name, category)
        if (
            len(name) > MAX_FEATURE_LENGTH
            or _nesting(name) > MAX_FEATURE_NESTING
            or sum(map(len, self.known.values())) > MAX_FEATURE_CATEGORIES
        ):
            raise production.error(
                f"the features make ever more categories (the limit is {MAX_FEATURE_CATEGORIES:,}):"
                " each must take one of a few values"
            )
        return name

    def _fillings(
        self, rule: int, at: int, bindings: dict[Any, Any]
    ) -> Iterator[tuple[tuple[Symbol | str, ...], dict[Any, Any]]]:
        if at == len(self.rights[rule]):
            yield (), bindings
            return
        slot = self.rights[rule][at]
        if isinstance(slot, str):
            yield from (((slot, *rest), b) for rest, b in self._fillings(rule, at + 1, bindings))
            return
        for name, category in list(self.known[slot[TYPE]].items()):
            self.unifications += 1
            if self.unifications > MAX_UNIFICATIONS:
                cause = (
                    f"the features need more than the limit of {MAX_UNIFICATIONS:,} unifications"
                )
                raise self.productions[rule].error(cause)
            apart = {v: type(v)(f"?_{at}_{v.name[1:]}") for v in category.variables()}
            extended = dict(bindings)
            child = category.rename_variables(vars=[], new_vars=apart)
            if unify(slot, child, extended, rename_vars=False) is not None:
                for rest, final in self._fillings(rule, at + 1, extended):
                    yield (Symbol(name), *rest), final
