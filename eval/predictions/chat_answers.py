"""Find the answer in a chat model's response, or give up.

The response is cut into passages, and those that are made of the source's words are attempts at
an answer. The last attempt counts if the response ends by stating it as the answer, or if there
is no other attempt and no word of doubt. So a right answer may be missed, in order that a rejected
one is not credited. The search never sees the row's gold output, or a rule's.
"""

import re
from enum import Enum, auto
from functools import cache

from hiergen.eval.predictions.passages import Passage, PassageCutter
from hiergen.eval.predictions.stance import OUTPUT, Firmness, expresses_doubt, firmness, settles_on
from hiergen.grammars.trees import FINAL_PUNCTUATION, Tokens
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.readers.spelling import folded
from hiergen.preprocess.rows import Row

ORDINARY_WORD = re.compile("[a-z][a-z']*")
LETTER_OR_DIGIT = re.compile(r"[^\W_]")
MARKS = re.compile(r"[^\w\s]+")
SYMBOL = re.compile("<[^<>]+>")  # such as <unk>
MOST_SLIPS = 1  # with more words that the task lacks, a passage is only talk about the sentence
SHORTEST_EXAMPLE = 4  # words


class NoAnswer(Enum):
    """Why a response has no answer to score."""

    ABSENT = auto()  # nothing in it is made of the source's words
    UNCLEAR = auto()  # it has two different answers, or casts doubt on its only one


class AnswerFinder:
    """Finds answers in the responses to the rows of one corpus."""

    def __init__(self, corpus: Corpus) -> None:
        output_words = set(map(folded, corpus.output_words))
        self.spelling = corpus.output_spelling
        self.cutter = PassageCutter(corpus)
        self.is_formal_language = not corpus.task.is_natural_language
        self.task_words = self.spelling.task_words | output_words
        # The words that outputs add to their sources, such as "not" or a verb's other tense.
        self.added_words = output_words - set(map(folded, corpus.grammar.words))

    def find(self, response: str, row: Row) -> str | NoAnswer:
        """Return the part of a response that is its answer, which may be all of it."""
        all_words = cache(lambda: self.spelling.words(response, row.source))
        is_one_line = "\n" not in response.strip()
        if is_one_line and self._is_one_output(all_words(), row.source):
            return response

        text = self.cutter.without_layout(response)
        passages = self.cutter.cut(text, row.source)
        attempts = self._attempts(text, passages, row)
        rivals = _rivals_of_last(attempts)
        if is_one_line and not rivals and self._is_from_decoder(response):
            return response
        if not attempts:
            return response if self._cannot_follow_a_rule(all_words()) else NoAnswer.ABSENT

        answer = attempts[-1]
        is_contested = bool(rivals) or self._has_doubt(text, passages, attempts)
        if is_contested and not settles_on(text, answer, rivals):
            return NoAnswer.UNCLEAR
        if expresses_doubt(" ".join(self._unknown_words(answer.words))):
            return NoAnswer.UNCLEAR
        is_whole = len(passages) == 1 and answer.words == all_words()
        if self._is_talk(answer.words, row.source) and not (is_whole and _is_tokenised(response)):
            return NoAnswer.ABSENT
        return response if is_whole else text[answer.start : answer.end].strip()

    def _is_task_word(self, word: str) -> bool:
        if self.is_formal_language:  # where a word may be a set of symbols, such as "a/b"
            return self.task_words.issuperset(folded(word).split("/"))
        return word in self.task_words or folded(word) in self.task_words

    def _is_unknown(self, word: str) -> bool:
        """Whether it is an ordinary word that the task lacks. A mark or a symbol is not."""
        return bool(ORDINARY_WORD.fullmatch(folded(word))) and not self._is_task_word(word)

    def _unknown_words(self, words: Tokens) -> list[str]:
        return list(filter(self._is_unknown, words))

    def _is_talk(self, words: Tokens, source: Tokens) -> bool:
        """Whether the words speak about the source, as "Don't say ..." and "Do you mean ..." do."""
        slips = len(self._unknown_words(words))
        quoted = _content(source)
        if _content(words)[-len(quoted) :] == quoted:
            return slips > 0
        return slips > MOST_SLIPS

    def _is_one_output(self, words: Tokens, source: Tokens) -> bool:
        """Whether the words are a single sentence or string of the task's words, and nothing else."""
        if not all(map(self._is_task_word, words)):
            return False
        if any(mark in words[:-1] for mark in FINAL_PUNCTUATION):
            return False
        # A refusal such as "Don't do that." may be of the task's words too, but it is short.
        return self.is_formal_language or _is_long_enough(words, source)

    def _is_from_decoder(self, response: str) -> bool:
        """Whether the response has only the task's tokens and symbols, with spaces between them."""
        tokens = response.split()
        return all(self._is_task_word(token) or SYMBOL.fullmatch(token) for token in tokens)

    def _cannot_follow_a_rule(self, words: Tokens) -> bool:
        """Whether a response without an answer can safely be kept, and shown, as a wrong output."""
        return self.is_formal_language or not any(map(self._is_task_word, _content(words)))

    def _attempts(self, text: str, passages: list[Passage], row: Row) -> list[Passage]:
        """Return the passages that may be meant as the answer.

        A copy of the source is one only if the row asks for a copy, if it is stated as the answer,
        or if there is nothing else. A passage that stands alone need only be of the task's words.
        """
        if len(passages) == 1:
            words = passages[0].words
            if _is_long_enough(words, row.source) and len(self._unknown_words(words)) <= MOST_SLIPS:
                return passages
        source = _content(row.source)
        attempts = []
        copies = []
        for passage in passages:
            content = _content(passage.words)
            if content != source:
                if self._is_made_of(source, passage.words if self.is_formal_language else content):
                    attempts.append(passage)
            elif not row.transformed or firmness(text, passage) > Firmness.UNSTATED:
                attempts.append(passage)
            else:
                copies.append(passage)
        return attempts or copies

    def _is_made_of(self, source: Tokens, words: Tokens) -> bool:
        """Whether the words use half of the source's or more, and do not merely quote a phrase."""
        if self.is_formal_language:
            return all(map(self._is_task_word, words))
        related = [word for word in words if word in source or word in self.added_words]
        if 2 * len(set(related)) < len(set(source)):
            return False
        is_quotation = f" {' '.join(related)} " in f" {' '.join(source)} "
        return not is_quotation

    def _has_doubt(self, text: str, passages: list[Passage], attempts: list[Passage]) -> bool:
        """Whether the response expresses doubt, apart from a "not" or "doesn't" in its outputs."""
        attempt_starts = {attempt.start for attempt in attempts}
        remarks = []
        position = 0
        for passage in passages:
            words = passage.words
            is_example = len(words) >= SHORTEST_EXAMPLE and not any(map(self._is_unknown, words))
            if passage.start in attempt_starts or is_example:
                unknown = self._unknown_words(words)
                marks = MARKS.findall(text, passage.start, passage.end)
                remarks.append(text[position : passage.start])
                remarks.append(" ".join([OUTPUT, *unknown, *marks, OUTPUT]))
                position = passage.end
        remarks.append(text[position:])
        return expresses_doubt("".join(remarks), self.task_words)


def _content(words: Tokens) -> Tokens:
    """Return the folded words without punctuation, unless they are a string of brackets."""
    content = tuple(folded(word) for word in words if LETTER_OR_DIGIT.search(word))
    if not content and len(words) > 1:
        return words
    return content


def _is_long_enough(words: Tokens, source: Tokens) -> bool:
    """Whether the words are at least half as many as the source's."""
    return len(words) >= len(source) or 2 * len(_content(words)) >= len(_content(source))


def _is_tokenised(response: str) -> bool:
    """Whether the response ends in a mark with a space before it, as no chat model writes."""
    return response.split()[-1] in (*FINAL_PUNCTUATION, ")")


def _rivals_of_last(attempts: list[Passage]) -> list[Passage]:
    """Return the attempts whose words differ from those of the last one."""
    if not attempts:
        return []
    last = _content(attempts[-1].words)
    return [attempt for attempt in attempts if _content(attempt.words) != last]
