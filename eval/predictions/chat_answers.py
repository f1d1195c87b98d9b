"""Find the answer in a response as chat models give them.

The search is given the source and the task's vocabulary, and never the gold output or a rule's.
"""

import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hiergen.grammars.trees import Tokens
from hiergen.preprocess.readers.spelling import Spelling, folded

FAMILIAR = 0.75  # of an answer's words, at the least, are the task's
PLAIN, BOLD, ANSWER, FINAL = range(4)  # how strongly a passage is marked as the answer
_IS = r"(?:is|would be|should be|will be|becomes?)\b(?! not\b)"
_NOUNS = "question|sentence|output|result|version|form|string|meaning|negation|label"
CUES = {
    "skip": r"\b(?:wrong|incorrect|ungrammatical)\b[\w ]{0,30}?(?::|\b(?:is|would be)\b)",
    "final": rf"\b(?:final|correct|right) (?:answer|{_NOUNS})\** ?(?::|{_IS})",
    "answer": rf"\banswer\** ?(?::|{_IS})|^\W*A:",
    "lead": rf"\b(?:{_NOUNS}|it|that) {_IS}|\b(?:becomes|we get|gives us|gives)\b"
    r"|^\W*(?:sure|okay|ok|certainly|of course|so|thus|therefore)[,!]|^[ \t]*(?:[-•>#]+|\d+[.)]) ",
    "bold": r"\*\*|__",
    "quote": r"```\w*(?=\n)|[`\"“”„«»*]|\\boxed\{|(?<=[.?!)])['’_}]"
    r"|(?<!\w)['‘_](?!(?:t|s|re|ll|ve|d|m)\b)(?=\w)",
    "end": r"[.?!]+(?=$|[\s`\"“”»*'’_)}<])",
    "cut": r"\n|\\n|:| [–—] |->|→|=>",
}
CUE = re.compile("|".join(f"(?P<{k}>{v})" for k, v in CUES.items()), re.I | re.M)
STRENGTH = {"answer": ANSWER, "final": FINAL}
SYMBOL = re.compile(r"<.*>|\[.*]|[BES]OS|PAD")
THINKING = re.compile(r"\A.*</think(?:ing)?>|<think(?:ing)?>.*\Z", re.S | re.I)
NEXT_TURN = re.compile(r"(?<=\S)\s*(?:\n|\\n)\s*Q:.*", re.S)
STRESSED = re.compile(r"(\*{1,2}|__)([\w'’]+(?: [\w'’]+)?)\1")  # a word or two within an answer
DENIAL = re.compile(r"\b(?:not|never|rather than|instead of|mistake|error)\b[\w ,]{0,12}$", re.I)


class Passage(NamedTuple):
    text: str
    words: Tokens
    strength: int


@dataclass(frozen=True)
class AnswerFinder:
    spelling: Spelling
    vocabulary: Container[str]  # of the task's outputs
    sentences: bool  # or else strings and labels
    marks: Container[str] = ()  # punctuation that stands within the task's outputs

    def find(self, response: str, source: Tokens, copies: bool) -> str | None:
        """The response itself if there is nothing to look for; None if it has two answers.

        `copies` says that the source is to be repeated, so that an echo of it is an answer.
        """
        words, one_line = self.spelling.words(response), "\n" not in response.strip()
        if one_line and all(map(self._is_ours, words)) and {".", "?"}.isdisjoint(words[:-1]):
            return response
        text = NEXT_TURN.sub("", THINKING.sub("", response)).strip()
        passages = list(self._passages(STRESSED.sub(r"\2", text) if self.sentences else text))
        answers = self._answers(passages, source, copies)
        if len({_content(answer.words) for answer in answers}) > 1:
            return None
        # Stray words and symbols after a tokenised output are a model's mistake, and no chat.
        if one_line and all(self._is_ours(w) or SYMBOL.fullmatch(w) for w in response.split()):
            return response
        answer = next(iter(answers or passages * (len(passages) == 1)), None)
        found = answer.text if answer else text
        return response if self.spelling.words(found) == words else found

    def _answers(self, passages: list[Passage], source: Tokens, copies: bool) -> list[Passage]:
        """The most strongly marked of those that could be one. A quoted source comes last."""
        answers = [p for p in passages if self._could_answer(p.words, source)]
        if self.sentences:
            whole = _content(source)
            new = [p for p in answers if not _is_part(_content(p.words), whole)]
            echoes = [p for p in answers if _content(p.words) == whole]
            answers = new + [p for p in echoes if copies or p.strength > BOLD] or echoes or answers
        else:
            answers = [p for p in answers if p.words != source] or answers
        answers = answers or [p for p in passages if p.strength > BOLD]
        strongest = max((p.strength for p in answers), default=PLAIN)
        return [p for p in answers if p.strength == strongest]

    def _is_ours(self, word: str) -> bool:
        return word in self.vocabulary or folded(word) in self.spelling.task_words

    def _could_answer(self, words: Tokens, source: Tokens) -> bool:
        if not self.sentences:
            return all(map(self._is_ours, "/".join(words).split("/")))
        content = [word for word in words if _content((word,))]
        familiar = sum(map(self._is_ours, content))
        return familiar >= max(FAMILIAR * len(content), len(_content(source)) / 2, 1)

    def _passages(self, text: str) -> Iterator[Passage]:
        """What stands between cues. A cue that names the answer holds for the next passage."""
        start, pending, bold, last, denied = 0, PLAIN, False, PLAIN, False
        for cue in [*CUE.finditer(text), None]:
            kind = cue.lastgroup if cue else "cut"
            if cue and kind != "answer" and self._is_own(cue):
                continue
            piece = text[start : cue.start() if cue else None].strip(" \t,;")
            start = cue.end() if cue else start
            if self.sentences and piece.count("(") > piece.count(")"):
                piece = piece.removeprefix("(")
            if alternative := re.match(r"or\b,? *", piece, re.I):
                piece, pending = piece[alternative.end() :], max(pending, last)
            if cue and kind == "end" and piece and self._ends(text, cue):
                piece += " " * text[cue.start() - 1].isspace() + cue[0]
            words = self.spelling.words(piece)
            if _content(words) if self.sentences else words:
                last = PLAIN if denied else max(pending, BOLD * bold)
                yield from (Passage(p, self.spelling.words(p), last) for p in self._options(piece))
                pending, denied = PLAIN, kind != "end" and bool(DENIAL.search(piece))
            bold, denied = bold != (kind == "bold"), denied or kind == "skip"
            if kind in STRENGTH:
                pending, denied = STRENGTH[kind], False

    def _is_own(self, cue: re.Match[str]) -> bool:
        """Whether the task's outputs may hold these very words or marks, which then cue nothing."""
        if any(map(str.isalpha, cue[0])):
            return all(map(self._is_ours, cue[0].split()))
        word = cue.string[: cue.end()].rpartition(" ")[2].lstrip("(")  # such as "Mr."
        return cue[0].strip() in self.marks or (word != cue[0] and self._is_ours(word))

    def _ends(self, text: str, cue: re.Match[str]) -> bool:
        """A full stop after a formula or a label belongs to the sentence around it."""
        outputs_end = self.sentences and any(map(self._is_ours, ".?"))
        return outputs_end or text[cue.start() - 1].isspace()

    def _options(self, piece: str) -> list[str]:
        return [piece] if self._is_ours("or") else re.split(r",? or ", piece)


def _content(words: Tokens) -> Tokens:
    """Without punctuation, unless that is all that there is, as in a string of brackets."""
    kept = tuple(folded(word) for word in words if any(map(str.isalnum, word)))
    return kept if kept or len(words) < 2 else words


def _is_part(words: Tokens, whole: Tokens) -> bool:
    return any(whole[at : at + len(words)] == words for at in range(len(whole)))
