"""What the terminal shows of scores, results and audits."""

import json
from pathlib import Path

import pytest

import hiergen
from hiergen.cli.display.datasets import print_audit
from hiergen.cli.display.results import print_evaluation, print_run
from hiergen.cli.display.scores import print_score
from hiergen.cli.outcome import Outcome, print_outcome

from fixtures.files import ROOT

STORED = ROOT / "tests/stored/758046d"


def stored_result(folder):
    return json.loads((STORED / folder / "result.json").read_text())


def cells_after(label, shown):
    """The cells of the first row of a table that has this label."""
    rows = [line.strip() for line in shown.splitlines()]
    row = next(row for row in rows if row.startswith(f"{label}  "))
    return row.removeprefix(label).split()


@pytest.fixture
def perfect_score(data):
    folder = data("question", binaries=False)
    return hiergen.score("question", folder, folder / "gen.tgt").summary


@pytest.fixture
def audit(data):
    return hiergen.audit(data("question", binaries=False))


def test_a_perfect_score_reads_as_100(perfect_score, capsys):
    print_score(perfect_score)
    shown = capsys.readouterr().out
    assert set(cells_after("exact match", shown)) == {"100.0%"}
    assert set(cells_after("move-first", shown)) == {"0.0%"}
    assert {*cells_after("BLEU", shown), *cells_after("chrF", shown)} == {"100.0"}


def test_a_nearly_perfect_score_does_not_read_as_100(perfect_score, capsys):
    print_score(perfect_score | {"exact_match": 0.9996, "bleu": 99.98, "chrf": 99.996})
    shown = capsys.readouterr().out
    assert cells_after("exact match", shown)[0] == "99.96%"
    assert cells_after("BLEU", shown)[0] == "99.98"
    assert cells_after("chrF", shown)[0] == "99.996"


def test_a_narrow_interval_keeps_its_width(perfect_score, capsys):
    print_score(perfect_score | {"intervals": {"move-main": [0.0, 0.0004]}})
    assert "for move-main: 0.0% to 0.04%" in capsys.readouterr().out


@pytest.mark.parametrize("unclear", [{}, {"unclear": 0}, {"unclear": 1200}])
def test_a_score_counts_unclear_responses_if_there_are_any(unclear, perfect_score, capsys):
    perfect_score.pop("unclear", None)
    print_score(perfect_score | unclear)
    notes = [line for line in capsys.readouterr().out.splitlines() if "two different" in line]
    if unclear.get("unclear"):
        assert notes == ["the response gave two different answers on 1,200 rows"]
    else:
        assert notes == []


def test_an_evaluation_counts_unclear_responses_if_there_are_any(capsys):
    result = stored_result("results/prompted")
    print_evaluation(result, Path("out"))
    assert "two different answers" not in capsys.readouterr().out

    result["splits"]["gen"]["unclear"] = 2
    print_evaluation(result, Path("out"))
    cells = cells_after("two different answers", capsys.readouterr().out)
    assert cells == ["2" if split == "gen" else "-" for split in result["splits"]]


def test_a_run_and_an_evaluation_show_the_same_splits_alike(capsys):
    def shown_of_splits(print_result, result):
        print_result(result, Path("out"))
        lines = capsys.readouterr().out.splitlines()
        header = next(n for n, line in enumerate(lines) if line.split() == list(result["splits"]))
        return lines[header:-1]

    run = stored_result("runs/joined")
    evaluation = run | {"model": "runs/joined", "by": "decoding"}
    shown = shown_of_splits(print_run, run)
    assert shown == shown_of_splits(print_evaluation, evaluation)
    assert "With which rule do the outputs agree?" in "".join(shown)


def test_the_warnings_of_a_results_audit_are_logged_with_its_own(caplog):
    result = {"audit_warnings": ["gen repeats 3 rows"], "warnings": ["TEST is only 10.0%"]}
    print_outcome(Outcome(result, print), as_json=True)
    assert caplog.messages == ["gen repeats 3 rows", "TEST is only 10.0%"]


def test_an_audits_shares_near_the_ends_keep_their_decimals(audit, capsys):
    audit["splits"]["train"] |= {"shares": {"identity": 0.0004}, "counting_baseline": 0.9996}
    print_audit(audit)
    shown = capsys.readouterr().out
    assert cells_after("share, identity", shown)[0] == "0.04%"
    assert cells_after("counting symbols scores", shown)[0] == "99.96%"


def test_what_an_audit_could_not_check_is_said_once_and_is_no_fault(cli):
    file = ROOT / "tests/faults/one-unparsed.tsv"
    shown = cli("audit", "question", "--test", file, code=1).out
    assert shown.count("the grammar finds no parse") == 1
    assert "Fault: test: the grammar finds no parse" not in shown
