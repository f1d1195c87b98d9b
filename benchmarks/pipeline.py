"""Whole commands: from nothing to a scored model, decoding, ten times the data, and a report."""

import json
import logging
import re
from pathlib import Path

from fairseq import options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from benchmarks.bench import Bench, Figures
from benchmarks.timing import Cost, Spread, command, cpu_seconds, rate, ratio, spread
from benchmarks.training import STOCK_TRAINING, STOCK_TRANSFORMER, our_flags
from hiergen.fairseq_plugins.inference.trained import Trained
from hiergen.fairseq_plugins.training.checkpoints import Checkpoint
from hiergen.fairseq_plugins.training.trainer import logging_to
from hiergen.preprocess.dataset import Dataset

TASKS = ("question", "reinflection", "negation", "anaphora")
SIZES = {"train": 100_000, "valid": 1_000, "test": 10_000, "gen": 10_000}
RESULTS = Path(__file__).resolve().parent.parent / "experiments/results/petty-frank-2021"
GREEDY_DECODING = "--beam 1 --max-len-a 2 --max-len-b 10 --cpu --num-workers 0"
HYPOTHESIS = re.compile(r"^H-(\d+)\t\S+\t(.*)$", re.MULTILINE)  # as fairseq-generate prints one


def end_to_end(bench: Bench) -> Figures:
    """Compare `hiergen run` with the chain of stock fairseq commands that does the same.

    The chain gets the same text, batch size and number of updates, and decodes test and GEN.
    """
    run = bench.scratch / "run"
    ours = _run("question", "hg_transformer", run)
    updates = json.loads((run / "result.json").read_text())["updates"]
    batch_size = our_flags(Dataset.open(run / "data"), arch="hg_transformer")["batch_size"]

    stock = bench.scratch / "stock"
    chain = [
        *_prepare_stock_data(stock),
        _train_stock_model(stock, batch_size, updates),
        *_score_stock_model(stock),
    ]
    stock_seconds = sum(cost.seconds for cost in chain)
    return {
        "hg_transformer on question": {
            "cpu_seconds": ours.seconds,
            "stock_cpu_seconds": stock_seconds,
            "times_stock": stock_seconds / ours.seconds,
            "megabytes": ours.megabytes,
            "stock_megabytes": max(cost.megabytes for cost in chain),
        }
    }


def _run(task_or_data: str | Path, arch: str, out: Path) -> Cost:
    """Train and score a model with `hiergen run`."""
    return command("hiergen", "run", task_or_data, "--arch", arch, "--device", "cpu", "--out", out)


def _prepare_stock_data(folder: Path) -> list[Cost]:
    """Generate text into folder/text, and have fairseq-preprocess turn it into folder/bin."""
    text = folder / "text"
    generating = command(
        "hiergen", "generate", "question", "--no-binaries", "--no-controlled", "--out", text
    )
    flags = ["-s", "src", "-t", "tgt", "--destdir", folder / "bin"]
    flags += ["--trainpref", text / "train", "--validpref", text / "valid"]
    flags += ["--testpref", f"{text}/test,{text}/gen"]
    return [generating, command("fairseq-preprocess", *flags)]


def _train_stock_model(folder: Path, batch_size: int, updates: int) -> Cost:
    """Train fairseq's Transformer on folder/bin, and save it in the folder."""
    model = f"{STOCK_TRANSFORMER} {STOCK_TRAINING} --dropout 0".split()
    schedule = f"--batch-size {batch_size} --max-update {updates} --warmup-updates 60".split()
    return command("fairseq-train", folder / "bin", *model, *schedule, "--save-dir", folder)


def _score_stock_model(folder: Path) -> list[Cost]:
    """Decode test and GEN with fairseq-generate, and score its output."""
    costs = []
    # fairseq-preprocess names its second test set "test1".
    for split, subset in {"test": "test", "gen": "test1"}.items():
        output = folder / f"{split}.out"
        arguments = _generate_arguments(folder / "bin", folder / "checkpoint_last.pt", subset)
        costs.append(command("fairseq-generate", *arguments, stdout=output))
        score_flags = ["--data", folder / "text", "--split", split, "--pred", output]
        costs.append(command("hiergen", "score", "question", *score_flags))
    return costs


def _generate_arguments(binaries: Path, checkpoint: Path, subset: str) -> list[str]:
    """Return the arguments with which fairseq-generate decodes a subset greedily."""
    inputs = [str(binaries), "--path", str(checkpoint), "--gen-subset", subset]
    return inputs + GREEDY_DECODING.split()


def decoding(bench: Bench) -> Figures:
    """Compare our decoding of test with fairseq-generate's, for two architectures."""
    data = bench.dataset("question").folder
    runs = {
        "hg_transformer": bench.scratch / "run",  # `end_to_end` may have trained this one
        "hg_gru_multiplicative": bench.scratch / "gru",
    }
    figures = {}
    for arch, run in runs.items():
        if not (run / "checkpoint.pt").exists():
            _run(data, arch, run)
        figures[arch] = _compare_decoding(run, data / "bin", bench)
    return figures


def _compare_decoding(run: Path, binaries: Path, bench: Bench) -> dict[str, float | Spread]:
    """Load a run's checkpoint and decode test both ways, in this process, so imports cost nothing."""
    checkpoint = run / "checkpoint.pt"
    arguments = _generate_arguments(binaries, checkpoint, "test")
    arguments += ["--results-path", str(run / "stock")]
    namespace = options.parse_args_and_arch(options.get_generation_parser(), arguments)
    stock_config = convert_namespace_to_omegaconf(namespace)
    outputs = []

    def decode() -> None:
        nonlocal outputs
        trained = Trained.of(Checkpoint.read(checkpoint), binaries)
        outputs = trained.task.predict_split(trained.model, "test")

    our_seconds = []
    stock_seconds = []
    with logging_to(bench.scratch / "decoding.log"):
        from fairseq_cli import generate

        for _ in range(bench.slow_rounds):
            our_seconds.append(cpu_seconds(decode))
            stock_seconds.append(cpu_seconds(generate.main, stock_config))
    logging.root.handlers.clear()  # fairseq-generate leaves its handler behind

    hypotheses = HYPOTHESIS.findall((run / "stock" / "generate-test.txt").read_text())
    same = sum(" ".join(outputs[int(row)]) == text for row, text in hypotheses)
    return {
        "sentences_a_second": rate(len(outputs), our_seconds),
        "stock_sentences_a_second": rate(len(outputs), stock_seconds),
        "times_stock": ratio(stock_seconds, our_seconds),
        "same_outputs": same / len(outputs),
    }


def data(bench: Bench) -> Figures:
    """Time `generate` and `score` on each English task, at the default sizes."""
    figures: Figures = {}
    for task in TASKS:
        folder = bench.scratch / f"data-{task}"
        generate_seconds = []
        score_seconds = []
        for _ in range(bench.slow_rounds):
            generate_seconds.append(_generate(task, folder).seconds)
            score_seconds.append(_score_wrong_predictions(task, folder).seconds)
        figures[task] = {
            "generate_cpu_seconds": spread(generate_seconds),
            "generate_rows_a_second": rate(sum(SIZES.values()), generate_seconds),
            "score_cpu_seconds": spread(score_seconds),
            "score_rows_a_second": rate(SIZES["gen"], score_seconds),
        }
    return figures


def scale(bench: Bench) -> Figures:
    """Find how the cost of `generate`, `audit` and `score` grows with ten times the rows."""
    default = _generate_audit_and_score(bench.scratch / "scale-1", factor=1)
    tenfold = _generate_audit_and_score(bench.scratch / "scale-10", factor=10)
    figures: Figures = {}
    for step, cost in default.items():
        figures[step] = {
            "cpu_seconds": cost.seconds,
            "megabytes": cost.megabytes,
            "time_at_ten_times": tenfold[step].seconds / cost.seconds,
            "memory_at_ten_times": tenfold[step].megabytes / cost.megabytes,
        }
    return figures


def _generate_audit_and_score(folder: Path, factor: int) -> dict[str, Cost]:
    """Return the cost of each step on `question`, with `factor` times the default sizes."""
    return {
        "generate": _generate("question", folder, factor),
        "audit": command("hiergen", "audit", folder),
        "score": _score_wrong_predictions("question", folder),
    }


def _generate(task: str, folder: Path, factor: int = 1) -> Cost:
    """Generate a dataset with `factor` times the default sizes."""
    size = ",".join(f"{split}={rows * factor}" for split, rows in SIZES.items())
    return command("hiergen", "generate", task, "--size", size, "--overwrite", "--out", folder)


def _score_wrong_predictions(task: str, folder: Path) -> Cost:
    """Score GEN with the first two words of each output swapped, the scorer's slowest case."""
    lines = []
    for gold in (folder / "gen.tgt").read_text().splitlines():
        first, second, *rest = gold.split()
        lines.append(" ".join([second, first, *rest]) + "\n")
    predictions = folder.with_suffix(".pred")
    predictions.write_text("".join(lines))
    return command("hiergen", "score", task, "--data", folder, "--pred", predictions)


def report(bench: Bench) -> Figures:
    """Time `report` on the kept results of the main experiment."""
    out = bench.scratch / "report"
    costs = [command("hiergen", "report", RESULTS, "--out", out) for _ in range(bench.slow_rounds)]
    return {
        "the 280 runs of petty-frank-2021": {
            "cpu_seconds": spread([cost.seconds for cost in costs]),
            "megabytes": max(cost.megabytes for cost in costs),
        }
    }
