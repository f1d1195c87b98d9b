"""Show each word's surprisal."""

from hiergen.cli.display.files import print_written_file
from hiergen.cli.display.tables import print_table
from hiergen.cli.outcome import Payload


def print_surprisals(payload: Payload) -> None:
    """Print a table for each sentence, unless they have been written to a file."""
    if payload["file"]:
        print_written_file(payload)
        return
    sentences: list[list[Payload]] = []
    for word in payload["words"]:
        if word["position"] == 1:
            sentences.append([])
        sentences[-1].append(word)
    for number, words in enumerate(sentences):
        if number > 0:
            print()
        print(words[0]["sentence"])
        rows = [[word["word"], f"{word['surprisal']:.2f}"] for word in words]
        rows.append(["(in all)", f"{sum(word['surprisal'] for word in words):.2f}"])
        print_table(["word", "bits"], rows)
