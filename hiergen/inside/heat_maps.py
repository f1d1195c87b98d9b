"""Attention weights as labelled heat maps: a row of panels for each layer, a panel for each head."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from hiergen.activations import AttentionMap
from hiergen.files import whole_file

FORMATS = (".png", ".svg", ".pdf")
TITLES = {  # for each kind of attention, in the order in which they are drawn
    "source": "source self-attention",
    "self": "decoder self-attention",
    "cross": "decoder to source",
}
MAX_LABELS = 60  # on one axis; a longer sentence has only some of its words labelled
COLOUR_BAR_INCHES = 0.8


def draw_heat_maps(maps: Sequence[AttentionMap], out: Path) -> None:
    """Draw the maps as one figure, in the format that the suffix of `out` names."""
    maps = sorted(maps, key=_drawing_order)
    heads = max(len(attention.weights) for attention in maps)
    side = _panel_inches(max(len(attention.keys) for attention in maps))
    width = side * heads + COLOUR_BAR_INCHES
    height = side * len(maps)
    figure = Figure(figsize=(width, height), layout="constrained")
    rows_of_panels = figure.subplots(len(maps), heads, squeeze=False)
    for panels, attention in zip(rows_of_panels, maps, strict=True):
        images = [_draw_head(panel, attention, head) for head, panel in enumerate(panels)]
        figure.colorbar(images[-1], ax=panels, shrink=0.7, label="weight")
    save_figure(figure, out, dpi=130)


def _drawing_order(attention: AttentionMap) -> tuple[int, int]:
    return list(TITLES).index(attention.kind), attention.layer


def _panel_inches(words: int) -> float:
    """Return the side of a panel, which grows with the sentence from 3.2 to 10 inches."""
    return min(10.0, max(3.2, 1.4 + 0.15 * words))


def _draw_head(panel: Axes, attention: AttentionMap, head: int) -> AxesImage:
    """Draw one head, counted from 0. The heads of a layer share one colour scale."""
    weights = attention.weights[head]  # (query, key)
    image = panel.imshow(weights, cmap="viridis", vmin=0, vmax=attention.weights.max())
    title = f"{TITLES[attention.kind]}\nlayer {attention.layer}, head {head + 1}"
    panel.set_title(title, fontsize=9)
    keys_are_letters = all(len(key) <= 1 for key in attention.keys)
    _label_axis(panel.xaxis, "key", attention.keys, rotation=0 if keys_are_letters else 90)
    _label_axis(panel.yaxis, "query", attention.queries, rotation=0)
    return image


def _label_axis(axis: Axis, name: str, words: Sequence[str], rotation: int) -> None:
    """Write the words along an axis as plain text, even those with a $, and name the axis."""
    step = 1 + len(words) // MAX_LABELS
    positions = range(0, len(words), step)
    axis.set_ticks(positions, words[::step], fontsize=8, rotation=rotation, parse_math=False)
    axis.set_label_text(name, fontsize=9)


def save_figure(figure: Figure, out: Path, dpi: int) -> None:
    """Write the figure whole or not at all."""
    # Drawn in memory, because matplotlib's PDF writer hides a failed write behind another error.
    picture = BytesIO()
    figure.savefig(picture, format=out.suffix.removeprefix(".").lower(), dpi=dpi)
    with whole_file(out) as scratch:
        scratch.write_bytes(picture.getvalue())
