import csv
import json
import shutil

import pytest
from conftest import ROOT, lines, write
from playwright.sync_api import sync_playwright
from scipy import stats

import hiergen
from hiergen import InputError, spreadsheets
from hiergen.eval.statistics import holm, rank_sum_p, spread, turning_dose

KEYS, SCORE_COLUMNS = ("task", "arch", "recipe", "seed"), ("split", "metric", "value")
RUN_COLUMNS = lines(ROOT / "tests/stored/format-1/sweep/runs.csv")[0].split(",")[4:]

NASTY = "=1+1 <script>alert(1)</script> 5%_$x^$"
SHARES = {
    ("hg_transformer", 0): [0.0, 0.1, 0.2],
    ("hg_transformer", 50): [0.6, 0.7, 1.0],
    ("hg_tree_gru", 0): [0.9, 0.95],
}


def write_csv(file, columns, rows):
    spreadsheets.write_csv(file, columns, (map(row.get, columns) for row in rows))


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    """Half a sweep, with one run diverged and one missing, over our task and a user's."""
    folder, runs, scores = tmp_path_factory.mktemp("sweep"), [], []
    for task, target in (("question", "move-main"), (NASTY, "<b>right</b>")):
        for (arch, dose), shares in SHARES.items():
            for seed, share in enumerate([*shares, "diverged", "missing"][:4], 1):
                labels = {"task": task, "arch": arch, "recipe": "fast", "seed": seed, "dose": dose}
                status = share if isinstance(share, str) else "done"
                facts = {
                    "status": status,
                    "selected": True,
                    "target": target,
                    "signature": "data:1",
                    "run": f"r{len(runs)}",
                    "format": 1,
                }
                runs.append(
                    labels | facts | {"options": json.dumps({"dose": dose} if dose else {})}
                )
                if status == "done":
                    found = [
                        ("test", "exact_match", 0.9 if seed == 3 else 1),
                        ("gen", "other", 1 - share),
                        ("gen", target, share),
                    ]
                    scores += [
                        labels | dict(zip(SCORE_COLUMNS, score, strict=True)) for score in found
                    ]
    write_csv(folder / "runs.csv", (*KEYS, "dose", *RUN_COLUMNS), runs)
    write_csv(folder / "results.csv", (*KEYS, *SCORE_COLUMNS, "dose"), scores)
    write_csv(
        folder / "curves.csv",
        (*KEYS, "update", *SCORE_COLUMNS, "dose"),
        (s | {"update": u} for s in scores for u in (5, 10)),
    )
    (folder / "runs/r0").mkdir(parents=True)
    example = {
        "source": NASTY,
        "target": "t",
        "prediction": "</s>",
        "correct": False,
        "category": "other",
    }
    write(folder / "runs/r0/result.json", json.dumps({"format": 1, "examples": {"gen": [example]}}))
    hiergen.report(folder)
    return folder


def table(sweep, name):
    return list(csv.DictReader(lines(sweep / f"report/tables/{name}.csv")))


def test_spread_is_the_thesiss():
    """Table 5.4 has 66.7 (max=100.0, σ=47.1), which only 100, 100 and 0 give."""
    found = spread([1, 0, 1])
    assert (found.mean, found.max, found.sigma) == pytest.approx((0.667, 1, 0.471), abs=5e-4)
    assert (found.median, found.interval, spread([0.3]).interval) == (1, (0, 1), None)


def test_rank_sum_test_is_the_exact_one_and_holm_is_holms():
    first, second = [0.1, 0.5, 0.2, 0.35, 0.05], [0.4, 0.6, 0.9, 0.3, 0.8]
    assert rank_sum_p(first, second) == pytest.approx(
        stats.mannwhitneyu(first, second, method="exact").pvalue
    )
    assert (rank_sum_p([0, 0, 0], [1, 1, 1]), rank_sum_p([0, 0], [0, 0])) == pytest.approx((0.1, 1))
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_a_model_turns_at_the_dose_from_which_it_stays_turned():
    assert turning_dose({0: 0.1, 10: 0.6, 100: 0.4, 1000: 0.9}, 0.5) == 1000
    assert turning_dose({0: 0.1, 10: 0.5}, 0.5) is None


def test_tables_hold_the_right_numbers_and_account_for_every_seed(sweep):
    first = table(sweep, "question-fast")[0]
    assert (first["GEN move-main"], first["seeds"]) == (
        "10.0 (0.0–20.0)",
        "3 (1 of them under 95% on TEST, 1 diverged)",
    )
    row = table(sweep, "question-fast-statistics")[1]
    assert (row["mean"], row["σ"], row["published"]) == ("10.0", "8.2", "0.03 (median)")
    assert table(sweep, "question-fast-statistics")[3]["published"] == ""  # the paper has no dose
    assert table(sweep, "question-fast-doses")[0]["turns hierarchical (above 50%)"] == "50"
    assert [(r["p"], r["corrected p"]) for r in table(sweep, "question-fast-differences")] == [
        ("0.1000", "0.2000"),
        ("0.2000", "0.2000"),
    ]
    assert {file.suffix for file in (sweep / "report/figures").glob("question-fast-doses.*")} == {
        ".pdf",
        ".png",
    }


def test_users_text_stays_text_in_csv_markdown_and_latex(sweep):
    errors = sweep / "report/tables/question-fast-errors"
    assert table(sweep, errors.name)[0]["source"] == f"'{NASTY}"
    assert "<" not in errors.with_suffix(".md").read_text()
    assert (
        r"\textless{}/script\textgreater{} 5\%\_\$x\textasciicircum{}\$"
        in errors.with_suffix(".tex").read_text()
    )


@pytest.mark.parametrize("width", [1280, 380])
def test_page_works_alone_in_chromium(width, sweep, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    alone, events = shutil.copy(sweep / "report/index.html", tmp_path), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=["--disable-background-networking", "--disable-component-update"],
        )
        page = browser.new_page(viewport={"width": width, "height": 800})
        for event in ("request", "dialog", "pageerror"):
            page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
        page.goto(f"file://{alone}")
        text = page.inner_text("body")
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 6
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, b").count() == 0
        browser.close()
    assert [event for event in events if not str(event).startswith("data:")] == [f"file://{alone}"]
    assert all(phrase in text for phrase in (NASTY, "is not finished", "is given gold structure"))


def test_results_csv_alone_is_enough_and_a_users_file_is_not_replaced(sweep, tmp_path):
    write(
        tmp_path / "results.csv",
        [line for line in lines(sweep / "results.csv") if "script" not in line][:7],
    )
    (tmp_path / "report").mkdir()
    mine = write(tmp_path / "report/index.html", "mine")
    with pytest.raises(InputError, match="not written by an earlier report"):
        hiergen.report(tmp_path)
    mine.rename(mine.with_name("mine.html"))
    for _ in range(2):
        assert "hg_transformer" in hiergen.report(tmp_path).read_text()
    assert (tmp_path / "report/mine.html").exists()
