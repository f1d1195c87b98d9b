"""Surprisal word by word, with a panel for each two sentences, in which the words they share line up."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hiergen.errors import InputError
from hiergen.inside.heat_maps import save_figure
from hiergen.models.model import WordFigures

MOST_SENTENCES = 40
STYLES = (("#0072b2", "o", "-"), ("#d55e00", "s", "--"))  # the colour, marker and dashes of each
SHADE = "#eeeeee"


def require_room(sentences: int, out: Path) -> None:
    """Refuse more sentences than one picture can show."""
    if sentences > MOST_SENTENCES:
        cause = f"can show {MOST_SENTENCES} sentences, not {sentences:,}; write a .csv in its place"
        raise InputError(cause, out)


def aligned(first: Sequence[str], second: Sequence[str]) -> tuple[list[int], list[int]]:
    """Return the column of each word of two sentences. The words that they share get one column."""
    columns: tuple[list[int], list[int]] = [], []
    column = 0
    matcher = SequenceMatcher(None, first, second, autojunk=False)
    for _, first_start, first_end, second_start, second_end in matcher.get_opcodes():
        counts = first_end - first_start, second_end - second_start
        for of_sentence, count in zip(columns, counts, strict=True):
            of_sentence.extend(range(column, column + count))
        column += max(counts)
    return columns


def draw_surprisals(sentences: Sequence[WordFigures], out: Path) -> None:
    """Draw the sentences' bits in twos, in the format that the suffix of `out` names."""
    pairs = [sentences[start : start + 2] for start in range(0, len(sentences), 2)]
    letters = max(sum(max(len(word), 4) + 2 for word, _ in words) for words in sentences)
    figure = Figure(figsize=(min(40, 1.5 + 0.11 * letters), 2.6 * len(pairs)), layout="constrained")
    panels = figure.subplots(len(pairs), sharey=True, squeeze=False)[:, 0]
    for panel, pair in zip(panels, pairs, strict=True):
        _draw_pair(panel, pair)
    save_figure(figure, out, dpi=130)


def _draw_pair(panel: Axes, pair: Sequence[WordFigures]) -> None:
    """Draw one or two sentences. Each has its own line of words, and where they differ is shaded."""
    words = [[word for word, _ in sentence] for sentence in pair]
    columns = aligned(words[0], words[-1])
    width = max(columns[0][-1], columns[1][-1]) + 1
    word_at = [dict(zip(columns[n], words[n], strict=True)) for n in range(len(pair))]
    for number, sentence in enumerate(pair):
        colour, marker, dashes = STYLES[number]
        bits = [figure for _, figure in sentence]
        label = f"{sum(bits):.1f} bits in all"
        panel.plot(
            columns[number], bits, color=colour, marker=marker, linestyle=dashes, label=label
        )
        for column, word in word_at[number].items():
            panel.annotate(
                word,
                (column, 0),
                xycoords=("data", "axes fraction"),
                xytext=(0, -13 * (number + 1)),
                textcoords="offset points",
                horizontalalignment="center",
                color=colour,
                fontsize=9,
                parse_math=False,
            )
    for column in range(width):
        if word_at[0].get(column) != word_at[-1].get(column):
            panel.axvspan(column - 0.5, column + 0.5, color=SHADE, zorder=0)
    panel.set(xticks=[], xlim=(-0.5, width - 0.5), ylabel="surprisal, bits")
    panel.update_datalim([(0, 0)])
    panel.autoscale(axis="y")
    panel.legend(fontsize=8, frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1))
