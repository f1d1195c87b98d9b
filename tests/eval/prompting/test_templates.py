"""Templates, and the prompts and harness tasks that are exported from them."""

import json
import runpy

import pytest

import hiergen
from hiergen import InputError

from fixtures.files import lines, write

pytest.importorskip("transformers")
from fixtures.tiny_models import saved_by_character
from fixtures.two_sources import ASKED, FAULTS, SOURCE, TWO_SOURCES


def exported_prompt(folder, **options):
    hiergen.export(TWO_SOURCES, "prompts", folder / "prompts.jsonl", task="question", **options)
    return json.loads(lines(folder / "prompts.jsonl")[0])["prompt"]


def test_the_default_prompt_asks_for_the_result_alone(tmp_path):
    assert exported_prompt(tmp_path) == ASKED.format(f"Write only the result. {SOURCE}")


@pytest.mark.parametrize(
    ("ending", "shown"), [("", ""), ("\n", ""), (" \n", ""), ("\n\n", "\n"), ("\r\n\r\n", "\n")]
)
def test_the_prompt_shows_where_a_template_puts_the_answer(ending, shown, tmp_path):
    name = saved_by_character(tmp_path / "model")
    template = write(tmp_path / "prompt.txt", "{source} A:" + ending)
    assert exported_prompt(tmp_path, prompt=template) == f"{SOURCE} A:{shown}"
    for by, more in {"choice": {}, "decoding": {"max_new_tokens": 1}}.items():
        options = {"task": "question", "prompt": template, "by": by, **more}
        result = hiergen.evaluate(name, TWO_SOURCES, tmp_path / by, **options)
        assert result["prompt"] == f"{SOURCE} A:{shown}"


def test_a_misspelt_slot_is_refused(tmp_path, cli):
    words = ["export", TWO_SOURCES, "--task", "question", "--format", "prompts"]
    done = cli(*words, "--prompt", FAULTS / "misspelt-slot.txt", "--out", tmp_path / "o", code=2)
    assert 'slot.txt:1: there is no slot {instructions} (did you mean "instruction"?)' in done.err


@pytest.mark.parametrize(
    "slot", ["{examples}", "{Source}", "{ instruction }", "{{instruction}}", "{answer}", "{sorce}"]
)
def test_so_is_any_other_name_in_braces(slot, tmp_path):
    with pytest.raises(InputError, match="there is no slot"):
        exported_prompt(tmp_path, prompt=write(tmp_path / "prompt.txt", slot + " {source}"))


@pytest.mark.parametrize("by", ["choice", "acceptability"])
def test_the_hint_for_the_harness_names_the_chat_template_if_there_is_a_prompt(by, tmp_path, cli):
    words = ["export", TWO_SOURCES, "--task", "question", "--format", "lm-eval", "--by", by]
    assert ("--apply_chat_template" in cli(*words, "--out", tmp_path).out) == (by == "choice")


def test_the_harness_is_told_to_choose_per_word_where_evaluate_does(tmp_path):
    options = {"task": "question", "candidates": "six-way"}
    name = hiergen.export(TWO_SOURCES, "lm-eval", tmp_path, **options)["name"]
    assert "hiergen_per_word.process_results" in (tmp_path / f"{name}.yaml").read_text()
    judge = runpy.run_path(tmp_path / "hiergen_per_word.py")["process_results"]
    row = json.loads(lines(tmp_path / f"{name}.jsonl")[0])
    assert sorted(row["words"]) == [8, 8, 8, 8, 9, 9]
    results = [(-1.0 * words, False) for words in row["words"]]
    assert judge(row, results) == {"acc": 0}  # a tie
    results[row["gold"]] = (-7.9, False)
    assert judge(row, results) == {"acc": 1}
    results[row["words"].index(9)] = (-8.1, False)
    assert judge(row, results) == {"acc": 0}
