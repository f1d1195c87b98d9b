"""Show a dataset that was just made, or the audit of one."""

from hiergen.cli.display.tables import count_cell, print_table, share_cell
from hiergen.cli.outcome import Payload

SHORTCUTS_SHOWN = 12
# The counts that an audit has for every split. Indented ones are among the transformed rows.
COUNT_LABELS = {
    "n": "rows",
    "duplicates": "repeats",
    "unparsed": "unparsed",
    "transformed": "transformed",
    "held_out": "  held out",
    "undecidable": "  undecidable",
}


def print_dataset(dataset: Payload) -> None:
    """Print a dataset's folder and signature, and the size of each split."""
    print(f"Wrote {dataset['folder']} ({dataset['signature']})")
    sizes = [[split, count_cell(size)] for split, size in dataset["sizes"].items()]
    print_table(["split", "rows"], sizes)
    for part in dataset.get("joined", []):
        print(f"Of train, {part['rows']:,} rows are those of {part['task']}.")


def print_audit(audit: Payload) -> None:
    """Print an audit's counts for each split, then its verdict and its faults."""
    splits = list(audit["splits"].values())
    print_table(["", *audit["splits"]], _audit_rows(splits))
    grammars = sorted({split["grammar"] for split in splits if "grammar" in split})
    if grammars:
        print(f"\nParsed with {', '.join(grammars)}.")
    _print_shortcuts(audit["shortcuts"])
    print()
    for sentence in audit["verdict"]:
        print(sentence)
    for error in audit["errors"]:
        print(f"Fault: {error}")
    print("The audit passes." if audit["ok"] else "The audit fails.")


def _print_shortcuts(shortcuts: list[Payload]) -> None:
    """Print the simplest surface rules that fit training, and the hardest to defeat, with their scores."""
    if not shortcuts:
        return
    shown = shortcuts[:SHORTCUTS_SHOWN]
    hardest = max(shortcuts, key=lambda each: min(each["scores"].values()))
    if hardest not in shown:
        shown.append(hardest)
    splits = [split for split in shown[0]["scores"] if split != "train"]
    rows = [
        [each["rule"], *(share_cell(each["scores"][split]) for split in splits)] for each in shown
    ]
    print("\nSurface rules that fit training, simplest first:")
    print_table(["", *splits], rows)
    if len(shortcuts) > len(shown):
        print(f"  --json lists all {len(shortcuts):,}, each with an example.")
    else:
        print("  --json gives an example of each.")


def _audit_rows(splits: list[Payload]) -> list[list[str]]:
    """Return the rows of an audit's table. Each has a label, and then a cell for each split."""
    rows = []
    for key, label in COUNT_LABELS.items():
        rows.append([label, *(count_cell(split[key]) for split in splits)])
    rows += _count_rows(splits, "agrees", "  {} gives the gold output")
    rows += _count_rows(splits, "subsets", "  {}")
    if any("counting_baseline" in split for split in splits):
        baselines = [share_cell(split.get("counting_baseline")) for split in splits]
        rows.append(["counting symbols scores", *baselines])
    elif any("grammar" in split for split in splits):
        rows += _count_rows(splits, "agrees_probe", "  {} gives the gold probe")
    rows += _count_rows(splits, "with", "further rows, of {}")
    for name, shares in _values_by_name(splits, "shares").items():
        rows.append([f"share, {name}", *map(share_cell, shares)])
    rows += _count_rows(splits, "lengths", "length, {}")
    rows += _count_rows(splits, "constructions", "rows with {}")
    return rows


def _count_rows(splits: list[Payload], key: str, label: str) -> list[list[str]]:
    """Return a row of whole numbers for each name under `key`. The name fills the label's {}."""
    rows = []
    for name, counts in _values_by_name(splits, key).items():
        cells = [count_cell(round(count or 0)) for count in counts]
        rows.append([label.format(name), *cells])
    return rows


def _values_by_name(splits: list[Payload], key: str) -> dict[str, list[float | None]]:
    """Gather the splits' tables under `key`: each name gets a value for each split, or None."""
    tables = [split.get(key, {}) for split in splits]
    names = dict.fromkeys(name for table in tables for name in table)
    return {name: [table.get(name) for table in tables] for name in names}
