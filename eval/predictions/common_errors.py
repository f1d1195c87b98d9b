"""Say what wrong predictions have in common, which may be a spelling that the reader lacks.

A trait is a phrase that completes "These predictions ...", such as "lack only the last word".
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.corpus import Corpus

LEAST_SHARE = 0.05  # of all rows must have a trait, for it to be named
MOST_TRAITS = 3
MOST_WORDS_SHOWN = 40
MISDECODED = re.compile("[Â-ô]")  # how each character of UTF-8 starts, when read as Windows-1252
UNKNOWN_WORDS = "have words that no gold output has"


def common_errors(corpus: Corpus, outputs: Sequence[Tokens]) -> Iterator[str]:
    """Yield a warning, with an example, for each trait that many wrong predictions share."""
    wrong = [index for index, row in enumerate(corpus.rows) if outputs[index] != row.target]
    if not wrong:
        return
    alphabet = set("".join(corpus.output_words))

    def warning(indices: list[int], trait: str) -> str:
        first = indices[0]
        return (
            f"{len(indices):,} of {len(wrong):,} wrong predictions {trait}. The first is for "
            f'{corpus.place(first)}: "{_shortened(outputs[first])}", where the gold output is '
            f'"{_shortened(corpus.rows[first].target)}"'
        )

    # These are named however few they are, since an encoding is no fault of the model's.
    misdecoded = [index for index in wrong if _misdecoded_word(outputs[index], alphabet)]
    if misdecoded:
        word = _misdecoded_word(outputs[misdecoded[0]], alphabet)
        trait = f'have characters that no gold output has, as in "{word}"'
        yield f"{warning(misdecoded, trait)}. A file that mixes two encodings reads like this"

    explained = set(misdecoded)
    enough = min(len(outputs), max(2, LEAST_SHARE * len(outputs)))
    for trait, indices in _commonest_traits(corpus, outputs, wrong, alphabet).items():
        if len(set(indices) - explained) >= enough:
            explained.update(indices)
            yield warning(indices, trait)


def _misdecoded_word(output: Tokens, alphabet: set[str]) -> str | None:
    """Return the first word that looks like UTF-8 which was read as Windows-1252."""
    for word in output:
        if not word.isascii() and not alphabet.issuperset(MISDECODED.findall(word)):
            return word
    return None


def _commonest_traits(
    corpus: Corpus, outputs: Sequence[Tokens], wrong: list[int], alphabet: set[str]
) -> dict[str, list[int]]:
    """Return the commonest traits of the wrong outputs, each with the rows that have it."""
    rows_with: dict[str, list[int]] = defaultdict(list)
    for index in wrong:
        traits = [
            *_traits_of_position(corpus, outputs[index], index),
            *_traits_of_words(corpus, outputs[index], alphabet),
        ]
        for trait in dict.fromkeys(traits):
            rows_with[trait].append(index)
    # The vaguest trait comes last, so that it speaks only of rows that nothing else explains.
    vaguest = {UNKNOWN_WORDS: rows_with.pop(UNKNOWN_WORDS, [])}
    commonest = sorted(rows_with, key=lambda trait: len(rows_with[trait]), reverse=True)
    return {trait: rows_with[trait] for trait in commonest[:MOST_TRAITS]} | vaguest


def _traits_of_words(corpus: Corpus, output: Tokens, alphabet: set[str]) -> Iterator[str]:
    """Yield a trait for each word, and each unusual character, that no gold output has."""
    unknown = [word for word in output if word not in corpus.output_words]
    for word in unknown:
        yield f'have the word "{word}", which no gold output has'
    for character in "".join(unknown):
        is_plain_letter = character.isascii() and character.isalpha()
        if character not in alphabet and not is_plain_letter:
            yield f'have the character "{character}", which no gold output has'
    if unknown:
        yield UNKNOWN_WORDS


def _traits_of_position(corpus: Corpus, output: Tokens, index: int) -> Iterator[str]:
    """Yield the ways in which a wrong output is a gold output that is padded, cut or misplaced."""
    source = without_punctuation(corpus.rows[index].source)
    gold = corpus.rows[index].target
    if gold and len(output) > len(gold):
        opens_with_source = bool(source) and output[: len(source)] == source
        ends_with_gold = output[-len(gold) :] == gold
        if output[: len(gold)] == gold:
            yield "are the gold output with more after it"
        elif ends_with_gold and opens_with_source:
            yield "are the gold output with the source before it"
        elif ends_with_gold:
            yield "are the gold output with more before it"
    if gold and output == gold[:-1] and gold == without_punctuation(gold):
        yield f'lack only the last word, "{gold[-1]}"'
    # Labels and other short outputs match their neighbours by chance.
    neighbours = corpus.rows[max(0, index - 1) : index + 2]
    if len(set(output)) > 3 and any(output == row.target for row in neighbours):
        yield "are the gold output of the row before or after"


def _shortened(words: Tokens) -> str:
    if len(words) > MOST_WORDS_SHOWN:
        words = (*words[:MOST_WORDS_SHOWN], "...")
    return " ".join(words)
