"""List a formal language's strings of given sizes, or sample them if the language asks for that.

A derivation's size has one number for each symbol in `Language.counted`: how often it is used. A
range of sizes, as in `--range`, bounds each of those numbers. If the language has a `measure`, such
as the depth of nesting, the range bounds that instead, and `Language.counts` bounds the numbers.
"""

from itertools import product
from random import Random

from hiergen.errors import InputError
from hiergen.grammars.language import Language, Range
from hiergen.grammars.reading import blame, call, words_from
from hiergen.grammars.syntax.derivations import Derivations, Size
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.trees import Tokens
from hiergen.limits import MAX_STRINGS, MAX_SYMBOLS, MAX_WORDS

DRAWS_PER_STRING = 4  # sampled languages may have fewer distinct strings than are asked for


class StringLister:
    """Gives the members of a language, range by range, and never the same one twice."""

    def __init__(self, language: Language, grammar: Grammar, rng: Random) -> None:
        self.language = language
        self.derivations = Derivations(grammar, language.counted)
        self.rng = rng
        self.used: set[Tokens] = set()

    def check_limits(self, sizes: Range) -> None:
        """Refuse a range whose strings would be too long or too many, before any is made."""
        low, high = self.language.counts or sizes
        dimensions = len(self.language.counted)
        if high * dimensions > MAX_WORDS:
            raise self._past_limit(sizes, f"{MAX_WORDS:,} symbols a string")
        size_count = (high - low + 1) ** dimensions
        least_symbols = size_count * dimensions * (low + high) // 2  # with one string of each size
        if least_symbols > MAX_SYMBOLS:
            raise self._past_limit(sizes, f"{MAX_SYMBOLS:,} symbols a split")
        strings = 0
        for size in self._all_sizes(sizes):
            strings += self.language.per_size or self.derivations.count(size)
            if strings > MAX_STRINGS:
                raise self._past_limit(sizes, f"{MAX_STRINGS:,} strings a split")

    def _past_limit(self, sizes: Range, limit: str) -> InputError:
        low, high = sizes
        return InputError(
            f"sizes {low}-{high} of {self.language.name} are past the limit of {limit}"
        )

    def expected_count(self, sizes: Range) -> int:
        """Return how many strings a sampled language should give for a range; 0 if it is listed."""
        if not self.language.per_size:
            return 0
        return len(self._strata(sizes)) * self.language.per_size

    def strings(self, sizes: Range) -> dict[Tokens, Size]:
        """Return the strings in this range that no earlier call gave, each with its size."""
        per_size = self.language.per_size
        found = self._sample(sizes, per_size) if per_size else self._list_all(sizes)
        new = {string: size for string, size in found.items() if string not in self.used}
        self.used.update(new)
        return new

    def _all_sizes(self, sizes: Range) -> list[Size]:
        low, high = self.language.counts or sizes
        return list(product(range(low, high + 1), repeat=len(self.language.counted)))

    def _derivable_sizes(self, sizes: Range) -> list[Size]:
        return [size for size in self._all_sizes(sizes) if self.derivations.count(size)]

    def _strata(self, sizes: Range) -> list[Size]:
        """Return the sizes, or the measures, for each of which `per_size` strings are sampled."""
        if not self.language.measure:
            return self._derivable_sizes(sizes)
        low, high = sizes
        return [(measure,) for measure in range(low, high + 1)]

    def _list_all(self, sizes: Range) -> dict[Tokens, Size]:
        found: dict[Tokens, Size] = {}
        for size in self._derivable_sizes(sizes):
            for rank in range(self.derivations.count(size)):
                found.setdefault(self._string_of(size, rank), size)
        return found

    def _sample(self, sizes: Range, per_size: int) -> dict[Tokens, Size]:
        """Draw up to `per_size` strings for each stratum, taking the derivations' sizes in turn."""
        measure = self.language.measure
        derivable = self._derivable_sizes(sizes)
        if not derivable:
            return {}
        missing = dict.fromkeys(self._strata(sizes), per_size)
        found: dict[Tokens, Size] = {}
        for draw in range(DRAWS_PER_STRING * per_size * len(missing)):
            size = derivable[draw % len(derivable)]
            if not measure and not missing[size]:  # a measure is known only once a string is drawn
                continue
            rank = self.rng.randrange(self.derivations.count(size))
            string = self._string_of(size, rank)
            stratum = (call(measure, string),) if measure else size
            if missing.get(stratum) and string not in found:
                found[string] = stratum
                missing[stratum] -= 1
        return found

    def _string_of(self, size: Size, rank: int) -> Tokens:
        """Spell out the derivation of this size and rank, and check that it gives a member."""
        language = self.language
        string = words_from(language.spell, self.derivations.tree(size, rank))
        if language.vary:
            string = tuple(call(language.vary, string, self.rng))
        if len(string) > MAX_WORDS:
            raise InputError(
                f"size {size[0]} of {language.name} is past the limit of {MAX_WORDS:,} symbols a string"
            )
        foreign = set(string).difference(language.alphabet)
        if foreign:
            cause = f'gave "{min(foreign)}", which is not in the alphabet'
            raise blame(language.spell, cause, string)
        if not call(language.member, string):
            raise blame(language.member, "rejects a string that the grammar generates", string)
        return string
