"""An even number of x, then y."""

from hiergen.grammars import Language


def member(string):
    return string[-1:] == ("y",) and string.count("y") == 1 and len(string) % 2 == 1


TASK = Language(
    "even.cfg", alphabet="xy", member=member, counted=["S"], sizes=(2, 12), gen_sizes=[(13, 14)]
)
