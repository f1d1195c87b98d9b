"""Take a reasoning model's thoughts out of its responses. A thought is never the answer."""

import re
from collections.abc import Sequence

_THOUGHT = r"(?:\w+:)?(?:think|thinking|thought|thoughts|reasoning|analysis|scratchpad)"
_STARTS = [
    rf"[<\[◁]\|?{_THOUGHT}\|?[>\]▷]",  # <think>, [THINK]
    rf"<\|(?:begin_of|start)_{_THOUGHT}\|>",
    r"<\|channel\|?>\s?(?:analysis|commentary|thought)",  # gpt-oss
    r"\A(?-i:analysis(?![a-z ]))|assistant(?:analysis|commentary)",  # gpt-oss, without its special tokens
]
_ENDS = [
    rf"[<\[◁]\|?/{_THOUGHT}\|?[>\]▷]",
    rf"<\|end(?:_of)?_{_THOUGHT}\|>",
    r"<\|channel\|>\s?final\s?<\|message\|>|<channel\|>",
    r"assistantfinal",
]
START_OF_THOUGHT = re.compile("|".join(_STARTS), re.IGNORECASE)
END_OF_THOUGHT = re.compile("|".join(_ENDS), re.IGNORECASE)


def open_thought(text: str) -> str:
    """Return the thought that is still open at the end of the text, from its mark on, or else ""."""
    after_closed_thoughts = END_OF_THOUGHT.split(text)[-1]
    start = START_OF_THOUGHT.search(after_closed_thoughts)
    return after_closed_thoughts[start.start() :] if start else ""


def closing_mark(thought: str) -> str | None:
    """Return the mark that closes an `open_thought`, or None if its opening mark does not show it."""
    start = START_OF_THOUGHT.match(thought)
    if not start:
        return None
    with_slash = re.sub(r"\w", r"/\g<0>", start[0], count=1)  # </think>, [/THINK]
    with_end = start[0].replace("begin", "end").replace("start", "end").replace("START", "END")
    for mark in (with_slash, with_end):
        if END_OF_THOUGHT.fullmatch(mark):
            return mark
    return None


def without_reasoning(responses: Sequence[str], starts_are_marked: bool = False) -> list[str]:
    """Return what each response says after its last thought, and before any unfinished one.

    Some chat templates open the thought themselves. A response that never closes it was then cut
    off while thinking, though it shows no mark at all. The other responses give that away.
    With `starts_are_marked`, each response includes what its template opened, so nothing is guessed.
    """
    opened_by_template = not starts_are_marked and any(map(_ends_a_thought_first, responses))
    replies = []
    for response in responses:
        *thoughts, reply = END_OF_THOUGHT.split(response)
        if opened_by_template and not thoughts:
            reply = ""
        replies.append(START_OF_THOUGHT.split(reply)[0])
    return replies


def _ends_a_thought_first(response: str) -> bool:
    """Whether the response closes a thought that it has not opened."""
    end = END_OF_THOUGHT.search(response)
    if not end or "final" in end[0]:  # gpt-oss may open its final channel without any thought
        return False
    return not START_OF_THOUGHT.search(response, 0, end.start())
