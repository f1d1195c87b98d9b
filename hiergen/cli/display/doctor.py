"""Show what `hiergen doctor` found."""

from hiergen.cli.display.tables import print_labelled
from hiergen.cli.outcome import Payload


def print_diagnosis(diagnosis: Payload) -> None:
    """Print the installed versions and the hardware, then any notes and problems."""
    rows = [(name, version or "not installed") for name, version in diagnosis["versions"].items()]
    hardware = diagnosis["hardware"]
    bf16 = "with bf16" if hardware["bf16"] else "no bf16"
    rows.append(("CPU", f"{hardware['cpu']}, {hardware['cores']} cores, {bf16}"))
    rows.append(("GPU", ", ".join(hardware["gpus"]) or "none, so training uses the CPU"))
    print_labelled(rows)
    for note in diagnosis["notes"]:
        print(note)
    for problem in diagnosis["problems"]:
        print(f"Problem: {problem}")
    print("Nothing is wrong." if diagnosis["ok"] else "Something is wrong.")
