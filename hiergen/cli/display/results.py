"""Show what a model did: the result of a run or of an evaluation, or its bare predictions."""

from pathlib import Path

from hiergen.cli.display.scores import category_cell, print_indistinguishable, print_interval
from hiergen.cli.display.tables import (
    MISSING,
    count_cell,
    print_labelled,
    print_table,
    share_cell,
)
from hiergen.cli.display.verdicts import print_verdict
from hiergen.cli.outcome import Payload
from hiergen.options.evaluation import MINIMAL_PAIRS

EXAMPLES_SHOWN = 3
# Counts of rows that most splits lack, under their keys in a score object.
OCCASIONAL_COUNTS = {
    "unasked": "not asked",
    "extracted": "answer extracted",
    "unclear": "two different answers",
}

FURTHER_SPLITS = {
    "gen-controlled": "has sentences that were chosen to defeat other shortcuts too",
    "gen-deep": "has deeper embedding than training",
}


def print_run(result: Payload, folder: Path) -> None:
    """Print what was trained and, if the run got that far, its verdict and its scores."""
    _lead_with_verdict(result)
    print(
        f"{result['arch']} on {result['task']} "
        f"(recipe {result['recipe']}, seed {result['seed']}): {result['status']}"
    )
    if not result["splits"]:
        return
    print(f"Trained for {result['updates']:,} updates; {result['seconds']:.0f} s in all.\n")
    print(f"{result['description']}\n")
    _print_splits(result)
    print(f"\nThe checkpoint, the predictions and result.json are in {folder}")


def print_evaluation(result: Payload, folder: Path) -> None:
    """Print which model was asked in which way, and how it did on each split."""
    _lead_with_verdict(result)
    model = result["label"] or result["model"]
    shots = result["options"].get("shots")
    if shots:
        print(f"{model} on {result['task']}, asked by {result['by']}, with {shots} exemplars\n")
    else:
        print(f"{model} on {result['task']}, asked by {result['by']}\n")
    if result["task"] == MINIMAL_PAIRS and not result.get("target"):
        _print_pairs(result["splits"]["pairs"])
        print(f"\nEach sentence's log probability and result.json are in {folder}")
        return
    _print_splits(result)
    print(f"\nThe predictions and result.json are in {folder}")


def print_predictions(payload: Payload) -> None:
    """Print each prediction on a line of its own."""
    for entry in payload["predictions"]:
        print(entry["prediction"])


def _print_pairs(score: Payload) -> None:
    """Print a row for each paradigm of minimal pairs, and one for all of them."""
    paradigms = list(score["subsets"].items())
    if len(paradigms) != 1 or paradigms[0][1]["n"] != score["n"]:
        paradigms.append(("all", score))
    rows = []
    for name, part in paradigms:
        interval = " to ".join(map(share_cell, part["intervals"]["accuracy"]))
        right = share_cell(part["accuracy"])
        rows.append([name, count_cell(part["n"]), right, interval, _log_odds_cell(part)])
    print_table(["", "pairs", "right", "95% interval", "log odds"], rows)
    if score.get("exact_match") not in (None, score["accuracy"]):
        share = share_cell(score["exact_match"])
        print(f"  On {share} of the exported rows, the right output beats every wrong one.")


def _lead_with_verdict(result: Payload) -> None:
    if result.get("verdict"):
        print_verdict(result["verdict"], result["target"])
        print()


def _print_splits(result: Payload) -> None:
    """Print a table of all the splits. For a task with rival rules, then explain TEST and GEN."""
    splits = result["splits"]
    _print_overview(splits)
    with_categories = {name: score for name, score in splits.items() if score.get("categories")}
    if not with_categories:
        return
    if "test" in splits and splits["test"]["n"]:
        _print_test(splits["test"])
    gen_splits = {name: score for name, score in with_categories.items() if name.startswith("gen")}
    if gen_splits:
        _print_gen(gen_splits, result["rivals"])
    if gen_splits and not (result.get("verdict") or {}).get("examples"):
        first_gen = next(iter(gen_splits))
        _print_examples(result["examples"][first_gen], gen_splits[first_gen]["categories"])


def _print_overview(splits: dict[str, Payload]) -> None:
    """Print a column for each split, and a row for each figure that at least one of them has."""
    scores = list(splits.values())
    rows = [
        ["rows", *(count_cell(score["n"]) for score in scores)],
        ["right", *(share_cell(_share_right(score)) for score in scores)],
    ]
    baselines = [score.get("counting_baseline") for score in scores]
    if any(baseline is not None for baseline in baselines):
        rows.append(["right by counting symbols", *map(share_cell, baselines)])
    for key, label in OCCASIONAL_COUNTS.items():
        if any(score.get(key) for score in scores):
            rows.append([label, *(count_cell(score.get(key) or None) for score in scores)])
    if any(score.get("log_odds") is not None for score in scores):
        rows.append(["log odds", *(_log_odds_cell(score) for score in scores)])
    choices = [score.get("chosen", {}) for score in scores]
    for rule in dict.fromkeys(rule for shares in choices for rule in shares):
        rows.append([f"chose {rule}", *(share_cell(shares.get(rule)) for shares in choices)])
    print_table(["", *splits], rows)


def _share_right(score: Payload) -> float | None:
    """Return the share of wholly right outputs, which a formal language calls its accuracy."""
    if "accuracy" in score:
        return score["accuracy"]
    return score.get("exact_match")


def _log_odds_cell(score: Payload) -> str:
    if score.get("log_odds") is None:
        return MISSING
    return f"{score['log_odds']:+.2f}"


def _print_test(score: Payload) -> None:
    """Say what TEST is, and how much of it the model got right."""
    print("\nTEST has new sentences like those of training, on which the rival rules agree.")
    print(f"  {share_cell(score['exact_match'])} of {score['n']:,} outputs are exactly right.")
    if score.get("transformed_match") is not None:
        share = share_cell(score["transformed_match"])
        print(f"  Without the sentences that are only to be repeated, {share} are.")
    if score.get("mix_match") is not None:
        share = share_cell(score["mix_match"])
        print(f"  Without the kinds of sentence that --mix left out of training, {share} are.")


def _print_gen(gen_splits: dict[str, Payload], rivals: list[str]) -> None:
    """Say what GEN is, and how often the model follows each rule on each GEN split."""
    scores = list(gen_splits.values())
    rows = []
    for category, meaning in _meanings_of(scores[0]["categories"], rivals).items():
        rows.append([category, meaning, *(category_cell(score, category) for score in scores)])
    exact_matches = [share_cell(score["exact_match"]) for score in scores]
    rows.append(["exact match", "the whole output is right", *exact_matches])

    print(
        "\nGEN has sentences kept from training, on which they differ. "
        "With which rule do the outputs agree?"
    )
    print_table(["", "", *gen_splits], rows, text_columns=2)
    print_indistinguishable(gen_splits)
    print_interval(scores[0], split=next(iter(gen_splits)))
    for split in gen_splits:
        if split in FURTHER_SPLITS:
            print(f"  {split} {FURTHER_SPLITS[split]}.")


def _meanings_of(categories: dict[str, float], rivals: list[str]) -> dict[str, str]:
    """Say in words what each category is. "undecidable" is left out."""
    target, *wrong_rules, _other, _undecidable = categories
    meanings = {target: "the hierarchical rule, which is right"}
    for rule in wrong_rules:
        if rule in rivals:
            meanings[rule] = "the linear rule, which fits training too"
        else:
            meanings[rule] = "another wrong rule"
    meanings["other"] = "none of these"
    return meanings


def _print_examples(examples: list[Payload], category_shares: dict[str, float]) -> None:
    """Print a few of the model's outputs, from its commonest categories."""

    def share_of_category(example: Payload) -> float:
        return category_shares.get(example["category"], 0)

    commonest_first = sorted(examples, key=share_of_category, reverse=True)
    for example in commonest_first[:EXAMPLES_SHOWN]:
        print()
        print_labelled(
            [
                ("source", example["source"]),
                ("right", example["target"]),
                ("model", f"{example['prediction']}   [{example['category']}]"),
            ]
        )
