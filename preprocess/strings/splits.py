"""Deal a formal language's strings into splits, and write them as the rows of a setup."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from random import Random

from hiergen.errors import InputError, require_choice
from hiergen.grammars.language import CLASSIFY, NEXT_SYMBOL, Language, Range, symbol_set
from hiergen.grammars.reading import blame, call
from hiergen.grammars.syntax.derivations import Size
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.trees import Tokens
from hiergen.options.data import DataOptions
from hiergen.preprocess.rows import IN_DISTRIBUTION, Row, Splits, is_gen, stable_share
from hiergen.preprocess.strings.listing import StringLister
from hiergen.preprocess.strings.negatives import NegativeSampler

log = logging.getLogger(__name__)

DEFAULT_SHARES = (70, 15, 15)  # of train, valid and TEST
MEMBER = ("1",)  # the targets of the setup classify
NON_MEMBER = ("0",)

Members = dict[str, list[Tokens]]  # the strings of each split


def row_for(language: Language, setup: str, member: Tokens) -> Row:
    """Return the row that a string of the language has in this setup."""
    if setup == CLASSIFY:
        return Row(member, MEMBER)
    if setup == NEXT_SYMBOL:
        return _next_symbol_row(language, member)
    return _transduction_row(language, member)


def _next_symbol_row(language: Language, member: Tokens) -> Row:
    """The target has a token for each symbol: the set of the symbols that may follow it."""
    assert language.next_symbols
    sets = [tuple(symbols) for symbols in call(language.next_symbols, member)]
    token_of = {symbols: symbol_set(symbols) for symbols in set(sets)}  # few of them differ
    if len(sets) != len(member) or not all(token_of.values()):
        raise blame(language.next_symbols, "must give one set for each symbol", member)
    return Row(member, tuple([token_of[symbols] for symbols in sets]))


def _transduction_row(language: Language, member: Tokens) -> Row:
    """The source is the first part of the string, and the target is the rest."""
    assert language.cut
    cut = call(language.cut, member)
    if not isinstance(cut, int) or not 0 < cut < len(member):
        raise blame(language.cut, f"returned {cut!r}, which leaves a side empty", member)
    return Row(member[:cut], member[cut:])


def string_splits(language: Language, grammar: Grammar, setup: str, options: DataOptions) -> Splits:
    """Return new splits of the language. In the setup classify, a non-member follows each member."""
    members = _members_by_split(language, grammar, options)
    near = options.negatives == "near"
    negatives = NegativeSampler(language, near, Random(f"{options.seed}/negatives"))
    splits = {}
    for name, strings in members.items():
        if not strings:
            raise InputError(
                f"{name} would be empty: widen its range of sizes, or change the split"
            )
        rows = []
        for string in sorted(strings, key=stable_share):
            rows.append(row_for(language, setup, string))
            if setup == CLASSIFY:
                rows.append(Row(negatives.negative_for(string), NON_MEMBER))
        splits[name] = rows
    return _cut_to_size(splits, options.size)


def _members_by_split(language: Language, grammar: Grammar, options: DataOptions) -> Members:
    """Deal the training range into train, valid and TEST, and make a split of each GEN range."""
    training_range = options.range or language.sizes
    gen_ranges = options.gen_ranges or language.gen_sizes
    ranges = [training_range, *gen_ranges]
    _refuse_overlap(ranges)
    lister = StringLister(language, grammar, Random(f"{options.seed}/strings"))
    for sizes in ranges:
        lister.check_limits(sizes)

    members = _deal_in_distribution(lister.strings(training_range), language, options)
    for low, high in gen_ranges:
        name = f"gen-{low}" if low == high else f"gen-{low}-{high}"
        members[name] = list(lister.strings((low, high)))
        found = len(members[name])
        expected = lister.expected_count((low, high))
        size_is_given = name in options.size or "gen" in options.size
        if 0 < found < expected and not size_is_given:
            message = "%s gave only %d strings for %s, not the usual %d"
            log.warning(message, language.name, found, name, expected)
    return members


def _refuse_overlap(ranges: Iterable[Range]) -> None:
    for (low, high), (next_low, next_high) in pairwise(sorted(ranges)):
        if next_low <= high:
            raise InputError(
                f"the sizes {low}-{high} and {next_low}-{next_high} overlap: "
                "set --range and --gen-ranges apart"
            )


def _deal_in_distribution(
    strings: Mapping[Tokens, Size], language: Language, options: DataOptions
) -> Members:
    """Deal strings into train, valid and TEST: by their sizes if any are named, or else by shares.

    `--shares` sets aside the sizes that the language names, but not those that the options name.
    """
    valid_sizes: Sequence[int] = options.valid_sizes or ()
    test_sizes: Sequence[int] = options.test_sizes or ()
    if not options.shares:
        valid_sizes = valid_sizes or language.valid_sizes
        test_sizes = test_sizes or language.test_sizes
    if valid_sizes or test_sizes:
        return _deal_by_size(strings, valid_sizes, test_sizes)
    return _deal_by_share(strings, options.shares or DEFAULT_SHARES)


def _deal_by_size(
    strings: Mapping[Tokens, Size], valid_sizes: Sequence[int], test_sizes: Sequence[int]
) -> Members:
    """Deal each string by the first number of its size."""
    in_both = set(valid_sizes) & set(test_sizes)
    if in_both:
        raise InputError(f"size {min(in_both)} is in both valid and test")
    members: Members = {name: [] for name in IN_DISTRIBUTION}
    for string, size in strings.items():
        if size[0] in valid_sizes:
            members["valid"].append(string)
        elif size[0] in test_sizes:
            members["test"].append(string)
        else:
            members["train"].append(string)
    return members


def _deal_by_share(strings: Iterable[Tokens], shares: Sequence[int]) -> Members:
    """Put the strings in the order of their hashes, and cut that list in proportion to the shares."""
    if len(shares) != 3:
        raise InputError("--shares takes three numbers, for train, valid and test: 70,15,15")
    train_share, valid_share, _ = shares
    ordered = sorted(strings, key=stable_share)
    end_of_train = round(len(ordered) * train_share / sum(shares))
    end_of_valid = round(len(ordered) * (train_share + valid_share) / sum(shares))
    return {
        "train": ordered[:end_of_train],
        "valid": ordered[end_of_train:end_of_valid],
        "test": ordered[end_of_valid:],
    }


def _cut_to_size(splits: Splits, sizes: Mapping[str, int]) -> Splits:
    """Keep as many rows of each split as `--size` asks for. There, "gen" names every GEN split."""
    for name in sizes:
        require_choice("split", name, [*splits, "gen"])
    kept = {}
    for name, rows in splits.items():
        size = len(rows)
        if name in sizes:
            size = sizes[name]
        elif is_gen(name) and "gen" in sizes:
            size = sizes["gen"]
        if size > len(rows):
            raise InputError(f"{name} has only {len(rows):,} rows, not {size:,}; see --range")
        if size:
            kept[name] = rows[:size]
    return kept
