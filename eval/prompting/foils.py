"""An ungrammatical sentence to set against a row on which the rival rules give the right one."""

from collections.abc import Iterator

from hiergen.grammars.reading import Reading
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.trees import Tokens, without_punctuation


def foil_of(reading: Reading, parser: Parser) -> Tokens | None:
    """Return the output of the task's `foil`, or else the right output with two neighbours exchanged.

    Neither counts if it is the right output, or if the grammar has it.
    """
    foils = list(_with_neighbours_exchanged(reading.gold, reading.words))
    if reading.task.foil:
        foils.insert(0, reading.output(reading.task.foil))
    return next((foil for foil in foils if foil != reading.gold and not parser.count(foil)), None)


def _with_neighbours_exchanged(output: Tokens, base: Tokens) -> Iterator[Tokens]:
    """Exchange each word with the next, beginning where the output first departs from its base."""
    places = range(len(without_punctuation(output)) - 1)
    first = next((n for n in places if output[: n + 1] != base[: n + 1]), 0)
    for place in (*places[first:], *places[:first]):
        yield (*output[:place], output[place + 1], output[place], *output[place + 2 :])
