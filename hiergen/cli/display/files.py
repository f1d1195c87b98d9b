"""Say which files a command wrote, and what to do with them next."""

import shlex
import textwrap
from pathlib import Path

from hiergen.cli.outcome import Payload
from hiergen.options.evaluation import CHOICE

LINE_WIDTH = 96


def print_written_file(payload: Payload) -> None:
    """Name the one file that was written."""
    print(f"Wrote {payload['file']}")


def print_new_model(payload: Payload) -> None:
    """Say where the new model's module is, and how to train it."""
    flags = shlex.join(["--arch", payload["arch"], "--user-dir", payload["user_dir"]])
    print(f"Wrote {payload['module']}. Try: hiergen run question {flags} --out runs/mine")


def print_export(export: Payload) -> None:
    """Say what was exported and, where another command takes it next, give that command."""
    print(f"Wrote {export['rows']:,} rows to {export['out']}")
    out = shlex.quote(export["out"])
    if export["format"] == "lm-eval":
        print(f"Next: lm_eval --include_path {out} --tasks {export['name']} --model ...")
        if export["by"] == CHOICE:
            print("For a chat model, add --apply_chat_template: evaluate uses the template too.")
    elif export["format"] == "prompts":
        task = _task_named_in(export["signature"])
        print(f'Add a "response" to each line. Then: hiergen score {task} --data {out}')


def _task_named_in(signature: str) -> str:
    """Return the name in a signature's first field, as in "task:question|..."."""
    first_field = signature.partition("|")[0]
    return first_field.partition(":")[2]


def print_report(report: Payload) -> None:
    """Print a report's findings under their titles, and name its page."""
    for title, sentences in report["findings"].items():
        _print_findings(title, sentences)
    print_written_file(report)


def print_inspection(result: Payload, folder: Path) -> None:
    """Print what an analysis found, and name its table and its figure."""
    by, inspection = result["by"], result["inspection"]
    title = f"{result['model']} on {inspection['n']:,} rows of {inspection['split']}, by {by}"
    _print_findings(title, inspection["findings"])
    print(f"Wrote {folder / by}.csv and {folder / by}.png")


def _print_findings(title: str, sentences: list[str]) -> None:
    print(title)
    wrapper = textwrap.TextWrapper(
        LINE_WIDTH, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False
    )
    for sentence in sentences:
        print(wrapper.fill(sentence))
