"""The real fairseq commands, on our binaries."""

import os
import re
import shlex
import subprocess
import sys
from argparse import Namespace

import pytest
import torch
from fairseq import checkpoint_utils

import hiergen
from hiergen import InputError

from fixtures.fairseq_commands import (
    QUICK,
    STOCK_LSTM,
    STOCK_TRANSFORMER,
    generate,
    hypotheses,
    train,
)
from fixtures.files import BIN, ROOT, TINY, command, lines, write
from fixtures.models import LATER, SEVEN, TREES


@pytest.mark.parametrize(
    "arch",
    [f"{a} --width 16" for a in (*SEVEN, "hg_transformer_lm", *LATER)]
    + [STOCK_TRANSFORMER, STOCK_LSTM],
    ids=lambda a: a.split()[0],
)
def test_trains_under_the_stock_task_and_decodes_all_ten_sentences(arch, data, tmp_path):
    folder = data("question", size=TINY)
    checkpoint = train(folder, tmp_path, f"--arch {arch} --max-update 40")
    for beam in (5, 1):
        output = generate(folder, checkpoint, f"--beam {beam} --max-len-b 25")
        assert hiergen.score("question", folder, output, split="test").summary["n"] == 10
    stock = hypotheses(output)
    assert (
        hypotheses(generate(folder, checkpoint, "--task hg_translation --beam 1 --max-len-b 25"))
        == stock
    )


@pytest.mark.parametrize("user_dir", [[], ["--user-dir", "fairseq_plugins"]])
def test_the_scripts_work_with_and_without_user_dir(user_dir, data, tmp_path):
    folder, arch = data("question", size=TINY), "hg_gru_additive" if user_dir else "hg_transformer"
    trained = command(
        "fairseq-train",
        folder / "bin",
        "--arch",
        arch,
        "--width",
        16,
        "--save-dir",
        tmp_path,
        *QUICK.split(),
        *user_dir,
        cwd=ROOT,
    )
    assert "Warning" not in trained.err
    model = folder / "bin", "--path", tmp_path / "checkpoint_last.pt", *user_dir
    if user_dir:
        assert "loss" in command("fairseq-validate", *model, "--batch-size", 4, cwd=ROOT).out
    else:
        assert (
            "H-0"
            in command(
                "fairseq-interactive", *model, "--max-len-b", 5, input="the yak does swim . QUEST\n"
            ).out
        )
    assert (
        len(
            re.findall(
                "^H-", command("fairseq-generate", *model, "--max-len-b", 5, cwd=ROOT).out, re.M
            )
        )
        == 10
    )


def test_binaries_are_what_fairseq_preprocess_writes(data, tmp_path):
    folder = data("anaphora", size=TINY)
    command(
        "fairseq-preprocess",
        "-s",
        "src",
        "-t",
        "tgt",
        "--trainpref",
        folder / "train",
        "--destdir",
        tmp_path,
        "--joined-dictionary",
        "--srcdict",
        folder / "bin/dict.src.txt",
    )
    written = sorted(tmp_path.glob("train.*"))
    assert len(written) == 4
    assert all(file.read_bytes() == (folder / "bin" / file.name).read_bytes() for file in written)


@pytest.mark.parametrize(
    ("task", "options", "flags"),
    [
        ("anbn", {"setup": "classify"}, "--task hg_classify --arch hg_encoder_transformer"),
        ("anbn", {}, "--task hg_next_symbol --arch hg_encoder_lstm"),
        *(
            ("question", {"size": TINY, "trees": True}, f"--task {task} --arch {arch} --width 16")
            for arch, task in TREES.items()
        ),
    ],
)
def test_our_other_tasks_train_and_generate(task, options, flags, data, tmp_path):
    folder = data(task, **options)
    output = generate(folder, train(folder, tmp_path, flags), flags.partition(" --arch")[0])
    assert hiergen.score(task, folder, output, split="test").summary["n"] == len(
        lines(folder / "test.src")
    )
    assert task == "question" or re.search(r"valid.* accuracy \d", (tmp_path / "log").read_text())


def test_checkpoint_with_another_dictionary_of_the_same_size_is_refused(data, tmp_path):
    first, second = data("question", size=TINY), data("question", size=TINY, seed=2)
    assert len(lines(first / "bin/dict.src.txt")) == len(lines(second / "bin/dict.src.txt"))
    checkpoint = train(first, tmp_path, "--arch hg_gru --width 16")
    with pytest.raises(InputError, match="another dictionary"):
        generate(second, checkpoint, "")


def test_bf16_checkpoint_goes_on_in_fp32(data, tmp_path):
    folder = data("question", size=TINY)
    train(folder, tmp_path, "--arch hg_lstm_additive --width 16 --mixed-bf16")
    state = checkpoint_utils.load_checkpoint_to_cpu(
        str(train(folder, tmp_path, "--arch hg_lstm_additive --width 16 --max-update 5"))
    )
    assert state["optimizer_history"][-1]["num_updates"] == 5
    assert {weight.dtype for name, weight in state["model"].items() if name != "stamp"} == {
        torch.float32
    }


@pytest.mark.parametrize(
    ("ours", "stock"), [("hg_adamw", "adam --adam-eps 1e-8"), ("hg_sgd", "sgd")]
)
def test_fused_optimisers_take_the_steps_of_fairseqs(ours, stock, data, tmp_path):
    weights = []
    for name, optimizer in (("ours", ours), ("stock", stock)):
        (tmp_path / name).mkdir()
        flags = f"--arch hg_gru --width 16 --clip-norm 0.1 --optimizer {optimizer}"
        state = checkpoint_utils.load_checkpoint_to_cpu(
            str(train(data("question", size=TINY), tmp_path / name, flags))
        )
        weights.append(state["model"]["decoder.output.bias"])
    # The steps are about 0.003 each; the two Adams add their epsilon in different places.
    torch.testing.assert_close(*weights, atol=1e-4 if "adam" in ours else 1e-7, rtol=0)


class Payload:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return os.mkdir, (str(self.file),)


def test_loading_a_checkpoint_runs_no_code(tmp_path):
    marker = tmp_path / "ran"
    for state in (
        {"cfg": Payload(marker)},
        {
            "args": Namespace(
                arch="fconv", encoder_layers=f"__import__('os').mkdir({str(marker)!r})"
            )
        },
    ):
        torch.save(state, tmp_path / "bad.pt")
        with pytest.raises(Exception, match=r"Weights only load failed|holds code"):
            checkpoint_utils.load_model_ensemble([str(tmp_path / "bad.pt")])
    assert not marker.exists()


def test_two_cpu_workers_train_the_stock_transformer_and_resume(data, tmp_path):
    flags = [
        data("question", size=TINY) / "bin",
        "--arch",
        *STOCK_TRANSFORMER.split(),
        *QUICK.split(),
        "--save-dir",
        tmp_path,
    ]
    train(data("question", size=TINY), tmp_path, f"--arch {STOCK_TRANSFORMER}")
    together = (
        "--max-update 5 --reset-dataloader --distributed-world-size 2 --distributed-backend gloo "
        f"--distributed-no-spawn --distributed-init-method file://{tmp_path}/meet"
    )
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    workers = [
        subprocess.Popen(
            [BIN / "fairseq-train", *flags, *together.split(), "--distributed-rank", str(rank)],
            env=environment,
            stdout=subprocess.DEVNULL,
        )
        for rank in (0, 1)
    ]
    try:
        assert [worker.wait(180) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert (
        checkpoint_utils.load_checkpoint_to_cpu(str(tmp_path / "checkpoint_last.pt"))[
            "optimizer_history"
        ][-1]["num_updates"]
        == 5
    )


def test_a_runs_saved_command_repeats_its_training(data, tmp_path):
    out = tmp_path / "a run: é, $x"
    hiergen.run(
        "question",
        "hg_transformer",
        out,
        size=TINY,
        width=16,
        layers=1,
        max_updates=12,
        dropout=0.1,
    )
    subprocess.run(
        ["sh", out / "train.sh"],
        check=True,
        capture_output=True,
        env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"},
    )
    ours, again = (
        checkpoint_utils.load_checkpoint_to_cpu(str(out / name))["model"]
        for name in ("checkpoint.pt", "training/checkpoint_last.pt")
    )
    torch.testing.assert_close(ours, again, atol=0, rtol=0)
    assert shlex.split(lines(out / "train.sh")[1])[1] == "fairseq-train"
    stock = hypotheses(
        generate(
            out / "data",
            out / "checkpoint.pt",
            "--beam 1 --max-len-a 2 --max-len-b 10 --batch-size 1",
        )
    )
    assert [stock[str(row)] for row in range(10)] == lines(out / "predictions/test.txt")


def test_another_fairseq_in_the_environment_is_reported(tmp_path):
    (tmp_path / "fairseq-0.12.3.dist-info").mkdir()
    write(tmp_path / "fairseq-0.12.3.dist-info/METADATA", "Name: fairseq\nVersion: 0.12.3\n")
    done = subprocess.run(
        [sys.executable, "-m", "hiergen", "doctor"],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    assert done.returncode == 1
    assert "pip uninstall fairseq" in done.stdout


@pytest.mark.parametrize("task", ["translation", "hg_translation"])
def test_by_default_decoding_has_room_for_the_longest_target(task, data, tmp_path):
    sizes = {"range": "2-8", "gen_ranges": "150", "valid_sizes": "3", "test_sizes": "4"}
    folder = data("anbncndnen", setup="transduce", **sizes)
    checkpoint = train(folder, tmp_path, "--arch hg_gru --width 8")
    state = torch.load(checkpoint, weights_only=False)
    state["model"]["decoder.output.bias"][2] = -1e4  # the model never says </s>
    torch.save(state, checkpoint)

    def length(flags=""):
        generate(folder, checkpoint, f"--task {task} --beam 1 --gen-subset gen-150 {flags}")
        return len(hypotheses(tmp_path / "generate-gen-150.txt")["0"].split())

    assert length() > len(lines(folder / "gen-150.tgt")[0].split()) > 200
    assert length("--max-len-b 20") == 20
