"""The data of --setup sentences, files of sentences alone, and tasks for minimal pairs only."""

import json

import pytest

import hiergen
from hiergen import InputError

from fixtures.files import ROOT, lines, write

SIZE = "train=300,valid=10,test=60,gen=60,gen-controlled=0,gen-deep=0"
FAULTS = ROOT / "tests/faults"
SPOILING = """
from hiergen.grammars import Task
def keep(tree): return tree
def spoil(tree): return tree.words[::-1]
TASK = Task("mine.cfg", target={target}, rivals=[{rival}])
"""
GRAMMAR = "S -> N V N '.'\nN -> 'a' | 'b' | 'c' | 'd'\nV -> 'sees' | 'likes'"


@pytest.fixture(scope="module")
def alone(data):
    return lambda task: data(task, setup="sentences", size=SIZE, binaries=False)


def exported(folder, split, tmp_path, **options):
    hiergen.export(folder, "pairs", tmp_path / "p", split=split, overwrite=True, **options)
    return [json.loads(line) for line in lines(tmp_path / "p")]


def test_training_has_the_outputs_of_the_usual_data_and_no_source(alone, data):
    usual = data("question", size=SIZE, binaries=False)
    assert lines(alone("question") / "train.tgt") == lines(usual / "train.tgt")
    assert not list(alone("question").glob("*.src"))
    assert hiergen.audit(alone("question"))["ok"]


@pytest.mark.parametrize("task", ["question", "reinflection"])
def test_the_foil_has_the_main_verb_in_the_other_number(task, alone, tmp_path):
    foils = [pair for pair in exported(alone(task), "test", tmp_path) if pair["rule"] == "foil"]
    assert len(foils) == sum(
        not line.endswith(("DECL", "PAST")) for line in lines(alone(task) / "test.base")
    )
    for pair in foils:
        sentences = (pair[key].lower()[:-1].split() for key in ("sentence_good", "sentence_bad"))
        differing = [words for words in zip(*sentences, strict=True) if len(set(words)) > 1]
        if "reads" not in pair["sentence_good"]:  # whose plural is also a good past tense
            (words,) = differing
            plural, singular = sorted(words, key=len)
            assert singular in (f"{plural}s", plural.replace("do", "does"))


def test_gen_has_no_row_whose_good_or_bad_sentence_is_also_a_past_tense(data):
    def with_read_alone(**options):
        folder = data(
            "reinflection", size=SIZE.replace("gen=60", "gen=200"), binaries=False, **options
        )
        words = [line.split() for line in lines(folder / "gen.tgt")]
        return [each for each in words if len(each) == 7 and each[5] in ("read", "reads")]

    assert with_read_alone()
    assert not with_read_alone(setup="sentences")


@pytest.mark.parametrize("task", ["question", "reinflection", "negation", "passive"])
def test_import_finds_the_base_of_each_sentence(task, alone, tmp_path):
    given = {
        split: write(tmp_path / split, lines(alone(task) / f"{split}.tgt")[:40])
        for split in ("train", "gen")
    }
    imported = hiergen.import_data(task, tmp_path / "out", binaries=False, **given)
    assert imported.record["audit_errors"] == []
    for split in given:
        sentences = lines(given[split])
        assert lines(imported.folder / f"{split}.tgt") == sentences
        bases = zip(
            sentences,
            lines(imported.folder / f"{split}.base"),
            lines(alone(task) / f"{split}.base"),
            strict=False,
        )
        # A present-tense "read" cannot be told from a past one.
        assert [
            found for sentence, found, true in bases if found != true and " read " not in sentence
        ] == []


def test_the_audit_judges_files_of_sentences_alone(tmp_path):
    file = FAULTS / "agreement-lm.txt"
    gen = hiergen.audit("reinflection", gen=file)["splits"]["gen"]
    assert (gen["agrees"]["agree-subject"], gen["agrees"]["agree-recent"]) == (2, 0)
    assert "refutes agree-recent" in hiergen.audit("reinflection", train=file)["errors"][0]
    wrong = write(
        tmp_path / "wrong",
        ["Does the yak swim?", "Does the yak that swim doesn't eat?", "Yak the."],
    )
    found = hiergen.audit("question", train=wrong, setup="sentences")
    assert "not that of move-main on 1 rows, such as wrong:2" in found["errors"][0]
    assert "wrong:3" in found["unchecked"][0]
    assert hiergen.audit("dyck", train=FAULTS / "dyck-lm.txt")["ok"]
    crossed = hiergen.audit("dyck", train=write(tmp_path / "d", ["( )", "(a (b a) b) END"]))
    assert "wrong on 1 rows, first on row 2" in crossed["errors"][0]


def test_a_gen_sentence_in_train_is_a_leak(tmp_path):
    file = FAULTS / "agreement-lm.txt"
    valid = write(tmp_path / "valid", "the yak smiles")
    folder = hiergen.import_data(
        "reinflection", tmp_path / "d", train=file, valid=valid, gen=file
    ).folder
    with pytest.raises(InputError, match=r"train.tgt:1: would let GEN into training"):
        hiergen.run(folder, "hg_lstm_lm", tmp_path / "run")


@pytest.mark.parametrize(
    ("task", "options", "message"),
    [
        ("question", {"marker": "start"}, "--marker is for rows with a source"),
        ("question", {"trees": True}, "--trees is for rows with a source"),
        ("dyck", {}, "try --setup next-symbol"),
    ],
)
def test_options_that_need_a_source_are_refused(task, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        hiergen.generate(task, tmp_path, setup="sentences", **options)


def test_the_scaffold_for_pairs_has_gen_alone(cli, tmp_path):
    module = cli("new-task", "mine", "--pairs", "--out", tmp_path, "--json").json["module"]
    dataset = hiergen.generate(module, tmp_path / "d", size="train=0,gen=40")
    assert dataset.record["sizes"] == {"gen": 40, "gen-controlled": 4}
    for pair in exported(dataset.folder, "gen", tmp_path, task=module):
        *words, verb, _ = pair["sentence_good"].rpartition(", ")[2].split()
        assert (words[1].endswith("s"), words[-1].endswith("s")) == (verb == "are", verb == "is")
        assert pair["sentence_bad"].split()[-2] == {"is": "are", "are": "is"}[verb]
    shortcuts = hiergen.audit(dataset.folder, task=module)["shortcuts"]
    assert not [
        each for each in shortcuts if each["family"] == "match"
    ]  # which would see the answer
    with pytest.raises(InputError, match="is for minimal pairs only"):
        hiergen.run(module, "hg_gru", tmp_path / "run")


def test_a_rule_that_spoils_every_sentence_makes_a_task_for_pairs(tmp_path):
    def generate(text):
        return hiergen.generate(write(tmp_path / "mine.py", text), tmp_path / "d", overwrite=True)

    write(tmp_path / "mine.cfg", GRAMMAR)
    spoiling = SPOILING.format(target="keep", rival="spoil")
    assert generate(spoiling).record["sizes"] == {"gen": 32}
    with pytest.raises(InputError, match=r"every sentence is held out .* pairs_only=True"):
        generate(SPOILING.format(target="spoil", rival="keep"))
    with pytest.raises(InputError, match="a rival must give a sentence that the grammar lacks"):
        generate(
            spoiling.replace("tree.words[::-1]", "(*tree.words[2::-1], '.')").replace(
                "])\n", "], pairs_only=True)\n"
            )
        )
