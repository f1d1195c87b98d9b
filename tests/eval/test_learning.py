"""A model is judged to have learned the task only by TEST rows that can show it."""

import json

import pytest

import hiergen
from hiergen.results.folder import ResultFolder
from hiergen.results.listed import ListedRun

from fixtures.files import TINY, lines, write
from fixtures.reports import said

SIZE = "train=600,valid=10,test=200,gen=10"


def is_copy(source):
    return source.endswith("DECL")


def has_subject_clause(source):
    return source.split()[2] in ("that", "who")


def has_plain_subject(source):
    return source.split()[2].startswith("do")


def scored(folder, fails_on, out):
    """Keep the scores of a model that is right on TEST, except on some sources."""
    rows = zip(lines(folder / "test.src"), lines(folder / "test.tgt"), strict=True)
    outputs = ["the yak ." if fails_on(source) else target for source, target in rows]
    hiergen.score(
        "question", folder, write(out.with_suffix(".txt"), outputs), split="test", out=out
    )
    return json.loads((out / "result.json").read_text())


@pytest.mark.parametrize(
    ("mix", "is_left_out"),
    [
        ("identity=0", is_copy),
        ("identity/subject-rc=0", has_subject_clause),
        ("identity/subject-rc=0.001", has_subject_clause),
        (
            "identity/subject-rc=1",
            lambda source: is_copy(source) and not has_subject_clause(source),
        ),
        (
            "identity/subject-rc=0.5,identity/subject-pp=0.5",
            lambda source: is_copy(source) and has_plain_subject(source),
        ),
    ],
)
def test_failing_what_the_mix_left_out_is_no_failure_to_learn(mix, is_left_out, data, tmp_path):
    folder = data("question", size=SIZE, mix=mix, binaries=False)
    result = scored(folder, is_left_out, tmp_path / "good")
    test = result["splits"]["test"]
    assert test["exact_match"] < 0.95 and test["mix_match"] == 1
    assert not any("not learned" in warning for warning in result["warnings"])

    poor = scored(folder, lambda source: not is_copy(source), tmp_path / "poor")
    assert "has not learned" in poor["warnings"][0]


def test_the_report_says_that_such_a_model_learned(data, tmp_path):
    folder = data("question", size=SIZE, mix="identity=0", binaries=False)
    scored(folder, is_copy, tmp_path / "out")
    assert "It learned the task (100.0% of TEST's rows of the kinds in its mix)" in said(
        tmp_path / "out"
    )


def test_an_evaluation_goes_by_the_mix_of_the_model_and_not_of_the_rows(data, tmp_path):
    folders = {
        "mixed": data("question", size=TINY, mix="identity=0"),
        "plain": data("question", size=TINY),
    }
    for name, other in (("mixed", "plain"), ("plain", "mixed")):
        hiergen.run(folders[name], "hg_gru", tmp_path / name, width=8, max_updates=1)
        result = hiergen.evaluate(
            tmp_path / name, folders[other], tmp_path / f"{name}-asked", split="test"
        )
        assert ("mix_match" in result["splits"]["test"]) == (name == "mixed")


def test_the_one_test_row_that_offers_a_choice_says_nothing_of_learning(data, tmp_path):
    hiergen.run(data("question", size=TINY), "hg_gru", tmp_path / "run", width=8, max_updates=1)
    rows = ["the yak does swim . QUEST\tdoes the yak swim ?"] * 9
    # Its gold output is no rule's, so whichever the model chooses is wrong.
    rows.append("the yak that does swim doesn't eat . QUEST\tthe yak ?")
    file = write(tmp_path / "test.tsv", rows)
    result = hiergen.evaluate(tmp_path / "run", file, tmp_path / "out", by="choice")
    test = result["splits"]["test"]
    assert (test["n"], test["unasked"], test["exact_match"]) == (1, 9, 0)
    assert not any("not learned" in warning for warning in result["warnings"])
    folder = ResultFolder(tmp_path / "out")
    assert ListedRun.of(folder.result(), folder).tested is None
