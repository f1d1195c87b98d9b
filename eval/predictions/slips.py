"""Refuse predictions that were decoded in a way under which a perfect model would score badly."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hiergen.errors import InputError
from hiergen.grammars.trees import Tokens
from hiergen.preprocess.corpus import Corpus

# fairseq-generate logs its settings before its outputs.
LOGGED_CAP = re.compile(r"'max_len_a': (\d{1,9}(?:\.\d+)?), 'max_len_b': (\d{1,9})")


class Cap(NamedTuple):
    """fairseq stops an output at `ratio` times its source's length plus `margin`."""

    ratio: float = 0
    margin: int = 200

    @classmethod
    def logged_in(cls, lines: Sequence[str]) -> "Cap":
        """Return the cap that fairseq's log names, or else fairseq's default."""
        for match in filter(None, map(LOGGED_CAP.search, lines)):
            return cls(float(match[1]), int(match[2]))
        return cls()


def refuse_cut_outputs(outputs: Sequence[Tokens], corpus: Corpus, cap: Cap, file: Path) -> None:
    """Refuse outputs that were right so far when the cap stopped them. Nobody knows their score."""
    if not cap.ratio and max(map(len, outputs)) > cap.margin:
        return  # this was not their cap
    cut = []
    for index, (output, row) in enumerate(zip(outputs, corpus.rows, strict=True)):
        # fairseq counts the source's end symbol, and a marker that opens the output.
        limit = int(cap.ratio * (len(row.source) + 1) + cap.margin) - corpus.marker_in_target
        if limit <= len(output) < len(row.target) and output == row.target[: len(output)]:
            cut.append(index)
    if not cut:
        return
    longest = max(len(row.target) for row in corpus.rows)
    raise InputError(
        f"has {len(cut):,} outputs that are right until they stop at {len(outputs[cut[0]])} tokens, "
        f"which is fairseq's cap on their length; the first is for {corpus.place(cut[0])}. "
        f"Decode again with --max-len-b {longest + 10}",
        file,
    )


def refuse_guessed_markers(hypotheses: Sequence[str], corpus: Corpus, file: Path) -> None:
    """Refuse the outputs of a decoder that was not given the marker, and so chose its own task."""
    markers = corpus.task.markers
    if not corpus.marker_in_target or len(markers) < 2:
        return
    for index, (text, row) in enumerate(zip(hypotheses, corpus.rows, strict=True)):
        other_marker = markers[1] if row.transformed else markers[0]
        if text.split()[:1] == [other_marker]:
            raise InputError(
                f"answers {corpus.place(index)} under the marker {other_marker}, so the decoder was "
                "not given the row's own; decode again with --prefix-size 1",
                file,
            )
