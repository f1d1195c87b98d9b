"""A task's words as people write them, which is how pre-trained models have met them."""

import re

from hiergen.grammars.language import SENTENCES
from hiergen.grammars.trees import Tokens

CLOSED_UP = re.compile(r" (?=[.,?!;:)](?: |$)|(?:n't|'s|'re|'ll|'ve|'d|'m)(?: |$))|(?<=\() ")


def prose(words: Tokens, setup: str) -> str:
    """As in `Doesn't the yak eat?` and `see(boy, king)`. A formal language's symbols stay apart."""
    text = " ".join(words)
    if setup != SENTENCES:
        return text
    text = CLOSED_UP.sub("", text)
    if words[1:2] == ("(",):  # a formula, which takes no capital
        return re.sub(r"(?<=\w) \(", "(", text)
    return text[:1].upper() + text[1:]
