"""`hiergen attention`: every attention weight on one sentence, as a frame, a table or heat maps."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from hiergen.activations import AttentionMap
from hiergen.errors import InputError
from hiergen.files import refuse_existing
from hiergen.grammars.catalog import TaskLike
from hiergen.inside.heat_maps import FORMATS, draw_heat_maps
from hiergen.models.loading import UserDir, load
from hiergen.spreadsheets import write_csv

COLUMNS = ["kind", "layer", "head", "query_position", "key_position", "query", "key", "weight"]


def attention(
    run: str | Path,
    sentence: str,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    task: TaskLike | None = None,
    user_dir: UserDir = None,
) -> pd.DataFrame:
    """Return a frame with a row for each attention weight. `out` gets heat maps, or the frame as CSV."""
    if out is not None:
        out = Path(out)
        if out.suffix.lower() not in (*FORMATS, ".csv"):
            raise InputError(f"must end in {', '.join(FORMATS)} or .csv", out)
        refuse_existing(out, overwrite)
    model = load(run, task=task, user_dir=user_dir, device="cpu")
    maps = model.attention_maps(model.read_source(sentence))
    if not maps:
        cause = "has a model without attention, or one whose weights hiergen cannot read"
        raise InputError(cause, run)

    rows = list(_weights(maps))
    if out is not None and out.suffix.lower() == ".csv":
        write_csv(out, COLUMNS, rows)
    elif out is not None:
        draw_heat_maps(maps, out)
    return pd.DataFrame(rows, columns=COLUMNS)


def _weights(maps: Sequence[AttentionMap]) -> Iterator[tuple[object, ...]]:
    """Yield a row of `COLUMNS` for each weight. Heads and positions count from 1."""
    for each in maps:
        for head, weights in enumerate(each.weights, 1):
            for query_position, query in enumerate(each.queries, 1):
                for key_position, key in enumerate(each.keys, 1):
                    weight = float(weights[query_position - 1, key_position - 1])
                    place = (each.kind, each.layer, head, query_position, key_position)
                    yield (*place, query, key, weight)
