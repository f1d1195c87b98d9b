"""Respell English contractions, which tokenisers split and writers spell out."""

import re
from collections.abc import Callable, Sequence

from hiergen.grammars.trees import Tokens

IRREGULAR_STEMS = {"can": "ca", "will": "wo", "shall": "sha"}  # the forms before "n't"
VERB_OF_STEM = {stem: verb for verb, stem in IRREGULAR_STEMS.items()}
REGULAR_VERBS = (
    "do|does|did|is|are|was|were|has|have|had|could|would|should|may|might|must|need|ought"
)
_VERBS = "|".join([*IRREGULAR_STEMS, *VERB_OF_STEM, REGULAR_VERBS])
NEGATED_VERB = re.compile(rf"(?<!\S)({_VERBS}) ?(?:n ?' ?t|nt|not)(?!\S)", re.IGNORECASE)

UNAMBIGUOUS_CLITICS = {"will": "ll", "are": "re", "have": "ve", "am": "m"}
# 's and 'd each stand for two verbs, and so are never spelled out.
CLITICS = UNAMBIGUOUS_CLITICS | {"is": "s", "has": "s", "would": "d", "had": "d"}
_SHORT_FORMS = "|".join(CLITICS.values())
_FULL_FORMS = "|".join(CLITICS)
HOST_AND_CLITIC = re.compile(
    rf"(?<!\S)(?P<host>\w+)(?: ?' ?(?P<clitic>{_SHORT_FORMS})| (?P<verb>{_FULL_FORMS}))(?!\S)",
    re.IGNORECASE,
)

# Takes a contraction as it was written, all of its spellings, and a default. Returns the one to use.
Choose = Callable[[Tokens, Sequence[Tokens], Tokens], Tokens]


def respell_contractions(words: Tokens, choose: Choose) -> Tokens:
    """Return the words with each contraction, or its full form, spelled as `choose` decides."""

    def chosen(written: str, spellings: list[str], default: str) -> str:
        options = [tuple(spelling.split()) for spelling in spellings]
        return " ".join(choose(tuple(written.split()), options, tuple(default.split())))

    def respell_negation(match: re.Match[str]) -> str:
        spellings = _negative_spellings(match[1].lower())
        return chosen(match[0], spellings, default=spellings[0])

    def respell_clitic(match: re.Match[str]) -> str:
        if match["clitic"]:
            spellings = _clitic_spellings(match["host"], match["clitic"].lower())
            return chosen(match[0], spellings, default=spellings[0])
        spellings = _clitic_spellings(match["host"], CLITICS[match["verb"].casefold()])
        return chosen(match[0], spellings, default=match[0])

    text = NEGATED_VERB.sub(respell_negation, " ".join(words))
    text = HOST_AND_CLITIC.sub(respell_clitic, text)
    return tuple(text.split())


def join_stranded_not(words: Tokens, source: Tokens) -> Tokens:
    """Respell the formal "does the yak not eat" as "doesn't the yak eat".

    A writer who fronts "doesn't" may spell it out, and leave its "not" behind. So a "not" joins
    the first word if it stands where the source has that word's contraction.
    """
    if "not" in source or "not" not in map(str.lower, words):
        return words
    contraction = _negative_spellings(words[0].lower())[0]
    for place in range(1, len(source) - 1):
        if source[place] != contraction:
            continue
        before, _, after = source[place - 1 : place + 2]
        for position in range(2, len(words) - 1):
            is_in_its_place = words[position - 1] == before or words[position + 1] == after
            if words[position].lower() == "not" and is_in_its_place:
                return (contraction, *words[1:position], *words[position + 1 :])
    return words


def _negative_spellings(verb_or_stem: str) -> list[str]:
    """Return the ways to write a negated verb, from "doesn't" to "does not"."""
    verb = VERB_OF_STEM.get(verb_or_stem, verb_or_stem)
    stem = IRREGULAR_STEMS.get(verb, verb)
    spellings = [f"{stem}n't", f"{stem} n't", f"{stem}n 't", f"{stem}n ' t"]
    if verb == "can":
        spellings.append("cannot")
    spellings.append(f"{verb} not")
    return spellings


def _clitic_spellings(host: str, clitic: str) -> list[str]:
    """Return the ways to write a word with a clitic, from "they'll" to "they will"."""
    spellings = [f"{host}'{clitic}", f"{host} '{clitic}"]
    for verb, short_form in UNAMBIGUOUS_CLITICS.items():
        if short_form == clitic:
            spellings.append(f"{host} {verb}")
    return spellings
