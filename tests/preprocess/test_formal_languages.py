"""Formal languages: their strings, splits and targets, held to oracles written another way."""

import re
from itertools import accumulate, product

import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hiergen
from hiergen import InputError

from fixtures.files import lines, pairs, write

SHORT = {"range": "2-12", "gen_ranges": "13-15"}


def runs(pattern, *equal):
    """Return a test that a text fits the pattern, with equal lengths for each tuple of groups."""

    def member(text):
        match = re.fullmatch(pattern, text)
        if not match:
            return False
        return all(len({len(match[group]) for group in groups}) == 1 for groups in equal)

    return member


def balanced(text):
    while "()" in text or "[]" in text:
        text = text.replace("()", "").replace("[]", "")
    return not text


def is_mirrored(text):
    middle = len(text) // 2
    return text[:middle] == text[middle:][::-1]


def has_as_many_of_each(text):
    return sorted(text) == sorted("abc" * (len(text) // 3))


def has_a_partner_for_each(text):
    """There is a c for each a, and a d for each b."""
    merged = text.replace("c", "a").replace("d", "b")
    without_partners = re.sub("[cd]", "", text)
    return sorted(merged) == sorted(without_partners + without_partners)


def deepest_nesting(text):
    steps = [1 if symbol in "([{" else -1 for symbol in text[:-1]]
    return max(accumulate(steps, initial=0))


MEMBER = {
    "ww": runs(r"(.*)\1"),
    "www": runs(r"(.*)\1\1"),
    "wwr": is_mirrored,
    "nested": runs("(a+)(b+)(c+)(d+)", (1, 4), (2, 3)),
    "crossing": runs("(a+)(b+)(c+)(d+)", (1, 3), (2, 4)),
    "anbn": runs("(a+)(b+)", (1, 2)),
    "anbncn": runs("(a+)(b+)(c+)", (1, 2, 3)),
    "anbncndn": runs("(a+)(b+)(c+)(d+)", (1, 2, 3, 4)),
    "anbncndnen": runs("(a+)(b+)(c+)(d+)(e+)", (1, 2, 3, 4, 5)),
    "mix": has_as_many_of_each,
    "o2": has_a_partner_for_each,
    "dyck": balanced,
}
PARTNERS = {  # what the second half of a member has for a symbol of the first
    "wwr": {},
    "anbn": {"a": "b"},
    "nested": {"a": "d", "b": "c"},
    "dyck": {"(": ")", "[": "]"},
}
CONTEXT_FREE = {
    "wwr": "S -> 'a' S 'a' | 'b' S 'b' | 'a' 'a' | 'b' 'b'",
    "anbn": "S -> 'a' 'b' | 'a' S 'b'",
    "nested": "S -> 'a' S 'd' | 'a' M 'd'\nM -> 'b' M 'c' | 'b' 'c'",
    "dyck": "S -> S S | '(' S ')' | '[' S ']' | '(' ')' | '[' ']'",
}


def all_rows(folder):
    """Return each split's rows, with the source as one string and the target as a list."""
    splits = {}
    for file in folder.glob("*.src"):
        splits[file.stem] = [
            ("".join(source), target) for source, target in pairs(folder, file.stem)
        ]
    return splits


@pytest.mark.parametrize(
    ("language", "positives"),
    [
        ("ww", {"train": 2866, "valid": 614, "test": 614, "gen-12": 4096, "gen-13": 8192}),
        ("anbncn", {"train": 39, "valid": 5, "test": 5, "gen-51-100": 50, "gen-101-150": 50}),
        (
            "crossing",
            {"train": 1681, "valid": 360, "test": 360, "gen-51-100": 2500, "gen-101-150": 2500},
        ),
    ],
)
def test_default_sizes_are_the_thesiss(language, positives, data):
    splits = all_rows(data(language))
    found = {name: sum(target != ["0"] for _, target in rows) for name, rows in splits.items()}
    assert found == positives


def test_agreement_splits_are_the_thesiss(data):
    rows = all_rows(data("anbncn"))
    assert sorted(s.count("a") for s, _ in rows["valid"]) == [5, 15, 25, 35, 45]
    assert sorted(s.count("a") for s, _ in rows["test"]) == [6, 16, 26, 36, 46]


@pytest.mark.parametrize("negatives", ["random", "near"])
@pytest.mark.parametrize("language", MEMBER)
def test_labels_are_right_and_no_string_comes_twice(language, negatives, data):
    sizes = SHORT if language.startswith("an") else {"range": "1-4", "gen_ranges": "5"}
    splits = all_rows(
        data(language, setup="classify", negatives=negatives, binaries=False, **sizes)
    )
    rows = [row for split in splits.values() for row in split]
    assert all(MEMBER[language](string) == (label == ["1"]) for string, label in rows)
    assert len({string for string, _ in rows}) == len(rows)
    for split in splits.values():
        member_lengths = sorted(len(string) for string, label in split if label == ["1"])
        other_lengths = sorted(len(string) for string, label in split if label == ["0"])
        assert member_lengths == other_lengths


@given(st.sampled_from(list(MEMBER)), st.data())
def test_membership_tests_agree_with_the_oracles_near_members(language, drawn):
    task = hiergen.load_task(language)
    string = hiergen.show(language)["examples"]["classify"][0]["source"].split()
    symbol_or_none = st.lists(st.sampled_from(list(task.alphabet)), max_size=1)
    for _ in range(drawn.draw(st.integers(0, 2))):
        start = drawn.draw(st.integers(0, len(string) - 1))
        end = start + drawn.draw(st.integers(0, 1))
        string[start:end] = drawn.draw(symbol_or_none)
    assert task.member(tuple(string)) == MEMBER[language]("".join(string))


@given(st.sampled_from(list(CONTEXT_FREE)), st.data())
def test_context_free_membership_is_nltks(language, drawn):
    task = hiergen.load_task(language)
    half = drawn.draw(st.lists(st.sampled_from(list(task.alphabet)), min_size=1, max_size=4))
    copy = drawn.draw(st.sampled_from([half, half[::-1]]))
    string = half + [PARTNERS[language].get(symbol, symbol) for symbol in copy]
    parser = nltk.ChartParser(nltk.CFG.fromstring(CONTEXT_FREE[language]))
    assert task.member(tuple(string)) == any(parser.parse(string))


def test_next_symbol_targets_match_the_thesiss_formulas(data):
    for string, target in all_rows(data("crossing"))["test"]:
        n = string.count("a")
        m = string.count("b")
        assert target == ["a/b"] * n + ["b/c"] * m + ["c"] * (n - 1) + ["d"] * m + ["#"]
    for string, target in all_rows(data("anbncn"))["train"]:
        n = string.count("a")
        assert target == ["a/b"] * n + ["b"] * (n - 1) + ["c"] * n + ["#"]


@pytest.mark.parametrize(
    ("language", "longest"),
    [
        ("anbn", 10),
        ("anbncn", 9),
        ("nested", 8),
        ("crossing", 8),
        ("dyck", 8),
        ("mix", 6),
        ("o2", 8),
    ],
)
def test_next_symbol_sets_match_brute_force(language, longest):
    task = hiergen.load_task(language)
    members = []
    for length in range(1, longest + 1):
        strings = map("".join, product(task.alphabet, repeat=length))
        members.extend(filter(MEMBER[language], strings))
    prefixes = {(member + "#")[:n] for member in members for n in range(1, len(member) + 2)}
    # A string this short has a continuation for every symbol that can follow within the longest.
    margin = {"anbncn": 3, "mix": 3, "o2": 4}.get(language, 2)
    short = [member for member in members if len(member) <= longest - margin]
    assert short
    for string in short:
        expected = [
            {symbol for symbol in (*task.alphabet, "#") if string[:n] + symbol in prefixes}
            for n in range(1, len(string) + 1)
        ]
        assert [set(symbols) for symbols in task.next_symbols(tuple(string))] == expected


def test_transduction_cuts_where_the_rest_is_fixed(data):
    rows = all_rows(
        data("crossing", setup="transduce", range="2-6", gen_ranges="7", binaries=False)
    )
    assert ("aabbb", list("ccddd")) in [row for split in rows.values() for row in split]


@pytest.mark.parametrize(
    ("language", "setup"), [("ww", "next-symbol"), ("mix", "transduce"), ("dyck", "transduce")]
)
def test_senseless_setups_are_refused_with_the_reason(language, setup, cli, tmp_path):
    done = cli("generate", language, "--setup", setup, "--out", tmp_path / "d", code=2)
    assert f"has no {setup} setup: " in done.err


def test_dyck_holds_depth_out(data):
    folder = data("dyck", kinds=3, depth=2, binaries=False)
    for name, rows in all_rows(folder).items():
        depths = {deepest_nesting(string) for string, _ in rows}
        assert depths <= {"gen-3-4": {3, 4}, "gen-5-6": {5, 6}}.get(name, {1, 2})
    assert "{" in (folder / "train.src").read_text()
    assert hiergen.audit(folder)["ok"]


@pytest.mark.parametrize(
    ("language", "negatives", "expected"),
    [("ww", "random", 0.75), ("www", "random", 0.835), ("ww", "near", 0.5)],
)
def test_counting_baseline_is_the_known_one(language, negatives, expected, data):
    report = hiergen.audit(data(language, negatives=negatives, binaries=False))
    assert report["splits"]["gen-13"]["counting_baseline"] == pytest.approx(expected, abs=0.01)


def test_accuracy_is_per_string_by_length_with_the_first_error(tmp_path):
    rows = [
        "a a b b\ta/b a/b b #\tb/a a/b b #",
        "a b\ta/b #\ta/b b",
        "a a b b\ta/b a/b b #\ta/b a/b a #",
    ]
    summary = hiergen.score("anbn", write(tmp_path / "f", rows)).summary
    assert (summary["accuracy"], summary["first_error"]) == (1 / 3, {"2": 1, "3": 1})
    assert summary["by_length"] == {"2": {"n": 1, "accuracy": 0}, "4": {"n": 2, "accuracy": 0.5}}


def test_flare_layout_keeps_the_empty_string_and_a_wrong_label_fails_the_audit(tmp_path, cli):
    strings = write(tmp_path / "main.tok", ["0 1 1 0", "0 1", ""])
    write(tmp_path / "labels.txt", ["1", "0", "1"])
    assert cli("audit", "wwr", "--test", strings, "--json").json["splits"]["test"]["n"] == 3
    write(tmp_path / "labels.txt", ["1", "1", "1"])
    assert "first on row 2" in cli("audit", "wwr", "--test", strings, code=1).out


def test_a_users_language_is_checked_against_its_membership_test(tmp_path):
    write(tmp_path / "even.cfg", "S -> 'x' 'x' S | 'y'")
    module = (
        "from hiergen.grammars import Language\n"
        "def member(s): return s[-1] == 'y' and s.count('y') == 1 and len(s) % 2 == {}\n"
        "TASK = Language('even.cfg', alphabet='xy', member=member, counted=['S'], "
        "sizes=(2, 20), gen_sizes=[(21, 25)])"
    )
    folder = hiergen.generate(
        write(tmp_path / "even.py", module.format(1)), tmp_path / "d", binaries=False
    ).folder
    assert len(lines(folder / "gen-21-25.src")) == 10
    with pytest.raises(InputError, match=r"even.py:2: member rejects"):
        hiergen.generate(
            write(tmp_path / "even.py", module.format(0)), tmp_path / "e", binaries=False
        )
