"""Cut a chat response into passages: the stretches that could each be an answer."""

import re
from typing import NamedTuple

from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.spelling import folded
from hiergen.preprocess.readers.tokenisers import join_subwords

MARKUP = "|".join(
    [
        r"```\w*+(?=\n)",  # the start of a block of code
        r"\\(?:boxed|text\w*+|math\w++)\{|\\[()\[\]]",  # LaTeX
        r"</?(?:answer|output|response|result|question|b|i|em|strong|p|br|code)>",
        r"<[|｜]\w++[|｜]>",  # a chat template's tokens, such as <|im_end|>
    ]
)
_BOUNDARIES = [
    MARKUP,
    r"\n|\\n",
    r"^[ \t]*+(?:[-*•>#]++|\d++[.)]) ",  # a bullet, a heading's mark or an item's number
    r'[`"“”„«»*$]',
    r"(?<!\w)['‘_](?!(?:t|s|re|ll|ve|d|m)\b)(?=\w)",  # an opening quote, but not that of "doesn 't"
    r"(?<=[.?!)}\d])['’_}]",  # a closing quote or brace
    r"^[ \t]*+(?:[QA]:|(?:sure|okay|certainly|so|thus|therefore),)",
    r"\b(?:(?:answer|question) )?(?:is|would be|should be|becomes)\b(?! not\b)",
]
_FLAGS = re.IGNORECASE | re.MULTILINE
# The group `stop` is final punctuation, which may belong to the passage before it.
SENTENCE_BOUNDARY = re.compile(
    "|".join([*_BOUNDARIES, r"[:|–—→]|[-=]>|^[(\[](?!\w++])", r"(?P<stop>[.?!](?![\w.?!]))"]),
    _FLAGS,
)
# Arrows are part of a formula, and so is the colon or dot in "∀x: ..." and "exists x. see(...)".
FORMULA_BOUNDARY = re.compile(
    "|".join([*_BOUNDARIES, r"(?<=[a-z*]{2}):", r"(?P<stop>(?<=\S)[.!](?! ?(?-i:[a-z\d(])))"]),
    _FLAGS,
)
LINE_BREAK_IN_FORMULA = re.compile(r"(?:(?<=[&∧∨→(])|(?<=->)) *+\n|\n(?= *+(?:[&∧∨→]|->))")
STRESSED_WORDS = re.compile(r"(\*{1,2}|__)([\w'’]++(?: [\w'’]++)?)\1")  # as in "will **not** sing"
LONGEST_ABBREVIATION = 20  # characters


class Passage(NamedTuple):
    """A stretch of a response, with its words as the task spells them."""

    start: int
    end: int
    words: Tokens


class PassageCutter:
    """Cuts responses at line ends, sentence ends, quotes, markup and words such as "is"."""

    def __init__(self, corpus: Corpus) -> None:
        self.spelling = corpus.output_spelling
        self.inner_words = {word for row in corpus.rows for word in row.target[:-1]}
        self.has_formulas = not corpus.task.is_natural_language or "(" in self.inner_words
        self.has_final_punctuation = not self.spelling.task_words.isdisjoint(FINAL_PUNCTUATION)

    def without_layout(self, response: str) -> str:
        """Undo what would cut an answer in two: subwords, stress, and line breaks in a formula."""
        text = join_subwords(response, self.spelling.task_words)
        if self.has_formulas:
            return LINE_BREAK_IN_FORMULA.sub(" ", text)
        return STRESSED_WORDS.sub(r"\2", text)

    def cut(self, text: str, source: Tokens) -> list[Passage]:
        """Return the passages of a response to this source, leaving out those without words."""
        boundaries = FORMULA_BOUNDARY if self.has_formulas else SENTENCE_BOUNDARY
        spans = []
        start = 0
        for boundary in boundaries.finditer(text):
            if self._is_part_of_output(boundary):
                continue
            if boundary["stop"] and self.has_final_punctuation:
                spans.append((start, boundary.end()))
            else:
                spans.append((start, boundary.start()))
            start = boundary.end()
        spans.append((start, len(text)))

        passages = []
        for start, end in spans:
            words = self.spelling.words(text[start:end], source)
            if words:
                passages.append(Passage(start, end, words))
        return passages

    def _is_part_of_output(self, boundary: re.Match[str]) -> bool:
        """Whether the task's outputs have these words or marks inside them, or a word like "Mr."."""
        tokens = boundary[0].split()
        if tokens and self.inner_words.issuperset(tokens):
            return True
        if not boundary["stop"]:
            return False
        earliest = max(0, boundary.start() - LONGEST_ABBREVIATION)
        word = boundary.string[earliest : boundary.end()].split()[-1].lstrip("(")
        return word != boundary[0] and folded(word) in self.spelling.task_words
