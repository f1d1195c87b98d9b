"""Assign each sentence that is not held out to train, valid or TEST, by a hash of its words.

The identity row and the transformed row of one sentence thus always go to the same split.
"""

from collections.abc import Callable, Mapping

from hiergen.grammars.trees import Tokens
from hiergen.preprocess.rows import IN_DISTRIBUTION, stable_share

Assignment = Callable[[Tokens], str]  # gives the name of a sentence's split


def assign_by_hash(sizes: Mapping[str, int]) -> Assignment:
    """Give each split a range of hashes in proportion to its size. This suits a large language."""
    total = sum(sizes[name] for name in IN_DISTRIBUTION)
    end_of_test = sizes["test"] / total
    end_of_valid = end_of_test + sizes["valid"] / total

    def split_of(sentence: Tokens) -> str:
        share = stable_share(sentence)
        if share < end_of_test:
            return "test"
        if share < end_of_valid:
            return "valid"
        return "train"

    return split_of


def assign_by_rank(rows_of: Mapping[Tokens, int], test_size: int, valid_size: int) -> Assignment:
    """Fill TEST and then valid with the sentences of lowest hash, and leave the rest to train.

    This gives exact sizes in a small language. `rows_of` says how many rows each sentence gives.
    """
    missing = {"test": test_size, "valid": valid_size}
    assigned = {}
    for sentence in sorted(rows_of, key=stable_share):
        name = "test" if missing["test"] > 0 else "valid"
        if missing[name] <= 0:
            break
        assigned[sentence] = name
        missing[name] -= rows_of[sentence]

    def split_of(sentence: Tokens) -> str:
        return assigned.get(sentence, "train")

    return split_of
