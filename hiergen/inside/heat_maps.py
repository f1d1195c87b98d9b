"""Attention weights as labelled heat maps: a row of panels for each layer, a panel for each head."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure

from hiergen.activations import AttentionMap
from hiergen.files import whole_file

FORMATS = (".png", ".svg", ".pdf")
TITLES = {
    "source": "source self-attention",
    "self": "decoder self-attention",
    "cross": "decoder to source",
}
MOST_LABELS = 60


def draw_heat_maps(maps: Sequence[AttentionMap], out: Path) -> None:
    maps = sorted(maps, key=lambda m: (list(TITLES).index(m.kind), m.layer))
    heads = max(len(m.weights) for m in maps)
    side = min(10.0, max(3.2, 1.4 + 0.15 * max(len(m.keys) for m in maps)))
    figure = Figure(figsize=(side * heads + 0.8, side * len(maps)), layout="constrained")
    for panels, m in zip(figure.subplots(len(maps), heads, squeeze=False), maps, strict=True):
        for head, (panel, weights) in enumerate(zip(panels, m.weights, strict=True), 1):
            image = panel.imshow(weights, cmap="viridis", vmin=0, vmax=m.weights.max())
            panel.set_title(f"{TITLES[m.kind]}\nlayer {m.layer}, head {head}", fontsize=9)
            for axis, words, name in (
                (panel.xaxis, m.keys, "key"),
                (panel.yaxis, m.queries, "query"),
            ):
                step = 1 + len(words) // MOST_LABELS
                turn = 90 if name == "key" and max(map(len, words)) > 1 else 0
                axis.set_ticks(
                    range(0, len(words), step),
                    words[::step],
                    fontsize=8,
                    rotation=turn,
                    parse_math=False,
                )
                axis.set_label_text(name, fontsize=9)
        figure.colorbar(image, ax=panels, shrink=0.7, label="weight")
    drawn = BytesIO()  # matplotlib's PDF writer hides a failed write behind an error of its own
    figure.savefig(drawn, format=out.suffix[1:].lower(), dpi=130)
    with whole_file(out) as scratch:
        scratch.write_bytes(drawn.getvalue())
