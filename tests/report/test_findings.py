"""What a report says is true of the runs."""

from random import Random

import pandas as pd
import pytest
from scipy import stats

import hiergen
from hiergen.papers.paper import papers
from hiergen.report import inference, published, tables
from hiergen.report.findings import findings
from hiergen.report.results import Results
from hiergen.report.runs import interval_over_rows

from fixtures.files import ROOT, lines, write
from fixtures.reports import COMMITTED, said, scores_of, seed, study_of, summary_of


def test_the_summary_counts_the_seeds_that_learned_and_what_each_of_them_does(tmp_path):
    found = {
        "hg_gru": [seed(x) | {"gen exact_match": x / 2} for x in (0.02, 0.04, 0.5, 0.96)],
        "mine": [seed(1.0, test=x) | {"gen exact_match": x} for x in (0.2, 0.4, 0.5)],
    }
    assert summary_of(scores_of(tmp_path, found)) == {
        "GRU": [
            "4 of 4",
            "2 of 4: matches move-first on GEN; 1 of 4: mixes move-main and move-first on GEN; "
            "1 of 4: matches move-main on GEN, but has no verdict",
            "13.5 (1.0–48.0)",
        ],
        "mine": ["0 of 3", "did not learn the task (TEST 20.0–50.0%)", "20.0–50.0†"],
    }


def test_the_summary_counts_verdicts_as_the_sweeps_table_has_them():
    runs = pd.read_csv(COMMITTED / "dose/runs.csv").query(
        "arch == 'hg_transformer' and dose == 1000"
    )
    surface = runs[runs.verdict == "surface"]
    (rule,) = set(surface.verdict_rule)
    _, behaviours, _ = summary_of(COMMITTED / "dose")["Transformer, dose 1000"]
    assert f"{len(surface)} of 3: follows the surface rule “{rule}”" in behaviours
    assert "follows the target" not in said(COMMITTED / "dose")


def test_seeds_that_did_not_learn_enter_no_median_and_no_test(tmp_path):
    """With the two failures, the GRU's median would be 90%, and 5 against 5 would differ."""
    failures = [seed(0.9, test=0.3), seed(1.0, test=0.5)]
    found = {"hg_gru": [seed(0.1), *failures], "hg_lstm": map(seed, [0.0, 0.01, 0.02, 0.03, 0.04])}
    study = study_of(scores_of(tmp_path, found))
    header, gru, _ = tables.overview(study).lines
    assert (gru[1], gru[header.index("GEN move-main")]) == ("1 of 3", "10.0")
    assert study.differences == []
    text = said(tmp_path)
    assert "GRU: 1 of 3 seeds learned the task. 2 did not (TEST 30.0–50.0%)" in text
    assert "move-main" not in text.partition("LSTM")[0]


def test_findings_say_what_falls_under_control_and_that_three_seeds_are_too_few(tmp_path):
    found = {
        "hg_gru": [seed(x, controlled=0.1) for x in (0.85, 0.9, 0.95)],
        "hg_lstm": [seed(x, controlled=x) for x in (0.2, 0.3, 0.7)],
        "mine": [seed(x, controlled=0) for x in (0.1, 0.2, 0.3)],
    }
    text = said(scores_of(tmp_path, found))
    assert "score less on GEN-controlled for GRU (from 90.0% to 10.0%)." in text
    assert "3 against 3 can never reach p < 0.05" in text
    # Of the 252 ways to deal ten seeds, 2 are as extreme, and there are 3 tests.
    assert "at least 5 on each side" in text


@pytest.mark.parametrize(("decidable", "matters"), [(20, False), (400, True)])
def test_a_gap_between_constructions_needs_enough_decidable_rows(decidable, matters, tmp_path):
    scores, part = seed(0.7), decidable / 1000
    for name, share in (("subject-gap", 0.6), ("object-gap", 0.8)):
        of_subset = {"move-main": share * part, "undecidable": 1 - part, "n": 1000}
        of_subset["rows/decidable"] = decidable
        scores |= {f"gen/{name} {metric}": value for metric, value in of_subset.items()}
    folder = scores_of(tmp_path, {"hg_gru": [scores]})
    assert ("80.0% on object-gap rows and 60.0% on subject-gap" in said(folder)) == matters
    assert tables.constructions(study_of(folder)).lines[1][2:] == ("60.0", "80.0")


def test_an_interval_over_rows_counts_the_decidable_rows_of_anybodys_file(data, tmp_path):
    """TEST's rows, among them copies, say nothing of the rules, however many there are."""
    dataset = data("question", binaries=False)
    for side in ("src", "tgt"):
        write(
            tmp_path / f"all.{side}",
            lines(dataset / f"test.{side}") + lines(dataset / f"gen.{side}")[:12],
        )
    kept = {"split": "gen", "out": tmp_path / "out"}
    hiergen.score("question", tmp_path / "all.src", tmp_path / "all.tgt", **kept)
    (run,) = study_of(tmp_path / "out").runs
    expected = stats.binomtest(12, 12).proportion_ci(method="wilson")
    assert interval_over_rows(run, ("gen", "move-main")) == pytest.approx(list(expected))


@pytest.mark.parametrize("seeds", [3, 5, 6, 10])
def test_an_interval_over_seeds_covers_the_median_of_seeds_in_two_groups(seeds):
    """Six seeds in ten lie evenly between 0% and 12%, and the rest near 100%: the median is 10%."""
    rng = Random(1)
    intervals = []
    for _ in range(1000):
        shares = [
            rng.uniform(0, 0.12) if rng.random() < 0.6 else rng.uniform(0.9, 1)
            for _ in range(seeds)
        ]
        intervals.append(inference.interval_of_median(shares))
    if seeds < 6:
        assert set(intervals) == {None}
    else:
        assert sum(low <= 0.1 <= high for low, high in intervals) >= 950


@pytest.mark.parametrize(
    ("lstm", "phrase"),
    [
        (
            [0.1, 0.2, 0.3, 0.4],
            "support the difference in GEN move-main: “GRU” is above “LSTM” by 50.0",
        ),
        ([0.1, 0.2, 0.3, 0.65], "support no difference in GEN move-main. About "),
        ([0.1], "One run cannot show that models differ: that takes at least 4 seeds"),
    ],
)
def test_findings_claim_only_the_differences_that_the_seeds_support(lstm, phrase, tmp_path):
    found = {"hg_lstm": map(seed, lstm), "hg_gru": map(seed, [0.6, 0.7, 0.8, 0.9])}
    assert phrase in said(scores_of(tmp_path, found))


def test_models_of_a_formal_language_are_compared_on_the_same_splits(tmp_path):
    def scores(near, far):
        return [{"test accuracy": 1, "gen-51-100 accuracy": near, "gen-101-150 accuracy": far}]

    found = {"hg_encoder_lstm": scores(1, 0.22), "hg_encoder_transformer": scores(0.86, 0)}
    assert summary_of(scores_of(tmp_path, found, task="anbn")) == {
        "LSTM encoder": ["1 of 1", "100.0", "22.0"],
        "Transformer encoder": ["1 of 1", "86.0", "0.0"],
    }
    assert "100.0% of GEN-51-100 and 22.0% of GEN-101-150" in said(tmp_path)


def test_rows_without_categories_and_a_prompted_models_test_score_are_not_passed_over(tmp_path):
    prompted = seed(1.0, test=0.5) | {"test transformed/exact_match": 0.97}
    scores_of(tmp_path, {"asked": [prompted], "unparsed": [{"gen exact_match": 0.25}]})
    assert "asked: It learned the task (97.0% of TEST's transformed rows)" in said(tmp_path)
    assert "the grammar does not cover its rows" in summary_of(tmp_path)["unparsed"][1]
    header, *cells = tables.overview(Results.of([tmp_path]).studies[0]).lines
    assert header[-2:] == ("TEST exact match, transformed", "GEN exact match")
    assert [row[-2:] for row in cells] == [("97.0", "–"), ("–", "25.0")]


def test_a_published_number_says_that_our_ten_seeds_are_on_other_data():
    studies = Results.of([COMMITTED / "petty-frank-2021"]).studies
    beside = [table for paper in papers() for table in published.beside(paper, studies)]
    cells = [row for table in beside for row in table.lines[1:] if row[0] == "reinflection"]
    assert cells and all("--variant" in row[3] for row in cells)
    assert "not run" not in "".join(table.text for table in beside)


def test_sigma_is_the_thesiss(tmp_path):
    """Table 5.4 has 66.7 (max=100.0, σ=47.1), which only 100, 100 and 0 give."""
    found = {"a": [{"test accuracy": 1, "gen-51-100 accuracy": x} for x in (1, 0, 1)]}
    header, _, gen = inference.statistics(study_of(scores_of(tmp_path, found, "anbn"))).lines
    cells = dict(zip(header, gen, strict=True))
    assert [cells[name] for name in ("mean", "max", "σ", "95% interval")] == [
        "66.7",
        "100.0",
        "47.1",
        "–",
    ]


def test_a_seed_with_no_test_score_is_counted_apart(tmp_path):
    untested = {"gen move-main": 1.0, "gen move-first": 0.0}
    text = said(scores_of(tmp_path, {"a": [{"test exact_match": 0.0}, untested]}))
    assert "0 of 1 seeds learned the task. 1 did not (TEST 0.0%). 1 more had no TEST score" in text


def test_a_choice_among_outputs_is_not_passed_off_as_a_whole_output():
    *_, right = summary_of(COMMITTED / "pretrained-asked")["GPT-2, by choice"]
    assert right == "78.0 by choice"
    assert "chooses the right output on 78.0%" in said(COMMITTED / "pretrained-asked")


def test_models_on_different_variants_are_said_to_be():
    both = COMMITTED / "petty-frank-2021", COMMITTED / "reinflection-mccoy"
    for study in Results.of(both).studies:
        is_said = any("different variants" in sentence for sentence in findings(study))
        assert is_said == (study.task == "reinflection")


def test_only_a_mixed_run_that_was_tested_beyond_its_mix_is_said_to_have_been():
    """The stored folder has the main scores of the same experiment, as release 758046d ran it."""
    doubt = "may have learned the task after all"
    assert doubt in said(ROOT / "tests/stored/758046d-mixed")
    assert doubt not in said(COMMITTED / "centre-embedding")
