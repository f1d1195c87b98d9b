"""A chat model is shown what its template writes, and an answer never stands in a thought."""

from datetime import datetime

import pytest

import hiergen
from hiergen import InputError
from hiergen.eval.predictions.reasoning import closing_mark

pytest.importorskip("transformers")
from hiergen.huggingface.causal import Causal

from fixtures.tiny_models import plain, saved_by_character
from fixtures.two_sources import (
    ASKED,
    QUESTIONS,
    SOURCE,
    chat_template,
    choose,
    whole_text_odds,
)


@pytest.mark.parametrize(
    ("generation_prompt", "finished_turn", "before_answer"),
    [
        pytest.param("", " ", " ", id="Mistral"),
        pytest.param("A\n", "A\n<think>\n\n</think>\n\n", "A\n<think>\n\n</think>\n\n", id="Qwen3"),
        pytest.param("A<think>\n", "A", "A<think>\n\n</think>\n\n", id="R1"),
        pytest.param("A[THINK]", "A[THINK]", "A[THINK][/THINK]", id="always open"),
        pytest.param("A<think></think>", "A", "A<think></think>", id="closed already"),
        pytest.param(
            "A", "A<|channel|>final<|message|>", "A<|channel|>final<|message|>", id="gpt-oss"
        ),
    ],
)
def test_an_answer_stands_where_the_chat_template_puts_it(
    generation_prompt, finished_turn, before_answer, tmp_path
):
    template = "Think in <think> tags." + chat_template(generation_prompt, finished_turn)
    name = saved_by_character(tmp_path / "model", chat_template=template)
    wanted = whole_text_odds(name, f"Think in <think> tags.[U]{ASKED}[/U]{before_answer}")
    assert choose(name, tmp_path / "out")["log_odds"] == wanted


def test_a_thought_is_closed_though_the_template_has_no_turn_for_the_assistant(tmp_path):
    template = "User: {{ messages[0].content }}\nAssistant: <think>{{ '\\n' }}"
    name = saved_by_character(tmp_path / "model", chat_template=template)
    wanted = whole_text_odds(name, f"User: {ASKED}\nAssistant: <think>\n\n</think>\n\n")
    assert choose(name, tmp_path / "out")["log_odds"] == wanted


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("<seed:think>", "</seed:think>"),
        ("◁think▷", "◁/think▷"),
        ("<|begin_of_thought|>\n", "<|end_of_thought|>"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
    ],
)
def test_a_thought_is_closed_in_its_own_marking(start, end):
    assert closing_mark(start) == end


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (chat_template("<|channel|>analysis<|message|>", ""), "opens a thought"),
        ("{{ raise_exception('needs a system turn') }}", "needs a system turn"),
    ],
)
def test_a_chat_template_with_no_place_for_an_answer_is_refused(template, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        choose(saved_by_character(tmp_path / "model", chat_template=template), tmp_path / "out")


@pytest.mark.parametrize(
    ("generation_prompt", "endings", "exact_match"),
    [
        ("A<think>\n", ["{}", "{}"], 0),
        ("A<think>\n", ["{}", "Hm.</think>{}"], 0.5),
        ("A", ["{}", "Hm.</think>{}"], 1),
    ],
)
def test_evaluate_knows_whether_a_response_begins_inside_a_thought(
    generation_prompt, endings, exact_match, tmp_path, monkeypatch
):
    name = saved_by_character(
        tmp_path / "model", chat_template=chat_template(generation_prompt, "A")
    )
    pairs = zip(endings, QUESTIONS.values(), strict=True)
    written = [plain(name)[1].encode(ending.format(outputs[0])) for ending, outputs in pairs]
    monkeypatch.setattr(Causal, "continuations", lambda *_: written)
    assert choose(name, tmp_path / "out", by="decoding")["exact_match"] == exact_match


def test_a_chat_template_sees_the_same_date_every_day(tmp_path):
    template = "{{ strftime_now('%d %b %Y') if strftime_now is defined }}" + chat_template("A", "A")
    name = saved_by_character(tmp_path / "model", chat_template=template)
    assert plain(name)[1].apply_chat_template([{}], tokenize=False).count(str(datetime.now().year))
    assert choose(name, tmp_path / "out")["log_odds"] == whole_text_odds(
        name, f"26 Jul 2024[U]{ASKED}[/U]A"
    )


@pytest.mark.parametrize(("finished_turn", "margin"), [("A", 256), ("A<think></think>", 4096)])
def test_a_reasoning_model_has_room_to_think(finished_turn, margin, tmp_path, monkeypatch):
    name = saved_by_character(tmp_path, chat_template=chat_template("A", finished_turn))
    model = hiergen.load(name)
    model.release.context = 10_000
    asked = []
    monkeypatch.setattr(Causal, "continuations", lambda *given: asked.append(given[2]) or [[]])
    model.predict(SOURCE)
    assert asked == [(2 * len(SOURCE) + margin,)]
