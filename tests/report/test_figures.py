"""The figures draw the right numbers, and no text in them is cut or overprinted."""

import math
from itertools import combinations

import pytest
from matplotlib.colors import to_hex

import hiergen
from hiergen import spreadsheets
from hiergen.papers.paper import papers
from hiergen.report import figures, published, tables
from hiergen.report.drawing import COLOURS
from hiergen.report.results import Results
from hiergen.report.studies import Role

from fixtures.reports import COMMITTED, KEYS, SCORE_COLUMNS, scores_of, seed, study_of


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


def test_figures_have_no_title_no_panel_for_a_rule_that_nothing_matches_and_a_colour_for_each_role(
    outside, tmp_path
):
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


def test_a_published_value_is_drawn_only_beside_its_own_recipe(tmp_path):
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
        (beside,) = (t for paper in papers() for t in published.beside(paper, studies) if t.rows)
        assert ("another experiment" in beside.caption) != bool(drawn)
        assert any(published.claims_table(paper, studies).rows for paper in papers()) == bool(drawn)


def test_a_missing_score_shades_its_whole_row_and_stands_at_no_value(tmp_path):
    found = {"hg_gru": [seed(0.3, deep=0.2)], "hg_lstm": [seed(0.4)]}
    figure = hiergen.figures(scores_of(tmp_path, found))["question-fast"]
    deep = figure.axes[-1]
    (band,) = deep.patches
    assert (band.get_x(), band.get_width(), list(deep.texts)) == (0, 1, [])
    assert [text.get_text() for text in figure.legends[0].texts] == ["no score"]


def test_a_bold_line_is_the_median_of_the_seeds_that_learned(half):
    """At a dose of 50 the seeds have 60, 70 and 100, and the last did not learn."""
    (panel,) = hiergen.figures(half)["question-fast-doses"].axes
    bold = [line.get_xydata().tolist() for line in panel.lines if line.get_linewidth() > 1]
    assert bold[1] == [[0, pytest.approx(5)], [50, pytest.approx(65)]]


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Long names that differ only in their middle, and more splits than fit side by side."""
    names = [f"a model with a long name, of kind {kind} and with a long end" for kind in "AB"]
    splits = {"controlled": 0.4, "deep": 0.3, "incomprehensibilities": 0.2}
    scores = seed(0.5, **splits) | {"gen move-first": 0.3, "gen other": 0.2}
    return scores_of(tmp_path_factory.mktemp("crowded"), dict.fromkeys(names, [scores] * 2))


def test_a_narrow_figure_has_every_panel_and_every_word_of_each_name(crowded):
    study = study_of(crowded)
    wide, narrow = (figures.plots(study, columns) for columns in (2, 1))
    measures = {point.measure for plot in narrow for point in plot.points}
    assert measures == {point.measure for plot in wide for point in plot.points}
    assert ("gen", "other") in measures and len(narrow) > 1
    assert "The other parts show" in narrow[0].caption and "GEN other" in narrow[0].caption
    for plot in narrow:
        labels = [
            " ".join(label.get_text().split()) for label in plot.figure.axes[0].get_yticklabels()
        ]
        assert labels == [condition.name for condition in study.conditions]


def boxes_of_texts(figure):
    """Each text that is drawn, with its box. An axis keeps ticks beyond its ends, which are not."""
    figure.draw_without_rendering()
    texts = [text for legend in figure.legends for text in legend.texts]
    for panel in figure.axes:
        texts += [panel.title, panel.xaxis.label, panel.yaxis.label]
        for axis, index in ((panel.xaxis, 0), (panel.yaxis, 1)):
            low, high = sorted(axis.get_view_interval())
            labels = axis.get_ticklabels()
            texts += [label for label in labels if low <= label.get_position()[index] <= high]
    return [(text.get_text(), text.get_window_extent()) for text in texts if text.get_text()]


@pytest.mark.parametrize("columns", [1, 2])
def test_no_text_overlaps_another_or_leaves_its_figure(columns, crowded, outside):
    for folder in (crowded, outside, COMMITTED / "dose", COMMITTED / "grokking-small"):
        for name, figure in hiergen.figures(folder, columns=columns).items():
            boxes = boxes_of_texts(figure)
            overlaps = [
                (a, b) for (a, one), (b, other) in combinations(boxes, 2) if one.overlaps(other)
            ]
            assert overlaps == [], name
            page = figure.bbox.padded(1)
            outside_page = [text for text, box in boxes if page.count_contains(box.corners()) < 4]
            assert outside_page == [], name


def test_the_targets_panel_is_drawn_even_if_it_is_at_zero(tmp_path):
    figure = hiergen.figures(scores_of(tmp_path, {"hg_gru": [seed(0.0, deep=0.0)]}))[
        "question-fast"
    ]
    titles = [" ".join(panel.get_title().split()) for panel in figure.axes]
    assert {"GEN move-main", "GEN-deep move-main"} < set(titles)


def test_a_dose_at_which_no_seed_learned_breaks_the_median(tmp_path):
    written = []
    for dose, test in ((200, 1), (1000, 0.5), (5000, 1)):
        for number in (1, 2):
            for measure, value in seed(1.0, test=test).items():
                written.append(("question", "a", "fast", number, *measure.split(), value, dose))
    spreadsheets.write_csv(tmp_path / "results.csv", (*KEYS, *SCORE_COLUMNS, "dose"), written)
    (panel,) = hiergen.figures(tmp_path)["question-fast-doses"].axes
    bold = [line.get_ydata() for line in panel.lines if line.get_linewidth() > 1]
    assert list(bold[1]) == pytest.approx([100, math.nan, 100], nan_ok=True)
    assert tables.doses(study_of(tmp_path)).lines[1][1:] == (
        "200: 100.0; 1000: no seed learned; 5000: 100.0",
        "5000",
        "5000",
    )
