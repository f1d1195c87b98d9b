"""Show tasks, datasets and audits to a person."""

import shlex
from collections.abc import Callable
from functools import partial
from typing import Any

from hiergen.cli.display import table
from hiergen.cli.options import Payload


def task_list(payload: Payload) -> None:
    table(["", ""], ((task["name"], task["description"]) for task in payload["tasks"]), left=2)


def task(payload: Payload) -> None:
    print(f"{payload['task']}: {payload['description']}\n")
    facts = {
        key: value
        for key, value in payload.items()
        if value and key not in ("task", "description", "examples")
    }
    table(
        ["", ""],
        (
            (k.replace("_", " "), v if isinstance(v, str) else ", ".join(v))
            for k, v in facts.items()
        ),
        left=2,
    )
    headings = {
        "agree": "In training, target and rivals agree",
        "differ": "Held out for GEN, where they differ",
    }
    for kind, examples in payload["examples"].items():
        print(f"\n{headings.get(kind, f'--setup {kind}')}:")
        for at, example in enumerate(examples):
            print("\n" * bool(at), end="")
            table(["", ""], [("source", example["source"]), *example["outputs"].items()], left=2)


def new_task(payload: Payload) -> None:
    print(
        f"Wrote {payload['module']} and its grammar. Try: hiergen show {shlex.quote(payload['module'])}"
    )


def dataset(payload: Payload) -> None:
    print(f"Wrote {payload['folder']} ({payload['signature']})")
    table(["split", "rows"], ((name, f"{rows:,}") for name, rows in payload["sizes"].items()))
    for part in payload.get("joined", []):
        print(f"Of train, {part['rows']:,} rows are those of {part['task']}.")


def audit(payload: Payload) -> None:
    splits = payload["splits"]

    def row(label: str, find: Callable[[Payload], Any], form: str = ",") -> list[str]:
        return [
            label,
            *("-" if find(s) is None else format(find(s), form) for s in splits.values()),
        ]

    def found(key: str, name: str, absent: int | None, split: Payload) -> Any:
        return split.get(key, {}).get(name, absent)

    def rows_of(key: str, label: str, form: str = ",", absent: int | None = 0) -> list[list[str]]:
        names = dict.fromkeys(name for split in splits.values() for name in split.get(key, {}))
        return [row(label.format(n), partial(found, key, n, absent), form) for n in names]

    counted = {
        "n": "rows",
        "duplicates": "repeats",
        "unparsed": "unparsed",
        "transformed": "transformed",
        "held_out": "  held out",
        "undecidable": "  undecidable",
    }
    rows = [row(label, lambda split, key=key: split[key]) for key, label in counted.items()]  # type: ignore[misc]
    rows += rows_of("agrees", "  {} gives the gold output") + rows_of("subsets", "  {}")
    if any("counting_baseline" in split for split in splits.values()):
        rows.append(
            row("counting symbols scores", lambda split: split.get("counting_baseline"), ".1%")
        )
    elif any("grammar" in split for split in splits.values()):
        rows += rows_of("agrees_probe", "  {} gives the gold probe")
    rows += rows_of("with", "further rows, of {}") + rows_of("shares", "share, {}", ".1%", None)
    rows += rows_of("lengths", "length, {}") + rows_of("constructions", "rows with {}")
    table(
        ["", *splits],
        (
            [
                cell if at == 0 or "%" in cell else cell.partition(".")[0]
                for at, cell in enumerate(r)
            ]
            for r in rows
        ),
    )
    if grammars := sorted({split["grammar"] for split in splits.values() if "grammar" in split}):
        print(f"\nParsed with {', '.join(grammars)}.")
    faults = [f"Fault: {error}" for error in payload["errors"] if error not in payload["unchecked"]]
    print("", *payload["verdict"], *faults, sep="\n")
    print("The audit passes." if payload["ok"] else "The audit fails.")
