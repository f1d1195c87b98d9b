"""`hiergen run`, `predict` and `attention`, and what they do when things go wrong."""

import errno
import json
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
import torch

import hiergen
from hiergen import InputError

from fixtures.files import BIN, TINY, command, lines, write

QUICK = {"size": TINY, "width": 16, "max_updates": 10}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    hiergen.run("question", "hg_transformer", out, layers=2, curve_every=4, **QUICK)
    return out


def test_run_folder_and_json_are_as_documented(finished, cli):
    printed = cli(
        "run",
        "question",
        "--arch",
        "hg_transformer",
        "--out",
        finished,
        "--size",
        TINY,
        "--width",
        16,
        "--layers",
        2,
        "--max-updates",
        10,
        "--curve-every",
        4,
        "--json",
    )
    assert printed.json == json.loads((finished / "result.json").read_text())
    assert {key: printed.json[key] for key in ("task", "arch", "seed", "recipe")} == {
        "task": "question",
        "arch": "hg_transformer",
        "seed": 1,
        "recipe": "fast",
    }
    assert "has not learned the task" in printed.err
    rescored = hiergen.score(
        "question", finished / "data", finished / "predictions/gen.txt"
    ).summary
    assert rescored["categories"] == printed.json["splits"]["gen"]["categories"]
    assert {line.split(",")[0] for line in lines(finished / "curve.csv")[1:]} == {"4", "8", "10"}


def test_same_seed_gives_the_same_predictions_with_or_without_a_curve(finished, tmp_path):
    def predictions(out, **options):
        hiergen.run(
            finished / "data", "hg_transformer", out, layers=2, width=16, max_updates=10, **options
        )
        return lines(out / "predictions/gen.txt")

    assert (
        predictions(tmp_path / "same")
        == lines(finished / "predictions/gen.txt")
        == lines(finished / "curve/10/gen.txt")
    )
    assert predictions(tmp_path / "other", seed=2) != lines(finished / "predictions/gen.txt")


def test_predict_takes_a_sentence_as_people_type_it_and_refuses_unseen_words(finished, cli):
    source, expected = (
        lines(finished / "data/gen.src")[0],
        lines(finished / "predictions/gen.txt")[0],
    )
    typed = source.removesuffix(" . QUEST").capitalize().replace("'", "’")
    assert hiergen.predict(finished, [source, typed, f"quest: {typed}."]) == [expected] * 3
    assert (
        'never seen the word "yac" (did you mean "yak"?)'
        in cli("predict", finished, "the yac does swim", code=2).err
    )


def test_attention_has_each_layer_and_head_and_rows_that_sum_to_one(finished, tmp_path):
    frame = hiergen.attention(finished, "the yak does swim", tmp_path / "map.png")
    assert len(frame.groupby(["kind", "layer", "head"])) == 3 * 2 * 4
    sums = frame.groupby(["kind", "layer", "head", "query_position"]).weight.sum()
    assert sums.tolist() == pytest.approx([1] * len(sums), abs=1e-5)
    assert (
        frame.query("kind == 'cross'").key.tolist()[:7] == "the yak does swim . QUEST </s>".split()
    )
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("task", "arch", "options"),
    [
        (
            "question",
            "hg_gru_multiplicative",
            {"recipe": "paper", "marker": "decoder", "punctuation": False, **QUICK},
        ),
        ("anaphora", "hg_tree_gru", QUICK),
        ("question", "hg_tree_encoder", QUICK),
        ("question", "hg_mamba_lm", {"recipe": "paper", "marker": "decoder", **QUICK}),
        (
            "question-de",
            "hg_transformer",
            {"objective": "lm", "positions": "rotary", "dose": 5, **QUICK},
        ),
        (
            "passive",
            "lstm",
            {
                "size": TINY,
                "max_updates": 2,
                "fairseq_args": "--encoder-embed-dim 8 --decoder-embed-dim 8 --decoder-out-embed-dim 8",
            },
        ),
        ("anbn", "hg_encoder_transformer_2x4", {"recipe": "paper", "max_updates": 6}),
        ("ww", "hg_encoder_lstm", {"range": "1-4", "gen_ranges": "5", "max_updates": 6}),
        (
            "wwr",
            "hg_lstm_additive",
            {
                "setup": "transduce",
                "range": "1-4",
                "gen_ranges": "5",
                "width": 16,
                "max_updates": 6,
            },
        ),
    ],
)
def test_predict_repeats_what_the_run_wrote(task, arch, options, tmp_path):
    result = hiergen.run(task, arch, tmp_path, **options)
    sources, written = lines(tmp_path / "data/test.src"), lines(tmp_path / "predictions/test.txt")
    if options.get("marker"):
        sources = [
            f"{s} {t.split()[0]}"
            for s, t in zip(sources, lines(tmp_path / "data/test.tgt"), strict=True)
        ]
    shutil.rmtree(tmp_path / "data")
    assert hiergen.predict(tmp_path, sources) == written
    assert result["splits"]["test"]["n"] == len(written)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("question --arch hg_transformr", 'did you mean "hg_transformer"'),
        ("questoin --arch hg_gru", 'did you mean "question"'),
        ("question --arch hg_encoder_lstm", "encoder-only"),
        ("anbn --arch hg_gru", "--setup transduce"),
        ("question --arch hg_gru --positions alibi", "has no option --positions"),
        ("question --arch hg_gru --setup classify", "is for formal languages"),
        ("question --arch hg_gru --size train=x", "should look like"),
    ],
)
def test_senseless_requests_are_refused_before_anything_is_written(words, message, cli, tmp_path):
    assert message in cli("run", *words.split(), "--out", tmp_path / "run", code=2).err
    assert not list(tmp_path.iterdir())


def test_other_settings_and_other_files_are_never_overwritten_unasked(finished, tmp_path):
    out = Path(shutil.copytree(finished, tmp_path / "run"))
    with pytest.raises(InputError, match="other settings"):
        hiergen.run("question", "hg_gru", out, **QUICK)
    notes = write(out / "predictions/notes.md", "mine")
    with pytest.raises(InputError, match=r"notes\.md, so it is not cleared"):
        hiergen.run("question", "hg_gru", out, overwrite=True, **QUICK)
    notes.rename(tmp_path / "notes.md")
    assert hiergen.run("question", "hg_gru", out, overwrite=True, **QUICK)["arch"] == "hg_gru"
    assert not (out / "curve").exists()
    for attempt in (
        lambda: hiergen.run("question", "hg_gru", tmp_path),
        lambda: hiergen.generate("anbn", tmp_path, overwrite=True),
    ):
        with pytest.raises(InputError, match="holds other files"):
            attempt()


def test_a_diverged_run_is_a_result(cli, data, tmp_path):
    words = (
        "run",
        data("question", size=TINY),
        "--arch",
        "hg_transformer",
        "--width",
        16,
        "--lr",
        1e30,
        "--out",
        tmp_path,
        "--json",
    )
    done = cli(*words, code=1)
    assert (done.json["status"], done.json["splits"]) == ("diverged", {})
    assert "diverged" in done.err


LONG = {"width": 32, "max_updates": 650, "batch_size": 2, "validate_every": 200}


@pytest.fixture(scope="module", params=["fast", "paper"])
def unbroken(request, data, tmp_path_factory):
    out, options = tmp_path_factory.mktemp("unbroken"), LONG | {"recipe": request.param}
    hiergen.run(data("anaphora", size=TINY), "hg_gru", out, **options)
    return out, options


def weights(run):
    from fairseq.checkpoint_utils import load_checkpoint_to_cpu

    return load_checkpoint_to_cpu(str(run / "checkpoint.pt"))["model"]


def test_an_interrupted_run_resumes_to_the_same_weights(unbroken, data, tmp_path):
    (whole, options), folder = unbroken, data("anaphora", size=TINY)
    fatal, code = {"fast": (signal.SIGKILL, -9), "paper": (signal.SIGINT, 130)}[options["recipe"]]
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    process = subprocess.Popen(
        [BIN / "hiergen", "run", folder, "--arch", "hg_gru", "--out", tmp_path, *flags],
        stderr=subprocess.PIPE,
        text=True,
        # A suite started in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (tmp_path / "training/checkpoint_last.pt").exists() and process.poll() is None:
        time.sleep(0.01)
    process.send_signal(fatal)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, (tmp_path / "result.json").exists()) == (code, False)
    hiergen.run(folder, "hg_gru", tmp_path, **options)
    assert "Loaded checkpoint" in (tmp_path / "train.log").read_text()
    torch.testing.assert_close(weights(tmp_path), weights(whole), atol=0, rtol=0)


def test_truncated_checkpoints_are_refused_and_trained_again(finished, tmp_path, cli):
    out = Path(shutil.copytree(finished, tmp_path / "run"))
    (out / "training").mkdir()
    for name in ("training/checkpoint_last.pt", "checkpoint.pt"):
        (out / name).write_bytes((finished / "checkpoint.pt").read_bytes()[:5000])
    assert (
        "checkpoint.pt: is not a whole checkpoint"
        in cli("predict", out, "the yak does swim", code=2).err
    )
    hiergen.run("question", "hg_transformer", out, layers=2, curve_every=4, **QUICK)
    torch.testing.assert_close(weights(out), weights(finished), atol=0, rtol=0)


def test_a_disk_that_fills_during_training_leaves_no_result(data, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # or a module could be cached cut short

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    folder = data("question", size=TINY)
    done = command(
        "hiergen",
        "run",
        folder,
        "--arch",
        "hg_gru",
        "--max-updates",
        2,
        "--out",
        tmp_path,
        code=1,
        preexec_fn=small_disk,
    )
    assert "error: File too large" in done.err and "Traceback" not in done.err
    assert not list(tmp_path.rglob("*.pt")) and not (tmp_path / "result.json").exists()
    assert hiergen.run(folder, "hg_gru", tmp_path, max_updates=2)["status"] == "done"


def test_a_disk_that_fills_during_generation_leaves_the_old_dataset_whole(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = hiergen.generate("anbn", tmp_path / "d").signature
    monkeypatch.setattr("hiergen.files.write_json", full)
    with pytest.raises(OSError, match="No space"):
        hiergen.generate("anbn", tmp_path / "d", setup="classify", overwrite=True)
    assert [path.name for path in tmp_path.iterdir()] == ["d"]
    assert (
        hiergen.score("anbn", tmp_path / "d", tmp_path / "d/test.tgt", split="test")
        .summary["signature"]
        .startswith(before)
    )
