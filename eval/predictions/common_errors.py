"""What wrong predictions have in common: the sign of a spelling that the reader does not know."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.corpus import Corpus

MANY = 0.05  # of the rows
MOST_NAMED = 3  # common_errors, each of other rows
MISREAD = re.compile("[Â-ô]")  # how each character of UTF-8 starts, when read as Windows-1252
VAGUE = "have words that no gold output has"


def common_errors(corpus: Corpus, outputs: Sequence[Tokens]) -> Iterator[str]:
    wrong = [at for at, row in enumerate(corpus.rows) if outputs[at] != row.target]
    if not wrong:
        return
    letters = set("".join(corpus.output_words))
    sharing, garbled = defaultdict[str, list[int]](list), list[int]()
    for at in wrong:
        foreign = [word for word in outputs[at] if word not in corpus.output_words]
        odd = [letter for letter in "".join(foreign) if letter not in letters]
        found = [
            *_misplacements(corpus, outputs, at),
            *(f'have the word "{word}", which no gold output has' for word in foreign),
            *(f'have the character "{c}", which no gold output has' for c in odd if not _is_abc(c)),
            *[VAGUE] * bool(foreign),
        ]
        for oddity in dict.fromkeys(found):
            sharing[oddity].append(at)
        if MISREAD.search("".join(odd)):
            garbled.append(at)

    def warning(rows: list[int], oddity: str) -> str:
        return (
            f"{len(rows):,} of {len(wrong):,} wrong predictions {oddity}. The first is for "
            f'{corpus.place(rows[0])}: "{_shown(outputs[rows[0]])}", where the gold output is '
            f'"{_shown(corpus.rows[rows[0]].target)}"'
        )

    if garbled:  # however few: a single row in another encoding is no fault of the model's
        word = next(w for w in outputs[garbled[0]] if MISREAD.search("".join({*w} - letters)))
        oddity = f'have characters that no gold output has, as in "{word}"'
        yield f"{warning(garbled, oddity)}. A file that mixes two encodings reads like this"
    told, many = set(garbled), min(len(outputs), max(2, MANY * len(outputs)))
    # The vaguest comes last, so that it speaks only of rows that nothing else explains.
    vague = sharing.pop(VAGUE, [])
    commonest = sorted(sharing.items(), key=lambda item: -len(item[1]))[:MOST_NAMED]
    for oddity, rows in [*commonest, (VAGUE, vague)]:
        if len(set(rows) - told) >= many:
            told.update(rows)
            yield warning(rows, oddity)


def _misplacements(corpus: Corpus, outputs: Sequence[Tokens], at: int) -> Iterator[str]:
    output, rows = outputs[at], corpus.rows
    source, gold = without_punctuation(rows[at].source), rows[at].target
    if gold and len(output) > len(gold):
        if output[: len(gold)] == gold:
            yield "are the gold output with more after it"
        elif output[-len(gold) :] == gold:
            before = "the source" if source and output[: len(source)] == source else "more"
            yield f"are the gold output with {before} before it"
    if gold and output == gold[:-1] and gold == without_punctuation(gold):
        yield f'lack only the last word, "{gold[-1]}"'
    # Labels and other short outputs match their neighbours by chance.
    if len(set(output)) > 3 and any(output == row.target for row in rows[max(0, at - 1) : at + 2]):
        yield "are the gold output of the row before or after"


def _is_abc(character: str) -> bool:
    return character.isascii() and character.isalpha()


def _shown(words: Tokens) -> str:
    return " ".join(words[:40]) + " ..." * (len(words) > 40)
