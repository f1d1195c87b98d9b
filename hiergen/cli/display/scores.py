"""Show a score object: the scores of one split, or of one subset of it. See docs/scoring.md."""

from collections import Counter, defaultdict

from hiergen.cli.display.tables import count_cell, points_cell, print_table, share_cell
from hiergen.cli.display.verdicts import print_verdict
from hiergen.cli.outcome import Payload
from hiergen.shares import percent

ERROR_POSITIONS_SHOWN = 5


def print_score(score: Payload) -> None:
    """Print the verdict, the signature, how the predictions were read, and their scores."""
    if score.get("folder_verdict"):
        print("This verdict is over all the splits that the folder holds.")
        print_verdict(score["folder_verdict"], target=_target_rule(score))
        print()
    elif score["verdict"]:
        print_verdict(score["verdict"], target=_target_rule(score))
        print()
    print(score["signature"])
    _print_reading_notes(score)
    if "accuracy" in score:
        _print_string_score(score)
    else:
        _print_sentence_score(score)


def _print_reading_notes(score: Payload) -> None:
    """Say what was respelled in the files, and how answers were found in chat responses."""
    for side, counts in score["normalised"].items():
        changes = ", ".join(f"{change} ({count:,})" for change, count in counts.items())
        print(f"normalised in the {side}: {changes}")
    if score["extracted"]:
        print(f"the answer was found within a longer response on {score['extracted']:,} rows")
    if score.get("unclear"):
        print(f"the response gave two different answers on {score['unclear']:,} rows")


def _print_string_score(score: Payload) -> None:
    """Print a formal language's accuracy, in all and by length, and where the errors begin."""
    print(f"accuracy {share_cell(score['accuracy'])} of {score['n']:,} strings")
    print_interval(score)
    if score["counting_baseline"] is not None:
        print(
            f"  counting symbols, with no regard to order, scores {percent(score['counting_baseline'])}"
        )
    print()
    rows = [
        [length, group["n"], share_cell(group["accuracy"])]
        for length, group in score["by_length"].items()
    ]
    print_table(["length", "strings", "accuracy"], rows, text_columns=0)
    if score["setup"] != "classify" and score["first_error"]:
        commonest = Counter[str](score["first_error"]).most_common(ERROR_POSITIONS_SHOWN)
        positions = ", ".join(f"{position} ({count:,} strings)" for position, count in commonest)
        print(f"\nfirst error most often at position {positions}")


def _print_sentence_score(score: Payload) -> None:
    """Print a sentence task's scores: by subset, by length, and in the task's own tables."""
    print(f"parsed with {score['grammar']}\n")
    columns = {"all": score} | score["subsets"]
    print_table(["", *columns], _measure_rows(score, list(columns.values())))
    print_indistinguishable(columns)
    print_interval(score)
    if score["categories"]:
        _print_categories_by_length(score)
    _print_task_tables(score)


def _measure_rows(score: Payload, columns: list[Payload]) -> list[list[str]]:
    """Return a row for each measure in `score`, with a cell for each score object in `columns`."""
    rows = [["rows", *(count_cell(column["n"]) for column in columns)]]
    if score["unparsed"]:
        rows.append(["unparsed", *(count_cell(column["unparsed"]) for column in columns)])
    rows += [
        ["exact match", *(share_cell(column["exact_match"]) for column in columns)],
        ["first word", *(share_cell(column["first_word"]) for column in columns)],
        ["BLEU", *(points_cell(column["bleu"]) for column in columns)],
        ["chrF", *(points_cell(column["chrf"]) for column in columns)],
    ]
    for category in score["categories"] or []:
        rows.append([category, *(category_cell(column, category) for column in columns)])
    for rule in score["agreement"] or []:
        shares = [(column["agreement"] or {}).get(rule) for column in columns]
        rows.append([f"agreement with {rule}", *map(share_cell, shares)])
    return rows


def _print_categories_by_length(score: Payload) -> None:
    categories = list(score["categories"])
    rows = []
    for length, group in score["by_length"].items():
        # Only the whole score says which rules are indistinguishable.
        shares = [category_cell(score | group, category) for category in categories]
        rows.append([length, count_cell(group["n"]), share_cell(group["exact_match"]), *shares])
    print("\nby the number of words in the source:")
    print_table(["words", "rows", "exact match", *categories], rows)


def _print_task_tables(score: Payload) -> None:
    """Print the tables that the task declares, which a score holds under their own names."""
    from hiergen.results.summary import Summary

    for name, table in score.items():
        if name in Summary.model_fields or not isinstance(table, dict):
            continue
        first_row = next(iter(table.values()))
        rows = [[label, *map(share_cell, shares.values())] for label, shares in table.items()]
        print(f"\n{name.replace('_', ' ')} (rows by columns):")
        print_table(["", *first_row], rows)


def category_cell(score: Payload, category: str) -> str:
    """Write a category's share of the rows.

    It is "n/a" for a rule that counts as the target on every row, where 0% would be misleading.
    """
    shares = score["categories"] or {}
    share = shares.get(category)
    always_counts_as_target = score.get("indistinguishable", {}).get(category) == 1
    if always_counts_as_target and not share:
        return "n/a"
    return share_cell(share)


def print_indistinguishable(scores: dict[str, Payload]) -> None:
    """Say how often each rule cannot be told from the target, in each named split or subset."""
    shares_by_rules = defaultdict(list)
    for name, score in scores.items():
        for rule, share in score.get("indistinguishable", {}).items():
            shares_by_rules[rule, _target_rule(score)].append(f"{percent(share)} ({name})")
    for (rule, target), shares in shares_by_rules.items():
        print(
            f"  {rule} cannot be told from {target}, and counts as it, "
            f"on this share of the decidable rows: {', '.join(shares)}."
        )


def print_interval(score: Payload, split: str | None = None) -> None:
    """Print the confidence interval of the score's main measure, naming `split` if it is given."""
    measure = _main_measure(score)
    interval = score.get("intervals", {}).get(measure)
    if not interval:
        return
    low, high = map(percent, interval)
    name = measure.replace("_", " ")
    if split:
        print(f"  95% interval over rows for {name} on {split}: {low} to {high}")
    else:
        print(f"  95% interval over rows for {name}: {low} to {high}")


def _main_measure(score: Payload) -> str:
    """Name the target rule if some row tells the rules apart, or else the share of right outputs."""
    categories = score.get("categories")
    if categories and categories["undecidable"] < 1:
        return _target_rule(score)
    if "accuracy" in score:
        return "accuracy"
    return "exact_match"


def _target_rule(score: Payload) -> str:
    """Name the target rule, which is always the first category."""
    return next(iter(score["categories"]))
