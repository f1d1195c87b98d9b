"""A verdict on choices judges the chosen output whole, and excludes only what the model was offered."""

import pytest

import hiergen
from hiergen.models.hugging_face import HuggingFaceModel

from fixtures import oracles, tiny_models

SIZE = "train=500,valid=10,test=300,gen=300,gen-controlled=150,gen-deep=50"


@pytest.fixture
def choose(data, tmp_path, monkeypatch):
    """choose(rule, **options) evaluates a model that prefers the candidate which the rule writes."""
    name = tiny_models.saved_by_character(tmp_path / "model")

    def call(rule, **options):
        def figures(_, rows, candidates, alone):
            return [
                [0.0 if list(output) == rule(row) else -9.0 for output in outputs]
                for row, outputs in zip(rows, candidates, strict=True)
            ]

        monkeypatch.setattr(HuggingFaceModel, "check", lambda *_, **__: None)
        monkeypatch.setattr(HuggingFaceModel, "score", figures)
        folder = data("question", size=SIZE)
        return hiergen.evaluate(name, folder, tmp_path / "out", by="choice", **options)

    return call


def perfect(row):
    return list(row.target)


def test_the_rules_outputs_alone_cannot_exclude_every_surface_rule(choose):
    verdict = choose(perfect)["verdict"]
    assert (verdict["kind"], verdict["fit"]) == ("undecided", 1)
    assert "--candidates each-word" in verdict["text"]


def test_a_perfect_choice_among_all_the_words_gets_target(choose):
    assert choose(perfect, candidates="each-word")["verdict"]["kind"] == "target"


def test_a_surface_rule_is_named_from_choices(choose):
    def bigram(row):
        words = list(row.source)
        places = oracles.places(words, oracles.AUXILIARIES)
        place = next(place for place in places if words[place - 1] not in ("who", "that"))
        return [words[place], *words[:place], *words[place + 1 : -1], "?"]

    verdict = choose(bigram, candidates="each-word")["verdict"]
    assert verdict["kind"] == "surface"
    assert verdict["rule"] == "the first auxiliary that is not straight after a relativiser"


def test_an_ungrammatical_candidate_with_the_right_first_word_is_wrong(choose):
    def front_main_and_delete_none(row):
        return [row.target[0], *row.source[:-1], "?"]

    result = choose(front_main_and_delete_none, candidates="six-way", split="gen")
    score = result["splits"]["gen"]
    assert (score["first_word"], score["agreement"]["move-main"]) == (1, 0)
    assert result["verdict"]["kind"] == "none"
