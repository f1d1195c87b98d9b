"""Wang (2021), a thesis on Transformers and formal languages."""

from collections.abc import Collection

from hiergen.grammars.language import SETUPS
from hiergen.options.fields import Values
from hiergen.papers.paper import Paper
from hiergen.preprocess.dataset import Manifest


def recipe(model_flags: Collection[str], data: Manifest) -> Values:
    flags = {"optimizer": "hg_adamw", "weight_decay": 0.01, "batch_size": 32, "mixed_lengths": True}
    stopping = {
        "stop_patience": data.training["patience"],
        "stop_delta": data.training["min_delta"],
    }
    # Two points of the thesis's grid. With an update or two an epoch, the lower rate is too slow.
    point = {"lr": 0.01} if data.sizes["train"] < 100 else {"lr": 0.001, "width": 64}
    return flags | stopping | point | {"max_epoch": 10_000}


PAPER = Paper(
    __file__,
    setups=SETUPS,
    recipe=recipe,
    options={
        "lr": (0.01, 0.001, 0.0001),
        "width": (16, 32, 64),
        "positions": None,
        "validate_every": None,
    },
)
