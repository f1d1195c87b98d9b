"""Five agreements: a^n b^n c^n d^n e^n, as in "a a b b c c d d e e"."""

from hiergen.grammars.formal.anbn import agreements

TASK = agreements("abcde")
