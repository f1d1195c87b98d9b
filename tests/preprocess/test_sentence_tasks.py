"""Generated data, held to the string-level oracles."""

import json
from dataclasses import replace

import pytest

import hiergen

from fixtures import oracles
from fixtures.files import SMALL, lines, pairs, write

RIVALS = {
    "question": oracles.move_first,
    "question-de": oracles.move_first,
    "reinflection": oracles.agree_recent,
    "negation": oracles.neg_first,
    "anaphora": oracles.reflexive_linear,
    "passive": oracles.move_second,
}
TARGETS = {
    "question": oracles.move_main,
    "question-de": oracles.move_main,
    "negation": oracles.neg_main,
    "anaphora": oracles.meaning,
    "passive": oracles.move_object,
}
IDENTITY = {"DECL", "PAST", "POS"}


def transformed(folder, split):
    """Return the split's transformed rows without their marker, and check that the rest are copies."""
    rows = []
    for source, target in pairs(folder, split):
        if source[-1] in IDENTITY:
            assert source[:-1] == target
        elif source[-1].isupper():
            rows.append((source[:-1], target))
        else:
            rows.append((source, target))
    return rows


def sizes(folder):
    return json.loads((folder / "dataset.json").read_text())["sizes"]


@pytest.mark.parametrize("task", RIVALS)
def test_rival_is_right_in_distribution_and_wrong_on_gen(task, data):
    for split in sizes(data(task)):
        rows = transformed(data(task), split)
        rival_is_right = {RIVALS[task](source) == target for source, target in rows}
        assert rival_is_right == ({False} if split.startswith("gen") else {True})


@pytest.mark.parametrize("task", TARGETS)
def test_gold_is_the_hierarchical_output(task, data):
    for split in sizes(data(task)):
        for source, target in transformed(data(task), split):
            assert TARGETS[task](source) == target


@pytest.mark.parametrize("task", RIVALS)
def test_splits_share_no_row_and_gen_has_no_new_word(task, data):
    folder = data(task)
    tested = []
    for split in sizes(folder).keys() - {"train"}:
        tested += lines(folder / f"{split}.src")
    assert len(set(tested)) == len(tested)
    assert not set(tested) & set(lines(folder / "train.src"))
    for side in ("src", "tgt"):
        gen_words = set((folder / f"gen.{side}").read_text().split())
        train_words = set((folder / f"train.{side}").read_text().split())
        assert gen_words <= train_words
    assert hiergen.audit(folder)["ok"]


def test_question_gen_has_two_auxiliaries_of_one_number_and_opposite_polarity(data):
    for source, target in transformed(data("question"), "gen"):
        first, main = (word for word in source if word in oracles.AUXILIARIES)
        assert {first, main} in ({"do", "don't"}, {"does", "doesn't"})
        assert target[0] == main != oracles.move_first(source)[0]


def test_main_verb_agrees_with_the_subject_and_not_with_the_distractor(data):
    for split, subject in (("gen", 1), ("gen-deep", 1), ("gen-controlled", 4)):
        for source, target in transformed(data("reinflection"), split):
            verb = oracles.main_verb(source)
            assert target[verb] == oracles.present(source[verb], oracles.is_plural(source[subject]))
            assert target[verb] != oracles.agree_recent(source)[verb]


def test_reinflection_trains_on_modified_subjects_as_mccoy_does_unless_they_are_to_be_bare(data):
    def modified(folder):
        return [s for s, _ in transformed(folder, "train") if oracles.main_verb(s) > 2]

    assert not modified(data("reinflection", variant="bare-subjects"))
    default = data("reinflection")
    assert len(modified(default)) > 100
    assert all(oracles.agree_recent(s) == t for s, t in transformed(default, "train"))


def test_a_task_with_our_rules_and_its_own_grammar_draws_gen_controlled_from_that(tmp_path):
    task = replace(hiergen.load_task("question"), grammar="question-have.cfg")
    dataset = hiergen.generate(task, tmp_path / "d", size=SMALL, binaries=False)
    assert {row.target[0] for row in dataset.rows("gen-controlled")} <= {
        "has",
        "have",
        "hasn't",
        "haven't",
    }


def test_controlled_gen_defeats_the_shortcuts(data):
    for source, target in transformed(data("question"), "gen-controlled"):
        assert target[0] not in (oracles.fronted(source, 0)[0], oracles.fronted(source, -1)[0])
    for source, _ in transformed(data("reinflection"), "gen-controlled"):
        assert oracles.is_plural(source[2]) != oracles.is_plural(source[4])
    for source, target in transformed(data("negation"), "gen-controlled"):
        assert target != oracles.negated(source, oracles.places(source, oracles.MODALS)[-1])
    for _, target in transformed(data("anaphora"), "gen-controlled"):
        assert (target[2] in oracles.FEMALE) == (target[-2] in oracles.FEMALE)


@pytest.mark.parametrize(
    ("task", "nesting"), [("negation", {"because", "since"}), ("anaphora", oracles.PREPOSITIONS)]
)
def test_gen_deep_is_deeper_than_training(task, nesting, data):
    def depths(split):
        return [len(oracles.places(source, nesting)) for source, _ in pairs(data(task), split)]

    assert max(depths("train")) == 1 < min(depths("gen-deep"))


def test_anaphora_train_keeps_the_grammars_frequencies_and_question_drops_repeats(data):
    reflexives = [line for line in lines(data("anaphora") / "train.src") if line.endswith("self")]
    assert len(set(reflexives)) < len(reflexives) > 200
    assert len(set(lines(data("question") / "train.src"))) == 1500


@pytest.mark.parametrize(
    ("task", "source", "target"),
    [
        (
            "reinflection",
            "My newt near the elephants ran. PRES",
            "My newt near the elephants runs.",
        ),
        ("negation", "The bird will sing. NEG", "The bird will not sing."),
        (
            "negation",
            "The bird will sing because the cat will swim. NEG",
            "The bird will not sing because the cat will swim.",
        ),
        (
            "negation",
            "Because the cat will swim the bird will sing. NEG",
            "Because the cat will swim the bird will not sing.",
        ),
        ("anaphora", "Alice sees Bob", "SEE(ALICE, BOB)"),
        ("anaphora", "The boy by the king sees himself", "SEE(BOY, BOY) & BY(BOY, KING)"),
    ],
)
def test_the_papers_examples_are_in_the_languages(task, source, target, tmp_path):
    report = hiergen.audit(task, mixed=write(tmp_path / "f", f"{source}\t{target}"))
    split = report["splits"]["mixed"]
    target_rule = next(iter(split["agrees"]))
    assert split["unparsed"] == 0
    assert split["agrees"][target_rule] == 1


def test_same_seed_gives_the_same_bytes_and_another_does_not(data, tmp_path):
    again = hiergen.generate("question", tmp_path / "a", size=SMALL).folder
    for file in data("question").rglob("*.*"):
        assert file.read_bytes() == (again / file.relative_to(data("question"))).read_bytes()
    assert lines(data("question", seed=2) / "train.src") != lines(again / "train.src")


def test_markers_go_where_asked_and_punctuation_can_go(data):
    rows = pairs(data("question"), "gen")
    assert pairs(data("question", marker="start"), "gen") == [
        (["QUEST", *s[:-1]], t) for s, t in rows
    ]
    bare = data("question", marker="decoder", punctuation=False)
    assert pairs(bare, "gen") == [(s[:-2], ["QUEST", *t[:-1]]) for s, t in rows]
    assert hiergen.audit(bare)["splits"]["gen"]["agrees"]["move-main"] == 200


def test_dose_replaces_training_rows_and_leaves_the_rest_alone(data):
    plain = data("question")
    dosed = data("question", dose=100)
    listed = json.loads((dosed / "dataset.json").read_text())["dose_rows"]
    before = lines(plain / "train.src")
    after = lines(dosed / "train.src")
    changed = [n for n, (a, b) in enumerate(zip(before, after, strict=True), 1) if a != b]
    assert [(row["line"], row["source"]) for row in listed] == [(n, after[n - 1]) for n in changed]
    questions = transformed(dosed, "train")
    refuting = sum(oracles.move_first(source)[0] != target[0] for source, target in questions)
    assert refuting == len(listed) == 100
    for split in set(sizes(plain)) - {"train"}:
        assert lines(plain / f"{split}.src") == lines(dosed / f"{split}.src")
        assert not set(after) & set(lines(dosed / f"{split}.src"))
    report = hiergen.audit(dosed)
    assert report["ok"]
    assert "not ambiguous: 100 rows" in report["verdict"][0]


def test_too_large_a_dose_is_refused_with_the_maximum(cli, tmp_path):
    size = "train=200,valid=5,test=5,gen=5"
    done = cli(
        "generate", "negation", "--size", size, "--dose", 201, "--out", tmp_path / "d", code=2
    )
    assert "the maximum is 200" in done.err
    assert not list(tmp_path.iterdir())
