"""Whole commands: from nothing to a scored model, decoding, ten times the data, and a report."""

import json
import logging
import re
from pathlib import Path
from typing import Any

from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from benchmarks.timing import Cost, command, cpu_seconds, ratio, summary
from benchmarks.training import STOCK, STOCK_TRANSFORMER, our_flags
from hiergen.fairseq_plugins.training.checkpoints import Trained
from hiergen.fairseq_plugins.training.trainer import logging_to
from hiergen.preprocess.dataset import Dataset

TASKS = ("question", "reinflection", "negation", "anaphora")
RESULTS = Path(__file__).resolve().parent.parent / "experiments/results/petty-frank-2021"


def end_to_end(scratch: Path) -> dict[str, Any]:
    """The stock chain gets the same text, batch size and number of updates, and decodes test and GEN."""
    run, stock = scratch / "run", scratch / "stock"
    ours = command(
        "hiergen", "run", "question", "--arch", "hg_transformer", "--device", "cpu", "--out", run
    )
    result, text = json.loads((run / "result.json").read_text()), stock / "text"
    size = our_flags(Dataset.open(run / "data"), arch="hg_transformer")["batch_size"]
    chain = [
        command(
            "hiergen", "generate", "question", "--no-binaries", "--no-controlled", "--out", text
        ),
        command(
            *("fairseq-preprocess", "-s", "src", "-t", "tgt", "--destdir", stock / "bin"),
            *(
                "--trainpref",
                text / "train",
                "--validpref",
                text / "valid",
                "--testpref",
                f"{text}/test,{text}/gen",
            ),
        ),
        command(
            *("fairseq-train", stock / "bin", *f"{STOCK_TRANSFORMER} {STOCK} --dropout 0".split()),
            *(
                "--batch-size",
                size,
                "--max-update",
                result["updates"],
                "--warmup-updates",
                60,
                "--save-dir",
                stock,
            ),
        ),
    ]
    for subset, split in (("test", "test"), ("test1", "gen")):
        output = stock / f"{split}.out"
        chain.append(
            command(
                "fairseq-generate",
                *_generating(stock / "bin", stock / "checkpoint_last.pt", subset),
                stdout=output,
            )
        )
        chain.append(
            command(
                "hiergen", "score", "question", "--data", text, "--split", split, "--pred", output
            )
        )
    theirs = sum(cost.seconds for cost in chain)
    return {
        "hg_transformer on question": {
            "cpu_seconds": ours.seconds,
            "stock_cpu_seconds": theirs,
            "times_stock": theirs / ours.seconds,
            "megabytes": ours.megabytes,
            "stock_megabytes": max(cost.megabytes for cost in chain),
        }
    }


def _generating(binaries: Path, checkpoint: Path, subset: str) -> list[str]:
    return [
        str(binaries),
        "--path",
        str(checkpoint),
        "--gen-subset",
        subset,
        *["--beam", "1", "--max-len-a", "2", "--max-len-b", "10", "--cpu", "--num-workers", "0"],
    ]


def decoding(scratch: Path, rounds: int) -> dict[str, Any]:
    """Both sides load the checkpoint and decode TEST in this process, so neither pays for imports."""
    results = {}
    for arch, run in (
        ("hg_transformer", scratch / "run"),
        ("hg_gru_multiplicative", scratch / "gru"),
    ):
        binaries, checkpoint = scratch / "question" / "bin", run / "checkpoint.pt"
        if not checkpoint.exists():
            command(
                "hiergen", "run", binaries.parent, "--arch", arch, "--device", "cpu", "--out", run
            )
        arguments = [
            *_generating(binaries, checkpoint, "test"),
            "--results-path",
            str(run / "stock"),
        ]
        config = convert_namespace_to_omegaconf(
            options.parse_args_and_arch(options.get_generation_parser(), arguments)
        )
        ours, theirs, outputs = [], [], list[Any]()

        def decode(
            checkpoint: Path = checkpoint, binaries: Path = binaries, outputs: list[Any] = outputs
        ) -> None:
            trained = Trained.load(checkpoint, binaries)
            outputs[:] = trained.task.predict_split(trained.model, "test")

        with logging_to(scratch / "decoding.log"):
            from fairseq_cli import generate

            for _ in range(rounds):
                ours.append(cpu_seconds(decode))
                theirs.append(cpu_seconds(lambda config=config: generate.main(config)))  # type: ignore[misc]
        logging.root.handlers.clear()
        printed = re.findall(
            r"^H-(\d+)\t\S+\t(.*)$", (run / "stock" / "generate-test.txt").read_text(), re.M
        )
        results[arch] = {
            "sentences_a_second": summary([len(outputs) / s for s in ours]),
            "stock_sentences_a_second": summary([len(outputs) / s for s in theirs]),
            "times_stock": ratio(theirs, ours),
            "same_outputs": sum(" ".join(outputs[int(row)]) == text for row, text in printed)
            / len(outputs),
        }
    return results


def _generate_audit_score(task: str, folder: Path, scale: int, audit: bool) -> dict[str, Cost]:
    size = (
        f"train={100_000 * scale},valid={1_000 * scale},test={10_000 * scale},gen={10_000 * scale}"
    )
    costs = {
        "generate": command(
            "hiergen", "generate", task, "--size", size, "--overwrite", "--out", folder
        )
    }
    if audit:
        costs["audit"] = command("hiergen", "audit", folder)
    # Every prediction is wrong, which is the scorer's slowest case.
    predictions = folder.with_suffix(".pred")
    lines = map(str.split, (folder / "gen.tgt").read_text().splitlines())
    predictions.write_text("".join(" ".join([b, a, *rest]) + "\n" for a, b, *rest in lines))
    return costs | {
        "score": command("hiergen", "score", task, "--data", folder, "--pred", predictions)
    }


def data(scratch: Path, rounds: int) -> dict[str, Any]:
    results = {}
    for task in TASKS:
        costs = [
            _generate_audit_score(task, scratch / f"data-{task}", 1, audit=False)
            for _ in range(rounds)
        ]
        results[task] = {
            "generate_cpu_seconds": summary([cost["generate"].seconds for cost in costs]),
            "generate_rows_a_second": summary(
                [121_000 / cost["generate"].seconds for cost in costs]
            ),
            "score_cpu_seconds": summary([cost["score"].seconds for cost in costs]),
            "score_rows_a_second": summary([10_000 / cost["score"].seconds for cost in costs]),
        }
    return results


def report(scratch: Path, rounds: int) -> dict[str, Any]:
    costs = [
        command("hiergen", "report", RESULTS, "--out", scratch / "report") for _ in range(rounds)
    ]
    return {
        "the 280 runs of petty-frank-2021": {
            "cpu_seconds": summary([cost.seconds for cost in costs]),
            "megabytes": max(cost.megabytes for cost in costs),
        }
    }


def scale(scratch: Path) -> dict[str, Any]:
    usual, tenfold = (
        _generate_audit_score("question", scratch / f"scale-{n}", n, audit=True) for n in (1, 10)
    )
    return {
        step: {
            "cpu_seconds": cost.seconds,
            "megabytes": cost.megabytes,
            "time_at_ten_times": tenfold[step].seconds / cost.seconds,
            "memory_at_ten_times": tenfold[step].megabytes / cost.megabytes,
        }
        for step, cost in usual.items()
    }
