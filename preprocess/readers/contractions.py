"""English contractions, which tokenisers split, writers spell out, and grammars do either with."""

import re
from collections.abc import Callable, Sequence

from hiergen.grammars.trees import Tokens

STEMS = {"can": "ca", "will": "wo", "shall": "sha"}  # before "n't"; the others keep their form
VERBS = {stem: verb for verb, stem in STEMS.items()}
REGULAR = "do does did is are was were has have had could would should may might must need ought"
NEGATED = re.compile(
    rf"(?<!\S)({'|'.join([*STEMS, *VERBS, *REGULAR.split()])}) ?(?:n ?' ?t|not)(?!\S)", re.I
)
SHORTENED = {"will": "ll", "are": "re", "have": "ve", "am": "m"}
AMBIGUOUS = {"is": "s", "has": "s", "would": "d", "had": "d"}  # so 's and 'd are never spelled out
CLITICS = SHORTENED | AMBIGUOUS
CLITIC = re.compile(
    rf"(?<!\S)(\w+)(?: ?' ?({'|'.join(CLITICS.values())})| ({'|'.join(CLITICS)}))(?!\S)", re.I
)

# Is given the words as written, the contraction's spellings, and the one to take for want of any.
Choose = Callable[[Tokens, Sequence[Tokens], Tokens], Tokens]


def respell_contractions(words: Tokens, choose: Choose) -> Tokens:
    def negated(match: re.Match[str]) -> str:
        verb = VERBS.get(match[1].lower(), match[1].lower())
        stem = STEMS.get(verb, verb)
        spellings = [f"{stem}n't", f"{stem} n't", f"{stem}n 't", f"{stem}n ' t"]
        spellings += ["cannot"] * (verb == "can") + [f"{verb} not"]
        return chosen(match[0], spellings, spellings[0])

    def with_clitic(match: re.Match[str]) -> str:
        host, clitic = match[1], (match[2] or CLITICS[match[3].lower()]).lower()
        spellings = [f"{host}'{clitic}", f"{host} '{clitic}"]
        spellings += [f"{host} {verb}" for verb, short in SHORTENED.items() if short == clitic]
        return chosen(match[0], spellings, spellings[0] if match[2] else match[0])

    def chosen(written: str, spellings: list[str], default: str) -> str:
        known = [tuple(spelling.split()) for spelling in spellings]
        return " ".join(choose(tuple(written.split()), known, tuple(default.split())))

    return tuple(CLITIC.sub(with_clitic, NEGATED.sub(negated, " ".join(words))).split())
