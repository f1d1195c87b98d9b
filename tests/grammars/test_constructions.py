"""The built-in tasks' subsets, further candidates and instructions, held to string-level oracles."""

from dataclasses import replace

import pytest

import hiergen
from hiergen import InputError
from hiergen.grammars import Tree
from hiergen.grammars.reading import Reading
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.task import name_of

from fixtures import oracles
from fixtures.files import TINY


def subsets_of_rows(task, folder, split="train"):
    """Return each row's words, with the names of the subsets that a score puts it in."""
    scored = hiergen.score(task, folder, folder / f"{split}.tgt", split=split).rows
    return [(row.source.split(), set(row.subsets.split())) for row in scored.itertuples()]


@pytest.mark.parametrize("task", ["question", "reinflection", "passive"])
def test_subsets_name_the_constructions(task, data):
    names = set(map(name_of, hiergen.load_task(task).subsets))
    found = subsets_of_rows(task, data(task, size=TINY, binaries=False))
    assert all(subsets == oracles.constructions(words) & names for words, subsets in found)
    assert set().union(*(subsets for _, subsets in found)) == names


def test_german_gaps_go_by_the_verb_frame(data):
    seen = set()
    for words, subsets in subsets_of_rows("question-de", data("question-de"), "test"):
        nominative = {"der", "ein", "mein", "dein", "ihr", "unser"}
        if words[2] == "," and words[3] != "die":
            gap = "object-gap" if words[3] == "den" else "subject-gap"
            assert subsets - {"object-rc"} == {"subject-rc", gap}
            assert gap == "object-gap" or words[4] not in nominative
            seen.add(gap)
    assert len(seen) == 2


def test_negations_subsets_tell_where_the_adverbial_clause_is(data):
    for words, subsets in subsets_of_rows("negation", data("negation", size=TINY, binaries=False)):
        conjunctions = oracles.places(words, ("because", "since"))
        assert ("adverbial-first" in subsets) == (conjunctions == [0])
        assert ("adverbial-last" in subsets) == any(conjunctions)
        main = words[oracles.neg_main(words).index("not") :]
        main = main[: min(oracles.places(main, ("because", "since", ".")))]
        assert ("object-rc" in subsets) == bool({"that", "which"} & set(main))


@pytest.mark.parametrize("task", ["question", "question-de", "negation", "reinflection", "passive"])
def test_subsets_ask_nothing_of_a_users_grammar(task):
    bare = Tree("X", ["a", Tree("Y", ["b"])])
    assert not any(subset(bare) for subset in hiergen.load_task(task).subsets)


def test_scored_subsets_are_those_present_in_the_tasks_order():
    task = hiergen.load_task("question")
    assert task.scored_subsets(["object-gap", "subject-rc"]) == ["subject-rc", "object-gap"]
    assert task.scored_subsets([]) == []


def test_a_users_subset_with_no_rows_is_left_out_of_a_score(tmp_path):
    def every_sentence(tree):
        return True

    def no_sentence(tree):
        return False

    task = hiergen.load_task(hiergen.new_task("mine", tmp_path))
    task = replace(task, subsets=[no_sentence, every_sentence])
    size = "train=20,valid=2,test=2,gen=5"
    folder = hiergen.generate(task, tmp_path / "data", size=size, binaries=False).folder
    subsets = hiergen.score(task, folder, folder / "gen.tgt").summary["subsets"]
    assert {name: subset["n"] for name, subset in subsets.items()} == {"every-sentence": 5}


def test_the_six_way_choice_is_yedetores():
    task = hiergen.load_task("question")
    words = tuple("the yak that does swim doesn't eat .".split())
    reading = Reading(task, Parser(task.load_grammar(task.grammar)).parses(words)[0])
    rests = ("swim doesn't eat", "does swim eat", "does swim doesn't eat")
    expected = [f"{aux} the yak that {rest} ?" for aux in ("does", "doesn't") for rest in rests]
    outputs = [" ".join(reading.output(rule)) for rule in task.candidate_rules("six-way")]
    assert sorted(outputs) == sorted(expected)
    assert list(map(name_of, task.candidate_rules())) == ["move-main", "move-first", "move-last"]
    with pytest.raises(InputError, match='did you mean "six-way"'):
        task.candidate_rules("sixway")
    with pytest.raises(InputError, match="candidates must name lists"):
        replace(task, candidates=[task.target])


def test_a_task_without_an_instruction_gets_one_that_does_not_tell_its_rules(tmp_path):
    task = hiergen.load_task(hiergen.new_task("mine", tmp_path))
    assert task.instruction_for() == f'Apply the transformation "{task.marker}" to the sentence.'
    assert task.instruction_for(transformed=False) == "Repeat the sentence."
