"""Three agreements: a^n b^n c^n, as in "a a b b c c"."""

from hiergen.grammars.formal.anbn import agreements

TASK = agreements("abc")
