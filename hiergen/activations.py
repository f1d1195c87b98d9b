"""What any model shows of its work on one sentence, and of the parts that do it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

# The names of the stacks. A language model has only a decoder.
ENCODER = "encoder"
DECODER = "decoder"


class States(NamedTuple):
    """A model's vector for each word of a sentence, at each layer."""

    words: tuple[str, ...]
    layers: list[Any]  # numpy arrays (word, width): the embeddings, and then each layer's output


@dataclass(frozen=True)
class AttentionMap:
    """The weights of one attention in one layer, with the tokens that label its rows and columns."""

    kind: str  # "source": within the source; "self": within the decoder; "cross": between them
    layer: int  # counted from 1
    queries: tuple[str, ...]
    keys: tuple[str, ...]
    weights: Any  # a numpy array (head, query, key)


class MultiHead(NamedTuple):
    """The heads of one attention in one layer."""

    stack: str
    kind: str  # "self", or "cross" from a decoder to its source
    layer: int  # counted from 1
    heads: int
    output_weight: Any  # a tensor (width, heads · head width) that joins their outputs
