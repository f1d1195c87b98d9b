"""The files of a report: their numbers, their formats, and what they replace."""

import csv
import re
import shutil
import subprocess

import pandas as pd
import pytest
from scipy import stats

import hiergen
from hiergen import InputError
from hiergen.report import latex, tables
from hiergen.report.markup import Percents, TextTable, markdown_text
from hiergen.report.results import Results

from fixtures.files import ROOT, lines, rows, write
from fixtures.reports import (
    COMMITTED,
    LABEL,
    NASTY,
    said,
    scores_of,
    seed,
    table,
)


def test_what_a_mean_hides_is_said_and_tabled_by_construction_and_length(report, outside, gaps):
    assert "move-main is 100.0% on subject-gap rows and 0.0% on object-gap rows" in said(outside)
    (row,) = table(report, "question-fast-constructions")
    assert (row["subject-gap"], row["object-gap"]) == ("100.0", "0.0")
    assert (
        table(report, "question-fast-by-object-gap")[-1]["GEN (object-gap) move-first"] == "100.0"
    )
    by_length = table(report, "question-fast-lengths")
    right = sum(int(row["rows"]) * float(row["move-main"]) / 100 for row in by_length)
    assert sum(int(row["rows"]) for row in by_length) == sum(gaps)
    assert right == pytest.approx(gaps[0], abs=0.1)


def test_one_model_has_an_interval_over_rows(report, gaps):
    expected = stats.binomtest(gaps[0], sum(gaps)).proportion_ci(method="wilson")
    row = next(
        r for r in table(report, "question-fast-intervals") if r["measure"] == "GEN move-main"
    )
    assert row["95% interval"] == f"{100 * expected.low:.1f}–{100 * expected.high:.1f}"


def test_a_diagnostic_that_the_rows_cannot_show_is_not_given_as_zero(report, outside, tmp_path):
    """With two auxiliaries and a relative clause on the subject, the main one is the last."""
    assert "GEN move-last" not in table(report, "question-fast")[-1]
    other = scores_of(tmp_path, {"hg_gru": [seed(0.5) | {"gen move-last": 0.25}]})
    header, *cells = tables.overview(Results.of([other, outside]).studies[0]).lines
    assert [row[header.index("GEN move-last")] for row in cells] == ["25.0", "n/a"]
    assert (
        "Where move-last agrees with move-main, an output counts for move-main"
        in (report / "tables/question-fast.md").read_text()
    )
    frame = hiergen.results(outside).query("split == 'gen' and subset == ''").set_index("metric")
    assert frame.value.isna().to_dict().items() >= {"move-last": True, "other": False}.items()


def test_tables_hold_the_right_numbers_and_account_for_every_seed(report):
    first = table(report, "question-fast")[0]
    assert (first["GEN move-main"], first["seeds that learned"]) == (
        "5.0 (0.0–10.0)",
        "2 of 4; 1 diverged",
    )
    row = table(report, "question-fast-statistics")[1]
    assert (row["mean"], row["σ"]) == ("5.0", "5.0")
    assert table(report, "question-fast-doses")[0]["above 50% from"] == "50"
    assert [(r["p"], r["corrected p"]) for r in table(report, "question-fast-differences")] == [
        ("0.3333", "0.6667"),
        ("0.3333", "0.6667"),
    ]
    drawn = {file.name for file in report.glob("figures/question-fast-doses*")}
    assert drawn == {
        f"question-fast-doses{w}.{e}" for w in ("", "-column") for e in ("pdf", "png", "tex", "csv")
    }


def test_a_figures_csv_has_each_seed_that_it_draws(report):
    points = pd.read_csv(report / "figures/question-fast.csv")
    drawn = points.query("model == 'Transformer' and metric == 'move-main' and split == 'gen'")
    assert drawn[["seed", "learned", "value"]].values.tolist() == [
        [1, True, 0],
        [2, True, 0.1],
        [3, False, 0.2],
    ]


def test_a_column_has_one_precision_and_only_all_is_100():
    cells = [[Percents("{}", [x]), Percents("{}", [0.5])] for x in (0.99995, 1, 0.5, 0.00001, 0)]
    assert TextTable("", "", ["a", "b"], cells).columns == [
        ["a", "99.99", "100.00", "50.00", "0.01", "0.00"],
        ["b", *["50.0"] * 5],
    ]


def test_a_subset_that_the_results_lack_is_refused_or_named(half, outside, report, cli):
    assert 'did you mean "object-gap"' in cli("report", outside, "--by", "objectgap", code=2).err
    assert (
        "scored before a subset was defined"
        in cli("report", half, "--by", "object-gap", code=2).err
    )
    assert "no score on object-gap rows for Transformer;" in (report / "index.html").read_text()


def test_one_command_reports_on_a_sweep_a_gpt2_and_outside_predictions(
    data, outside, tmp_path, cli
):
    pytest.importorskip("transformers")
    from fixtures.tiny_models import saved

    dataset = data("question", binaries=False)
    model = saved("gpt2", tmp_path / "gpt2", lines(dataset / "gen.tgt"))
    asked = hiergen.evaluate(
        model, dataset, tmp_path / "asked", by="choice", split=["gen"], limit=9
    )
    folders = ROOT / "tests/stored/5c83510/sweep", tmp_path / "asked", outside
    done = cli("report", *folders, "--out", tmp_path / "report")
    sweep, gpt2, theirs = table(tmp_path / "report", "question-fast")
    gen = asked["splits"]["gen"]
    assert (sweep["model"], theirs["model"]) == ("GRU", LABEL)
    assert float(gpt2["GEN move-main"]) == round(100 * gen["categories"]["move-main"], 1)
    (choice,) = table(tmp_path / "report", "question-fast-choices")
    assert float(choice["log odds"]) == round(gen["log_odds"], 2)
    for phrase in (
        "GPT-2, by choice:",
        "GRU: It did not learn",
        LABEL,
        "not all over the same ones",
    ):
        assert phrase in " ".join(done.out.split())


def test_folders_that_cannot_be_read_are_named_and_the_rest_is_reported(outside, tmp_path, cli):
    good = scores_of(tmp_path / "good", {"a": [{"test accuracy": 1}]}, task="anbn")
    bad = {
        name: shutil.copytree(outside, tmp_path / name) for name in ("unfinished", "cut", "newer")
    }
    (bad["unfinished"] / "result.json").unlink()
    write(bad["cut"] / "result.json", (outside / "result.json").read_text()[:200])
    write(bad["newer"] / "result.json", '{"format": 99}')
    write(
        scores_of(tmp_path / "torn", {}) / "results.csv", [*lines(good / "results.csv"), "anbn,a"]
    )
    (tmp_path / "empty").mkdir()
    broken = [tmp_path / "absent", *bad.values(), tmp_path / "torn", tmp_path / "empty"]
    done = cli("report", *broken, good, "--json")
    assert done.json["file"] == str(good / "report/index.html") and not broken[0].exists()
    page = (good / "report/index.html").read_text()
    for folder, warning in zip(broken, done.json["warnings"], strict=True):
        assert warning.startswith(str(folder)) and warning in done.err
        assert f">{folder.name}" in page and str(tmp_path) not in page
    assert [row["model"] for row in rows(good / "report/tables/anbn-fast.csv")] == ["a"]
    assert "does not exist" in cli("report", broken[0], code=2).err


def test_users_text_stays_text_in_csv_markdown_and_latex(report):
    errors = report / "tables/question-fast-errors"
    assert table(report, errors.name)[0]["source"] == f"'{NASTY}"
    assert "<" not in errors.with_suffix(".md").read_text()
    source = errors.with_suffix(".tex").read_text().replace(r"\allowbreak{}", "")
    assert r"\ensuremath{<}/script\ensuremath{>} 5\%\_\$x{\textasciicircum}\$" in source
    assert r"R\&D\_\ensuremath{<}1\ensuremath{>} \#2" in (report / "methods.tex").read_text()


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("[a] *", "{[}a{]} {*}"),
        ("--x", "-{}-x"),
        ("a|b", r"a{\textbar}b"),
        (r"\end{tabular}", r"{\textbackslash}end\{tabular\}"),
        ("модель", "модель"),
        ("a\ufffd\x00", "a(U+FFFD)(U+0000)"),
    ],
)
def test_latex_prints_what_it_would_otherwise_read_as_markup(text, escaped):
    assert latex.escape(text) == escaped


def test_a_table_has_one_spelling_in_csv_and_markdown(report):
    for file in report.glob("tables/*.csv"):
        in_csv = [
            [markdown_text(cell.removeprefix("'")) for cell in row]
            for row in csv.reader(lines(file))
        ]
        header, _, *body = lines(file.with_suffix(".md"))[2:]
        in_markdown = [
            [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
            for line in (header, *body)
        ]
        assert in_csv == in_markdown, file.name


def test_results_csv_alone_is_enough_and_a_users_file_is_not_replaced(tmp_path):
    scores_of(tmp_path, {"hg_transformer": [{"test exact_match": 1}]})
    (tmp_path / "report").mkdir()
    mine = write(tmp_path / "report/index.html", "mine")
    with pytest.raises(InputError, match="not written by an earlier report"):
        hiergen.report(tmp_path)
    mine.rename(mine.with_name("mine.html"))
    for _ in range(2):
        assert "1 of 1" in hiergen.report(tmp_path).read_text()
    assert (tmp_path / "report/mine.html").exists()


def run_in(folder, *words):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


@pytest.mark.latex
@pytest.mark.parametrize("source", ["mixed", "long names", "petty-frank-2021", "wang-2021"])
def test_tables_and_figures_fit_a_two_column_document(source, half, outside, tmp_path):
    """On an ACL page in Times, and in LaTeX's own wider font, with the preview's packages alone."""
    if source == "mixed":
        hiergen.report(half, outside, out=tmp_path, by=["construction", "length"])
    elif source == "long names":
        names = [
            f"{LABEL} {n} " + word * (n % 7) for n in range(20) for word in ("WM~\\{^}", "α≤ --x ")
        ]
        more = {f"split{n}": 0.99995 for n in range(7)}
        found = {name: [seed(0.5, **more)] for name in names}
        hiergen.report(scores_of(tmp_path / "in", found, task=LABEL), out=tmp_path)
    else:
        hiergen.report(COMMITTED / source, out=tmp_path)
    preview = (tmp_path / "preview.tex").read_text()
    assert all(f"{file.parent.name}/{file.stem}}}" in preview for file in tmp_path.glob("*/*.tex"))
    write(tmp_path / "wider.tex", preview.replace("times,", ""))
    for name in ("preview", "wider"):
        for program in ("pdflatex", "bibtex", "pdflatex", "pdflatex"):
            run_in(tmp_path, program, *["-interaction=nonstopmode"] * (program != "bibtex"), name)
        log = (tmp_path / f"{name}.log").read_text(errors="replace")
        assert re.findall(r"(?:Overfull|.*too large|.*undefined|.*multiply defined).*", log) == []
    fonts = run_in(tmp_path, "pdffonts", "preview.pdf").splitlines()[2:]
    assert all(font.split()[-5] == "yes" for font in fonts if "STIX" in font or "DejaVu" in font)
    assert any("STIX" in font for font in fonts)
    if source == "mixed":
        assert "R&D" in run_in(tmp_path, "pdftotext", "preview.pdf", "-")
