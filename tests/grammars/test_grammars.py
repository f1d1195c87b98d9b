"""Grammar files, the sampler and the parser, with NLTK as the oracle."""

from collections import Counter
from itertools import product
from random import Random

import nltk
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.parse.generate import generate as nltk_generate

from hiergen import InputError
from hiergen.grammars import Tree, align, depth, end_with, find_all, front, path, position
from hiergen.grammars.syntax.notation import load_grammar
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.syntax.sampler import Sampler

from fixtures.files import ROOT, write

AGREEMENT = """\
%start S
S -> NP[NUM=?n] VP[NUM=?n]
NP[NUM=?n] -> Det[NUM=?n] N[NUM=?n]
VP[NUM=?n] -> V[NUM=?n, -TRANS] | V[NUM=?n, +TRANS] NP
Det -> 'the'
Det[NUM=sg] -> 'ein'
N[NUM=sg] -> 'Löwe'
N[NUM=pl] -> 'Löwen'
N -> 'sheep'
V[NUM=sg, -TRANS] -> 'sleeps'
V[NUM=pl, -TRANS] -> 'sleep'
V[NUM=sg, +TRANS] -> 'sees'
"""


@pytest.fixture
def grammar(tmp_path):
    """A function that writes a grammar file and loads it."""

    def load(text, name="g.cfg", **options):
        return load_grammar([write(tmp_path / name, text)], **options)

    return load


def drawn(grammar, count, max_depth=3):
    """Return so many trees of the grammar, from a fixed seed."""
    sampler = Sampler(grammar, max_depth)
    rng = Random(0)
    return [sampler.sample(rng) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "S -> VP_S\nVP_M_S -> 'a'",
            r'g.cfg:1: "VP_S" is used but never defined \(did you mean "VP_M_S"\?\)',
        ),
        ("S -> 'a'\nS -> 'b' | 'a'", r"g.cfg:2: duplicate rule S -> 'a' \(first on line 1\)"),
        ("S -> A | 'b'\nA -> A 'a'", 'g.cfg:2: "A" never ends in words'),
        ("S -> A | 'a'\nA -> S E\nE -> ", "g.cfg:1: .* endlessly many parses"),
        ("S -> 'a' [0.5] | 'b'", "g.cfg:1: some rules .* have weights and some none"),
        ("S -> 'a' [-1]", "g.cfg:1: the weight -1"),
        ("\nS -> 'a", "g.cfg:2: .* quote is not closed"),
        ("S 'a'", "g.cfg:1: expected a rule"),
        ("# nothing", "g.cfg: holds no rules"),
        ("%start T\nS -> 'a'", 'start symbol "T" is never defined'),
        ("S -> N[NUM=sg]\nN[NUM=pl] -> 'a'", "no sentence satisfies"),
        (
            "S -> A\nA[N=[S=?x]] -> A[N=?x] 'a'\nA[N=z] -> 'a'",
            "g.cfg:2: the features make ever more",
        ),
    ],
)
def test_faults_are_named_with_their_line(grammar, text, message):
    with pytest.raises(InputError, match=message):
        grammar(text)


def test_unreachable_symbols_are_reported(grammar, caplog):
    assert grammar("S -> 'a'\nT -> 'b'").words == {"a"}
    assert 'g.cfg:2: "T" is unreachable' in caplog.text


def test_comments_continuations_and_curly_quotes_change_nothing(grammar):
    plain = grammar("S -> A \"don't\" | '#'\nA -> 'x' 'y'")
    assert grammar("S->A “don’t” # it's so\n  | '#'\nA -> ‘x’ \\\n 'y'").hash == plain.hash
    assert grammar("1\tS\tA don't\n1\tS\tz\t\n1 A x\ty", "g.gr").words == {"don't", "x", "y", "z"}


def test_gr_tags_are_refused_by_name_unless_ignored(grammar):
    text = "1\tROOT\tN1 N AUX4 .\n2\tN\tAlice\n"
    with pytest.raises(InputError, match=r'g.gr:1: "N1" is used but never defined.*so are AUX4'):
        grammar(text, "g.gr")
    assert drawn(grammar(text, "g.gr", ignore_undefined=True), 1)[0].text == "Alice ."


def test_sampler_follows_weights_that_need_not_sum_to_one(grammar):
    counts = Counter(tree.text for tree in drawn(grammar("S -> 'a' [3] | 'b' [1] | 'c' [0]"), 4000))
    assert counts["a"] == pytest.approx(3000, abs=90)
    assert "c" not in counts


def test_weights_that_never_terminate_stop_at_the_depth_limit(grammar):
    trees = drawn(grammar("S -> S S [0.9] | 'a' [0.1]"), 200, max_depth=4)
    assert max(depth(tree, "S") for tree in trees) == 4


ADDITIONS = {  # the files that only add rules, each with those that it adds to
    "anaphora-strict.cfg": ["anaphora.cfg"],
    "negation-strict.cfg": ["negation.cfg"],
    "passive-strict.cfg": ["passive.cfg"],
    "question-nested.cfg": ["question.cfg"],
    "question-strict.cfg": ["question.cfg", "question-nested.cfg"],
    "reinflection-fronted.cfg": ["reinflection.cfg"],
    "reinflection-strict.cfg": ["reinflection.cfg"],
}


@pytest.mark.parametrize("file", sorted(ROOT.glob("grammars/*/*cfg")), ids=lambda f: f.name)
def test_nltk_reads_our_grammars_and_parses_what_we_draw(file):
    files = [*map(file.with_name, ADDITIONS.get(file.name, [])), file]
    text = "\n".join(each.read_text() for each in files)
    if file.suffix == ".fcfg":
        theirs = nltk.FeatureChartParser(nltk.grammar.FeatureGrammar.fromstring(text))
    else:
        reader = nltk.PCFG if file.suffix == ".pcfg" else nltk.CFG
        theirs = nltk.ChartParser(reader.fromstring(text))
    ours = load_grammar(files)
    for tree in drawn(ours, 12, max_depth=2):
        assert len(list(theirs.parse(tree.words))) == len(Parser(ours).parses(tree.words)) > 0


def test_feature_grammar_has_exactly_the_sentences_that_nltk_accepts(grammar):
    theirs = nltk.grammar.FeatureGrammar.fromstring(AGREEMENT)
    nouns = [f"{det} {noun}" for det in ("the", "ein") for noun in ("Löwe", "Löwen", "sheep")]
    verbs = ["sleeps", "sleep", "sees"]
    candidates = [" ".join(parts).strip() for parts in product(nouns, verbs, ["", *nouns])]
    accepted = {
        text for text in candidates if any(nltk.FeatureChartParser(theirs).parse(text.split()))
    }
    trees = Sampler(grammar(AGREEMENT, "g.fcfg"), 1).everything(1000)
    assert {tree.text for tree in trees} == accepted
    assert {"the sheep sleep", "ein sheep sleeps"} <= accepted and "ein sheep sleep" not in accepted
    assert all("pl" in path(t, "NP").tags for t in trees if t.text.startswith("the Löwen"))


def test_listing_gives_what_nltk_generates(grammar):
    text = "S -> A A | 'x' A\nA -> 'a' | 'b' 'c' | "
    expected = Counter(tuple(words) for words in nltk_generate(nltk.CFG.fromstring(text)))
    assert Counter(tree.words for tree in Sampler(grammar(text), 1).everything(100)) == expected
    assert Sampler(grammar(text), 1).everything(11) is None


ITEMS = st.sampled_from(["S", "A", "B", "'a'", "'b'", "'c'"])
RIGHT_SIDES = st.lists(ITEMS, max_size=3).map(" ".join)
# With these, every symbol of a random grammar ends in words.
FIXED_RIGHT_SIDES = {"S": {"'a' 'b'", "A S"}, "A": {"'a'"}, "B": {"'b'"}}


def bracketings(trees):
    """Return the trees as sorted strings, in which ours and NLTK's can be compared."""
    return sorted(tree.pformat(margin=999) for tree in trees)


@settings(max_examples=150)
@given(
    st.lists(st.sets(RIGHT_SIDES, max_size=3), min_size=3, max_size=3),
    st.text("abc", min_size=1, max_size=4),
)
def test_parser_finds_nltks_parses(tmp_path_factory, rights, string):
    rules = []
    for symbol, random_right_sides in zip("SAB", rights, strict=True):
        alternatives = sorted(random_right_sides | FIXED_RIGHT_SIDES[symbol])
        rules.append(f"{symbol} -> {' | '.join(alternatives)}")
    text = "\n".join(rules)
    try:
        ours = load_grammar([write(tmp_path_factory.mktemp("g") / "g.cfg", text)])
        found = Parser(ours).parses(tuple(string))
    except InputError as error:
        assert "parses" in str(error)
        return
    theirs = nltk.EarleyChartParser(nltk.CFG.fromstring(text))
    expected = list(theirs.parse(list(string))) if set(string) <= ours.words else []
    assert bracketings(found) == bracketings(expected)


def test_tree_operations_tell_equal_nodes_apart():
    tree = Tree(
        "S", [Tree("Aux_1", ["do"]), Tree("VP", ["x", Tree("Aux_1", ["do"]), Tree("P", ["."])])]
    )
    second = find_all(tree, "Aux")[1]
    assert position(tree, second) == 2
    assert end_with(front(tree, at=second), "?").text == "do do x ?"
    with pytest.raises(ValueError, match="may not be modified"):
        tree.pop()


def test_alignment_keeps_repeated_words_in_their_places():
    source = tuple("a V b c V d".split())
    assert align(source, tuple("a V c V d".split())) == [0, 1, -1, 2, 3, 4]
    assert align(source, tuple("a b c V d".split())) == [0, -1, 1, 2, 3, 4]
    assert align(source, ("a", "V")) == [0, 1, -1, -1, -1, -1]
