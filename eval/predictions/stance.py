"""Tell from the words around a passage whether a model states it as its answer, or doubts it."""

import re
from collections.abc import Container
from enum import IntEnum

from hiergen.eval.predictions.passages import MARKUP, Passage
from hiergen.preprocess.readers.spelling import folded

DECORATION = re.compile(rf"{MARKUP}|[\s`\"“”'‘’*$#_{{}}]", re.IGNORECASE)
# "The answer is" or "Final answer:" as a whole clause, in lower case and without decoration.
STATEMENT = re.compile(
    r"(?:^|[.?!)] |\b(?:so|thus|therefore|hence),? )"
    r"(?:the |my )?(?P<final>(?:final|correct|right) )?answer(?: is)? ?:?$"
)
LONGEST_STATEMENT = 200  # characters, with its decoration

OUTPUT = "…"  # stands for an output in the remarks around it
_DENIALS = r"no|nope|not|never|cannot|neither|nor|avoid|reject\w*|ignore|disregard|scratch"
_TURNS = r"or|but|however|though|although|instead|rather|actually|wait|hmm+|oops|sorry"
_HEDGES = r"maybe|perhaps|might|could|suppose|unless|naive\w*|tempt\w+|linear\w*"
_FAULTS = (
    r"wrong\w*|incorrect\w*|invalid|ungrammatical|unacceptable|bad|false"
    r"|fail\w*|mistak\w+|error\w*|erroneous\w*|nonsens\w+"
)
_HYPOTHESES = r"if (?:i|we|one|you (?:move|front)\w*)|would (?:give|get|yield|produce|say|write)"
WORD = re.compile(r"\w+")
WORD_OF_DOUBT = re.compile(f"{_DENIALS}|{_TURNS}|{_HEDGES}|{_FAULTS}")
# These and the words are sought in lower case.
SIGNS_OF_DOUBT = [
    re.compile(rf"\b(?:ill-formed|{_HYPOTHESES})\b"),
    re.compile(r"(?<![^\s*_(\"“])[a-z]++(?<=[a-z]n)['’]t(?![^\s.,:;!?*])"),  # such as "isn't"
    re.compile(r"~~|[❌✗✘🚫👎]"),
    # The linguist's star, which italics would close.
    re.compile(rf"\*(?<![^\s:\"“]\*)(?={OUTPUT}[^*\n]*+$)", re.MULTILINE),
]
YES_OR_NO = re.compile(r"\byes(?:[-/]|[- ]or[- ])no\b", re.IGNORECASE)
QUOTED_WORD = re.compile(r"[\"“`'‘]([\w'’]{1,30}?)[\"”`'’](?!\w)")


class Firmness(IntEnum):
    """How firmly a response states a passage as its answer."""

    UNSTATED = 0
    STATED = 1  # "The answer is"
    FINAL = 2  # "The final answer is" or "The correct answer is"


def firmness(text: str, passage: Passage) -> Firmness:
    """Return how firmly the words just before a passage state it as the answer."""
    lead_in = text[max(0, passage.start - LONGEST_STATEMENT) : passage.start]
    words = DECORATION.sub(" ", lead_in).lower().split()
    statement = STATEMENT.search(" ".join(words))
    if not statement:
        return Firmness.UNSTATED
    return Firmness.FINAL if statement["final"] else Firmness.STATED


def settles_on(text: str, last: Passage, rivals: list[Passage]) -> bool:
    """Whether the text ends with this passage, and states it more firmly than any rival answer."""
    after = DECORATION.sub("", text[last.end :])
    if after.strip(".!"):
        return False
    firmest_rival = max((firmness(text, rival) for rival in rivals), default=Firmness.UNSTATED)
    return firmness(text, last) > firmest_rival


def expresses_doubt(remarks: str, task_words: Container[str] = ()) -> bool:
    """Whether the remarks deny, hedge or reject anything at all.

    "A yes/no question" is no doubt, and nor is a quoted word of the task's, as in 'I added "not"'.
    """

    def unless_task_word(quoted: re.Match[str]) -> str:
        return "" if folded(quoted[1]) in task_words else quoted[0]

    remarks = QUOTED_WORD.sub(unless_task_word, YES_OR_NO.sub("", remarks)).lower()
    if any(map(WORD_OF_DOUBT.fullmatch, set(WORD.findall(remarks)))):
        return True
    return any(sign.search(remarks) for sign in SIGNS_OF_DOUBT)
