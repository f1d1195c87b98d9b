"""8-shot choice on GPT-2: `hiergen evaluate` against lm-evaluation-harness, on the same rows.

Both are whole commands in fp32, start-up included. HIERGEN_BENCH_ROWS sets the number of rows.
"""

import json
import os
from pathlib import Path
from typing import Any

import hiergen
from benchmarks.timing import Cost, command, ratio, summary

MODEL, SHOTS = "openai-community/gpt2", 8
ROWS = int(os.environ.get("HIERGEN_BENCH_ROWS", "30"))
THEIR_BATCH = 4  # on a CPU, larger ones only cost memory


def against_the_harness(scratch: Path, rounds: int) -> dict[str, Any]:
    size = {"train": 2000, "valid": 10, "test": 10, "gen": max(ROWS, 100)}
    data = hiergen.generate("question", scratch / "asked", size=size, binaries=False).folder
    task = hiergen.export(data, "lm-eval", scratch / "harness", shots=SHOTS, limit=ROWS)["name"]
    ours: list[Cost] = []
    theirs: list[Cost] = []
    for number in range(rounds):
        own, other = scratch / f"ours-{number}", scratch / f"theirs-{number}"
        words = f"evaluate hf:{MODEL} --by choice --split gen --device cpu --shots {SHOTS}".split()
        ours.append(command("hiergen", *words, "--limit", ROWS, "--data", data, "--out", own))
        words = f"--model hf --model_args pretrained={MODEL},dtype=float32 --device cpu".split()
        places = "--include_path", scratch / "harness", "--output_path", other
        theirs.append(
            command("lm_eval", *words, "--tasks", task, "--batch_size", THEIR_BATCH, *places)
        )
        right = json.loads((own / "result.json").read_text())["splits"]["gen"]["exact_match"]
        found = json.loads(next(other.glob("*/results_*.json")).read_text())["results"][task]
        if abs(found["acc,none"] - right) > 1e-9:
            raise SystemExit(f"the harness finds {found['acc,none']:.1%}, and hiergen {right:.1%}")
    seconds = [[cost.seconds for cost in costs] for costs in (theirs, ours)]
    figures = {
        "harness_seconds": summary(seconds[0]),
        "hiergen_seconds": summary(seconds[1]),
        "times_as_fast": ratio(*seconds),
        "harness_megabytes": summary([cost.megabytes for cost in theirs]),
        "hiergen_megabytes": summary([cost.megabytes for cost in ours]),
    }
    return {f"{SHOTS}-shot choice on GPT-2, {ROWS} rows": figures}
