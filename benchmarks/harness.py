"""8-shot choice on GPT-2: `hiergen evaluate` against lm-evaluation-harness, on the same rows.

Both are whole commands in fp32, start-up included. HIERGEN_BENCH_ROWS sets the number of rows.
"""

import json
import os
from pathlib import Path

import hiergen
from benchmarks.bench import Bench, Figures
from benchmarks.timing import Cost, command, ratio, spread

MODEL = "openai-community/gpt2"
SHOTS = 8
ROWS = int(os.environ.get("HIERGEN_BENCH_ROWS", "30"))
HARNESS_BATCH_SIZE = 4  # on a CPU, larger batches only cost memory


def against_the_harness(bench: Bench) -> Figures:
    """Time both programs, and stop if they find different accuracies."""
    size = {"train": 2000, "valid": 10, "test": 10, "gen": max(ROWS, 100)}
    data = hiergen.generate("question", bench.scratch / "asked", size=size, binaries=False).folder
    exported = bench.scratch / "harness"
    task = hiergen.export(data, "lm-eval", exported, shots=SHOTS, limit=ROWS)["name"]

    ours = []
    theirs = []
    for number in range(bench.slow_rounds):
        our_cost, our_accuracy = _run_hiergen(data, bench.scratch / f"ours-{number}")
        their_cost, their_accuracy = _run_harness(
            task, exported, bench.scratch / f"theirs-{number}"
        )
        if abs(their_accuracy - our_accuracy) > 1e-9:
            raise SystemExit(
                f"the harness finds {their_accuracy:.1%}, and hiergen {our_accuracy:.1%}"
            )
        ours.append(our_cost)
        theirs.append(their_cost)

    our_seconds = [cost.seconds for cost in ours]
    their_seconds = [cost.seconds for cost in theirs]
    return {
        f"{SHOTS}-shot choice on GPT-2, {ROWS} rows": {
            "harness_seconds": spread(their_seconds),
            "hiergen_seconds": spread(our_seconds),
            "times_as_fast": ratio(their_seconds, our_seconds),
            "harness_megabytes": spread([cost.megabytes for cost in theirs]),
            "hiergen_megabytes": spread([cost.megabytes for cost in ours]),
        }
    }


def _run_hiergen(data: Path, out: Path) -> tuple[Cost, float]:
    """Evaluate the model with hiergen, and return the cost and the accuracy."""
    flags = f"--by choice --split gen --device cpu --shots {SHOTS} --limit {ROWS}".split()
    cost = command("hiergen", "evaluate", f"hf:{MODEL}", *flags, "--data", data, "--out", out)
    result = json.loads((out / "result.json").read_text())
    return cost, result["splits"]["gen"]["exact_match"]


def _run_harness(task: str, exported: Path, out: Path) -> tuple[Cost, float]:
    """Evaluate the model on an exported task with the harness, and return the cost and accuracy."""
    model_flags = f"--model hf --model_args pretrained={MODEL},dtype=float32 --device cpu".split()
    task_flags = ["--tasks", task, "--batch_size", HARNESS_BATCH_SIZE, "--include_path", exported]
    cost = command("lm_eval", *model_flags, *task_flags, "--output_path", out)
    results_file = next(out.glob("*/results_*.json"))
    results = json.loads(results_file.read_text())["results"]
    return cost, results[task]["acc,none"]
