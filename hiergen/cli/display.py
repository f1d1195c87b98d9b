"""Show results to a person. Users' text is printed as it is, never read as markup."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from hiergen.cli.options import Payload


def table(header: Sequence[str], rows: Iterable[Iterable[object]], left: int = 1) -> None:
    """Plain columns, so that nothing is cut to fit a terminal. The first `left` hold text."""
    from tabulate import tabulate

    cells = [[f"  {first}", *map(str, rest)] for first, *rest in [header] * any(header) + [*rows]]
    sides = ["left" if at < left else "right" for at in range(len(header))]
    print(
        tabulate(
            cells, (), "plain", colalign=sides, disable_numparse=True, preserve_whitespace=True
        )
    )


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def written(payload: Payload) -> None:
    print(f"Wrote {payload['file']}")


def new_model(payload: Payload) -> None:
    own = shlex.join(["--arch", payload["arch"], "--user-dir", payload["user_dir"]])
    print(f"Wrote {payload['module']}. Try: hiergen run question {own} --out runs/mine")


def _share_of(category: str, part: Payload) -> str:
    share = (part["categories"] or {}).get(category)
    hidden = part.get("indistinguishable", {}).get(category) == 1  # an older run has no such key
    return "n/a" if hidden and not share else percent(share)


def _indistinguishable(parts: dict[str, Payload]) -> None:
    places: dict[str, list[str]] = {}
    for name, part in parts.items():
        for rule, share in part.get("indistinguishable", {}).items():
            what = f"{rule} cannot be told from {next(iter(part['categories']))}, and counts as it"
            places.setdefault(what, []).append(f"{percent(share)} ({name})")
    for what, shares in places.items():
        print(f"  {what}, on this share of the decidable rows: {', '.join(shares)}.")


def interval(part: Payload, where: str = "") -> None:
    """Of the target's share where rows tell the rules apart, and otherwise of right outputs."""
    shares = part.get("categories") or {"undecidable": 1}
    key = "accuracy" if "accuracy" in part else "exact_match"
    key = next(iter(shares)) if shares["undecidable"] < 1 else key
    if ends := part.get("intervals", {}).get(key):
        low, high = map(percent, ends)
        print(f"  95% interval over rows for {key.replace('_', ' ')}{where}: {low} to {high}")


def score(payload: Payload) -> None:
    from hiergen.results.summary import Summary

    print(payload["signature"])
    for side, changes in payload["normalised"].items():
        print(f"normalised in the {side}: " + ", ".join(f"{k} ({n:,})" for k, n in changes.items()))
    if payload["extracted"]:
        print(f"the answer was found within a longer response on {payload['extracted']:,} rows")
    if "accuracy" in payload:
        print(f"accuracy {percent(payload['accuracy'])} of {payload['n']:,} strings")
        interval(payload)
        print()
        table(
            ["length", "strings", "accuracy"],
            ((n, s["n"], percent(s["accuracy"])) for n, s in payload["by_length"].items()),
            left=0,
        )
        if payload["setup"] != "classify" and payload["first_error"]:
            common = Counter[str](payload["first_error"]).most_common(5)
            print(
                "\nfirst error most often at position "
                + ", ".join(f"{at} ({n:,} strings)" for at, n in common)
            )
        return
    print(f"parsed with {payload['grammar']}\n")
    parts = {"all": payload} | {
        name: part for name, part in payload["subsets"].items() if part["n"]
    }
    rows = [["rows", *(f"{part['n']:,}" for part in parts.values())]]
    rows += [
        [key.replace("_", " "), *(percent(p[key]) for p in parts.values())]
        for key in ("exact_match", "first_word")
    ]
    rows += [
        [name, *(f"{p[name.lower()]:.1f}" for p in parts.values())] for name in ("BLEU", "chrF")
    ]
    for category in payload["categories"] or []:
        rows.append([category, *(_share_of(category, part) for part in parts.values())])
    if payload["unparsed"]:
        rows.insert(1, ["unparsed", *(f"{part['unparsed']:,}" for part in parts.values())])
    table(["", *parts], rows)
    _indistinguishable(parts)
    interval(payload)
    if payload["categories"]:
        print("\nby the number of words in the source:")
        table(
            ["words", "rows", "exact match", *payload["categories"]],
            (
                [length, f"{part['n']:,}", percent(part["exact_match"])]
                + [_share_of(c, payload | part) for c in payload["categories"]]
                for length, part in payload["by_length"].items()
            ),
        )
    for name, cells in payload.items():
        if isinstance(cells, dict) and name not in Summary.model_fields:
            print(f"\n{name.replace('_', ' ')} (rows by columns):")
            table(
                ["", *next(iter(cells.values()))],
                ([label, *map(percent, shares.values())] for label, shares in cells.items()),
            )


def run(payload: Payload, out: Path) -> None:
    print(
        f"{payload['arch']} on {payload['task']} "
        f"(recipe {payload['recipe']}, seed {payload['seed']}): {payload['status']}"
    )
    splits = payload["splits"]
    if not splits:
        return
    print(f"Trained for {payload['updates']:,} updates; {payload['seconds']:.0f} s in all.\n")
    if "accuracy" in splits["valid"]:
        table(
            ["split", "strings", "accuracy"],
            ((name, f"{s['n']:,}", percent(s["accuracy"])) for name, s in splits.items()),
        )
    else:
        print(f"{payload['description']}\n")
        verdict(splits, payload["examples"], payload["rivals"])
    print(f"\nThe checkpoint, the predictions and result.json are in {out}")


def verdict(splits: Payload, examples: Payload, rivals: list[str]) -> None:
    if splits.get("test", {}).get("n"):
        print("TEST has new sentences like those of training, on which the rival rules agree.")
        print(
            f"  {percent(splits['test']['exact_match'])} of {splits['test']['n']:,} "
            "outputs are exactly right."
        )
        if (share := splits["test"].get("transformed_match")) is not None:
            print(f"  Without the sentences that are only to be repeated, {percent(share)} are.")
        print()
    gens = {
        name: split
        for name, split in splits.items()
        if name.startswith("gen") and split["categories"]
    }
    if not gens:
        return
    first, (target, *others, _, _) = next(iter(gens)), next(iter(gens.values()))["categories"]
    notes = {
        target: "the hierarchical rule, which is right",
        **dict.fromkeys(others, "another wrong rule"),
        **dict.fromkeys(rivals, "the linear rule, which fits training too"),
        "other": "none of these",
    }
    print(
        "GEN has sentences kept from training, on which they differ. Which rule does the model follow?"
    )
    rows = [
        [name, note, *(_share_of(name, s) for s in gens.values())] for name, note in notes.items()
    ]
    table(
        ["", "", *gens],
        [
            *rows,
            [
                "exact match",
                "the whole output is right",
                *(percent(s["exact_match"]) for s in gens.values()),
            ],
        ],
        left=2,
    )
    _indistinguishable(gens)
    interval(gens[first], f" on {first}")
    if len(gens) > 1:
        print(
            "  (gen-controlled also rules out other shortcuts; gen-deep has deeper embedding than training.)"
        )
    shares = gens[first]["categories"]
    for example in sorted(examples[first], key=lambda e: -shares.get(e["category"], 0))[:3]:
        print()
        table(
            ["", ""],
            [
                ("source", example["source"]),
                ("right", example["target"]),
                ("model", f"{example['prediction']}   [{example['category']}]"),
            ],
            left=2,
        )


def predictions(payload: Payload) -> None:
    for entry in payload["predictions"]:
        print(entry["prediction"])


def planned(payload: Payload) -> None:
    runs = payload["runs"]
    columns = [key for key in runs[0] if key != "if_selected"]
    table(
        [*columns, ""],
        (
            [*(run[key] for key in columns), "if the grid search selects it" * run["if_selected"]]
            for run in runs
        ),
        left=99,
    )
    conditional = sum(run["if_selected"] for run in runs)
    print(
        f"{len(runs) - conditional:,} runs"
        + ", then the later seeds of each selected setting" * bool(conditional)
    )


def sweep(payload: Payload) -> None:
    counts = Counter(run["status"] for run in payload["runs"])
    print(", ".join(f"{count:,} {status}" for status, count in counts.items()))
    for run in payload["failed"]:
        print(f"failed: {run['task']}, {run['arch']}, seed {run['seed']}: {run['error']}")
    print(f"Next: hiergen report {shlex.quote(payload['folder'])}")


def doctor(payload: Payload) -> None:
    hardware = payload["hardware"]
    rows = [(name, version or "not installed") for name, version in payload["versions"].items()]
    rows.append(
        (
            "CPU",
            f"{hardware['cpu']}, {hardware['cores']} cores, {'with' if hardware['bf16'] else 'no'} bf16",
        )
    )
    table(
        ["", ""],
        [*rows, ("GPU", ", ".join(hardware["gpus"]) or "none, so training uses the CPU")],
        left=2,
    )
    print(*payload["notes"], *(f"Problem: {problem}" for problem in payload["problems"]), sep="\n")
    print("Nothing is wrong." if payload["ok"] else "Something is wrong.")
