"""Show a verdict: its sentence, and rows on which the rules part. See docs/verdicts.md."""

from hiergen.cli.display.tables import print_labelled
from hiergen.cli.outcome import Payload

LONGEST_LABEL = 24  # a rule whose name is longer is called "that rule" beside its output


def print_verdict(verdict: Payload, target: str) -> None:
    """Print the verdict's sentence, and its examples. `target` names the target rule."""
    print(verdict["text"])
    examples = verdict.get("examples")
    if not examples:
        return
    rule = examples[0]["rule"]
    is_short = len(rule) <= LONGEST_LABEL
    print(f'\nRows on which {target} and "{rule}" part:')
    for example in examples:
        rows = [("source", example["source"]), (target, example["target"])]
        if example["output"] is not None:
            rows.append((rule if is_short else "that rule", example["output"]))
        print()
        print_labelled([*rows, ("model", example["prediction"])])
