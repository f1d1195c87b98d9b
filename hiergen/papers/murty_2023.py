"""Murty et al. (2023), Grokking of Hierarchical Structure in Vanilla Transformers, as their code has it.

The paper says 4 heads, tied embeddings and clipping at 10. The code runs 8 heads, untied, and clips at 1.
The published figures are computed from the released logs, at the end of training.
"""

from collections.abc import Collection

from hiergen.grammars.language import ALONE, SENTENCES, TRANSDUCE
from hiergen.options.fields import Values
from hiergen.papers.paper import Paper
from hiergen.preprocess.dataset import Manifest


def recipe(model_flags: Collection[str], data: Manifest) -> Values:
    """Return fairseq's flags for long training with AdamW, with no early stopping."""
    flags: Values = {
        "optimizer": "hg_adamw",
        "adam_eps": 1e-7,
        "clip_norm": 1.0,
        "lr": 1e-4,
        "lr_scheduler": "polynomial_decay",
        "warmup_updates": 10_000,
        # The rate heads for zero at an update that training never reaches.
        "total_num_update": 2_000_000,
        "max_update": 300_000,
        "batch_size": 8,
        "mixed_lengths": True,
        "validate_interval_updates": 3000,
        "width": 512,
        "dropout": 0.1,
    }
    is_transformer = "start_token" in model_flags
    if is_transformer:
        flags |= {
            "objective": "lm",
            "layers": 4 if data.task == "reinflection" else 6,
            "heads": 8,
            "ffn_width": 2048,
            "murty_defaults": True,
            "start_token": True,
        }
    return flags


PAPER = Paper(
    name="Murty et al. (2023)",
    module=__file__,
    setups=[SENTENCES, ALONE, TRANSDUCE],
    recipe=recipe,
    claims=[],
    recipe_name="grokking",
)
