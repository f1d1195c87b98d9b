"""The tasks' rules again, on strings alone: no grammar, no parse, and nothing from hiergen."""

AUXILIARIES = {"do", "does", "don't", "doesn't", "kann", "können", "hat", "haben"}
DETERMINERS = {"the", "some", "my", "your", "our", "her"}
PREPOSITIONS = {"around", "near", "with", "upon", "by", "behind", "above", "below", "beside"}
MODALS = {"can", "may", "must", "should", "will"}
FEMALE = set("alice claire ellie grace isla kate mary olivia quinn sarah ursa willow ynez".split())
FEMALE |= set("aunt duchess girl mother princess queen sister woman".split())
IRREGULAR = {"slept": "sleep", "swam": "swim", "read": "read", "ate": "eat", "ran": "run"}


def places(words, wanted):
    return [at for at, word in enumerate(words) if word in wanted]


def fronted(words, which):
    at = places(words, AUXILIARIES)[which]
    return [words[at], *words[:at], *words[at + 1 : -1], "?"]


def move_first(words):
    return fronted(words, 0)


def move_main(words):
    """Each relative clause that opens before the main auxiliary holds one auxiliary."""
    open_clauses = 0
    for at, word in enumerate(words):
        open_clauses += word in ("who", "that") or (
            word in ("der", "den", "die") and words[at - 1] == ","
        )
        if word in AUXILIARIES and not open_clauses:
            return fronted(words, len(places(words[:at], AUXILIARIES)))
        open_clauses -= word in AUXILIARIES
    raise AssertionError(words)


def is_plural(noun):
    return noun.endswith("s") and not noun.endswith("us")


def is_past(word):
    return word in IRREGULAR or word.endswith("ed")


def present(past, plural):
    silent_e = past[-3] in "lvgsr" and past != "remembered"
    return IRREGULAR.get(past, past[:-1] if silent_e else past[:-2]) + ("" if plural else "s")


def agree_recent(words):
    output = []
    for at, word in enumerate(words):
        if at and words[at - 1] in DETERMINERS:
            plural = is_plural(word)
        output.append(present(word, plural) if is_past(word) else word)
    return output


def main_verb(words):
    open_clauses = 0
    for at, word in enumerate(words):
        if is_past(word) and not open_clauses:
            return at
        open_clauses += (word in ("who", "that")) - is_past(word)
    raise AssertionError(words)


def negated(words, modal):
    return [*words[: modal + 1], "not", *words[modal + 1 :]]


def neg_first(words):
    return negated(words, places(words, MODALS)[0])


def neg_main(words):
    """Each conjunction or relativiser claims the next modal that is still free."""
    claimed = 0
    for at, word in enumerate(words):
        if word in MODALS and not claimed:
            return negated(words, at)
        claimed += (word in ("because", "since", "that", "which")) - (word in MODALS)
    raise AssertionError(words)


def meaning(words, subject=0, antecedent=0):
    words = [word.lower() for word in words if word != "the"]
    verb = next(at for at in range(1, len(words), 2) if words[at] not in PREPOSITIONS)
    nouns = words[:verb:2]
    objects = [nouns[antecedent] if w.endswith("self") else w for w in words[verb + 1 :]]
    text = f"{words[verb][:-1]} ( {' , '.join([nouns[subject], *objects])} )"
    for at in range(1, verb, 2):
        text += f" & {words[at]} ( {words[at - 1]} , {words[at + 1]} )"
    return text.split()


def reflexive_linear(words):
    return meaning(words, antecedent=-1)


def passivised(patient, verb, agent):
    return [*patient, "were" if is_plural(patient[1]) else "was", verb, "by", *agent, "."]


def move_object(words):
    verb = main_verb(words)
    return passivised(words[verb + 1 : -1], words[verb], words[:verb])


def move_second(words):
    verb = main_verb(words)
    return passivised(words[3:verb] if verb > 2 else words[3:-1], words[verb], words[:2])


def constructions(words):
    """The subsets of `question`, `reinflection` or `passive` that a sentence of train is in."""
    verbs = [at for at, word in enumerate(words) if word in AUXILIARIES]
    verbs = verbs or [at for at, word in enumerate(words) if is_past(word)]
    clause = words[2] in ("who", "that")
    rest = set(words[verbs[clause] :])
    found = {
        "subject-rc": clause,
        "subject-pp": words[2] in PREPOSITIONS,
        "subject-gap": clause and verbs[0] == 3,
        "object-gap": clause and verbs[0] != 3,
        "object-rc": rest & {"who", "that"},
        "object-pp": rest & PREPOSITIONS,
    }
    return {name for name in found if found[name]}
