"""The strict variants tell the target from every family of surface rule, and false verdicts are rare."""

from collections import Counter
from functools import cache
from random import Random

import pytest
import verdict_rates
from verdict_rates import TASKS, Rows

from hiergen.spreadsheets import read_csv

# For each task, the categories that a rule might look for: next to a candidate, or on the way to it.
CUES = {
    "question": ("Rel", "V"),
    "reinflection": ("Rel", "Prep"),
    "negation": ("Rel", "Conj"),
    "anaphora": ("Poss", "Prep"),
    "passive": ("Rel", "V"),
}


@cache
def strict_rows(task):
    return Rows.generate(task, "strict", size=1000, seed=1)


def first_that(test, pattern):
    passing = [index for index, place in enumerate(pattern.candidates) if test(place)]
    return passing[0] if passing else 0


def position(pattern, near, passed):
    return min(2, len(pattern.candidates) - 1) if len(pattern.candidates) > 2 else 0


def neighbour(pattern, near, passed):
    categories = ["", "", *(each.category for each in pattern.classes)]
    return first_that(lambda place: categories[place] != near, pattern) if pattern.candidates else 0


def landmark(pattern, near, passed):
    categories = [each.category for each in pattern.classes]
    return first_that(lambda place: passed in categories[:place], pattern)


def one_bit(pattern, near, passed):
    categories = [each.category for each in pattern.classes]
    own = categories[pattern.candidates[0]]

    def is_up(place):
        marks = [category for category in categories[:place] if category in (near, own)]
        return marks[-1:] == [near]

    return first_that(is_up, pattern)


def match(pattern, near, passed):
    """The last candidate that shares a tag with the first noun."""
    nouns = [each for each in pattern.classes if each.category == "N"]
    tags = set(nouns[0].tags) if nouns else set()
    sharing = [n for n, at in enumerate(pattern.candidates) if tags & set(pattern.classes[at].tags)]
    return sharing[-1] if sharing else len(pattern.candidates) - 1


@pytest.mark.parametrize("task", TASKS)
class TestOnAStrictVariant:
    def test_a_perfect_model_gets_target_with_or_without_noise(self, task):
        rows = strict_rows(task)
        noisy = [rows.noisy(rows.target, 0.03, Random(seed)) for seed in range(3)]
        assert [rows.verdict_on(picks) for picks in (rows.target, *noisy)] == ["target"] * 4

    def test_a_follower_of_each_family_is_named(self, task):
        rows = strict_rows(task)
        kinds = {}
        for family in (position, neighbour, landmark, one_bit, match):
            picks = [family(row[0].decision.pattern, *CUES[task]) for row in rows.observed]
            kinds[family.__name__] = rows.verdict_on(picks)
        # A rule is a rival where it behaves as one that the task lists.
        assert set(kinds.values()) <= {"surface", "rival"}, kinds
        assert list(kinds.values()).count("surface") >= 3, kinds

    def test_gen_defeats_every_rule_that_fits_training(self, task):
        rows = strict_rows(task)
        assert min(rule.parts.sum() for rule in rows.shortcuts) > 200


def test_no_simulated_follower_or_mixture_gets_target_on_few_rows():
    rng = Random(1)
    counts = Counter()
    for variant in (None, "strict"):
        rows = Rows.generate("question", variant, size=100, seed=1)
        counts.update(verdict_rates.verdicts_on(rows, 10, rng))
    credited = {model for model, kind in counts if kind == "target"}
    assert credited <= {"the target, with 3% noise"}


def test_the_stored_simulation_has_under_one_false_target_in_a_hundred():
    table = read_csv(verdict_rates.FILE, ("model", "target"))
    assert {row["model"] for row in table} == set(verdict_rates.MODELS)
    for row in table:
        trials = sum(int(row[kind]) for kind in verdict_rates.KINDS)
        if not row["model"].startswith("the target"):
            assert int(row["target"]) < trials / 100, row
