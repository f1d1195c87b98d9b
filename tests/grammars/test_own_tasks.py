"""Users' tasks and grammars."""

import os
import sys

import pytest

import hiergen
from hiergen import InputError

from fixtures.files import ROOT, command, lines, pairs, write

SIZE = "train=300,valid=20,test=20,gen=20"
RULES = """\
from hiergen.grammars import Task, depth, find_all, front, path, first_word

def front_object(tree):
    return front(tree, at=path(tree, "S", "VP", "NP", "N"))

def front_second(tree):
    return front(tree, at=find_all(tree, "N")[1])
"""
TINY = "S -> NP VP\nNP -> N | N 'de' N\nVP -> 'voit' NP\nN -> 'Zoé' | 'Léa' | 'Noël' | 'Éric'"
ATTACHMENT = (
    "S -> NP VP\nNP -> N | NP PP\nVP -> 'sees' NP | VP PP\n"
    "PP -> 'by' NP\nN -> 'a' | 'b' | 'c' | 'd' | 'e'"
)


@pytest.fixture
def task(tmp_path):
    """A function that writes a grammar and a task module, and returns the module's path."""

    def make(
        grammar, settings="target=front_object, rivals=[front_second], probe=first_word", more=""
    ):
        write(tmp_path / "mine.cfg", grammar)
        return write(tmp_path / "mine.py", f"{RULES}{more}\nTASK = Task('mine.cfg', {settings})\n")

    return make


def test_new_task_works_with_every_command_that_needs_no_model(cli, tmp_path):
    cli("new-task", "emphasis", "--out", tmp_path)
    module = tmp_path / "emphasis.py"
    folder = tmp_path / "data"
    assert "stress-first" in cli("show", module).out
    cli("generate", module, "--out", folder, "--size", SIZE, "--no-binaries")
    assert cli("audit", folder, "--task", module, "--json").json["ok"]
    score = cli("score", module, "--data", folder, "--pred", folder / "gen.tgt", "--json").json
    assert score["categories"]["stress-main"] == 1
    imported = tmp_path / "imported"
    cli("import", module, "--mixed", folder / "gen.src", "--out", imported, "--no-binaries")
    assert lines(imported / "gen.src") == lines(folder / "gen.src")
    assert "already exists" in cli("new-task", "emphasis", "--out", tmp_path, code=2).err


def test_a_folder_never_imports_a_module_by_itself(task, cli, tmp_path):
    module = task(TINY, more="print('imported')")
    generated = cli(
        "generate", module, "--out", tmp_path / "d", "--no-binaries", "--size", "train=50", "--json"
    )
    assert generated.json["task"] == "mine" and "imported" in generated.err
    audited = cli("audit", tmp_path / "d", code=2)
    assert "--task" in audited.err and "imported" not in audited.out + audited.err


def test_a_task_loads_from_an_entry_point(task, tmp_path):
    task(TINY)
    dist_info = tmp_path / "mine-1.0.dist-info"
    dist_info.mkdir()
    write(dist_info / "METADATA", "Name: mine\nVersion: 1.0\n")
    write(dist_info / "entry_points.txt", "[hiergen.tasks]\nfronting = mine\n")
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
    flags = ["--out", tmp_path / "d", "--size", "train=50", "--no-binaries"]
    command("hiergen", "generate", "fronting", *flags, env=environment)
    audit = command("hiergen", "audit", tmp_path / "d", "--json", env=environment).json
    assert audit["task"] == "fronting"


def test_a_rival_that_disagrees_in_training_stops_generation_with_the_sentence(task, tmp_path):
    module = task(
        TINY,
        "target=front_object, rivals=[front_second], holdout=lambda tree: len(tree.words) == 7",
    )
    with pytest.raises(
        InputError,
        match=r'(?s)mine.py:6: front-second must agree with front-object.*"\w+ de \w+ voit \w+"',
    ):
        hiergen.generate(module, tmp_path / "d", binaries=False)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (
            "def front_second(tree):\n    x = 1\n    return find_all(tree, 'Z')[0]",
            r'(?s)mine.py:10: front-second raised IndexError.*sentence ".*voit',
        ),
        (
            "def front_second(tree):\n    return path(tree, 'Z')",
            "mine.py:9: front-second raised LookupError: .* has no child Z",
        ),
        ("def front_second(tree):\n    pass", "mine.py:8: front-second returned None"),
        ("x = undefined", "mine.py:8: NameError"),
        ("def (", "mine.py:8: SyntaxError"),
    ],
)
def test_a_fault_in_a_module_is_shown_with_its_line(more, message, task, tmp_path):
    with pytest.raises(InputError, match=message):
        hiergen.generate(task(TINY, more=more), tmp_path / "d", binaries=False)


def test_a_tiny_grammar_shrinks_the_default_sizes_and_refuses_impossible_ones(
    task, tmp_path, caplog
):
    module = task(
        TINY, "target=front_object, rivals=[front_second], probe=first_word, repeats=False"
    )
    sizes = hiergen.generate(module, tmp_path / "d", binaries=False).record["sizes"]
    # 20 objects after each of 4 plain subjects; of the 320 others, 80 repeat the name that is fronted.
    assert sizes == {"train": 64, "valid": 8, "test": 8, "gen": 240}
    assert "only 240 rows for gen" in caplog.text
    with pytest.raises(
        InputError,
        match=r"mine.cfg:1: the grammar is too small: .* 240 rows for gen, not 241.*like",
    ):
        hiergen.generate(module, tmp_path / "e", size="gen=241", binaries=False)
    with pytest.raises(InputError, match="the maximum is 40"):
        hiergen.generate(module, tmp_path / "e", size="gen=200", dose=41, binaries=False)


def test_depth_can_be_the_holdout_of_a_left_recursive_grammar(task, tmp_path):
    grammar = "S -> NP VP\nNP -> N | NP 'of' N\nVP -> 'sees' N\nN -> " + " | ".join(
        f"'{c}'" for c in "abcdefgh"
    )
    module = task(
        grammar,
        "target=flip, holdout=lambda t: depth(t, 'NP') > 2, max_depth=5",
        "def flip(t): return t.words[::-1]",
    )
    folder = hiergen.generate(
        module, tmp_path / "d", size="train=300,valid=5,test=5,gen=200", binaries=False
    ).folder
    depths = {
        split: {source.count("of") + 1 for source, _ in pairs(folder, split)}
        for split in ("train", "gen", "gen-deep")
    }
    assert depths == {"train": {1, 2}, "gen": {3, 4, 5}, "gen-deep": {6}}


def test_ambiguity_is_kept_where_harmless_and_reported_where_not(task, tmp_path, caplog):
    rules = (
        "def first(t): return find_all(t, 'N')[0]\ndef last(t): return find_all(t, 'N')[-1]\n"
        "def theme(t): return find_all(path(t, 'VP'), 'NP')[0]"
    )
    for name, doubtful in (("first", False), ("theme", True)):
        module = task(
            ATTACHMENT,
            f"target={name}, holdout=lambda t: len(path(t, 'NP').words) > 1, max_depth=2",
            rules,
        )
        folder = hiergen.generate(
            module,
            tmp_path / name,
            size="train=12,valid=1,test=0,gen=5",
            controlled=False,
            binaries=False,
        ).folder
        assert any("by" in source for source, _ in pairs(folder, "train")) != doubtful
        assert ("ambiguous sentences" in caplog.text) == doubtful
        assert hiergen.audit(folder, task=module)["ok"]


def test_a_row_with_two_readings_offers_no_known_choice(task, tmp_path):
    rules = (
        "def last(t): return find_all(t, 'N')[-1]\n"
        "def theme(t): return find_all(path(t, 'VP'), 'NP')[0]"
    )
    module = task(ATTACHMENT, "target=last, rivals=[theme]", rules)
    file = write(tmp_path / "rows.tsv", "source\ttarget\na sees b by c\tc\n")
    with pytest.raises(InputError, match=r"rows.tsv:2: .* parses on which the rules differ"):
        hiergen.export(file, "pairs", tmp_path / "pairs.jsonl", task=module)


def test_audit_fails_on_wrong_gold_a_refuted_rival_and_overlap(data, tmp_path, cli):
    def rows(split):
        return ["\t".join(map(" ".join, pair)) for pair in pairs(data("question"), split)]

    good = write(tmp_path / "good", rows("train"))
    for split, content, fault in [
        (
            "test",
            ["the yak does swim . QUEST\tthe yak does swim ?"],
            "not that of move-main on 1 rows, such as bad:1",
        ),
        ("valid", rows("gen")[:3], "refutes move-first on 3 rows"),
        ("test", rows("train")[:7], "7 rows of test are also in train"),
    ]:
        bad = write(tmp_path / "bad", content)
        report = cli("audit", "question", "--train", good, f"--{split}", bad, "--json", code=1).json
        assert len(report["errors"]) == 1 and fault in report["errors"][0]
    assert report["overlap"] == {"train/test": 7}
    assert report["splits"]["train"]["constructions"]["S -> NP VP"] == 1500


def test_scoring_imports_neither_torch_nor_fairseq_and_help_next_to_nothing(data):
    def imported(*words):
        trace = command(sys.executable, "-X", "importtime", "-m", "hiergen", *words).err
        return {line.rpartition("|")[2].strip() for line in trace.splitlines()}

    assert not imported("--help") & {"nltk", "numpy", "pandas", "pydantic", "torch"}
    folder = data("question")
    by_score = imported("score", "question", "--data", folder, "--pred", folder / "gen.tgt")
    assert by_score & {"torch", "fairseq", "nltk"} == {"nltk"}
