"""Multiply a feature grammar out into the plain grammar with the same trees.

The production `NP[NUM=?n] -> N[NUM=?n]` becomes one instance for each number that a noun has:
`NP[NUM='sg'] -> N[NUM='sg']` and `NP[NUM='pl'] -> N[NUM='pl']`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from nltk.featstruct import SLASH, TYPE, FeatStructReader, unify
from nltk.grammar import FeatStructNonterminal
from nltk.sem.logic import Variable

from hiergen.errors import InputError
from hiergen.grammars.syntax.checks import check_size, check_undefined
from hiergen.grammars.syntax.grammar import Grammar, Production, RightSide, Symbol
from hiergen.limits import (
    MAX_FEATURE_CATEGORIES,
    MAX_FEATURE_LENGTH,
    MAX_FEATURE_NESTING,
    MAX_UNIFICATIONS,
)

READER = FeatStructReader((SLASH, TYPE), FeatStructNonterminal)
Category = Any  # an NLTK feature structure, such as NP[NUM=sg], whose TYPE is "NP"
Bindings = dict[Variable, Any]  # the values that unification has given to variables


class _Instance(NamedTuple):
    """A production with its features filled in, so that its categories are plain names."""

    rule: int  # the index of the production as it is written
    left: str
    right: RightSide


def expand_features(grammar: Grammar, ignore_undefined: bool) -> Grammar:
    """Return the plain grammar that has the same trees as this feature grammar."""
    expansion = _Expansion(grammar, ignore_undefined)
    instances = expansion.find_instances()

    # A plain grammar has one start symbol. It gets the right sides of all that match the start.
    start = _read_category(grammar.start, grammar.productions[0])
    roots = expansion.symbols_matching(start)
    if not roots:
        raise grammar.productions[0].error("no sentence satisfies the grammar's features")
    root_instances = [instance for instance in instances if instance.left in roots]
    instances += [instance._replace(left=start[TYPE]) for instance in root_instances]

    productions = _weighted_productions(instances, grammar.productions)
    check_size(productions)
    plain = Grammar(grammar.name, start[TYPE], tuple(productions), expansion.dropped)
    return plain.without_unreachable()


def category_end(text: str, start: int) -> int | None:
    """Return the end of the category that begins at `start`, or None if NLTK cannot read one."""
    try:
        _, end = READER.read_partial(text, start)
    except Exception:  # NLTK's reader raises whatever it runs into
        return None
    return int(end)


def _read_category(text: str, production: Production) -> Category:
    """Read a symbol such as NP[NUM=sg]. If it is faulty, the error points to `production`."""
    if category_end(text, 0) != len(text):
        raise production.error(f"cannot read the features of {text}")
    category = READER.fromstring(text)
    has_name = isinstance(category, dict) and isinstance(category.get(TYPE), str)
    if not has_name:
        raise production.error(f"{text} needs a name, right before its features: NP[NUM=sg]")
    return category


def _weighted_productions(
    instances: list[_Instance], written: Sequence[Production]
) -> list[Production]:
    """Turn the instances of the `written` productions into productions with weights.

    The instances of a production that have the same left side share its weight, so features do not
    make it more likely. Equal instances of different productions are merged, and their weights add.
    """
    siblings = Counter((rule, left) for rule, left, _ in instances)
    weights: dict[tuple[str, RightSide], float] = defaultdict(float)
    productions = {}
    for rule, left, right in instances:
        weights[left, right] += written[rule].weight / siblings[rule, left]
        productions[left, right] = replace(
            written[rule], left=left, right=right, weight=weights[left, right]
        )
    return list(productions.values())


class _Expansion:
    """Works up from the words, and applies each rule to all the categories that unify with it."""

    def __init__(self, grammar: Grammar, ignore_undefined: bool) -> None:
        self.productions = grammar.productions
        # The categories found so far, by their type ("NP") and then their symbol ("NP[NUM='sg']").
        self.categories: dict[str, dict[str, Category]] = defaultdict(dict)
        self.unifications = 0

        self.lefts = [_read_category(rule.left, rule) for rule in self.productions]
        self.defined = {left[TYPE] for left in self.lefts}
        self.undefined: dict[str, Production] = {}
        self.rights = [self._read_right_side(rule) for rule in self.productions]
        check_undefined(self.undefined, self.defined, grammar.words, ignore_undefined)
        self.dropped = bool(self.undefined)

    def _read_right_side(self, production: Production) -> list[Category | str]:
        """Return its words and categories. Undefined categories go into `undefined` instead."""
        right = []
        for item in production.right:
            if isinstance(item, str):
                right.append(item)
                continue
            category = _read_category(item.name, production)
            if category[TYPE] in self.defined:
                right.append(category)
            else:
                self.undefined.setdefault(category[TYPE], production)
        return right

    def find_instances(self) -> list[_Instance]:
        """Apply all the rules again and again, until that gives no new category."""
        instances: dict[_Instance, None] = {}  # a set that keeps its order
        while True:
            known_before = self._count_categories()
            for rule in range(len(self.productions)):
                instances |= dict.fromkeys(self._apply(rule))
            if self._count_categories() == known_before:
                return list(instances)

    def symbols_matching(self, pattern: Category) -> list[str]:
        """Return the symbols of the categories found so far that unify with `pattern`."""
        candidates = self.categories[pattern[TYPE]]
        return [symbol for symbol, category in candidates.items() if unify(pattern, category)]

    def _count_categories(self) -> int:
        return sum(len(of_one_type) for of_one_type in self.categories.values())

    def _apply(self, rule: int) -> list[_Instance]:
        """Return the rule's instances over the categories found so far, and add their left sides."""
        production = self.productions[rule]
        instances = []
        try:
            for right, bindings in list(self._matches(rule, index=0, bindings={})):
                category = self.lefts[rule].substitute_bindings(bindings)
                left = self._add_category(category, production)
                instances.append(_Instance(rule, left, right))
        except InputError:
            raise
        except Exception as error:  # as where a list meets a structure
            cause = f"NLTK cannot combine the features in {production}: {error}"
            raise production.error(cause) from error
        return instances

    def _add_category(self, category: Category, production: Production) -> str:
        """Record a category that `production` gives, and return its symbol in the plain grammar."""
        symbol = _symbol_of(category)
        self.categories[category[TYPE]].setdefault(symbol, category)
        if (
            len(symbol) > MAX_FEATURE_LENGTH
            or _bracket_depth(symbol) > MAX_FEATURE_NESTING
            or self._count_categories() > MAX_FEATURE_CATEGORIES
        ):
            raise production.error(
                f"the features make ever more categories (the limit is {MAX_FEATURE_CATEGORIES:,}):"
                " each must take one of a few values"
            )
        return symbol

    def _matches(
        self, rule: int, index: int, bindings: Bindings
    ) -> Iterator[tuple[RightSide, Bindings]]:
        """Yield each way to match the rule's right side, from `index` on, with known categories.

        `bindings` come from the items before `index`. Each match comes with its final bindings.
        """
        if index == len(self.rights[rule]):
            yield (), bindings
            return
        for first, bindings_so_far in self._matches_of_item(rule, index, bindings):
            for rest, final_bindings in self._matches(rule, index + 1, bindings_so_far):
                yield (first, *rest), final_bindings

    def _matches_of_item(
        self, rule: int, index: int, bindings: Bindings
    ) -> Iterator[tuple[Symbol | str, Bindings]]:
        """Yield what can stand at `index` of the rule's right side, with the bindings that follow."""
        item = self.rights[rule][index]
        if isinstance(item, str):
            yield item, bindings
            return
        for symbol, category in list(self.categories[item[TYPE]].items()):
            self._count_unification(rule)
            # The category's variables must differ from the rule's, and from those of its siblings.
            child = _with_prefixed_variables(category, prefix=f"_{index}_")
            new_bindings = dict(bindings)  # unify adds to them
            if unify(item, child, new_bindings, rename_vars=False) is not None:
                yield Symbol(symbol), new_bindings

    def _count_unification(self, rule: int) -> None:
        """Count one more unification, and refuse the grammar if that is too many."""
        self.unifications += 1
        if self.unifications > MAX_UNIFICATIONS:
            cause = f"the features need more than the limit of {MAX_UNIFICATIONS:,} unifications"
            raise self.productions[rule].error(cause)


def _symbol_of(category: Category) -> str:
    """Write a category as text. Its variables are numbered, so that their names do not matter."""
    text = repr(category)
    variables = category.variables()
    if not variables:
        return text
    from_left_to_right = sorted(variables, key=lambda variable: text.index(variable.name))
    numbered = {old: Variable(f"?_{number}") for number, old in enumerate(from_left_to_right)}
    return repr(category.rename_variables(vars=[], new_vars=numbered))


def _with_prefixed_variables(category: Category, prefix: str) -> Category:
    """Return a copy with its variables renamed: the prefix "_0_" turns ?n into ?_0_n."""
    renamed = {old: Variable(f"?{prefix}{old.name[1:]}") for old in category.variables()}
    return category.rename_variables(vars=[], new_vars=renamed)


def _bracket_depth(text: str) -> int:
    """Return how deep the brackets of any kind are nested in the text."""
    depth = 0
    deepest = 0
    for character in text:
        if character in "[({":
            depth += 1
            deepest = max(deepest, depth)
        elif character in "])}":
            depth -= 1
    return deepest
