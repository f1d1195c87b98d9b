"""Show the list of tasks, or one task with its rules and examples."""

import shlex

from hiergen.cli.display.tables import print_labelled
from hiergen.cli.outcome import Payload

# A sentence task's examples are of these two kinds. A formal language has one kind for each setup.
EXAMPLE_HEADINGS = {
    "agree": "In training, target and rivals agree",
    "differ": "Held out for GEN, where they differ",
    "pairs": "Minimal pairs, with no training",
}


def print_task_list(payload: Payload) -> None:
    """Print each task's name beside its description."""
    print_labelled((task["name"], task["description"]) for task in payload["tasks"])


def print_task(task: Payload) -> None:
    """Print a task's description, its settings, and its examples."""
    print(f"{task['task']}: {task['description']}\n")
    _print_settings(task)
    for kind, examples in task["examples"].items():
        heading = EXAMPLE_HEADINGS.get(kind, f"--setup {kind}")
        print(f"\n{heading}:")
        _print_examples(examples)


def _print_settings(task: Payload) -> None:
    """Print the task's grammar, rules and the like. Each is a name, or a list of names."""
    rows = []
    for key, value in task.items():
        if key in ("task", "description", "examples") or not value:
            continue
        text = value if isinstance(value, str) else ", ".join(value)
        rows.append((key.replace("_", " "), text))
    print_labelled(rows)


def _print_examples(examples: list[Payload]) -> None:
    """Print each source above every rule's output, with a blank line between examples."""
    if not examples:
        print(
            "  No such sentence was found. Check the holdout, and that the rules and the probe differ."
        )
    for index, example in enumerate(examples):
        if index > 0:
            print()
        print_labelled([("source", example["source"]), *example["outputs"].items()])


def print_new_task(payload: Payload) -> None:
    """Say where the new task's module is, and how to try it."""
    module = payload["module"]
    print(f"Wrote {module} and its grammar. Try: hiergen show {shlex.quote(module)}")
