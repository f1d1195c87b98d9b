"""Petty and Frank (2021), Transformers Generalize Linearly, as clay-lab/transductions has it."""

from collections.abc import Collection

from hiergen.grammars.language import SENTENCES
from hiergen.options.fields import Values
from hiergen.papers.claims import Claim, each, less, spread
from hiergen.papers.paper import Paper
from hiergen.preprocess.dataset import Manifest


def recipe(model_flags: Collection[str], data: Manifest) -> Values:
    training = {"optimizer": "hg_sgd", "lr": 0.01, "batch_size": 5, "max_epoch": 100}
    stopping = {"stop_patience": 7, "stop_delta": 0.005}
    model: Values = {"teacher_forcing": 0.5, "torch_defaults": True}
    model["marker_first"] = bool(data.forced_prefix)
    if "heads" in model_flags:
        model |= {"ffn_width": 2048, "dropout": 0.1, "decoder_dropout": 0.0}
    own = {name: value for name, value in model.items() if name in model_flags}
    return training | stopping | own | {"free_running_valid": "teacher_forcing" in own}


LAYOUT = {"marker": "decoder", "punctuation": False}
DATA: dict[str, Values] = {
    "question": LAYOUT,
    "reinflection": LAYOUT | {"variant": "mccoy"},
    "negation": LAYOUT,
    "anaphora": {
        "marker": "decoder",
        "variant": "names",
        "size": {"train": 14_700, "valid": 1_800, "test": 1_800, "gen": 2_223},
    },
}

QUESTION, REINFLECTION, NEGATION, ANAPHORA = ([task] for task in DATA)
GRUS, LSTMS = (
    [f"hg_{c}{a}" for a in ("", "_additive", "_multiplicative")] for c in ("gru", "lstm")
)
TRANSFORMER = ["hg_transformer"]
SEVEN = TRANSFORMER + GRUS + LSTMS
OTHER_RATES = [f"hg_transformer, lr={lr}" for lr in (0.003, 0.03)]
TEST, MAIN, HIERARCHICAL = "test exact_match", "gen move-main", "gen hierarchical"
CLAIMS = [
    Claim("question: TEST is 95% or more", each(QUESTION, SEVEN, TEST, 95)),
    Claim(
        "question: whole GEN outputs fail (≤ 5%)", each(QUESTION, SEVEN, "gen exact_match", high=5)
    ),
    Claim(
        "question: the Transformer has 0.03% move-main (≤ 1%)",
        each(QUESTION, TRANSFORMER, MAIN, high=1),
    ),
    Claim(
        "question: its seeds hardly differ (σ ≤ 1)",
        spread(each(QUESTION, TRANSFORMER, MAIN, high=1)),
    ),
    Claim(
        "question: it follows move-first (≥ 80%)", each(QUESTION, TRANSFORMER, "gen move-first", 80)
    ),
    Claim(
        "question: no model has less move-main",
        less(each(QUESTION, GRUS + LSTMS, MAIN, 0), model="hg_transformer"),
    ),
    Claim(
        "question: other rates give the same (± 2)",
        less(each(QUESTION, OTHER_RATES, MAIN, -2, 2), model="hg_transformer"),
    ),
    Claim(
        "question: the multiplicative GRU has 32.9% (± 10)",
        each(QUESTION, GRUS[2:], MAIN, 22.9, 42.9),
    ),
    Claim(
        "reinflection: none follows agree-subject (≤ 10%)",
        each(REINFLECTION, SEVEN, "gen agree-subject", high=10),
    ),
    Claim(
        "reinflection: all follow agree-recent (≥ 80%)",
        each(REINFLECTION, SEVEN, "gen agree-recent", 80),
    ),
    Claim("negation: TEST is near ceiling (≥ 98%)", each(NEGATION, SEVEN, TEST, 98)),
    Claim("negation: neg-main is near zero (≤ 5%)", each(NEGATION, SEVEN, "gen neg-main", high=5)),
    Claim("negation: all follow neg-first (≥ 80%)", each(NEGATION, SEVEN, "gen neg-first", 80)),
    Claim("anaphora: TEST is 100% (≥ 99.5%)", each(ANAPHORA, SEVEN, TEST, 99.5)),
    Claim(
        "anaphora: Transformer and GRUs are reflexive-linear (≥ 80%)",
        each(ANAPHORA, TRANSFORMER + GRUS, "gen reflexive-linear", 80),
    ),
    Claim(
        "anaphora: the plain LSTM is 65.8% hierarchical (± 10)",
        each(ANAPHORA, LSTMS[:1], HIERARCHICAL, 55.8, 75.8),
    ),
    Claim(
        "anaphora: no model is more so",
        less(each(ANAPHORA, TRANSFORMER + GRUS + LSTMS[1:], HIERARCHICAL, high=0), model="hg_lstm"),
    ),
    Claim(
        "all tasks: no model beats the Transformer on TEST",
        less(each([*DATA], GRUS + LSTMS, TEST, high=0), model="hg_transformer"),
    ),
]

PAPER = Paper(
    "Petty and Frank (2021)", __file__, [SENTENCES], recipe, CLAIMS, data=DATA, recipe_version=2
)
