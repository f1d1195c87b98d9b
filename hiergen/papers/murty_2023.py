"""Murty et al. (2023), Grokking of Hierarchical Structure in Vanilla Transformers, as their code has it.

The paper says 4 heads, tied embeddings and clipping at 10. The code runs 8 heads, untied, and clips at 1.
The published figures are computed from the released logs, at the end of training.
"""

from collections.abc import Collection

from hiergen.grammars.language import SENTENCES, TRANSDUCE
from hiergen.options.fields import Values
from hiergen.papers.paper import Paper
from hiergen.preprocess.dataset import Manifest


def recipe(model_flags: Collection[str], data: Manifest) -> Values:
    optimiser = {"optimizer": "hg_adamw", "adam_eps": 1e-7, "clip_norm": 1.0, "lr": 1e-4}
    # The rate heads for zero at an update that training never reaches.
    schedule = {"lr_scheduler": "polynomial_decay", "warmup_updates": 10_000}
    length = {"total_num_update": 2_000_000, "max_update": 300_000}
    batches = {"batch_size": 8, "mixed_lengths": True, "validate_interval_updates": 3000}
    model: Values = {"width": 512, "dropout": 0.1}
    if "start_token" in model_flags:  # a Transformer
        layers = 4 if data.task == "reinflection" else 6
        model |= {"objective": "lm", "layers": layers, "heads": 8, "ffn_width": 2048}
        model |= {"murty_defaults": True, "start_token": True}
    return optimiser | schedule | length | batches | model


PAPER = Paper(
    "Murty et al. (2023)",
    __file__,
    [SENTENCES, TRANSDUCE],
    recipe,
    claims=[],
    data={"reinflection": {"variant": "mccoy"}},
    recipe_name="grokking",
)
