"""Mirror copying: a string followed by its reverse, as in "a b b b b a"."""

from dataclasses import replace

from hiergen.grammars import Tokens, Tree
from hiergen.grammars.formal import ww


def mirrored(w: Tree) -> Tokens:
    """Spell the string w as w followed by its reverse."""
    return w.words + w.words[::-1]


def is_even_palindrome(string: Tokens) -> bool:
    """Return whether the string's second half is the reverse of its first."""
    return len(string) % 2 == 0 and string == string[::-1]


TASK = replace(ww.TASK, spell=mirrored, member=is_even_palindrome)
