"""Find every parse of a sentence.

NLTK's chart parser is too slow for 100,000 rows and cannot be stopped at a number of parses.
This is Earley's algorithm, run once for all sentences that differ only in interchangeable words.
The tests hold it to NLTK's parses.
"""

from collections import defaultdict
from collections.abc import Sequence

from hiergen.errors import InputError
from hiergen.grammars.frames import FilledFrame, Frame, Parse
from hiergen.grammars.syntax.grammar import Grammar, Symbol
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens, Tree, with_words
from hiergen.limits import MAX_PARSER_STEPS, MAX_PARSES, MAX_TREE_HEIGHT

MAX_CACHED_PATTERNS = 20_000
MAX_QUOTED_WORDS = 40

# An Earley item is (rule, dot, origin): the first `dot` parts of the rule's right side have been
# found, in the words from position `origin` on.
Item = tuple[int, int, int]
Children = list[Tree | str]


class TooManyParses(InputError):
    """A sentence has more parses, or needs more steps or levels, than the limits allow."""


class Parser:
    """Parses sentences under one grammar.

    Words that the grammar treats alike, such as all singular nouns, share a stand-in. A sentence's
    pattern is the sequence of its stand-ins, and each pattern is parsed only once.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self._stand_ins = _stand_ins(grammar)
        self._rules = _NumberedRules(grammar, set(self._stand_ins.values()))
        self._frames_by_pattern: dict[Tokens, list[Frame]] = {}

    def parses(self, words: Tokens) -> list[Tree]:
        """Return all the trees of the sentence. One that is not in the grammar has none."""
        return [with_words(frame.example, iter(words)) for frame in self._frames_of(words)]

    def filled_frames(self, words: Tokens) -> list[Parse]:
        """Return what `parses` would, without building the trees."""
        return [FilledFrame(frame, words) for frame in self._frames_of(words)]

    def count(self, words: Tokens) -> int:
        """Return how many trees the sentence has."""
        return len(self._frames_of(words))

    def _frames_of(self, words: Tokens) -> list[Frame]:
        """Return a frame for each of the sentence's trees."""
        try:
            pattern = tuple([self._stand_ins[word] for word in words])
        except KeyError:  # the grammar lacks one of the words
            return []
        if pattern not in self._frames_by_pattern:
            if len(self._frames_by_pattern) >= MAX_CACHED_PATTERNS:
                self._frames_by_pattern.clear()
            chart = _Chart(self._rules, pattern, sentence=words)
            chart.fill()
            trees = _Forest(chart).trees(self._rules.start, start=0, end=len(words), height=0)
            self._frames_by_pattern[pattern] = [Frame(tree) for tree in trees]
        return self._frames_by_pattern[pattern]


def _stand_ins(grammar: Grammar) -> dict[str, str]:
    """Map each word to the first word that occurs in exactly the same contexts in the productions.

    A word that is part of a frame stands for itself: punctuation, and any that is beside a symbol.
    """
    contexts: dict[str, set[object]] = defaultdict(set)
    for production in grammar.productions:
        for index, item in enumerate(production.right):
            if isinstance(item, str):
                before = production.right[:index]
                after = production.right[index + 1 :]
                contexts[item].add((production.left, before, after))
                if production.symbols or item in FINAL_PUNCTUATION:
                    contexts[item].add(item)

    first_word_with: dict[frozenset[object], str] = {}
    stand_ins = {}
    for word, contexts_of_word in contexts.items():
        stand_ins[word] = first_word_with.setdefault(frozenset(contexts_of_word), word)
    return stand_ins


class _NumberedRules:
    """The productions that patterns need, with numbers for rules and symbols, which is quicker.

    A rule is an index into `productions`, `lefts` and `rights`. In a right side, an int is a symbol
    and a str is a word.
    """

    def __init__(self, grammar: Grammar, stand_ins: set[str]) -> None:
        # Respelling a grammar's words can make two productions equal.
        distinct = {}
        for production in grammar.productions:
            if stand_ins.issuperset(production.words):
                distinct[production.left, production.right] = production
        self.productions = list(distinct.values())

        numbers = {symbol: number for number, symbol in enumerate(grammar.alternatives)}
        self.start = numbers[grammar.start]
        self.nullable = {numbers[symbol] for symbol in grammar.nullable}
        self.lefts: list[int] = []
        self.rights: list[list[int | str]] = []
        self.rules_of: dict[int, list[int]] = defaultdict(list)  # by their left side
        for rule, production in enumerate(self.productions):
            left = numbers[production.left]
            self.lefts.append(left)
            self.rights.append([_numbered(item, numbers) for item in production.right])
            self.rules_of[left].append(rule)


def _numbered(item: Symbol | str, numbers: dict[str, int]) -> int | str:
    """Return a symbol's number, or a word as it is."""
    return item if isinstance(item, str) else numbers[item.name]


class _Column:
    """The items that end at one position of the sentence."""

    __slots__ = ("agenda", "completed", "items", "position", "waiting")

    def __init__(self, position: int) -> None:
        self.position = position
        # For each item, the positions at which the part before its dot may have begun.
        self.items: dict[Item, list[int]] = {}
        self.agenda: list[Item] = []  # the same items, in a list that may grow while it is read
        self.waiting: dict[int, list[Item]] = {}  # by the symbol that follows their dot
        self.completed: set[tuple[int, int]] = set()  # each (symbol, origin) that ends here

    def predict(self, rules: list[int]) -> None:
        """Add an item for each of these rules that begins here and has found nothing yet."""
        for rule in rules:
            item = (rule, 0, self.position)
            if item not in self.items:
                self.items[item] = []
                self.agenda.append(item)

    def advance(self, items: Sequence[Item], part_start: int) -> None:
        """Add these items with their dots moved over a part that runs from `part_start` to here."""
        for rule, dot, origin in items:
            advanced = (rule, dot + 1, origin)
            if advanced in self.items:
                self.items[advanced].append(part_start)
            else:
                self.items[advanced] = [part_start]
                self.agenda.append(advanced)


class _Chart:
    """Earley's chart for one pattern: a column before each word, and one after the last."""

    def __init__(self, rules: _NumberedRules, pattern: Tokens, sentence: Tokens) -> None:
        self.rules = rules
        self.pattern = pattern
        self.sentence = sentence  # only for messages
        self.columns = [_Column(position) for position in range(len(pattern) + 1)]
        self.steps = 0

    def fill(self) -> None:
        """Find all the items, from left to right."""
        self.columns[0].predict(self.rules.rules_of[self.rules.start])
        for column, next_word in zip(self.columns, [*self.pattern, None], strict=True):
            self._process(column, next_word)

    def _process(self, column: _Column, next_word: str | None) -> None:
        """Complete, scan or predict from each item of the column, and from those that this adds."""
        rights = self.rules.rights
        for item in column.agenda:
            rule, dot, origin = item
            right = rights[rule]
            if dot == len(right):
                self._complete(column, self.rules.lefts[rule], origin)
            else:
                next_part = right[dot]
                if isinstance(next_part, int):
                    self._predict(column, item, next_part)
                elif next_part == next_word:
                    self.columns[column.position + 1].advance([item], column.position)
            self.steps += 1
            if self.steps > MAX_PARSER_STEPS:
                raise self.past_limit(rule, f"{MAX_PARSER_STEPS:,} parser steps")

    def _predict(self, column: _Column, item: Item, symbol: int) -> None:
        """Let the item wait for the symbol after its dot, and start on that symbol's rules."""
        if symbol in column.waiting:
            column.waiting[symbol].append(item)
        else:
            column.waiting[symbol] = [item]
            column.predict(self.rules.rules_of[symbol])
        if symbol in self.rules.nullable:  # it may be empty, so the item can also pass over it
            column.advance([item], column.position)
            self.steps += 1

    def _complete(self, column: _Column, symbol: int, origin: int) -> None:
        """Advance the items that were waiting for a symbol that runs from `origin` to this column."""
        is_empty = origin == column.position  # then _predict has passed over it already
        if is_empty or (symbol, origin) in column.completed:
            return
        column.completed.add((symbol, origin))
        waiting = self.columns[origin].waiting.get(symbol, ())
        column.advance(waiting, origin)
        self.steps += len(waiting)

    def past_limit(self, rule: int, limit: str) -> TooManyParses:
        """Return the error that says that the sentence passed a limit while this rule was tried."""
        production = self.rules.productions[rule]
        quoted = " ".join(self.sentence[:MAX_QUOTED_WORDS])
        if len(self.sentence) > MAX_QUOTED_WORDS:
            quoted += " ..."
        cause = f'"{quoted}" is past the limit of {limit}, at {production}'
        return TooManyParses(cause, production.file, production.line)


class _Forest:
    """Reads the trees off a filled chart."""

    def __init__(self, chart: _Chart) -> None:
        self.chart = chart
        self.rules = chart.rules
        self.known_trees: dict[tuple[int, int, int], list[Tree]] = {}

    def trees(self, symbol: int, start: int, end: int, height: int) -> list[Tree]:
        """Return the symbol's trees from `start` to `end`, when `height` nodes stand above it."""
        key = (symbol, start, end)
        if key in self.known_trees:
            return self.known_trees[key]
        items = self.chart.columns[end].items
        trees = []
        for rule in self.rules.rules_of[symbol]:
            finished = (rule, len(self.rules.rights[rule]), start)
            if finished in items:
                label = self.rules.productions[rule].left
                for children in self._children(rule, start, end, height):
                    trees.append(Tree(label, children))
                self._check_parses(rule, len(trees))
        self.known_trees[key] = trees
        return trees

    def _children(self, rule: int, start: int, end: int, height: int) -> list[Children]:
        """Return each list of children with which the rule covers the words from `start` to `end`."""
        if height > MAX_TREE_HEIGHT:
            raise self.chart.past_limit(rule, f"{MAX_TREE_HEIGHT} levels")
        right = self.rules.rights[rule]
        # The chart says where an item's last part began, so the children are found from the right.
        # A tail is the position of the leftmost child found so far, and the children from there on.
        tails: list[tuple[int, Children]] = [(end, [])]
        for dot in range(len(right), 0, -1):
            part = right[dot - 1]
            longer_tails: list[tuple[int, Children]] = []
            for part_end, later_children in tails:
                for part_start in self.chart.columns[part_end].items[rule, dot, start]:
                    for child in self._fillers(part, part_start, part_end, height):
                        longer_tails.append((part_start, [child, *later_children]))
                    self._check_parses(rule, len(longer_tails))
            tails = longer_tails
        return [children for _, children in tails]

    def _fillers(self, part: int | str, start: int, end: int, height: int) -> Sequence[Tree | str]:
        """Return what can fill one part of a right side: a word itself, or a symbol's trees."""
        if isinstance(part, str):
            return [part]
        return self.trees(part, start, end, height + 1)

    def _check_parses(self, rule: int, count: int) -> None:
        if count > MAX_PARSES:
            raise self.chart.past_limit(rule, f"{MAX_PARSES:,} parses")
