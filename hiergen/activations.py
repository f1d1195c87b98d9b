"""What any model shows of its work on one sentence."""

from dataclasses import dataclass
from typing import Any, NamedTuple


class States(NamedTuple):
    words: tuple[str, ...]
    layers: list[Any]  # numpy arrays (word, width): the embeddings, and then each layer's output


@dataclass(frozen=True)
class AttentionMap:
    kind: str  # "source": within the source; "self": within the decoder; "cross": between them
    layer: int
    queries: tuple[str, ...]
    keys: tuple[str, ...]
    weights: Any  # a numpy array (head, query, key)
