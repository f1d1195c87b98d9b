"""Petty and Frank (2021), Transformers Generalize Linearly."""

from collections.abc import Collection

from hiergen.grammars.language import SENTENCES
from hiergen.options.fields import Values
from hiergen.papers.paper import Paper
from hiergen.preprocess.dataset import Manifest


def recipe(model_flags: Collection[str], data: Manifest) -> Values:
    flags = {"optimizer": "hg_sgd", "lr": 0.01, "batch_size": 5, "teacher_forcing": 0.5}
    stopping = {"max_epoch": 100, "stop_patience": 5, "stop_delta": 0.001}
    transformer = {"ffn_width": 2048, "dropout": 0.1, "decoder_dropout": 0.0}
    own = {k: v for k, v in transformer.items() if k in model_flags and "heads" in model_flags}
    return flags | stopping | own


PAPER = Paper(
    __file__,
    setups=[SENTENCES],
    recipe=recipe,
    options={"marker": None, "punctuation": None, "validate_every": None},
)
