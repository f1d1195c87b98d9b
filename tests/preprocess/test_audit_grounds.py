"""An audit claims only what its rows bear out."""

import pytest

import hiergen
from hiergen import InputError

from fixtures.files import ROOT, TINY, pairs, write

FAULTS = ROOT / "tests/faults"
PLAIN = "the newt does giggle . quest\tdoes the newt giggle ?"
COPIED = "my ravens do wait . decl\tmy ravens do wait ."
HELD_OUT = "my yak that does read doesn't swim . quest\tdoesn't my yak that does read swim ?"
MOVED_FIRST = "my yak that does read doesn't swim . quest\tdoes my yak that read doesn't swim ?"
UNPARSED = "the goat does hop . quest\tdoes the goat hop ?"
QUESTIONS = """\
ROOT -> S '.'
S -> NP VP
NP -> Det N | Det N RC
RC -> 'that' Aux_inner V
VP -> Aux_main V
Det -> 'the' | 'my' | 'our'
N -> 'goat' | 'otter' | 'heron'
V -> 'hop' | 'nap'
Aux_inner -> 'may'
Aux_main -> 'can' | 'will'
"""
FEW = {"size": "train=30,valid=3,test=3,gen=40", "binaries": False}


def generated(tmp_path, grammar, task="question", **options):
    """Generate a few rows of the task from the grammar with this text."""
    file = write(tmp_path / "g.cfg", grammar)
    return hiergen.generate(task, tmp_path / "d", grammar=file, **FEW | options)


def test_a_file_of_two_tasks_is_refused_at_the_first_row_of_the_other(cli):
    error = cli("audit", "question", "--train", FAULTS / "two-tasks.tsv", code=2).err
    assert 'two-tasks.tsv:4: has "PRESENT" where the marker QUEST or DECL' in error


def test_held_out_rows_alone_do_not_show_training_to_be_ambiguous(cli):
    shown = cli("audit", "question", "--mixed", FAULTS / "only-held-out.tsv", code=1).out
    assert "Training cannot be shown to be ambiguous: no row that is not held out" in shown
    assert "Fault" not in shown and "The audit fails" in shown


@pytest.mark.parametrize(
    ("split", "rows", "cause"),
    [
        ("train", [COPIED], "no row of train is transformed"),
        ("train", [PLAIN, UNPARSED], "finds no parse, so the rules went unchecked, on 1 rows"),
        ("gen", [HELD_OUT, UNPARSED], "such as f:2"),
        ("mixed", [UNPARSED], "finds no parse"),
        ("valid", [PLAIN.replace("newt giggle ?", "<unk> giggle ?")], "symbols that are not words"),
    ],
)
def test_what_was_not_checked_fails_the_audit_but_not_the_import(
    split, rows, cause, tmp_path, caplog
):
    file = write(tmp_path / "f", rows)
    report = hiergen.audit("question", **{split: file})
    assert not report["ok"]
    assert report["errors"] == []
    assert cause in report["unchecked"][-1]
    assert "cannot be shown" in report["verdict"][0] and cause in report["verdict"][-1]
    if split != "mixed":
        made = hiergen.import_data("question", tmp_path / "d", binaries=False, **{split: file})
        assert made.record["audit_errors"] == [] and cause in caplog.text


def test_gen_is_not_called_decisive_on_wrong_gold(tmp_path):
    report = hiergen.audit("question", gen=write(tmp_path / "f", [MOVED_FIRST]))
    assert report["verdict"] == [
        "gen cannot be shown to be decisive: 1 rows have a wrong gold output."
    ]


@pytest.mark.parametrize("split", ["train", "gen", "mixed"])
def test_a_grammar_that_lacks_what_the_rules_need_is_blamed_and_not_the_gold(split):
    files = {split: FAULTS / "flat-passive.tsv", "grammar": FAULTS / "flat-passive.cfg"}
    report = hiergen.audit("passive", **files)
    lacks = 'flat-passive.cfg lacks the tag "pl" on N and the node "PP", which the rules need'
    assert not report["ok"]
    assert report["errors"] == []
    assert report["unchecked"] == [lacks]
    assert all("cannot be shown" in verdict for verdict in report["verdict"][:-1])


def test_a_task_that_borrows_our_rules_is_told_what_its_grammar_lacks(tmp_path):
    module = [
        "from dataclasses import replace",
        "from hiergen.grammars import load_task",
        f"TASK = replace(load_task('passive'), grammar={str(FAULTS / 'flat-passive.cfg')!r})",
    ]
    report = hiergen.audit(write(tmp_path / "mine.py", module), gen=FAULTS / "flat-passive.tsv")
    assert report["errors"] == []
    (cause,) = report["unchecked"]
    assert '"PP"' in cause


@pytest.mark.parametrize("node", ["RC", "Aux"])
def test_generate_names_the_node_for_want_of_which_it_fails(node, tmp_path):
    with pytest.raises(InputError, match=f'g.cfg lacks the node "{node}", which the rules need'):
        generated(tmp_path, QUESTIONS.replace(node, "Other"))


def test_a_tag_that_no_row_needs_is_only_a_warning(tmp_path, caplog):
    grammar = (FAULTS / "flat-passive.cfg").read_text().replace("Det N_P | ", "")
    grammar = grammar.replace("Prep Det N_S", "PP\nPP -> Prep NP_inner\nNP_inner -> Det N_S")
    made = generated(tmp_path, grammar, "passive", size="train=10,valid=3,test=3,gen=3")
    assert 'g.cfg lacks the tag "pl" on N, which' in caplog.text
    assert hiergen.audit(made.folder)["ok"]


@pytest.mark.parametrize(
    ("task", "rows", "stray"),
    [
        ("anbn", ["a b\t1", "x y\t1", "y x\t0"], "x"),
        ("dyck", ["( )\t1", "« »\t0"], "«"),
        ("ww", ["a b\ta b", "b a\tb <unk>"], "<unk>"),
    ],
)
def test_symbols_that_cannot_be_read_do_not_make_the_gold_wrong(task, rows, stray, tmp_path):
    report = hiergen.audit(task, valid=write(tmp_path / "f", rows))
    assert report["errors"] == []
    (cause,) = report["unchecked"]
    assert "outside the alphabet" in cause and f'"{stray}"' in cause and "f:2" in cause
    assert not report["ok"] and report["splits"]["valid"]["agrees"] == {task: 1}
    assert not any("Every gold output is right" in verdict for verdict in report["verdict"])


@pytest.mark.parametrize(("auxiliaries", "warned"), [("'can'", True), ("'can' | 'will'", False)])
def test_a_constant_answer_that_solves_gen_is_reported(auxiliaries, warned, tmp_path, caplog):
    grammar = QUESTIONS.replace("'can' | 'will'", auxiliaries)
    made = generated(tmp_path, grammar, size="train=20,valid=2,test=2,gen=36")
    warning = "gen is solved by a constant answer on 36 of 36 rows"
    assert (warning in caplog.text) == warned
    assert ("constant" in caplog.text) == warned
    assert any(warning in found for found in hiergen.audit(made.folder)["warnings"]) == warned


def test_a_probe_that_finds_the_same_everywhere_is_no_constant_answer(tmp_path, caplog):
    module = [
        "from dataclasses import replace",
        "from hiergen.grammars.natural.question import TASK, move_main",
        "def is_right(tree, output): return [output == move_main(tree).words[:-1]]",
        "TASK = replace(TASK, probe=is_right)",
    ]
    generated(tmp_path, QUESTIONS, write(tmp_path / "mine.py", module))
    assert "constant" not in caplog.text


def test_a_gen_split_of_members_alone_is_solved_by_a_constant_answer(tmp_path):
    rows = ["a b\t1", "a a b b\t1", "b a\t0", "a a\t0"]
    for kept, warned in ((2, True), (4, False)):
        warnings = hiergen.audit("anbn", gen=write(tmp_path / "f", rows[:kept]))["warnings"]
        assert any('always says "1" scores 100%' in warning for warning in warnings) == warned


@pytest.mark.parametrize("repeats", [True, False])
def test_phrasal_rules_that_repeats_make_commoner_in_train_are_reported(repeats, tmp_path, caplog):
    module = [
        "from dataclasses import replace",
        "from hiergen.grammars import load_task",
        f"TASK = replace(load_task('anaphora'), repeats={repeats})",
    ]
    options = {"size": "train=2000,valid=10,test=2000,gen=10", "controlled": False}
    task = write(tmp_path / "mine.py", module)
    names = " | ".join(f"'N{n}'" for n in range(30))
    grammar = (
        "S -> NP VP\nNP -> N_f | N_f Prep N_f\nVP -> V [2] | V N_f [2] | V Refl [1]\nPrep -> 'by'\n"
        f"Refl -> 'herself'\nV -> 'sees' | 'hears'\nN_f -> {names}"
    )
    folder = generated(tmp_path, grammar, task, **options).folder
    train = sum("by" in source for source, _ in pairs(folder, "train")) / 2000
    test = sum("by" in source for source, _ in pairs(folder, "test")) / 2000
    assert (test - train > 0.2) == repeats
    assert ("set repeats=False" in caplog.text) == repeats
    warning = f"NP -> N Prep N is in {train:.0%} of train and {test:.0%} of test"
    audited = " ".join(hiergen.audit(folder, task=task)["warnings"])
    assert (warning in caplog.text) == repeats
    assert (warning in audited) == repeats


def test_ordinary_data_gets_neither_warning(tmp_path, caplog):
    hiergen.generate("passive", tmp_path / "d", size=TINY, binaries=False)
    (warning,) = caplog.messages
    assert warning.startswith("no GEN split defeats the surface rule")


def test_control_splits_that_shrink_say_so(tmp_path, caplog):
    grammar = QUESTIONS.replace("Aux_inner V\n", "Aux_inner V | 'that' Aux_inner 'see' Object\n")
    grammar += "Object -> 'it' | 'one' RC\n"
    grammar = grammar.replace(" | 'my' | 'our'", "").replace(" | 'otter' | 'heron'", "")
    sizes = generated(tmp_path, grammar, size="train=5,valid=1,test=1").record["sizes"]
    # Two main auxiliaries, two verbs, and three ways to end the inner clause.
    assert sizes["gen-deep"] == 12 and "gen-controlled" not in sizes
    assert "only 12 rows for gen-deep, not the usual 500" in caplog.text
    assert "only 0 rows for gen-controlled" in caplog.text


def test_a_sampled_language_that_falls_short_says_so(tmp_path, caplog):
    hiergen.generate("mix", tmp_path / "d", range="3", gen_ranges="2", binaries=False)
    # 6! / (2! 2! 2!) strings have two of each symbol.
    assert "only 90 strings for gen-2, not the usual 500" in caplog.text


def test_a_mixed_file_that_leaves_a_split_empty_says_so(tmp_path, caplog):
    file = write(tmp_path / "f", [HELD_OUT])
    hiergen.import_data("question", tmp_path / "d", mixed=file, binaries=False)
    assert "gives no rows for train, valid, test" in caplog.text
