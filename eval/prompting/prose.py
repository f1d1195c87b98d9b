"""Write a sentence task's words as people do, which is how pre-trained models have met them."""

import re

from hiergen.grammars.trees import Tokens

SPACE_BEFORE_PUNCTUATION = r" (?=[.,?!;:)](?: |$))"
SPACE_BEFORE_CLITIC = r" (?=(?:n't|'s|'re|'ll|'ve|'d|'m)(?: |$))"
SPACE_AFTER_BRACKET = r"(?<=\() "
UNWRITTEN_SPACE = re.compile(
    f"{SPACE_BEFORE_PUNCTUATION}|{SPACE_BEFORE_CLITIC}|{SPACE_AFTER_BRACKET}"
)
SPACE_BEFORE_ARGUMENTS = re.compile(r"(?<=\w) (?=\()")


def prose(words: Tokens) -> str:
    """Join words into a sentence, as `Doesn't the yak eat?`, or a formula, as `see(boy, king)`."""
    text = UNWRITTEN_SPACE.sub("", " ".join(words))
    is_formula = len(words) > 1 and words[1] == "("
    if is_formula:
        return SPACE_BEFORE_ARGUMENTS.sub("", text)
    return text[:1].upper() + text[1:]
