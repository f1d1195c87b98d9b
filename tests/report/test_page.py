"""The page, as a reader meets it in a browser."""

import shutil
from pathlib import Path
from urllib.parse import unquote

import pytest
from playwright.sync_api import expect, sync_playwright

import hiergen
from hiergen.report import summary

from fixtures.reports import LABEL, NASTY, scores_of, study_of

WIDE, MIDDLE, NARROW = 1280, 800, 380
# Each line of text that is shown, with its box. Example rows scroll within a box of their own.
BOXES_OF_TEXT = """() => {
  const boxes = [], walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const node = walker.currentNode, parent = node.parentElement, range = document.createRange();
    if (!node.data.trim() || !parent.checkVisibility() || parent.closest(".rows, select")) continue;
    range.selectNodeContents(node);
    for (const box of range.getClientRects())
      if (box.width > 6) boxes.push([box.top, box.bottom, box.left, box.right, node.data.trim()]);
  }
  return boxes;
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update"]
        launched = playwright.chromium.launch(executable_path=chromium, args=flags)
        yield launched
        launched.close()


def opened(browser, file, width=WIDE):
    """The page, with all that is folded away unfolded."""
    page = browser.new_page(viewport={"width": width, "height": 800})
    page.goto(file.as_uri())
    page.evaluate("document.querySelectorAll('main details').forEach(each => each.open = true)")
    return page


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_the_page_works_alone_and_shows_a_users_text_as_text(width, browser, report, tmp_path):
    alone, events = Path(shutil.copy(report / "index.html", tmp_path)), []
    page = opened(browser, alone, width)
    for event in ("request", "dialog", "pageerror"):
        page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
    page.reload()
    page.evaluate("document.querySelectorAll('main details').forEach(each => each.open = true)")
    drawn = [f for f in report.glob("figures/*.png") if ("-column" in f.name) == (width == NARROW)]
    assert page.locator("img:visible").count() == len(drawn) > 5
    assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
    assert page.locator("main script, b").count() == 0
    assert NASTY in page.inner_text("main")
    assert [event for event in events if not str(event).startswith("data:")] == [alone.as_uri()]


@pytest.mark.parametrize("width", [WIDE, MIDDLE, NARROW])
def test_no_text_is_cut_off_or_overlaps_other_text(width, browser, report):
    page = opened(browser, report / "index.html", width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    boxes = sorted(page.evaluate(BOXES_OF_TEXT))
    assert len(boxes) > 500
    assert [text for _, _, left, right, text in boxes if left < 0 or right > width] == []
    overlaps = []
    for index, (_, bottom, left, right, text) in enumerate(boxes):
        for top, _, other_left, other_right, other in boxes[index + 1 :]:
            if top > bottom - 3:
                break
            if min(right, other_right) - max(left, other_left) > 1:
                overlaps.append((text, other, top))
    assert overlaps == []


def test_every_link_leads_somewhere_and_every_figure_and_table_has_its_files(browser, report):
    page = opened(browser, report / "index.html")
    links = set(
        map(unquote, page.eval_on_selector_all("a", "all => all.map(a => a.getAttribute('href'))"))
    )
    anchors = {link for link in links if link.startswith("#")}
    assert anchors and all(page.locator(anchor).count() == 1 for anchor in anchors)
    written = {str(file.relative_to(report)) for file in report.rglob("*.*")}
    assert links - anchors == written - {"index.html", "report.json"}


@pytest.mark.parametrize("width", [WIDE, NARROW])
def test_the_contents_stay_within_reach(width, browser, report):
    page = opened(browser, report / "index.html", width)
    page.evaluate("scrollTo(0, document.body.scrollHeight / 2)")
    assert page.locator("nav summary").bounding_box()["y"] == 0
    if width == NARROW:
        page.click("nav summary")
    page.click("nav a[href='#task-1']")
    heading, contents = (
        page.locator("#task-1 h2").bounding_box(),
        page.locator("nav").bounding_box(),
    )
    assert 0 <= heading["y"] < 100
    assert heading["y"] >= contents["height"] or heading["x"] >= contents["width"]


def test_a_task_opens_with_an_example_a_summary_and_its_terms(browser, report):
    page = browser.new_page()
    page.goto((report / "index.html").as_uri())
    source, main, first, _ = page.locator("#task-1 .example .sentence").all_inner_texts()
    auxiliaries = [word for word in source.split() if word in ("do", "does", "don't", "doesn't")]
    assert [first.split()[0], main.split()[0]] == auxiliaries
    summary_table = page.locator(".summary table").first
    assert summary_table.locator("tbody th").all_inner_texts() == [
        "Transformer",
        "Transformer, dose 50",
        "Tree GRU",
        LABEL,
    ]
    explained = page.locator(".terms dt:visible").all_inner_texts()
    assert {"target", "rival", "seed", "learned", "TEST", "GEN", "dose"} <= set(explained)
    assert len(set(explained)) == len(explained)


def test_the_page_says_what_it_lacks_and_what_was_warned_of_but_no_path(browser, report, half):
    text = opened(browser, report / "index.html").inner_text("main")
    for phrase in (
        "absent: does not exist",
        "no example rows for Transformer, dose 50; and Tree GRU",
        "no GEN scores by construction for Transformer;",
        "no scores by length for Transformer;",
        "gen is also solved by move-last",
        "given the gold tree of the source, of the output or of both, even on TEST and GEN: Tree GRU",
    ):
        assert phrase in text
    for file in report.rglob("*.*"):
        assert str(half.parent).encode() not in file.read_bytes(), file.name


def test_the_example_filter_can_be_cleared_and_agrees_with_its_rows_after_back(browser, report):
    page = opened(browser, report / "index.html")
    examples = page.locator(".examples").first
    shown = examples.locator("li:not([hidden])")
    every = shown.count()
    examples.locator("[name=construction]").select_option("object-gap")
    examples.locator("[name=split]").select_option("GEN")
    assert 0 < shown.count() < every
    assert all("move-first" in row and LABEL in row for row in shown.all_inner_texts())
    examples.locator("[name=text]").fill("no such words")
    assert (shown.count(), examples.locator(".shown").inner_text()) == (0, "0")
    examples.get_by_text("Clear").click()
    expect(shown).to_have_count(every)

    examples.locator("[name=split]").select_option("TEST")
    of_test = shown.count()
    page.goto("about:blank")
    page.go_back()
    chosen = examples.locator("[name=split]").input_value()
    expect(shown).to_have_count({"TEST": of_test, "": every}[chosen])
    expect(examples.locator(".shown")).to_have_text(str(shown.count()))


def test_a_long_summary_shows_its_first_rows_until_it_is_asked_for_all(browser, tmp_path):
    found = {f"model {number}": [{"test accuracy": 1}] for number in range(25)}
    page = opened(browser, hiergen.report(scores_of(tmp_path, found, "anbn")))
    shown = page.locator(".summary tbody tr:visible")
    assert shown.count() == summary.MOST_ROWS
    page.get_by_text("Show all 25 models").click()
    assert shown.count() == 25


def test_a_users_task_is_introduced_without_its_module(swap, tmp_path):
    module = shutil.copytree(swap, tmp_path / "swap") / "swap.py"
    hiergen.score(module, swap / "data", swap / "data/gen.tgt", out=tmp_path / "out")
    module.unlink()
    outline = study_of(tmp_path / "out").outline
    (rule,) = outline.rules
    assert rule.output.split() == outline.source.split()[::-1] and len(rule.output.split()) == 4
