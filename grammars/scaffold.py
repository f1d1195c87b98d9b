"""Write a small working task for a user to edit."""

import re
from pathlib import Path

from hiergen import files
from hiergen.errors import InputError

GRAMMAR = """\
# Rules see a category's base, the text before its first underscore: NP_sg is an NP.

ROOT -> S '.'
S -> NP_sg VP_sg | NP_pl VP_pl
NP_sg -> Det N_sg | Det N_sg RC_sg
NP_pl -> Det N_pl | Det N_pl RC_pl
RC_sg -> 'that' Aux_sg V_intrans
RC_pl -> 'that' Aux_pl V_intrans
VP_sg -> Aux_sg V_trans Object
VP_pl -> Aux_pl V_trans Object
Object -> Det N_sg | Det N_pl | Det N_sg RC_sg | Det N_pl RC_pl

Det -> 'the' | 'my' | 'your' | 'our' | 'his' | 'her'
N_sg -> 'baker' | 'cook' | 'doctor' | 'farmer' | 'judge' | 'nurse' | 'pilot' | 'sailor'
N_pl -> 'bakers' | 'cooks' | 'doctors' | 'farmers' | 'judges' | 'nurses' | 'pilots' | 'sailors'
Aux_sg -> 'can' | 'must' | 'will' | 'does'
Aux_pl -> 'can' | 'must' | 'will' | 'do'
V_intrans -> 'dance' | 'laugh' | 'sing' | 'wait'
V_trans -> 'call' | 'follow' | 'greet' | 'help' | 'thank' | 'visit'
"""

MODULE = '''\
"""Emphasis: does "indeed" follow the main auxiliary, or the first?

"the cook that can sing will help my judge ." -> "the cook that can sing will indeed help my judge ."
"""

from hiergen.grammars import Choice, Task, Tokens, Tree, find_all, path, substitute


def emphasise(tree: Tree, auxiliary: Tree) -> Tree:
    return substitute(tree, (auxiliary, [auxiliary, "indeed"]))


def stress_main(tree: Tree) -> Tree:
    """Stress the auxiliary of the main clause."""
    return emphasise(tree, path(tree, "S", "VP", "Aux"))


def stress_first(tree: Tree) -> Tree:
    """Stress the first auxiliary."""
    return emphasise(tree, find_all(tree, "Aux")[0])


def stress_last(tree: Tree) -> Tree:
    """Stress the last auxiliary."""
    return emphasise(tree, find_all(tree, "Aux")[-1])


# The probe picks out the part of an output that shows which rule was used. It must work on garbage.
def stressed_auxiliary(source: Tree, output: Tokens) -> str | None:
    """Return the word before "indeed"."""
    return output[output.index("indeed", 1) - 1] if "indeed" in output[1:] else None


TASK = Task(
    grammar="{name}.cfg",
    marker="STRESS",
    identity_marker="PLAIN",
    target=stress_main,
    rivals=[stress_first],  # sentences on which a rival disagrees are kept from training
    diagnostics=[stress_last],
    probe=stressed_auxiliary,
    # Each rule chooses an auxiliary. From this, hiergen searches for other rules that fit training.
    choice=Choice("Aux", output=emphasise, action="stresses"),
)
'''


PAIRS_GRAMMAR = """\
# The grammar has the grammatical sentences, and no others.
# Rules see a category's base and its tags: N_sg is an N, with the tag sg.

ROOT -> S '.' | PP ',' S '.'
S -> NP_sg VP_sg | NP_pl VP_pl
NP_sg -> Det N_sg | Det N_sg PP | Det N_sg PP PP
NP_pl -> Det N_pl | Det N_pl PP | Det N_pl PP PP
PP -> Prep Det N_sg | Prep Det N_pl
VP_sg -> Be_sg Adj
VP_pl -> Be_pl Adj

Det -> 'the' | 'my' | 'our'
N_sg -> 'baker' | 'cook' | 'doctor' | 'farmer' | 'judge' | 'nurse' | 'pilot' | 'sailor'
N_pl -> 'bakers' | 'cooks' | 'doctors' | 'farmers' | 'judges' | 'nurses' | 'pilots' | 'sailors'
Prep -> 'behind' | 'beside' | 'near' | 'with'
Be_sg -> 'is'
Be_pl -> 'are'
Adj -> 'happy' | 'late' | 'tall' | 'tired' | 'young'
"""

PAIRS_MODULE = '''\
"""Attraction: does the verb agree with its subject, or with the nearest noun?

"the cook near the judges is tall ." is good, and "the cook near the judges are tall ." is bad.
"""

from hiergen.grammars import Choice, Task, Tokens, Tree, find_all, grammatical, path, substitute


def verb(tree: Tree) -> Tree:
    return path(tree, "S", "VP", "Be")


def agree_with(tree: Tree, noun: Tree) -> Tree:
    return substitute(tree, (verb(tree), "are" if "pl" in noun.tags else "is"))


# This rule spoils a sentence. Wherever it changes one, the two make a pair.
def agree_nearest(tree: Tree) -> Tree:
    """Make the verb agree with the nearest noun."""
    return agree_with(tree, find_all(tree, "N")[-1])


# The probe picks out the part of a sentence that shows which rule was used.
def verb_form(source: Tree, output: Tokens) -> str | None:
    """Return the form of the verb."""
    return next((word for word in output if word in ("is", "are")), None)


TASK = Task(
    grammar="{name}.cfg",
    pairs_only=True,  # it has no training rows
    target=grammatical,
    rivals=[agree_nearest],
    probe=verb_form,
    # Each rule chooses a noun. From this, hiergen searches for other rules that explain a model.
    choice=Choice("N", output=agree_with, anchor=verb, action="makes the verb agree with"),
)
'''


def new_task(name: str, out: str | Path, *, pairs: bool = False) -> Path:
    """Write `out/NAME.cfg` and `out/NAME.py`, and return the path of the module.

    With `pairs`, the task is for minimal pairs only: it has a rule that spoils a sentence.
    """
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"a task's name is letters, digits, _ and -, not {name!r}")
    grammar = Path(out, f"{name}.cfg")
    module = Path(out, f"{name}.py")
    for file in (grammar, module):
        if file.exists():
            raise InputError("already exists; choose another name or folder", file)
    files.write_text(grammar, PAIRS_GRAMMAR if pairs else GRAMMAR)
    files.write_text(module, (PAIRS_MODULE if pairs else MODULE).format(name=name))
    return module
