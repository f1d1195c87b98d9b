"""Take a source out of the prompt in which a file of prompts wraps it."""

import re

# "Q: ... A:", after any exemplars. Some files have a backslash and an n in place of a newline.
LAST_QUESTION = re.compile(r"(?:.*(?:\s|\\n))?Q:(.*?)(?:\s|\\n)+A:\s*", re.DOTALL)
# All up to the last colon, line end or sentence end that has two or more words after it.
INSTRUCTION = re.compile(r".*(?:[:\n]|[.?!]\s)(?=.*\w.*\s.*\w)", re.DOTALL)


def unwrapped(source: str) -> str:
    """Return the sentence in "Q: instruction sentence A:". Any other source stays as it is."""
    if not source.rstrip().endswith("A:"):
        return source
    question = LAST_QUESTION.fullmatch(source)
    if not question:
        return source
    return INSTRUCTION.sub("", question[1], count=1).strip(' "“”')
