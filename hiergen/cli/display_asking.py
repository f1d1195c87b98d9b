"""Show an evaluation, or an export, to a person."""

import shlex
from pathlib import Path

from hiergen.cli.display import percent, table, verdict
from hiergen.cli.options import Payload


def evaluation(payload: Payload, out: Path) -> None:
    splits, shots = payload["splits"], payload["options"].get("shots")
    how = f"by {payload['by']}" + (f", with {shots} exemplars" if shots else "")
    print(f"{payload['label'] or payload['model']} on {payload['task']}, asked {how}\n")
    shown = {
        "rows": lambda s: f"{s['n']:,}",
        "not asked": lambda s: f"{s['unasked']:,}" if s.get("unasked") else None,
        "right": lambda s: percent(s.get("accuracy", s.get("exact_match"))),
        "answer extracted": lambda s: f"{s['extracted']:,}" if s.get("extracted") else None,
        "log odds": lambda s: None if s.get("log_odds") is None else f"{s['log_odds']:+.2f}",
    }
    rows = {name: [cell(part) for part in splits.values()] for name, cell in shown.items()}
    for rule in dict.fromkeys(rule for part in splits.values() for rule in part.get("chosen", {})):
        rows[f"chose {rule}"] = [
            percent(part.get("chosen", {}).get(rule)) for part in splits.values()
        ]
    table(
        ["", *splits], ([name, *(c or "-" for c in row)] for name, row in rows.items() if any(row))
    )
    if any(part.get("categories") for part in splits.values()):
        print()
        verdict(splits, payload["examples"], payload["rivals"])
    print(f"\nThe predictions and result.json are in {out}")


def exported(payload: Payload) -> None:
    out, task = (
        shlex.quote(payload["out"]),
        payload["signature"].partition("|")[0].partition(":")[2],
    )
    print(f"Wrote {payload['rows']:,} rows to {payload['out']}")
    if payload["format"] == "lm-eval":
        print(f"Next: lm_eval --include_path {out} --tasks {payload['name']} --model ...")
    elif payload["format"] == "prompts":
        print(f'Add a "response" to each line. Then: hiergen score {task} --data {out}')
