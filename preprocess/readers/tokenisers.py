"""Recognise what tokenisers add to a text: start, end and padding symbols, and subword marks."""

import re
from collections.abc import Container, Sequence

START = "<s>"
# <unk> is not among them: it stands for a word that the model got wrong.
_NAMES = "s|[bes]os|pad|cls|sep|go|start|end|(?:begin|start|end)_?of_?(?:text|turn)|eot_id|im_end"
_BRACKETED = "|".join(
    [
        rf"</?(?:{_NAMES})>",  # <s>, </s>
        rf"<\|(?:{_NAMES})\|>",  # <|endoftext|>
        rf"\[(?!s])(?:{_NAMES})]",  # [SEP]
    ]
)
# It is one group, so that `split` keeps the symbols. Without brackets they must be in capitals.
SPECIAL_SYMBOL = re.compile(rf"((?i:{_BRACKETED})|\b(?:[BES]OS|PAD)\b)")
WORD_START = re.compile("[▁Ġ]")  # the marks of SentencePiece and of GPT-2: "▁y ak"
WITHIN_WORD = re.compile(
    r"@@(?: |$)|(?<=\w) ##(?=\w)"
)  # of BPE and of WordPiece: "y@@ ak", "y ##ak"
ANY_SUBWORD_MARK = re.compile("[▁Ġ]|@@|##")


def join_subwords(text: str, task_words: Container[str] = ()) -> str:
    """Join a tokeniser's subwords into words, unless their marks are part of the task's words."""
    if not ANY_SUBWORD_MARK.search(text):
        return text
    marked = [token for token in text.split() if ANY_SUBWORD_MARK.search(token)]
    if any(token in task_words or token.casefold() in task_words for token in marked):
        return text
    if any(WORD_START.match(token) for token in marked):
        return WORD_START.sub(" ", text.replace(" ", "")).strip()
    return WITHIN_WORD.sub("", text)


def text_span(tokens: Sequence[str], kept: Container[str] = ()) -> range:
    """Return the positions from the first token that is no special symbol to the last such token.

    A symbol that is in `kept`, in lower case, counts as a word.
    """

    def is_symbol(token: str) -> bool:
        return bool(SPECIAL_SYMBOL.fullmatch(token)) and token.casefold() not in kept

    start = 0
    stop = len(tokens)
    while start < stop and is_symbol(tokens[start]):
        start += 1
    while start < stop and is_symbol(tokens[stop - 1]):
        stop -= 1
    return range(start, stop)


def without_special_symbols(tokens: list[str], task_words: Container[str]) -> list[str]:
    """Drop the special symbols from both ends of a text, unless they are the task's words.

    A symbol between words stays, as a wrong word. So do start symbols that no tokeniser would
    add, but an untrained decoder writes: `<s> <s>` before the text, and `<s>` after it.
    """
    pieces = []
    for token in tokens:
        if token.casefold() in task_words:
            pieces.append(token)
        else:
            pieces.extend(piece for piece in SPECIAL_SYMBOL.split(token) if piece)
    span = text_span(pieces, task_words)
    opens_with_repeats = tokens[:2] == [START, START]
    if opens_with_repeats and not span:
        return pieces
    start = 0 if opens_with_repeats else span.start
    stop = len(pieces) if tokens[-1:] == [START] else span.stop
    return pieces[start:stop]
