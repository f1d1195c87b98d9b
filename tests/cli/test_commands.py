"""What the commands take, refuse and say, apart from the work that they call."""

import io
import re
import sys

import pytest

import hiergen
from hiergen.cli import COMMANDS
from hiergen.preprocess.sentences.splits import DEFAULT_SIZES
from hiergen.preprocess.strings.splits import DEFAULT_SHARES

from fixtures.files import ROOT, rows, write

RUN = ROOT / "tests/stored/5c83510/runs/transformer"


@pytest.fixture
def predictions(tmp_path):
    row = "the yak does swim . QUEST\tdoes the yak swim ?\tdoes the yak swim ?"
    return write(tmp_path / "predictions.tsv", [row])


def sections_of(help_text):
    """Each heading of a command's help, with the text under it on one line."""
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", help_text, re.M)
    return {heading: " ".join(text.split()) for heading, text in sections}


def test_score_takes_its_task_as_an_argument_alone(predictions, cli):
    done = cli("score", "negation", "--task", "question", "--data", predictions, code=2)
    assert "No such option" in done.err and "--task" in done.err


def test_score_refuses_overwrite_where_it_writes_nothing(predictions, cli):
    done = cli("score", "question", "--data", predictions, "--overwrite", code=2)
    assert done.err == "error: --overwrite is for the file of --rows, or the folder of --out\n"


def test_score_replaces_a_file_of_rows_only_under_overwrite(predictions, tmp_path, cli):
    file = write(tmp_path / "rows.csv", "mine")
    words = "score", "question", "--data", predictions, "--rows", file
    assert "already exists" in cli(*words, code=2).err
    assert "--overwrite" not in cli(*words, "--overwrite").err
    assert [row["prediction"] for row in rows(file)] == ["does the yak swim ?"]


def test_only_the_flags_that_are_given_reach_the_function(monkeypatch, cli):
    received = {}

    def run(subject, arch, out, task, overwrite, progress, **options):
        received.update(options)
        return {"status": "done"}

    monkeypatch.setitem(vars(hiergen), "run", run)
    flags = "--no-early-stopping --trees --dropout 0 --data-seed 2 --with other --json"
    cli("run", "question", "--arch", "hg_gru", "--out", "out", *flags.split())
    assert received == {
        "early_stopping": False,
        "trees": True,
        "dropout": 0.0,
        "data_seed": 2,
        "with_": "other",
    }


def test_predict_answers_each_piped_line_and_names_one_that_it_refuses(monkeypatch, cli):
    monkeypatch.setattr(sys, "stdin", io.StringIO("\ufeffmy yak does swim\nthe yak does swim\n"))
    answered = cli("predict", RUN, "--json").json["predictions"]
    assert [entry["source"] for entry in answered] == ["my yak does swim", "the yak does swim"]

    monkeypatch.setattr(sys, "stdin", io.StringIO("my yak does swim\nmy yac does swim\n"))
    assert "standard input:2: " in cli("predict", RUN, code=2).err


@pytest.mark.parametrize("slurm", [(), ("--slurm",)])
def test_an_interrupted_sweep_says_how_to_go_on(slurm, monkeypatch, cli):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setitem(vars(hiergen), "sweep", interrupt)
    done = cli("sweep", "experiment.toml", "--out", "out", *slurm, code=130)
    assert "give the same command to go on" in done.err
    assert ("Slurm keep running" in done.err) == bool(slurm)


def test_help_gives_each_commands_whole_summary(cli):
    listed = "".join(cli("--help").out.split())
    for name, function in COMMANDS.items():
        summary = function.__doc__.splitlines()[0]
        assert summary.endswith(".")
        assert name + "".join(summary.split()) in listed


def test_help_groups_the_options_of_run_and_shows_their_defaults(cli):
    sections = sections_of(cli("run", "--help").out)
    assert "--arch" in sections["Options"]
    assert "--width" in sections["The model"]
    assert "--dose" in sections["Drawing the rows"]
    assert re.search(r"--curve-rows [^\[]*\[default: 500\]", sections["Training"])
    assert re.search(r"--recipe [^\[]*\[default: fast\]", sections["Training"])
    assert "default: None" not in "".join(sections.values())


def test_the_list_of_architectures_has_each_that_fairseq_knows_of_ours(cli):
    from fairseq.models import ARCH_MODEL_REGISTRY

    registered = {name for name in ARCH_MODEL_REGISTRY if name.startswith("hg_")}
    listed = [line.split()[0] for line in cli("architectures").out.splitlines()[1:]]
    assert set(listed) == registered == set(hiergen.archs().name)


def test_the_defaults_that_help_gives_in_words_are_the_real_ones(cli):
    about = "".join(cli("generate", "--help").out.split())
    assert ",".join(f"{split}={rows}" for split, rows in DEFAULT_SIZES.items()) in about
    assert f"[default:{','.join(map(str, DEFAULT_SHARES))}]" in about
