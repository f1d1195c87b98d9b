"""What NLTK reads, we read alike."""

from itertools import product
from random import Random

import nltk
import pytest
from nltk.grammar import FeatureGrammar

import hiergen
from hiergen import InputError
from hiergen.grammars.syntax.notation import load_grammar
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.syntax.sampler import Sampler

from fixtures.files import ROOT, pairs, write

FAULTS = ROOT / "tests/faults"


def rules_in_nltk(grammar):
    """Return each production as (left, right, weight). A symbol on the right is a 1-tuple."""
    rules = []
    for production in grammar.productions():
        right = [item if isinstance(item, str) else (item.symbol(),) for item in production.rhs()]
        weight = production.prob() if isinstance(grammar, nltk.PCFG) else 1
        rules.append((production.lhs().symbol(), right, weight))
    return rules


def rules_in_ours(grammar):
    """Return the productions of one of our grammars, in the form of `rules_in_nltk`."""
    rules = []
    for production in grammar.productions:
        right = [item if isinstance(item, str) else (item.name,) for item in production.right]
        rules.append((production.left, right, production.weight))
    return rules


@pytest.mark.parametrize("reader", [nltk.CFG, nltk.PCFG])
def test_plain_grammars_have_nltks_productions_however_they_are_written(reader, tmp_path):
    rng = Random(0)
    names = ["S", "np", "3", "A/B", "/C", "N^S", "V<x>", "P-", "A->B", "É", "संज्ञा", "_", "X-1"]
    words = ["'a'", '"it\'s"', "'#'", "'|'", "'->'", "'[1]'", "'\"'", "'\\'", "'%'"]

    def alternative(items, weight):
        items = list(items)
        if reader is nltk.PCFG and weight:
            items.insert(rng.randint(0, len(items)), f"[{weight}]")
            if rng.random() < 0.1:
                items.insert(0, "[0.1]")  # NLTK keeps the last of two weights
        return rng.choice([" ", "\t", " \\\n  "]).join(items)

    for _ in range(200):
        top, low = rng.sample(names, 2)
        weights = rng.choice([("0.5", ".5"), ("1.", "0"), ("1", None), ("0.33", "0.666")])
        rights = [[low, *rng.sample(words, 2)], rng.sample(words, rng.randint(0, 1))]
        bar = rng.choice(["|", " | "])
        arrow = rng.choice([" ->", " -> ", "\t->\t"])
        rules = [
            top + arrow + bar.join(map(alternative, rights, weights)),
            low + arrow + alternative([rng.choice(words)], "1.0"),
        ]
        if rng.random() < 0.5:
            rules = [*rules[::-1], "# so \\", rng.choice(["%start ", "%  start\t"]) + top]
        text = "\n".join(rules) + "\n"
        theirs = reader.fromstring(text)
        ours = load_grammar([write(tmp_path / "g.cfg", text)])
        assert (ours.start, rules_in_ours(ours)) == (theirs.start().symbol(), rules_in_nltk(theirs))


DEEP = "[A=[B=[C=[D=[E=%s]]]]]"
WIDE = "[" + ", ".join(f"F{n}=[G=1]" for n in range(20)) + ", H=%s]"
VALUES = {  # two that clash, and a variable in their place
    "[N=%s]": ("sg", "pl", "?n"),
    "[3sg=%s]": ("1", "-1", "?n"),
    "[ N = %s , ]": ("'a]'", '"#|["', "?n"),
    "[%s3sg]": ("+", "-", None),
    "[%s3]": ("+", "-", None),
    "[L=%s]": ("[1]", "[1, 2]", None),
    "[T=%s]": ("(a, b)", "{a, b}", "?n"),
    "[P=(1)[Q=%s], R->(1)]": ("None", "True", "?n"),
    "[SEM=%s]": (r"<\x.(hop(x) -> nap(x))>", r"<\x.(hop(x) | nap(x))>", "?n"),
    DEEP: ("a", "b", "?n"),
    WIDE: ("a", "b", "?n"),
    "/%s": ("NP", "PP", "?n"),
    " / %s": ("NP", "P-P", "?n"),
    "[+x]/%s": ("A/B", "A[+y]/C-D", None),
    "/NP[N=%s]": ("sg", "pl", "?n"),
    "[*slash*=%s]": ("NP", "PP", "?n"),
}


def assert_same_sentences(file, candidates):
    """Check that we accept the same candidates as NLTK, and that these are some but not all."""
    theirs = nltk.FeatureChartParser(FeatureGrammar.fromstring(file.read_text()))
    accepted = {words for words in candidates if any(theirs.parse(words))}
    assert 0 < len(accepted) < len(set(candidates))
    assert set(filter(Parser(load_grammar([file])).count, candidates)) == accepted


@pytest.mark.parametrize("form", VALUES, ids=lambda form: form[:24])
def test_feature_grammars_accept_what_nltk_accepts(form, tmp_path):
    one_value, other_value, variable = VALUES[form]
    one = form % one_value
    other = form % other_value
    if variable:
        rules = [f"S -> A{form % variable} B{form % variable}"]
    else:
        rules = [f"S -> A{one} B{one}", f"S -> A{other} B{other}"]
    rules += [f"A{one} -> 'a'", f"A{other} -> 'b'", f"B{one} -> 'a'", f"B{other} -> 'b'"]
    rules += ["S -> A 'c'", "A -> 'c'"]
    assert_same_sentences(write(tmp_path / "g.fcfg", rules), list(product("abc", repeat=2)))


@pytest.mark.parametrize(
    "text",
    [
        "% start S[+q]/X\nS[-q]/X -> 'a' 'a'\nS[+q] -> 'b' 'b'\nS[+q]/X -> 'a' 'b'",
        "S -> -LRB- [*type*=N, +x]\n-LRB- -> 'a'\nN[+x] -> 'b'\nN[-x] -> 'a'",
        "S -> (1)A[+x] A[-x]\nA[+x]->'a'\nA[-x]->'b'|",
        "%start S\nS[V=<?f(?x)>] -> A[V=?x] B[V=?f]\nA[V=<j>] -> 'a'\nB[V=<\\x.walk(x)>] -> 'b'",
        "S -> 'b' | T\nT[V=(?x + ?y)] -> A[V=?x] A[V=?y]\nA[V=(p, q)] -> 'a'",
    ],
)
def test_the_rarer_notations_of_feature_grammars(text, tmp_path):
    assert_same_sentences(write(tmp_path / "g.fcfg", text), list(product("ab", repeat=2)))


@pytest.mark.parametrize(
    ("name", "sentences"),
    # Subjects, plain or with a relative clause, times the main clause's auxiliaries and verbs.
    [("slash.fcfg", 9 * (1 + 9 * 6) * 6), ("digit.fcfg", 9 * 7 * 6), ("weight-first.pcfg", 80)],
)
def test_a_grammar_that_nltk_reads_serves_our_rules(name, sentences, tmp_path):
    assert len(Sampler(load_grammar([FAULTS / name]), 1).everything(5000)) == sentences
    text = (FAULTS / name).read_text()
    if name.endswith(".pcfg"):
        theirs = nltk.ChartParser(nltk.PCFG.fromstring(text))
    else:
        theirs = nltk.FeatureChartParser(FeatureGrammar.fromstring(text))
    options = {"size": "train=20,valid=2,test=2,gen=5", "controlled": False, "binaries": False}
    dataset = hiergen.generate("question", tmp_path / "d", grammar=FAULTS / name, **options)
    for source, target in pairs(dataset.folder, "gen"):
        assert any(theirs.parse(source[:-1])) and target[0] == source[-4]


@pytest.mark.parametrize(
    ("name", "text", "hash"),  # as release 5c83510 gave them
    [
        ("g.fcfg", "S -> A/B^x\nA/B^x -> 'New York'", "6fca321248a9"),
        ("g.fcfg", "S -> A/?x\nA/?x -> 'a'", "2ba4f82ee66d"),
        ("g.cfg", "S->A[+3]|A /B[2,5]\nA->'a'\n/B->'b'", "bbe53cac1494"),
        ("g.fcfg", "S->A[N=?n]/B[0.5]|'b'[2]\nA[N=sg]/B->'a'", "4a5d432b85e9"),
        ("g.gr", "1\tROOT\tQ? (\n1\tQ?\ta\n1\t(\tb", "22a45a3d87d5"),
    ],
)
def test_what_only_we_read_keeps_its_hash(name, text, hash, tmp_path):
    assert load_grammar([write(tmp_path / name, text)]).hash == hash


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("S -> A\nA -> 'New York'", "g.cfg:2: 'New York' is 2 words"),
        ("S -> 'a' [1.0]\nS -> 'b'", "as in NLTK, as S -> 'b' [0]"),
        ("S -> 'a' [1.0] 'b'", "g.cfg:1: unexpected \"'b'\""),
        ("S -> 'a' b", 'g.cfg:1: "b" is dropped as a tag. Words go in quotes'),
    ],
)
def test_a_likely_slip_is_read_with_a_warning(text, warning, tmp_path, caplog):
    load_grammar([write(tmp_path / "g.cfg", text)], ignore_undefined=True)
    assert warning in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S -> 'a' [0.5] 'b' [0.5]", r"g.fcfg:1: unexpected \"'b'\": is a \|"),
        ("S -> A [N=sg]\nA -> 'a'", r"g.fcfg:1: \[N=sg\] needs a name"),
        ("S -> A[N=[1]]\nA[N=[M=1]] -> 'a'", "g.fcfg:1: NLTK cannot combine"),
        ("S -> A[N=sg\nA -> 'a'", "g.fcfg:1: .* neither a weight nor features"),
        ("S -> A\nA[N=(?x + ?x)] -> A[N=?x] 'a'\nA[N=(z)] -> 'a'", "features make ever more"),
    ],
)
def test_what_nltk_cannot_use_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_grammar([write(tmp_path / "g.fcfg", text)])


@pytest.mark.parametrize(
    ("text", "line", "ignore_undefined"),
    [
        ((FAULTS / "unquoted.cfg").read_text(), 6, False),
        ((FAULTS / "unquoted.cfg").read_text(), 6, True),
        ("S -> N[NUM=?n] '.'\nN[NUM=sg] -> goat", 2, True),
        ("S -> N 'naps'\nN -> Alice | Bob", 2, False),
        ("S -> 'it' Aux\nAux -> doesn't", 2, False),
    ],
    ids=["all", "all, ignored", "features", "names", "apostrophe"],
)
def test_words_without_quotes_are_called_that(text, line, ignore_undefined, tmp_path):
    with pytest.raises(InputError, match=f"g.cfg:{line}: .*ords go in quotes") as refusal:
        load_grammar([write(tmp_path / "g.cfg", text)], ignore_undefined)
    assert "--ignore-undefined" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "line", "advice"),
    [
        ((FAULTS / "escaped-quote.cfg").read_text(), 5, 'double quotes, as in "doesn\'t"'),
        ("S -> 'does' | 'doesn't'", 1, 'double quotes, as in "doesn\'t"'),
        (r"S -> 'the' 'dogs\''", 1, 'double quotes, as in "dogs\'"'),
        (r'S -> "12\"" "rulers"', 1, "single quotes, as in '12\"'"),
    ],
    ids=["escaped", "bare", "at the end", "double"],
)
def test_a_word_that_holds_its_own_quote_is_told_to_take_the_other(
    text, line, advice, cli, tmp_path
):
    error = cli("show", "question", "--grammar", write(tmp_path / "g.cfg", text), code=2).err
    assert f"g.cfg:{line}: " in error and f"put that word in {advice}" in error
