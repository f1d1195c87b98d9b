"""Wang (2021), a thesis on Transformers and formal languages."""

from collections.abc import Collection

from hiergen.grammars.language import SETUPS
from hiergen.options.fields import Values
from hiergen.papers.claims import Claim, Statistic, each, relative_to
from hiergen.papers.paper import Paper
from hiergen.preprocess.dataset import Manifest


def recipe(model_flags: Collection[str], data: Manifest) -> Values:
    """Return fairseq's flags for AdamW, with the early stopping that the thesis gives the language."""
    flags: Values = {
        "optimizer": "hg_adamw",
        "weight_decay": 0.01,
        "batch_size": 32,
        "mixed_lengths": True,
        "stop_patience": data.training["patience"],
        "stop_delta": data.training["min_delta"],
    }
    # Two points of the thesis's grid. With an update or two an epoch, the lower rate is too slow.
    if data.sizes["train"] < 100:
        flags |= {"lr": 0.01}
    else:
        flags |= {"lr": 0.001, "width": 64}
    return flags | {"max_epoch": 10_000}


COPYING = ["wwr", "ww", "www"]
TWO_COUNTS = ["nested", "crossing"]
AGREEMENTS = ["anbn", "anbncn", "anbncndn", "anbncndnen"]

TRANSFORMER = "hg_encoder_transformer"
LARGER_TRANSFORMER = "hg_encoder_transformer_2x4"
WITH_POSITIONS = "hg_encoder_transformer, positions=sinusoidal"
WITHOUT_POSITIONS = "hg_encoder_transformer, positions=none"
LSTM = "hg_encoder_lstm"

TEST = "test accuracy"
GEN_12 = "gen-12 accuracy"
GEN_13 = "gen-13 accuracy"
GEN_51_100 = "gen-51-100 accuracy"
GEN_101_150 = "gen-101-150 accuracy"

# The thesis reports the mean of three seeds.
MEAN = Statistic.MEAN
CLAIMS = [
    Claim(
        "copying: TEST is 93% or more",
        each(MEAN, COPYING, [TRANSFORMER, LSTM], TEST, low=93),
    ),
    Claim(
        "copying: seeds differ little there (σ ≤ 2)",
        each(Statistic.SIGMA, COPYING, [TRANSFORMER, LSTM], TEST, high=2),
    ),
    Claim(
        "copying: wwr is hardest for the Transformer",
        relative_to(each(MEAN, ["ww", "www"], [TRANSFORMER], TEST, low=0), task="wwr"),
    ),
    Claim(
        "copying: on longer strings it is at chance (± 2)",
        each(MEAN, COPYING, [TRANSFORMER], GEN_12, low=48, high=52)
        + each(MEAN, COPYING, [TRANSFORMER], GEN_13, low=48, high=52),
    ),
    Claim(
        "copying: the LSTM keeps 95% at length 12",
        each(MEAN, COPYING, [LSTM], GEN_12, low=95),
    ),
    Claim(
        "copying: and 82% at 13",
        each(MEAN, COPYING, [LSTM], GEN_13, low=82),
    ),
    Claim(
        "nested, crossing: the Transformer has 99% on TEST",
        each(MEAN, TWO_COUNTS, [WITH_POSITIONS, WITHOUT_POSITIONS], TEST, low=99),
    ),
    Claim(
        "nested, crossing: so has the LSTM",
        each(MEAN, TWO_COUNTS, [LSTM], TEST, low=99),
    ),
    Claim(
        "nested, crossing: with positions, 51..100 fails (≤ 11%)",
        each(MEAN, TWO_COUNTS, [WITH_POSITIONS], GEN_51_100, high=11),
    ),
    Claim(
        "nested, crossing: without them it is better",
        relative_to(
            each(MEAN, TWO_COUNTS, [WITHOUT_POSITIONS], GEN_51_100, low=0), model=WITH_POSITIONS
        ),
    ),
    Claim(
        "nested, crossing: it then reaches 90%",
        each(MEAN, TWO_COUNTS, [WITHOUT_POSITIONS], GEN_51_100, low=90),
    ),
    Claim(
        "nested, crossing: on 101..150 the LSTM is better still",
        relative_to(each(MEAN, TWO_COUNTS, [LSTM], GEN_101_150, low=0), model=WITHOUT_POSITIONS),
    ),
    Claim(
        "agreements: TEST is 100%",
        each(MEAN, AGREEMENTS, [TRANSFORMER, LARGER_TRANSFORMER, LSTM], TEST, low=100),
    ),
    Claim(
        "agreements: the Transformer keeps 70% on 51..100",
        each(MEAN, AGREEMENTS, [TRANSFORMER], GEN_51_100, low=70),
    ),
    Claim(
        "agreements: on 101..150 it has 90% for anbn, else 20% at most",
        each(MEAN, ["anbn"], [TRANSFORMER], GEN_101_150, low=90)
        + each(MEAN, ["anbncn", "anbncndn", "anbncndnen"], [TRANSFORMER], GEN_101_150, high=20),
    ),
    Claim(
        "agreements: a larger one gains at most 3 there",
        relative_to(
            each(MEAN, AGREEMENTS, [LARGER_TRANSFORMER], GEN_101_150, high=3), model=TRANSFORMER
        ),
    ),
]

PAPER = Paper(
    name="Wang (2021)",
    module=__file__,
    setups=SETUPS,
    recipe=recipe,
    claims=CLAIMS,
    searched={
        "lr": (0.01, 0.001, 0.0001),
        "width": (16, 32, 64),
        "positions": ("sinusoidal", "none"),
    },
)
