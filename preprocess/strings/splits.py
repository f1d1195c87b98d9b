"""List a formal language's strings, deal them into splits, and write them as rows."""

import logging
from collections.abc import Sequence
from itertools import pairwise, product
from random import Random

from hiergen.errors import InputError, require_choice
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, Language, Range, symbol_set
from hiergen.grammars.reading import blame, call, words_from
from hiergen.grammars.syntax.derivations import Derivations, Size
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.trees import Tokens
from hiergen.limits import MAX_STRINGS, MAX_SYMBOLS, MAX_WORDS
from hiergen.options.data import DataOptions
from hiergen.preprocess.rows import IN_DISTRIBUTION, Row, Splits, is_gen, stable_share
from hiergen.preprocess.strings.negatives import negative

log = logging.getLogger(__name__)

DEFAULT_SHARES = (70, 15, 15)
DRAWS_PER_STRING = 4  # sampled languages may have fewer distinct strings than are asked for


def row_for(language: Language, setup: str, member: Tokens) -> Row:
    if setup == CLASSIFY:
        return Row(member, ("1",))
    if setup == NEXT_SYMBOL:
        assert language.next_symbols
        written: dict[Tokens, str] = {}
        sets = [tuple(symbols) for symbols in call(language.next_symbols, member)]
        for symbols in set(sets):
            written[symbols] = symbol_set(symbols)
        if len(sets) != len(member) or not all(written.values()):
            raise blame(language.next_symbols, "must give one set for each symbol", member)
        return Row(member, tuple([written[symbols] for symbols in sets]))
    assert language.cut
    cut = call(language.cut, member)
    if not isinstance(cut, int) or not 0 < cut < len(member):
        raise blame(language.cut, f"returned {cut!r}, which leaves a side empty", member)
    return Row(member[:cut], member[cut:])


def string_splits(language: Language, grammar: Grammar, setup: str, options: DataOptions) -> Splits:
    trained = options.range or language.sizes
    gen_ranges = list(options.gen_ranges or language.gen_sizes)
    _check_ranges([trained, *gen_ranges])
    lister = _StringLister(language, grammar, Random(f"{options.seed}/strings"))
    for sizes in (trained, *gen_ranges):
        lister.check_limits(sizes)
    members = _in_distribution(lister.strings(trained), language, options)
    for low, high in gen_ranges:
        name = f"gen-{low}" if low == high else f"gen-{low}-{high}"
        members[name] = list(lister.strings((low, high)))
        found, usual = len(members[name]), lister.usual_count((low, high))
        if 0 < found < usual and not {name, "gen"} & options.size.keys():
            log.warning(
                "%s gave only %d strings for %s, not the usual %d",
                language.name,
                found,
                name,
                usual,
            )
    rng, used, splits = Random(f"{options.seed}/negatives"), set[Tokens](), Splits()
    for name, strings in members.items():
        splits[name] = []
        for string in sorted(strings, key=stable_share):
            splits[name].append(row_for(language, setup, string))
            if setup == CLASSIFY:
                other = negative(language, string, options.negatives == "near", used, rng)
                splits[name].append(Row(other, ("0",)))
        if not strings:
            raise InputError(
                f"{name} would be empty: widen its range of sizes, or change the split"
            )
    return _cut_down(splits, options.size)


def _check_ranges(ranges: list[Range]) -> None:
    ordered = sorted(ranges)
    for (low, high), (next_low, next_high) in pairwise(ordered):
        if next_low <= high:
            raise InputError(
                f"the sizes {low}-{high} and {next_low}-{next_high} overlap: "
                "set --range and --gen-ranges apart"
            )


def _in_distribution(
    strings: dict[Tokens, Size], language: Language, options: DataOptions
) -> dict[str, list[Tokens]]:
    valid = options.valid_sizes or (() if options.shares else language.valid_sizes)
    test = options.test_sizes or (() if options.shares else language.test_sizes)
    if valid or test:
        if both := set(valid) & set(test):
            raise InputError(f"size {min(both)} is in both valid and test")
        splits: dict[str, list[Tokens]] = {name: [] for name in IN_DISTRIBUTION}
        for string, size in strings.items():
            splits["valid" if size[0] in valid else "test" if size[0] in test else "train"].append(
                string
            )
        return splits
    shares = options.shares or DEFAULT_SHARES
    if len(shares) != 3:
        raise InputError("--shares takes three numbers, for train, valid and test: 70,15,15")
    ordered = sorted(strings, key=stable_share)
    first, second = (round(len(ordered) * sum(shares[:n]) / sum(shares)) for n in (1, 2))
    return {"train": ordered[:first], "valid": ordered[first:second], "test": ordered[second:]}


def _cut_down(splits: Splits, sizes: dict[str, int]) -> Splits:
    for name in sizes:
        require_choice("split", name, [*splits, "gen"])
    for name, rows in splits.items():
        size = sizes.get(name, sizes.get("gen") if is_gen(name) else None)
        if size is not None and size > len(rows):
            raise InputError(f"{name} has only {len(rows):,} rows, not {size:,}; see --range")
        splits[name] = rows[:size]
    return {name: rows for name, rows in splits.items() if rows}


class _StringLister:
    def __init__(self, language: Language, grammar: Grammar, rng: Random) -> None:
        self.language, self.rng = language, rng
        self.derivations = Derivations(grammar, language.counted)
        self.seen: set[Tokens] = set()

    def _sizes(self, sizes: Range) -> Sequence[Size]:
        low, high = self.language.counts or sizes
        return list(product(range(low, high + 1), repeat=len(self.language.counted)))

    def check_limits(self, sizes: Range) -> None:
        (low, high), dimensions = self.language.counts or sizes, len(self.language.counted)
        advice = f"sizes {sizes[0]}-{sizes[1]} of {self.language.name} are past the limit of"
        if high * dimensions > MAX_WORDS:
            raise InputError(f"{advice} {MAX_WORDS:,} symbols a string")
        if (high - low + 1) ** dimensions * dimensions * (low + high) // 2 > MAX_SYMBOLS:
            raise InputError(f"{advice} {MAX_SYMBOLS:,} symbols a split")
        strings = 0
        for size in self._sizes(sizes):
            strings += self.language.per_size or self.derivations.count(size)
            if strings > MAX_STRINGS:
                raise InputError(f"{advice} {MAX_STRINGS:,} strings a split")

    def _possible(self, sizes: Range) -> list[Size]:
        return [size for size in self._sizes(sizes) if self.derivations.count(size)]

    def _groups(self, sizes: Range) -> list[Size]:
        """A sampled language has `per_size` strings drawn for each of these."""
        if self.language.measure:
            return [(measure,) for measure in range(sizes[0], sizes[1] + 1)]
        return self._possible(sizes)

    def usual_count(self, sizes: Range) -> int:
        return len(self._groups(sizes)) * self.language.per_size if self.language.per_size else 0

    def strings(self, sizes: Range) -> dict[Tokens, Size]:
        """The strings of these sizes that no earlier call gave, each with its size."""
        language, found = self.language, dict[Tokens, Size]()
        possible = self._possible(sizes)
        if not language.per_size:
            for size in possible:
                for rank in range(self.derivations.count(size)):
                    found.setdefault(self._spelled(size, rank), size)
        elif possible:
            groups = self._groups(sizes)
            room = dict.fromkeys(groups, language.per_size)
            for draw in range(DRAWS_PER_STRING * language.per_size * len(groups)):
                size = possible[draw % len(possible)]
                if language.measure or room[size]:
                    string = self._spelled(size, self.rng.randrange(self.derivations.count(size)))
                    group = (call(language.measure, string),) if language.measure else size
                    if room.get(group) and string not in found:
                        found[string] = group
                        room[group] -= 1
        found = {string: size for string, size in found.items() if string not in self.seen}
        self.seen.update(found)
        return found

    def _spelled(self, size: Size, rank: int) -> Tokens:
        language = self.language
        string = words_from(language.spell, self.derivations.tree(size, rank))
        if language.vary:
            string = tuple(call(language.vary, string, self.rng))
        if len(string) > MAX_WORDS:
            raise InputError(
                f"size {size[0]} of {language.name} is past the limit of {MAX_WORDS:,} symbols a string"
            )
        if stray := set(string) - set(language.alphabet):
            raise blame(
                language.spell, f'gave "{min(stray)}", which is not in the alphabet', string
            )
        if not call(language.member, string):
            raise blame(language.member, "rejects a string that the grammar generates", string)
        return string
