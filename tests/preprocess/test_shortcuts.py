"""The audit names the surface rules that pass each split, and gen-controlled defeats them."""

from collections import Counter

import pytest

import hiergen

from fixtures.files import lines, write

SIZE = "train=3000,valid=10,test=300,gen=1000,gen-controlled=200"
ONE_BIT = "the first auxiliary with no relativiser since the previous auxiliary"
BIGRAM = "the first auxiliary that is not straight after a relativiser"
FAMILIES = ["constant", "position", "neighbour", "match", "landmark", "one bit"]


@pytest.fixture(scope="module")
def audit(data):
    return hiergen.audit(data("question", size=SIZE))


def test_the_audit_lists_the_known_shortcuts_simplest_first(audit, data):
    shortcuts = {each["rule"]: each for each in audit["shortcuts"]}
    assert shortcuts[ONE_BIT]["scores"]["gen"] == shortcuts[ONE_BIT]["scores"]["gen-deep"] == 1
    # The bigram rule fails just where the subject's clause has an object gap, after its own subject.
    sources = [line.split() for line in lines(data("question", size=SIZE) / "gen.src")]
    right = sum(words[3] in ("do", "does", "don't", "doesn't") for words in sources)
    assert shortcuts[BIGRAM]["scores"]["gen"] == right / len(sources)
    families = [FAMILIES.index(each["family"]) for each in audit["shortcuts"]]
    assert families == sorted(families)
    assert all(each["scores"]["train"] == 1 and each["example"] for each in audit["shortcuts"])


def test_gen_is_decisive_only_against_the_rules_that_it_defeats(audit):
    sentences = [text for text in audit["verdict"] if text.startswith("gen ")]
    assert sentences[0] == "gen is decisive against move-first, which is wrong on all 1,000 rows."
    assert sentences[1].startswith("gen is passed by") and ONE_BIT in sentences[1]


def test_gen_controlled_defeats_every_shortcut_with_balanced_answers(audit, data):
    assert max(each["scores"]["gen-controlled"] for each in audit["shortcuts"]) < 0.7
    targets = lines(data("question", size=SIZE) / "gen-controlled.tgt")
    answers = Counter(line.split()[0] for line in targets)
    assert list(answers.values()) == pytest.approx([50] * 4, rel=0.1)


def test_data_that_no_split_of_which_defeats_a_shortcut_is_warned_of(data):
    warnings = hiergen.audit(data("anaphora"))["warnings"]
    assert any('defeats the surface rule "the first noun"' in text for text in warnings)


@pytest.mark.parametrize("task", ["question", "reinflection", "negation", "anaphora", "passive"])
def test_a_strict_variant_is_ambiguous_shows_every_construction_and_has_no_shortcut(task, data):
    size = "train=4000,valid=10,test=10,gen=400"
    report = hiergen.audit(
        data(task, variant="strict", size=size, controlled=False, binaries=False)
    )
    assert report["ok"] and report["verdict"][0].startswith("Training is ambiguous")
    assert set(report["splits"]["gen"]["constructions"]) <= set(
        report["splits"]["train"]["constructions"]
    )
    assert max(each["scores"]["gen"] for each in report["shortcuts"]) < 0.85


def test_a_dose_refutes_shortcuts_in_both_audits(data):
    folder = data("anaphora", dose=50, variant="strict")
    plain = hiergen.audit(data("anaphora", variant="strict"))["shortcuts"]
    assert len(hiergen.audit(folder)["shortcuts"]) < len(plain)


def test_a_training_file_alone_shows_the_rules_that_fit_it(data):
    report = hiergen.audit("question", train=data("question", size=SIZE) / "train.src")
    assert {ONE_BIT, BIGRAM} <= {each["rule"] for each in report["shortcuts"]}


WIDE = """
from hiergen.grammars import Choice, Task, find_all, front, first_word, path
def fronted(tree, word): return front(tree, at=word)
def main(tree): return fronted(tree, path(tree, "Aux"))
def first(tree): return fronted(tree, find_all(tree, "Aux")[0])
TASK = Task("wide.cfg", target=main, rivals=[first], probe=first_word, choice=Choice("Aux", fronted))
"""


def test_a_search_over_many_categories_says_what_it_left_out(tmp_path):
    words = [f"C{n} -> " + " | ".join(f"'w{n}x{m}'" for m in range(17)) for n in range(300)]
    rules = [
        "S -> NP Aux W",
        "NP -> W | W 'that' Aux W",
        "Aux -> 'can' | 'may' | 'will'",
        "W -> " + " | ".join(f"C{n}" for n in range(300)),
    ]
    write(tmp_path / "wide.cfg", "\n".join(rules + words))
    task = write(tmp_path / "wide.py", WIDE)
    size = "train=600,valid=10,test=50,gen=100"
    folder = hiergen.generate(task, tmp_path / "data", size=size, binaries=False).folder
    sentences = hiergen.audit(folder, task=task)["verdict"]
    assert any("one-bit rules over only 24" in text and "only 250" in text for text in sentences)


@pytest.mark.parametrize(
    ("clauses", "name"),
    [
        (["'ka' Aux V", "'ko' Aux V", "'ku' Aux V N"], 'not straight after "ka" or "ko" or "ku"'),
        (
            ["Aux V 'ka'", "N V Aux V 'ko'", "Det Aux 'ku'"],
            'is straight after "ka" or "ko" or "ku"',
        ),
    ],
)
def test_words_in_one_slot_of_a_phrase_are_searched_as_one_class(clauses, name, tmp_path):
    rules = [
        "S -> NP Aux V | NP Aux V NP",
        "NP -> Det N | Det N RC",
        "RC -> " + " | ".join(clauses),
        "Det -> 'the' | 'my' | 'your'",
        "N -> 'cats' | 'dogs' | 'eels' | 'owls'",
        "V -> 'call' | 'help' | 'see' | 'watch'",
        "Aux -> 'can' | 'may' | 'will'",
    ]
    write(tmp_path / "wide.cfg", rules)
    task = write(tmp_path / "wide.py", WIDE)
    size = "train=600,valid=10,test=50,gen=100"
    folder = hiergen.generate(task, tmp_path / "data", size=size, binaries=False).folder
    shortcuts = hiergen.audit(folder, task=task)["shortcuts"]
    assert any(name in each["rule"] and each["scores"]["gen"] == 1 for each in shortcuts)
