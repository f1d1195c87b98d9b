import csv
import json
import re
import shutil
import subprocess

import pytest
from matplotlib.colors import to_hex
from playwright.sync_api import sync_playwright
from scipy import stats

import hiergen
from hiergen import InputError, spreadsheets
from hiergen.architectures import BUILT_IN
from hiergen.papers.paper import papers
from hiergen.report import inference, latex, tables, verdicts
from hiergen.report.drawing import COLOURS
from hiergen.report.findings import findings
from hiergen.report.markup import Percents, TextTable, markdown_text
from hiergen.report.methods import methods
from hiergen.report.names import model_name
from hiergen.report.references import references
from hiergen.report.results import Results
from hiergen.report.studies import Role

from fixtures.files import ROOT, lines, rows, write

KEYS, SCORE_COLUMNS = ("task", "arch", "recipe", "seed"), ("split", "metric", "value")
RUN_COLUMNS = lines(ROOT / "tests/stored/format-1/sweep/runs.csv")[0].split(",")[4:]
COMMITTED = ROOT / "experiments/results"

NASTY = "=1+1 <script>alert(1)</script> 5%_$x^$"
LABEL = "R&D_<1> #2"
SHARES = {
    ("hg_transformer", 0): [0.0, 0.1, 0.2],
    ("hg_transformer", 50): [0.6, 0.7, 1.0],
    ("hg_tree_gru", 0): [0.9, 0.95],
}


def write_csv(file, columns, rows):
    spreadsheets.write_csv(file, columns, (map(row.get, columns) for row in rows))


def scores_of(folder, found, task="question", recipe="fast"):
    """A folder with results.csv alone, from {arch: [{"split metric": value} for each seed]}."""
    written = [
        (task, arch, recipe, seed, *measure.split(), value)
        for arch, seeds in found.items()
        for seed, scores in enumerate(seeds, 1)
        for measure, value in scores.items()
    ]
    spreadsheets.write_csv(folder / "results.csv", (*KEYS, *SCORE_COLUMNS), written)
    return folder


def seed(main, test=1.0, **more):
    scores = {"test exact_match": test, "gen move-main": main, "gen move-first": 1 - main}
    return scores | {f"gen-{split} move-main": share for split, share in more.items()}


def said(*folders):
    opening, further = findings(Results.of(folders).studies[0])
    return " ".join(opening + further)


@pytest.fixture(scope="module")
def half(tmp_path_factory):
    """Half a sweep, with one run diverged and one missing, over our task and a user's."""
    folder, runs, scores = tmp_path_factory.mktemp("sweep"), [], []
    for task, target, tried in (("question", "move-main", 3), (NASTY, "<b>right</b>", 1)):
        for (arch, dose), shares in [*SHARES.items()][:tried]:
            for seed, share in enumerate([*shares, "diverged", "missing"][:4], 1):
                labels = {"task": task, "arch": arch, "recipe": "fast", "seed": seed, "dose": dose}
                status = share if isinstance(share, str) else "done"
                facts = {"status": status, "selected": True, "target": target, "format": 1}
                facts |= {"signature": "data:1", "run": f"r{len(runs)}"}
                facts["options"] = json.dumps({"dose": dose} if dose else {})
                runs.append(labels | facts)
                if status == "done":
                    found = [
                        ("test", "exact_match", 0.9 if seed == 3 else 1),
                        ("gen", "other", 1 - share),
                        ("gen", target, share),
                    ]
                    scores += [labels | dict(zip(SCORE_COLUMNS, s, strict=True)) for s in found]
    write_csv(folder / "runs.csv", (*KEYS, "dose", *RUN_COLUMNS), runs)
    write_csv(folder / "results.csv", (*KEYS, *SCORE_COLUMNS, "dose"), scores)
    write_csv(
        folder / "curves.csv",
        (*KEYS, "update", *SCORE_COLUMNS, "dose"),
        (s | {"update": u} for s in scores[:9] for u in (5, 10)),
    )
    (folder / "runs/r0").mkdir(parents=True)
    example = {"source": NASTY, "target": "t", "prediction": "</s>", "category": "other"}
    kept = json.loads((ROOT / "tests/stored/5c83510/runs/lm/result.json").read_text())
    kept |= {"splits": {}, "warnings": [], "examples": {"gen": [example | {"correct": False}]}}
    write(folder / "runs/r0/result.json", json.dumps(kept))
    return folder


def has_object_gap(words):
    """The auxiliary of "the yak that does ..." follows the relativiser; of an object gap, a noun."""
    return words[3] not in ("do", "does", "don't", "doesn't")


@pytest.fixture(scope="module")
def outside(tmp_path_factory, data):
    """The predictions of a model that is right on TEST and with a subject gap, and else linear."""
    folder, dataset = tmp_path_factory.mktemp("outside"), data("question", binaries=False)
    outputs = []
    for source, gold in zip(lines(dataset / "gen.src"), lines(dataset / "gen.tgt"), strict=True):
        words = source.split()[:-2]
        linear = " ".join([words[5], *words[:5], *words[6:], "?"])
        outputs.append(linear if has_object_gap(words) else gold)
    for split, file in (
        ("gen", write(folder / "gen.txt", outputs)),
        ("test", dataset / "test.tgt"),
    ):
        hiergen.score("question", dataset, file, split=split, out=folder / "kept", label=LABEL)
    return folder / "kept"


@pytest.fixture(scope="module")
def gaps(data):
    """The number of GEN rows with a subject gap, and with an object gap."""
    sources = map(str.split, lines(data("question", binaries=False) / "gen.src"))
    kinds = list(map(has_object_gap, sources))
    return kinds.count(False), kinds.count(True)


@pytest.fixture(scope="module")
def report(half, outside):
    return hiergen.report(half, outside, half / "absent", by=["object-gap", "length"]).parent


def table(report, name):
    return list(csv.DictReader(lines(report / f"tables/{name}.csv")))


def test_findings_say_who_learned_which_rule_and_what_falls_under_control(tmp_path):
    found = {
        "hg_gru": [seed(x, controlled=0.1) for x in (0.85, 0.9, 0.95)],
        "hg_lstm": [seed(x, controlled=x) for x in (0.2, 0.3, 0.7)],
        "mine": [seed(1.0, test=0.4, controlled=0)] * 3,
    }
    text = said(scores_of(tmp_path, found))
    for phrase in (
        "mine failed to learn the task (TEST 40.0%)",
        "GRU and LSTM learned the task (TEST 100.0%)",
        "GRU matches the target rule, move-main (90.0%); LSTM matches move-first (70.0%).",
        "fall on GEN-controlled: GRU, from 90.0% to 10.0%.",
        "hold on GEN-controlled, to within 15 points: LSTM in 1 of 3 seeds.",
        "The seeds disagree on GEN move-main for LSTM (20.0–70.0%).",
        "3 against 3 can never reach p < 0.05",
        "at least 5 on each side",  # of 252 ways to deal ten seeds, 2 are as extreme; times 3 tests
    ):
        assert phrase in text


@pytest.mark.parametrize(("rows", "matters"), [(20, False), (400, True)])
def test_a_gap_between_constructions_needs_enough_rows(rows, matters, tmp_path):
    scores = seed(0.7)
    for name, share in (("subject-gap", 0.6), ("object-gap", 0.8)):
        scores |= {f"gen/{name} move-main": share, f"gen/{name} n": rows}
    assert ("construction matters" in said(scores_of(tmp_path, {"hg_gru": [scores]}))) == matters


@pytest.mark.parametrize(
    ("lstm", "phrase"),
    [
        ([0.1, 0.2, 0.3, 0.4], "support the difference in GEN move-main: GRU over LSTM, by 50.0"),
        ([0.1, 0.2, 0.3, 0.65], "support no difference in GEN move-main. About "),
        ([0.1], "One run cannot show that models differ: that takes at least 4 seeds"),
    ],
)
def test_findings_claim_only_the_differences_that_the_seeds_support(lstm, phrase, tmp_path):
    found = {"hg_lstm": map(seed, lstm), "hg_gru": map(seed, [0.6, 0.7, 0.8, 0.9])}
    assert phrase in said(scores_of(tmp_path, found))


def test_findings_say_how_far_a_model_of_a_language_stays_right(tmp_path):
    scores = {"test accuracy": 1, "gen-51-100 accuracy": 1}
    found = {arch: [scores | {"gen-101-150 accuracy": x}] for arch, x in (("a", 1), ("b", 0.2))}
    text = said(scores_of(tmp_path, found, task="anbn"))
    assert "a keeps 95% or more on every GEN split; b falls to 20.0% on GEN-101-150." in text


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


def test_one_model_has_an_interval_over_rows(report, outside, gaps):
    expected = stats.binomtest(gaps[0], sum(gaps)).proportion_ci(method="wilson")
    row = next(
        r for r in table(report, "question-fast-intervals") if r["measure"] == "GEN move-main"
    )
    assert row["95% interval"] == f"{100 * expected.low:.1f}–{100 * expected.high:.1f}"
    assert f"interval over rows of {row['95% interval']}%" in said(outside)


def test_a_diagnostic_that_the_rows_cannot_show_is_not_given_as_zero(report, outside, tmp_path):
    """With two auxiliaries and a relative clause on the subject, the main one is the last."""
    assert "GEN move-last" not in table(report, "question-fast")[-1]
    other = scores_of(tmp_path, {"hg_gru": [seed(0.5) | {"gen move-last": 0.25}]})
    header, *cells = tables.overview(Results.of([other, outside]).studies[0]).lines
    assert [row[header.index("GEN move-last")] for row in cells] == ["25.0", "n/a"]
    assert (
        "cannot tell move-last from move-main" in (report / "tables/question-fast.md").read_text()
    )
    frame = hiergen.results(outside).query("split == 'gen' and subset == ''").set_index("metric")
    assert frame.value.isna().to_dict().items() >= {"move-last": True, "other": False}.items()


def test_tables_hold_the_right_numbers_and_account_for_every_seed(report):
    first = table(report, "question-fast")[0]
    assert (first["GEN move-main"], first["seeds"]) == (
        "10.0 (0.0–20.0)",
        "3 (1†, 1 diverged)",
    )
    row = table(report, "question-fast-statistics")[1]
    assert (row["mean"], row["σ"]) == ("10.0", "8.2")
    assert table(report, "question-fast-statistics")[3]["published"] == ""  # the paper has no dose
    assert table(report, "question-fast-doses")[0]["turns hierarchical (above 50%)"] == "50"
    assert [(r["p"], r["corrected p"]) for r in table(report, "question-fast-differences")] == [
        ("0.1000", "0.2000"),
        ("0.2000", "0.2000"),
    ]
    drawn = {file.name for file in report.glob("figures/question-fast-doses*")}
    assert drawn == {
        f"question-fast-doses{w}.{e}" for w in ("", "-column") for e in ("pdf", "png", "tex")
    }


def test_a_column_has_one_precision_and_only_all_is_100():
    cells = [[Percents("{}", [x]), Percents("{}", [0.5])] for x in (0.99995, 1, 0.5, 0.00001, 0)]
    assert TextTable("", "", ["a", "b"], cells).columns == [
        ["a", "99.99", "100.00", "50.00", "0.01", "0.00"],
        ["b", *["50.0"] * 5],
    ]


@pytest.mark.parametrize(
    ("arch", "name"),
    [
        ("hg_gru_multiplicative", "GRU, multiplicative attention"),
        ("hg_gru_location", "GRU, location attention"),
        ("hg_on_lstm", "ON-LSTM"),
        ("hg_mamba_lm", "Mamba language model"),
        ("hg_encoder_transformer_2x4", "Transformer encoder, 2 layers, 4 heads"),
        ("hg_tree_right_branching", "Tree GRU, right-branching"),
        ("hf:openai-community/gpt2", "GPT-2"),
        ("my_lstm", "my_lstm"),
    ],
)
def test_names_are_readable(arch, name):
    assert ", ".join(model_name(arch)) == name


def test_a_user_can_rename_a_model_an_option_or_a_condition(half, outside, cli):
    names = {"hg_transformer": "Ours", "dose=50": "shown 50", "hg_tree_gru": "Tree", LABEL: "Lab"}
    found = hiergen.results(half, outside, names=names).query("task == 'question'")
    assert list(found.name.unique()) == ["Ours", "Ours, shown 50", "Tree", "Lab"]
    whole = hiergen.results(half, names={"hg_transformer, dose=50": "Dosed"})
    assert "Dosed" in set(whole.name)
    assert (
        'did you mean "hg_transformer"'
        in cli("report", half, "--name", "hg_transfomer=T", code=2).err
    )
    assert "should look like" in cli("report", half, "--name", "T", code=2).err


def test_a_subset_that_the_results_lack_is_refused_or_named(half, outside, report, cli):
    assert 'did you mean "object-gap"' in cli("report", outside, "--by", "objectgap", code=2).err
    assert (
        "scored before a subset was defined"
        in cli("report", half, "--by", "object-gap", code=2).err
    )
    assert "no score on object-gap rows for Transformer;" in (report / "index.html").read_text()


def test_seeds_are_pooled_by_provenance_and_a_label_only_keeps_apart(data, tmp_path):
    one, other = data("anbn", binaries=False), data("anbn", range="2-40", binaries=False)
    for at, (dataset, label, seed) in enumerate(
        [(one, "A", 1), (one, "A", 2), (other, "A", 3), (one, "B", 4)]
    ):
        kept = {"out": tmp_path / f"r{at}", "label": label, "seed": seed}
        hiergen.score("anbn", dataset, dataset / "test.tgt", split="test", **kept)
    (study,) = Results.of([tmp_path, tmp_path / "r0"]).studies
    found = [(c.titles, [run.seed for run in c.runs]) for c in study.conditions]
    assert found == [(["A"], [1, 2]), (["A"], [3]), (["B"], [4])]
    assert len({condition.name for condition in study.conditions}) == 3


def test_no_two_conditions_share_a_name(data, tmp_path):
    dataset, scores = data("anbn", binaries=False), [{"test accuracy": 0.5}]
    sweep = scores_of(tmp_path / "s", dict.fromkeys(["mine", "hf:a/m", "hf:b/m"], scores), "anbn")
    kept = {"split": "test", "out": tmp_path / "o", "label": "mine"}
    hiergen.score("anbn", dataset, dataset / "test.tgt", **kept)
    frame = hiergen.results(sweep, tmp_path / "o")
    assert frame.condition.nunique() == frame.name.nunique() == 4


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
    for phrase in ("GPT-2 (by choice)", "GRU failed to learn", LABEL, "not all over the same ones"):
        assert phrase in " ".join(done.out.split())


def test_a_sweeps_label_names_its_missing_seeds_too(tmp_path):
    run = {
        "task": "anbn",
        "arch": "a",
        "recipe": "fast",
        "options": '{"label": "Mine"}',
        "format": 1,
    }
    runs = [run | {"seed": 1, "status": "done"}, run | {"seed": 2, "status": "missing"}]
    write_csv(tmp_path / "runs.csv", (*KEYS, *RUN_COLUMNS), runs)
    (study,) = Results.of([scores_of(tmp_path, {"a": [{"test accuracy": 1}]}, "anbn")]).studies
    assert tables.overview(study).lines[1:] == [("Mine", "1 (1 missing)", "100.0")]


def test_rows_without_categories_and_a_prompted_models_test_score_are_not_passed_over(tmp_path):
    prompted = seed(1.0, test=0.5) | {"test transformed/exact_match": 0.97}
    scores_of(tmp_path, {"asked": [prompted], "unparsed": [{"gen exact_match": 0.25}]})
    assert "asked learned the task (97.0% of TEST's transformed rows)" in said(tmp_path)
    assert "no move-main score for unparsed" in said(tmp_path)
    header, *cells = tables.overview(Results.of([tmp_path]).studies[0]).lines
    assert header[-2:] == ("TEST exact match, transformed", "GEN exact match")
    assert [row[-2:] for row in cells] == [("97.0", "–"), ("–", "25.0")]


def test_curves_are_drawn_in_per_cent_and_log_odds_in_nats(tmp_path):
    points = [
        (10, "move-main", 0.1),
        (20, "move-main", 0.9),
        (10, "log_odds", -3),
        (20, "log_odds", 2),
    ]
    written = [("question", "a", "fast", 1, at, "gen", *rest) for at, *rest in points]
    spreadsheets.write_csv(tmp_path / "curves.csv", (*KEYS, "update", *SCORE_COLUMNS), written)
    drawn = hiergen.figures(scores_of(tmp_path, {"a": [seed(0.9)]}))
    for name, expected in (("curves", [[10, 10], [20, 90]]), ("log-odds", [[10, -3], [20, 2]])):
        assert drawn[f"question-fast-{name}"].axes[0].lines[0].get_xydata().tolist() == expected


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
    for folder, warning in zip(broken, done.json["warnings"], strict=True):
        assert warning.startswith(str(folder)) and warning in done.err
        assert str(folder) in (good / "report/index.html").read_text()
    assert [row["model"] for row in rows(good / "report/tables/anbn-fast.csv")] == ["a"]
    assert "does not exist" in cli("report", broken[0], code=2).err


def test_figures_have_no_title_no_panel_of_zeros_and_a_colour_for_each_role(outside, tmp_path):
    found = {"hg_gru": [seed(0.3) | {"gen move-last": 0, "gen other": 0.001}] * 2}
    for columns, centimetres in ((1, 7.7), (2, 16)):
        (figure,) = hiergen.figures(scores_of(tmp_path, found), columns=columns).values()
        assert figure.get_figwidth() * 2.54 == pytest.approx(centimetres)
        titles = [" ".join(panel.get_title().split()) for panel in figure.axes]
        assert titles == ["TEST exact match", "GEN move-main", "GEN move-first"]
        assert not figure.get_suptitle()
    dots = [panel.collections[-1] for panel in figure.axes]
    assert [own.get_offsets()[0, 0] for own in dots] == pytest.approx([100, 30, 70])
    colours = [to_hex(own.get_edgecolor()[0]) for own in dots]
    assert colours == [COLOURS[role] for role in (Role.TEST, Role.TARGET, Role.RIVAL)]
    figure.savefig(tmp_path / "mine.pdf")
    assert (
        b"/FontFile2" in (saved := (tmp_path / "mine.pdf").read_bytes()) and b"/Type3" not in saved
    )


def test_a_published_value_is_drawn_only_beside_its_own_recipe(half, tmp_path):
    def stars(figure):
        return [
            x
            for p in figure.axes
            for line in p.lines
            if line.get_marker() == "*"
            for x in line.get_xdata()
        ]

    found = {"hg_encoder_lstm": [{"test accuracy": 0.97}] * 2}
    for recipe, drawn in (("paper", [95.3]), ("fast", [])):  # Wang's Table 5.1
        folder = scores_of(tmp_path, found, "wwr", recipe)
        assert stars(hiergen.figures(folder)[f"wwr-{recipe}"]) == drawn
        studies = Results.of([folder]).studies
        statistics = inference.statistics(studies[0])
        assert statistics.rows[0][-1] == "95.3 [a]"
        assert statistics.caption.endswith("[a] A mean") == bool(drawn)
        (beside,) = (t for paper in papers() for t in verdicts.beside(paper, studies))
        assert ("another experiment" in beside.caption) != bool(drawn)
        assert any(verdicts.verdicts(paper, studies).rows for paper in papers()) == bool(drawn)


def test_methods_come_from_the_provenance_and_cite_only_what_was_used(outside):
    (study,) = Results.of([ROOT / "tests/stored/format-2/sweep/runs"]).studies
    stored = json.loads((study.runs[0].folder / "result.json").read_text())
    paragraph = methods(study)
    for fact in (
        "generated with seed 1",
        "200 of train, 10 of valid",
        stored["signature"],
        f"GRU (additive attention, {stored['parameters']:,} parameters) (Bahdanau et al., 2016)",
        "with seed 1",
        "fast recipe (version 1): the optimiser AdamW, learning rate 0.01",
        "batches of 32",
    ):
        assert fact in paragraph.text()
    assert {work.key for work in paragraph.cited} == {
        "hiergen",
        "bahdanau2016neural",
        "vaswani2017attention",
        "paszke2019pytorch",
    }
    text = methods(Results.of([outside]).studies[0]).text()
    assert "made outside hiergen" in text and "Petty and Frank" in text and "trained" not in text


def test_evaluations_are_named_by_how_they_were_asked_and_not_by_their_splits():
    names = {c.name for c in Results.of([COMMITTED / "pretrained-asked"]).studies[0].conditions}
    assert {"GPT-2, by decoding", "GPT-2, by choice"} < names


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


def test_every_citation_of_an_architecture_is_in_the_bibliography():
    assert {key for arch in BUILT_IN.values() for key in arch.citations} <= references().keys()


@pytest.mark.parametrize("width", [1280, 380])
def test_page_works_alone_in_chromium(width, report, tmp_path):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    alone, events = shutil.copy(report / "index.html", tmp_path), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium,
            args=["--disable-background-networking", "--disable-component-update"],
        )
        page = browser.new_page(viewport={"width": width, "height": 800})
        for event in ("request", "dialog", "pageerror"):
            page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
        page.goto(f"file://{alone}")
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        text = page.inner_text("body")
        drawn = [f for f in report.glob("figures/*.png") if ("-column" in f.name) == (width < 500)]
        assert page.locator("img:visible").count() == len(drawn) > 5
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, b").count() == 0

        examples = page.locator(".examples").first
        shown = examples.locator("tbody tr:visible")
        every = shown.count()
        examples.locator("[name=construction]").select_option("object-gap")
        examples.locator("[name=split]").select_option("GEN")
        assert 0 < shown.count() < every
        assert all("move-first" in row and LABEL in row for row in shown.all_inner_texts())
        examples.locator("[name=text]").fill("no such words")
        assert (shown.count(), examples.locator("output").inner_text()) == (0, "0")
        browser.close()
    assert [event for event in events if not str(event).startswith("data:")] == [f"file://{alone}"]
    assert all(phrase in text for phrase in (NASTY, "is not finished", "does not exist"))
    assert "Gold structure is given to Tree GRU" in text


def test_results_csv_alone_is_enough_and_a_users_file_is_not_replaced(tmp_path):
    scores_of(tmp_path, {"hg_transformer": [{"test exact_match": 1}]})
    (tmp_path / "report").mkdir()
    mine = write(tmp_path / "report/index.html", "mine")
    with pytest.raises(InputError, match="not written by an earlier report"):
        hiergen.report(tmp_path)
    mine.rename(mine.with_name("mine.html"))
    for _ in range(2):
        assert "Transformer learned the task" in hiergen.report(tmp_path).read_text()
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
