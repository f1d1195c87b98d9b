"""Wang (2021), a thesis on Transformers and formal languages."""

from collections.abc import Collection

from hiergen.grammars.language import SETUPS
from hiergen.options.fields import Values
from hiergen.papers.claims import Claim, each, less, spread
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


COPYING, TWO_COUNTS = ["wwr", "ww", "www"], ["nested", "crossing"]
AGREEMENTS = ["anbn", "anbncn", "anbncndn", "anbncndnen"]
TRANSFORMER, WIDE, LSTM = (
    f"hg_encoder_{name}" for name in ("transformer", "transformer_2x4", "lstm")
)
WITH, WITHOUT = (f"{TRANSFORMER}, positions={name}" for name in ("sinusoidal", "none"))
TEST, TWELVE, THIRTEEN, LONGER, LONGEST = (
    f"{split} accuracy" for split in ("test", "gen-12", "gen-13", "gen-51-100", "gen-101-150")
)
CLAIMS = [
    Claim("copying: TEST is 93% or more", each(COPYING, [TRANSFORMER, LSTM], TEST, 93)),
    Claim(
        "copying: seeds differ little there (σ ≤ 2)",
        spread(each(COPYING, [TRANSFORMER, LSTM], TEST, high=2)),
    ),
    Claim(
        "copying: wwr is hardest for the Transformer",
        less(each(COPYING[1:], [TRANSFORMER], TEST, 0), task="wwr"),
    ),
    Claim(
        "copying: on longer strings it is at chance (± 2)",
        [
            bound
            for split in (TWELVE, THIRTEEN)
            for bound in each(COPYING, [TRANSFORMER], split, 48, 52)
        ],
    ),
    Claim("copying: the LSTM keeps 95% at length 12", each(COPYING, [LSTM], TWELVE, 95)),
    Claim("copying: and 82% at 13", each(COPYING, [LSTM], THIRTEEN, 82)),
    Claim(
        "nested, crossing: the Transformer has 99% on TEST",
        each(TWO_COUNTS, [WITH, WITHOUT], TEST, 99),
    ),
    Claim("nested, crossing: so has the LSTM", each(TWO_COUNTS, [LSTM], TEST, 99)),
    Claim(
        "nested, crossing: with positions, 51..100 fails (≤ 11%)",
        each(TWO_COUNTS, [WITH], LONGER, high=11),
    ),
    Claim(
        "nested, crossing: without them it is better",
        less(each(TWO_COUNTS, [WITHOUT], LONGER, 0), model=WITH),
    ),
    Claim("nested, crossing: it then reaches 90%", each(TWO_COUNTS, [WITHOUT], LONGER, 90)),
    Claim(
        "nested, crossing: on 101..150 the LSTM is better still",
        less(each(TWO_COUNTS, [LSTM], LONGEST, 0), model=WITHOUT),
    ),
    Claim("agreements: TEST is 100%", each(AGREEMENTS, [TRANSFORMER, WIDE, LSTM], TEST, 100)),
    Claim(
        "agreements: the Transformer keeps 70% on 51..100",
        each(AGREEMENTS, [TRANSFORMER], LONGER, 70),
    ),
    Claim(
        "agreements: on 101..150 it has 90% for anbn, else 20% at most",
        each(AGREEMENTS[:1], [TRANSFORMER], LONGEST, 90)
        + each(AGREEMENTS[1:], [TRANSFORMER], LONGEST, high=20),
    ),
    Claim(
        "agreements: a larger one gains at most 3 there",
        less(each(AGREEMENTS, [WIDE], LONGEST, high=3), model=TRANSFORMER),
    ),
]
SEARCHED = {"lr": (0.01, 0.001, 0.0001), "width": (16, 32, 64), "positions": ("sinusoidal", "none")}

PAPER = Paper("Wang (2021)", __file__, SETUPS, recipe, CLAIMS, searched=SEARCHED)
