"""What is worked out once for a frame is what the task's functions give on each whole tree."""

from dataclasses import replace
from functools import wraps
from random import Random

import pytest

import hiergen
from hiergen.grammars import Task, structural, task_names
from hiergen.grammars.frames import FilledFrame, tree_of
from hiergen.grammars.natural import question
from hiergen.grammars.reading import Reading
from hiergen.grammars.shortcuts.decisions import decision_of
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.syntax.sampler import Sampler

from fixtures.files import write

TASKS = {name: hiergen.load_task(name) for name in task_names()}
VARIANTS = {
    f"{name} {variant}": replace(task, **changes)
    for name, task in TASKS.items()
    if isinstance(task, Task)
    for variant, changes in {"": {}, **task.variants}.items()
    if changes or not variant
}


def conditions_of(task):
    return [each for each in (task.holdout, task.narrow, task.controlled, *task.subsets) if each]


def findings(reading):
    task = reading.task
    outputs = [reading.output(rule) for rule in (*task.rules, *task.further_rules)]
    return (
        outputs,
        [reading.meets(condition) for condition in conditions_of(task)],
        [reading.answer_in(output) for output in outputs],
        decision_of(reading),
    )


@pytest.mark.parametrize("name", VARIANTS)
def test_a_frame_gives_what_the_whole_tree_gives(name):
    task = VARIANTS[name]
    grammar = task.load_grammar(task.grammar)
    sampler, parser = Sampler(grammar, task.max_depth), Parser(grammar)
    rng, same_rng = Random(1), Random(1)
    shared = 0
    for _ in range(200):
        drawn, tree = sampler.draw(rng), sampler.sample(same_rng)
        assert tree_of(drawn) == tree
        parsed = parser.filled_frames(tree.words)[parser.parses(tree.words).index(tree)]
        expected = findings(Reading(task, tree))
        assert findings(Reading(task, drawn)) == expected
        assert findings(Reading(task, parsed)) == expected
        shared += isinstance(drawn, FilledFrame)
    assert shared >= 10


def test_every_structural_function_is_among_those_tried_above():
    tried = set()
    for task in VARIANTS.values():
        tried.update(task.rules, task.further_rules, conditions_of(task))
        tried.update([task.probe, task.choice.output, task.choice.anchor])
    listed = [*structural.RULES, *structural.CONDITIONS, *structural.OUTPUTS_OF_CHOICES]
    assert tried.issuperset([*listed, *structural.ANCHORS, question.first_word])


def test_a_users_rule_that_looks_at_words_sees_every_sentence(tmp_path):
    @wraps(question.move_main)
    def shout_at_yaks(tree):
        words = question.move_main(tree).words
        return [*words[:-1], "!"] if "yak" in words else words

    task = replace(TASKS["question"], target=shout_at_yaks, rivals=[], diagnostics=[], choice=None)
    size = "train=2000,valid=10,test=10,gen=10"
    rows = hiergen.generate(task, tmp_path / "d", size=size, binaries=False).rows("train")
    questions = [row for row in rows if row.transformed]
    assert {("yak" in row.source, row.target[-1]) for row in questions} == {
        (True, "!"),
        (False, "?"),
    }


def test_punctuation_and_words_beside_a_symbol_belong_to_the_frame(tmp_path):
    rules = ["S -> N 'who' Aux P | N 'that' Aux P", "N -> 'a' | 'b'", "Aux -> 'do'"]
    file = write(tmp_path / "g.cfg", [*rules, "P -> '.' | '?' | '!'"])
    task = TASKS["question"]
    task = replace(task, target=question.move_first, rivals=[], diagnostics=[])
    grammar = task.load_grammar(file)
    sampler, parser, rng = Sampler(grammar, 1), Parser(grammar), Random(1)
    for _ in range(100):
        drawn = sampler.draw(rng)
        noun, relativiser, _, mark = drawn.words
        kept = ["!"] if mark == "!" else []
        for parse in (drawn, *parser.filled_frames(drawn.words)):
            reading = Reading(task, parse)
            assert reading.gold == ("do", noun, relativiser, *kept, "?")
            assert decision_of(reading).pattern.classes[1].words == (relativiser,)
