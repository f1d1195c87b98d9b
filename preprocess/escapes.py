"""Keep words that look like fairseq's own symbols from being taken for them."""

import re

RESERVED = re.compile(r"\\*(<s>|</s>|<pad>|<unk>)")  # a symbol, after any number of backslashes


def escaped(word: str) -> str:
    """Return the word as a dictionary holds it: one such as <unk> gets a backslash in front."""
    if RESERVED.fullmatch(word):
        return "\\" + word
    return word


def unescaped(word: str) -> str:
    """Return the word that a dictionary's entry stands for. This is the inverse of `escaped`."""
    if word.startswith("\\") and RESERVED.fullmatch(word):
        return word[1:]
    return word
