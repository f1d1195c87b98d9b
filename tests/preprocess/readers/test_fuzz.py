"""Whatever a parser is given, it returns a result or raises our own error; and it does both."""

from collections import Counter
from contextlib import contextmanager
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hiergen
from hiergen import InputError
from hiergen.grammars.syntax.notation import load_grammar
from hiergen.grammars.syntax.parser import Parser
from hiergen.grammars.syntax.sampler import Sampler
from hiergen.sweep.plan import read_plan


def damaged(*samples, pieces):
    """A good file with a few stretches replaced, or any bytes at all."""

    def edit(text, edits):
        for at, length, piece in edits:
            at %= len(text) + 1
            text = text[:at] + piece + text[at + length :]
        return text.encode("utf-8", "ignore")

    piece = st.sampled_from([*pieces, "", "\n", "\t", " ", '"']) | st.text(max_size=2)
    edits = st.lists(
        st.tuples(st.integers(0, 300), st.sampled_from([0, 0, 1, 3, 20]), piece), max_size=4
    )
    return st.builds(edit, st.sampled_from(samples), edits) | st.binary(max_size=30)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "file"


@pytest.fixture
def attempt():
    """Counts the inputs that are read and those that are refused; there must be many of each."""
    outcomes = Counter()

    @contextmanager
    def counted():
        try:
            yield
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1

    yield counted
    assert min(outcomes["read"], outcomes["refused"]) >= 0.05 * outcomes.total(), outcomes


@settings(max_examples=600)
@given(
    content=damaged(
        "S -> A B [0.5] | 'x' [0.5]\nA -> 'a' A | \nB -> 'b' # c\n",
        "%start S\nS -> A[N=?n] B[N=?n, +F]/A\nA[N=sg] -> 'a'\nB[N=sg]/A -> 'b'\n",
        "1\tROOT\tA .\n2\tA\ta A\n1\tA\tb\n",
        pieces=["->", "|", "[", "]", "[0]", "[1e308]", "S", "A", "'", "\\", "?n", "/", "<", ","],
    )
)
def test_a_grammar_loads_and_parses_what_it_draws(file, attempt, content):
    file.write_bytes(content)
    with attempt():
        grammar = load_grammar([file])
        tree = Sampler(grammar, 2).sample(Random(0))
        assert tree in Parser(grammar).parses(tree.words)


@settings(max_examples=400)
@given(
    task=st.sampled_from(["question", "anaphora", "anbn"]),
    content=damaged(
        "the yak does swim . QUEST\tdoes the yak swim ?\tdoes the yak ?\n" * 2,
        'source,transform,target,prediction\nLeo sees himself,sem,"see ( leo , leo )",see\n',
        '{"translation": {"src": "the yak does swim .", "prefix": "decl: ", "tgt": "a", "pred": null}}\n',
        "a a b b\ta/b a/b b #\ta\na b\ta/b #\t\n",
        pieces=[",", ";", "QUEST", "source", "target", "{", "}", "[]", "1", "#", "/"],
    ),
)
def test_data_is_scored_and_audited(file, attempt, task, content):
    file.write_bytes(content)
    with attempt():
        rows = hiergen.audit(task, mixed=file)["splits"]["mixed"]["n"]
        assert hiergen.score(task, file).summary["n"] == rows > 0


@settings(max_examples=300)
@given(
    content=damaged(
        "S-0\tthe yak does swim . QUEST\nT-0\tx\nH-0\t-0.1\tdoes the yak swim ?\nD-0\t-0.1\tdoes\nP-0\t-1\n",
        "does the yak swim ?\n",
        "source\tprediction\nthe yak does swim .\tdoes\n",
        pieces=["H-0\t", "D-1\t", "S-", "9", "<unk>", "prediction", ","],
    )
)
def test_predictions_are_scored(file, attempt, content):
    data = file.with_name("data")
    data.write_text("the yak does swim . QUEST\tdoes the yak swim ?\n")
    file.write_bytes(content)
    with attempt():
        assert sum(hiergen.score("question", data, file).summary["categories"].values()) == 1


@settings(max_examples=300)
@given(
    content=damaged(
        (
            'tasks = ["anbn"]\narchs = ["hg_encoder_lstm"]\nseeds = [1]\nsize = {train = 3}\nrange = "2-9"\n'
            "[grid]\nlr = [0.1]\n[slurm]\ntime = 5\n[[group]]\nwidth = 4\n"
        ),
        'tasks = ["anbn"]\narchs = ["hg_encoder_lstm"]\nseeds = [1]\n'
        + "# a remark, in which anything may go\n" * 6,
        pieces=[
            "[",
            "]",
            "{}",
            "=",
            "true",
            "1979-05-27",
            "nan",
            "-",
            "[[1]]",
            "grammar = 1\n",
            "no-x = []\n",
        ],
    )
)
def test_an_experiment_file_is_planned(file, attempt, content):
    file.write_bytes(content)
    with attempt():
        assert read_plan(file).runs
