"""Find every parse of a sentence.

NLTK's chart parser is too slow for 100,000 rows and cannot be stopped at a number of parses.
This is Earley's algorithm, run once for all sentences that differ only in interchangeable words.
The tests hold it to NLTK's parses.
"""

from collections import defaultdict

from hiergen.errors import InputError
from hiergen.grammars.syntax.grammar import Grammar, Production, Symbol
from hiergen.grammars.trees import Tokens, Tree, with_words
from hiergen.limits import MAX_PARSER_STEPS, MAX_PARSES, MAX_TREE_HEIGHT

REMEMBERED_PATTERNS = 50_000
Item = tuple[int, int, int]  # a rule, how much of it is found, and where that began


class TooManyParses(InputError):
    pass


class Parser:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.stand_ins = _stand_ins(grammar)
        kept = set(self.stand_ins.values())
        distinct = {
            (p.left, p.right): p
            for p in grammar.productions
            if all(isinstance(item, Symbol) or item in kept for item in p.right)
        }
        self.rules: list[Production] = list(distinct.values())
        # Symbols are numbered, so that an int in a right side is a symbol and a str a word.
        self.numbers = {symbol: number for number, symbol in enumerate(grammar.alternatives)}
        self.lefts = [self.numbers[p.left] for p in self.rules]
        self.rights = [
            [item if isinstance(item, str) else self.numbers[item.name] for item in p.right]
            for p in self.rules
        ]
        self.rules_of: dict[int, list[int]] = defaultdict(list)
        for rule, left in enumerate(self.lefts):
            self.rules_of[left].append(rule)
        self.nullable = {self.numbers[symbol] for symbol in grammar.nullable}
        self.remembered: dict[Tokens, list[Tree]] = {}

    def parses(self, words: Tokens) -> list[Tree]:
        return [with_words(tree, iter(words).__next__) for tree in self._patterns(words)]

    def count(self, words: Tokens) -> int:
        return len(self._patterns(words))

    def _patterns(self, words: Tokens) -> list[Tree]:
        try:
            pattern = tuple([self.stand_ins[word] for word in words])
        except KeyError:
            return []
        if pattern not in self.remembered:
            if len(self.remembered) >= REMEMBERED_PATTERNS:
                self.remembered.clear()
            forest = _Forest(self, self._chart(pattern, words), words)
            self.remembered[pattern] = forest.trees(
                self.numbers[self.grammar.start], 0, len(words), 0
            )
        return self.remembered[pattern]

    def _chart(self, words: Tokens, sentence: Tokens) -> list[dict[Item, list[int]]]:
        """For each position, the items that end there, and where their last part began."""
        chart: list[dict[Item, list[int]]] = [{} for _ in range(len(words) + 1)]
        waiting: list[dict[int, list[Item]]] = [{} for _ in chart]
        chart[0] = {(rule, 0, 0): [] for rule in self.rules_of[self.numbers[self.grammar.start]]}
        steps = 0
        for at, items in enumerate(chart):
            agenda, completed = list(items), set[tuple[int, int]]()
            word = words[at] if at < len(words) else None
            for item in agenda:
                rule, dot, origin = item
                right = self.rights[rule]
                advanced: list[Item] = []
                if dot == len(right):
                    split = origin
                    if origin < at and (self.lefts[rule], origin) not in completed:
                        completed.add((self.lefts[rule], origin))
                        advanced = waiting[origin].get(self.lefts[rule], [])
                elif isinstance(wanted := right[dot], str):
                    if wanted == word:
                        chart[at + 1][rule, dot + 1, origin] = [at]
                else:
                    if wanted not in waiting[at]:
                        waiting[at][wanted] = []
                        for predicted in self.rules_of[wanted]:
                            if (predicted, 0, at) not in items:
                                items[predicted, 0, at] = []
                                agenda.append((predicted, 0, at))
                    waiting[at][wanted].append(item)
                    if wanted in self.nullable:
                        split, advanced = at, [item]
                for parent, parent_dot, parent_origin in advanced:
                    moved = parent, parent_dot + 1, parent_origin
                    if moved not in items:
                        items[moved] = [split]
                        agenda.append(moved)
                    else:
                        items[moved].append(split)
                if (steps := steps + 1 + len(advanced)) > MAX_PARSER_STEPS:
                    raise _too_many(
                        self.rules[rule], sentence, f"{MAX_PARSER_STEPS:,} parser steps"
                    )
        return chart


class _Forest:
    """Reads the trees off a finished chart."""

    def __init__(self, parser: Parser, chart: list[dict[Item, list[int]]], words: Tokens) -> None:
        self.parser, self.chart, self.words = parser, chart, words
        self.found: dict[tuple[int, int, int], list[Tree]] = {}

    def trees(self, symbol: int, start: int, end: int, height: int) -> list[Tree]:
        if (symbol, start, end) not in self.found:
            trees: list[Tree] = []
            for rule in self.parser.rules_of[symbol]:
                if (rule, len(self.parser.rights[rule]), start) in self.chart[end]:
                    label = self.parser.rules[rule].left
                    trees += [Tree(label, c) for c in self._children(rule, start, end, height)]
                    self._check(rule, len(trees), height)
            self.found[symbol, start, end] = trees
        return self.found[symbol, start, end]

    def _children(self, rule: int, start: int, end: int, height: int) -> list[list[Tree | str]]:
        self._check(rule, 0, height)
        right = self.parser.rights[rule]
        tails: list[tuple[int, list[Tree | str]]] = [(end, [])]
        for dot in range(len(right), 0, -1):
            part, longer = right[dot - 1], list[tuple[int, list[Tree | str]]]()
            for stop, tail in tails:
                for split in self.chart[stop][rule, dot, start]:
                    heads = (
                        [part]
                        if isinstance(part, str)
                        else self.trees(part, split, stop, height + 1)
                    )
                    longer += [(split, [head, *tail]) for head in heads]
                    self._check(rule, len(longer), height)
            tails = longer
        return [children for _, children in tails]

    def _check(self, rule: int, parses: int, height: int) -> None:
        if parses > MAX_PARSES or height > MAX_TREE_HEIGHT:
            limit = f"{MAX_PARSES:,} parses" if parses > MAX_PARSES else f"{MAX_TREE_HEIGHT} levels"
            raise _too_many(self.parser.rules[rule], self.words, limit)


def _too_many(production: Production, words: Tokens, limit: str) -> TooManyParses:
    sentence = " ".join(words[:40]) + (" ..." if len(words) > 40 else "")
    cause = f'"{sentence}" is past the limit of {limit}, at {production}'
    return TooManyParses(cause, production.file, production.line)


def _stand_ins(grammar: Grammar) -> dict[str, str]:
    """For each word, the first word that has the same place in exactly the same rules."""
    places = defaultdict(set)
    for p in grammar.productions:
        for at, item in enumerate(p.right):
            if isinstance(item, str):
                places[item].add((p.left, p.right[:at], p.right[at + 1 :]))
    first: dict[frozenset[object], str] = {}
    return {word: first.setdefault(frozenset(found), word) for word, found in places.items()}
