"""Keep words that look like fairseq's own symbols from being taken for them."""

import re

RESERVED = re.compile(r"\\*(<s>|</s>|<pad>|<unk>)")


def escaped(word: str) -> str:
    return f"\\{word}" if RESERVED.fullmatch(word) else word


def unescaped(word: str) -> str:
    return word[1:] if word.startswith("\\") and RESERVED.fullmatch(word) else word
