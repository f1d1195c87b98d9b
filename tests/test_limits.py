"""Past a limit comes a clear refusal, within 1.5 GB and a minute of CPU."""

import resource

import pytest

from fixtures.files import command, write

TASK = """
from hiergen.grammars import Task
def copy(tree): return tree
TASK = Task("g.cfg", target=copy, holdout=lambda tree: False, max_depth={depth})
"""
WORDS = " | ".join(f"'w{n}'" for n in range(40))


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (1500 << 20, 1500 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def refusal(*words):
    error = command("hiergen", *words, code=2, preexec_fn=capped).err
    assert "Traceback" not in error
    return error


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("ww --gen-ranges 40", "limit of 1,000,000 strings"),
        ("nested --gen-ranges 51-900", "symbols a split"),
        ("anbn --gen-ranges 51-999999999", "2,000 symbols a string"),
        ("question --size train=99999999999", "limit of 10,000,000 rows"),
        ("question --max-depth 51", "from 1 to 50"),
    ],
)
def test_too_much_data(words, message, tmp_path):
    assert message in refusal("generate", *words.split(), "--no-binaries", "--out", tmp_path / "d")


@pytest.mark.parametrize(
    ("grammar", "depth", "message"),
    [
        (f"S -> W W W W\nW -> {WORDS}", 3, "no sentence was found that meets the holdout"),
        ("S -> S S S S [99] | 'a' [1]", 50, "limit of 2,000 words"),
        ("S -> " + " | ".join(f"'w{n}'" for n in range(100_001)), 3, "limit of 100,000 rules"),
        (
            "\n".join(f"S{n} -> S{n + 1} 'a'" for n in range(500)) + "\nS500 -> 'a'",
            3,
            "200 levels",
        ),
        ("\n".join(f"S{n} -> 'a'" for n in range(3001)), 3, "3,000 nonterminals"),
    ],
    ids=["holdout", "length", "rules", "height", "nonterminals"],
)
def test_runaway_grammars(grammar, depth, message, tmp_path):
    write(tmp_path / "g.cfg", grammar)
    module = write(tmp_path / "t.py", TASK.format(depth=depth))
    assert message in refusal(
        "generate",
        module,
        "--size",
        "train=50,valid=5,test=5",
        "--no-binaries",
        "--out",
        tmp_path / "d",
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (60, "limit of 1,000 parses"),
        (1990, "limit of"),
        (5000, "f:1: is past the limit of 2,000 words"),
    ],
)
def test_runaway_sentences(words, message, tmp_path):
    write(tmp_path / "g.cfg", "S -> S S | 'a'")
    module = write(tmp_path / "t.py", TASK.format(depth=3))
    assert message in refusal(
        "audit", module, "--test", write(tmp_path / "f", "a " * words + "\ta")
    )
