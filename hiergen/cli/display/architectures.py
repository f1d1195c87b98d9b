"""Show the list of built-in architectures."""

from hiergen.cli.display.tables import print_table
from hiergen.cli.outcome import Payload


def print_architectures(payload: Payload) -> None:
    """Print each architecture's name, what it is, and the kinds of data that it can learn from."""
    rows = []
    for architecture in payload["architectures"]:
        title = architecture["title"]
        if architecture["sees_structure"]:
            title += " (given gold trees)"
        rows.append([architecture["name"], title, ", ".join(architecture["setups"])])
    print_table(["--arch", "model", "trains on"], rows, text_columns=3)
