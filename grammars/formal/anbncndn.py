"""Four agreements: a^n b^n c^n d^n, as in "a a b b c c d d"."""

from hiergen.grammars.formal.anbn import agreements

TASK = agreements("abcd")
