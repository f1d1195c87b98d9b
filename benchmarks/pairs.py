"""Minimal pairs: `hiergen evaluate` against minicons and lm-evaluation-harness, on the same sentences.

All are whole commands in fp32, start-up included. The harness has no masked models.
HIERGEN_BENCH_MASKED_PAIRS sets the number of pairs for the masked model, which is ten times as slow.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import hiergen
from benchmarks.bench import Bench, Figures
from benchmarks.timing import Cost, Spread, command, ratio, spread
from hiergen.spreadsheets import read_csv

CAUSAL = "distilbert/distilgpt2"
MASKED = "distilbert/distilbert-base-uncased"
PAIRS = 1000
MASKED_PAIRS = int(os.environ.get("HIERGEN_BENCH_MASKED_PAIRS", "100"))
TOLERANCE = 1e-3  # nats
HARNESS_BATCH_SIZE = 32

# Takes `KIND MODEL PAIRS_FILE`, and prints each sentence's log probability by hiergen's methods.
# The sentences are sorted by length, which spares minicons most of its padding.
MINICONS_SCRIPT = """
import json, sys
from minicons import scorer
kind, name, file = sys.argv[1:]
pairs = [json.loads(line) for line in open(file)]
sentences = sorted({pair[key] for pair in pairs for key in ("sentence_good", "sentence_bad")}, key=len)
if kind == "masked":
    model, size, method = scorer.MaskedLMScorer(name, "cpu"), 8, {"PLL_metric": "within_word_l2r"}
    model.tokenizer.batch_encode_plus = model.tokenizer  # minicons calls it, and transformers 5 lacks it
else:
    model, size, method = scorer.IncrementalLMScorer(name, "cpu"), 32, {"bos_token": True}
figures = []
for start in range(0, len(sentences), size):
    figures += model.sequence_score(sentences[start : start + size], lambda x: x.sum().item(), **method)
print(json.dumps(dict(zip(sentences, figures))))
"""


def causal(bench: Bench) -> Figures:
    """Time hiergen, minicons and the harness in turn, and stop if their figures differ."""
    return {f"{PAIRS:,} pairs on DistilGPT2": _compare(bench, "causal", CAUSAL, PAIRS)}


def masked(bench: Bench) -> Figures:
    """Time hiergen and minicons in turn, and stop if their figures differ."""
    return {
        f"{MASKED_PAIRS:,} pairs on DistilBERT": _compare(bench, "masked", MASKED, MASKED_PAIRS)
    }


def _compare(bench: Bench, kind: str, model: str, count: int) -> dict[str, float | Spread]:
    folder = bench.scratch / f"pairs-{kind}"
    size = {"train": 300, "valid": 10, "test": 10, "gen": count}
    data = hiergen.generate(
        "question", folder / "data", size=size, binaries=False, controlled=False
    ).folder
    pairs = folder / "pairs.jsonl"
    hiergen.export(data, "pairs", pairs)
    task = hiergen.export(data, "lm-eval", folder / "task", by="acceptability")["name"]

    costs: dict[str, list[Cost]] = {"hiergen": [], "minicons": [], "harness": []}
    for number in range(bench.slow_rounds):
        out = folder / f"round-{number}"
        flags = ["--data", pairs, "--device", "cpu", "--out", out / "ours"]
        costs["hiergen"].append(command("hiergen", "evaluate", f"hf:{model}", *flags))
        printed = out / "minicons.json"
        costs["minicons"].append(
            command("python", "-c", MINICONS_SCRIPT, kind, model, pairs, stdout=printed)
        )
        difference = _largest_difference(out / "ours", json.loads(printed.read_text()))
        if kind == "causal":
            costs["harness"].append(_run_harness(model, task, folder / "task", out))
    return _summary({name: found for name, found in costs.items() if found}, difference)


def _largest_difference(ours: Path, theirs: dict[str, float]) -> float:
    rows = read_csv(ours / "log-probabilities/pairs.csv", ("candidate", "log_probability"))
    difference = max(abs(float(row["log_probability"]) - theirs[row["candidate"]]) for row in rows)
    if difference > TOLERANCE:
        raise SystemExit(f"minicons and hiergen differ by {difference:.2g} nats on some sentence")
    return difference


def _run_harness(model: str, task: str, exported: Path, out: Path) -> Cost:
    """Evaluate the model with the harness, and stop unless it finds hiergen's accuracy."""
    model_flags = f"--model hf --model_args pretrained={model},dtype=float32 --device cpu".split()
    task_flags = ["--tasks", task, "--batch_size", HARNESS_BATCH_SIZE, "--include_path", exported]
    cost = command(
        "python", "-m", "lm_eval", *model_flags, *task_flags, "--output_path", out / "harness"
    )
    results_file = next(out.glob("harness/*/results_*.json"))
    theirs = json.loads(results_file.read_text())["results"][task]["acc,none"]
    ours = json.loads((out / "ours/result.json").read_text())["splits"]["pairs"]["exact_match"]
    if abs(theirs - ours) > 1e-9:
        raise SystemExit(f"the harness finds {theirs:.1%}, and hiergen {ours:.1%}")
    return cost


def _summary(costs: dict[str, Sequence[Cost]], difference: float) -> dict[str, float | Spread]:
    seconds = {name: [cost.seconds for cost in found] for name, found in costs.items()}
    figures: dict[str, float | Spread] = {}
    for name, found in costs.items():
        figures[f"{name}_seconds"] = spread(seconds[name])
        figures[f"{name}_megabytes"] = spread([cost.megabytes for cost in found])
        if name != "hiergen":
            figures[f"times_as_fast_as_{name}"] = ratio(seconds[name], seconds["hiergen"])
    return figures | {"largest_difference_from_minicons_in_millinats": 1000 * difference}
