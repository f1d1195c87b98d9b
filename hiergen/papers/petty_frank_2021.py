"""Petty and Frank (2021), Transformers Generalize Linearly, as clay-lab/transductions has it."""

from collections.abc import Collection

from hiergen.grammars.language import SENTENCES
from hiergen.options.fields import Values
from hiergen.papers.claims import Claim, Statistic, each, relative_to
from hiergen.papers.paper import Paper
from hiergen.preprocess.dataset import Manifest


def recipe(model_flags: Collection[str], data: Manifest) -> Values:
    """Return fairseq's flags for plain SGD in batches of five, with early stopping."""
    training: Values = {
        "optimizer": "hg_sgd",
        "lr": 0.01,
        "batch_size": 5,
        "max_epoch": 100,
        "stop_patience": 7,
        "stop_delta": 0.005,
    }
    model: Values = {
        "teacher_forcing": 0.5,
        "torch_defaults": True,
        "marker_first": bool(data.forced_prefix),
    }
    if "heads" in model_flags:
        model |= {"ffn_width": 2048, "dropout": 0.1, "decoder_dropout": 0.0}
    accepted = {flag: value for flag, value in model.items() if flag in model_flags}
    return training | accepted | {"free_running_valid": "teacher_forcing" in accepted}


LAYOUT = {"marker": "decoder", "punctuation": False}
DATA: dict[str, Values] = {
    "question": LAYOUT,
    "reinflection": LAYOUT,
    "negation": LAYOUT,
    "anaphora": {
        "marker": "decoder",
        "variant": "names",
        "size": {"train": 14_700, "valid": 1_800, "test": 1_800, "gen": 2_223},
    },
}

QUESTION = ["question"]
REINFLECTION = ["reinflection"]
NEGATION = ["negation"]
ANAPHORA = ["anaphora"]
ALL_TASKS = list(DATA)

TRANSFORMER = ["hg_transformer"]
GRUS = ["hg_gru", "hg_gru_additive", "hg_gru_multiplicative"]
ATTENTIVE_LSTMS = ["hg_lstm_additive", "hg_lstm_multiplicative"]
RECURRENT = [*GRUS, "hg_lstm", *ATTENTIVE_LSTMS]
ALL_MODELS = TRANSFORMER + RECURRENT
OTHER_RATES = ["hg_transformer, lr=0.003", "hg_transformer, lr=0.03"]

TEST = "test exact_match"
MOVE_MAIN = "gen move-main"
HIERARCHICAL = "gen hierarchical"

# The paper reports medians over seeds, except that it gives question's TEST score as a mean.
MEDIAN = Statistic.MEDIAN
CLAIMS = [
    Claim(
        "question: TEST is 95% or more",
        each(Statistic.MEAN, QUESTION, ALL_MODELS, TEST, low=95),
    ),
    Claim(
        "question: whole GEN outputs fail (≤ 5%)",
        each(MEDIAN, QUESTION, ALL_MODELS, "gen exact_match", high=5),
    ),
    Claim(
        "question: the Transformer has 0.03% move-main (≤ 1%)",
        each(MEDIAN, QUESTION, TRANSFORMER, MOVE_MAIN, high=1),
    ),
    Claim(
        "question: its seeds hardly differ (σ ≤ 1)",
        each(Statistic.SIGMA, QUESTION, TRANSFORMER, MOVE_MAIN, high=1),
    ),
    Claim(
        "question: it follows move-first (≥ 80%)",
        each(MEDIAN, QUESTION, TRANSFORMER, "gen move-first", low=80),
    ),
    Claim(
        "question: no model has less move-main",
        relative_to(each(MEDIAN, QUESTION, RECURRENT, MOVE_MAIN, low=0), model="hg_transformer"),
    ),
    Claim(
        "question: other rates give the same (± 2)",
        relative_to(
            each(MEDIAN, QUESTION, OTHER_RATES, MOVE_MAIN, low=-2, high=2), model="hg_transformer"
        ),
    ),
    Claim(
        "question: the multiplicative GRU has 32.9% (± 10)",
        each(MEDIAN, QUESTION, ["hg_gru_multiplicative"], MOVE_MAIN, low=22.9, high=42.9),
    ),
    Claim(
        "reinflection: none follows agree-subject (≤ 10%)",
        each(MEDIAN, REINFLECTION, ALL_MODELS, "gen agree-subject", high=10),
    ),
    Claim(
        "reinflection: all follow agree-recent (≥ 80%)",
        each(MEDIAN, REINFLECTION, ALL_MODELS, "gen agree-recent", low=80),
    ),
    Claim(
        "negation: TEST is near ceiling (≥ 98%)",
        each(MEDIAN, NEGATION, ALL_MODELS, TEST, low=98),
    ),
    Claim(
        "negation: neg-main is near zero (≤ 5%)",
        each(MEDIAN, NEGATION, ALL_MODELS, "gen neg-main", high=5),
    ),
    Claim(
        "negation: all follow neg-first (≥ 80%)",
        each(MEDIAN, NEGATION, ALL_MODELS, "gen neg-first", low=80),
    ),
    Claim(
        "anaphora: TEST is 100% (≥ 99.5%)",
        each(MEDIAN, ANAPHORA, ALL_MODELS, TEST, low=99.5),
    ),
    Claim(
        "anaphora: Transformer and GRUs are reflexive-linear (≥ 80%)",
        each(MEDIAN, ANAPHORA, TRANSFORMER + GRUS, "gen reflexive-linear", low=80),
    ),
    Claim(
        "anaphora: the plain LSTM is 65.8% hierarchical (± 10)",
        each(MEDIAN, ANAPHORA, ["hg_lstm"], HIERARCHICAL, low=55.8, high=75.8),
    ),
    Claim(
        "anaphora: no model is more so",
        relative_to(
            each(MEDIAN, ANAPHORA, TRANSFORMER + GRUS + ATTENTIVE_LSTMS, HIERARCHICAL, high=0),
            model="hg_lstm",
        ),
    ),
    Claim(
        "all tasks: no model beats the Transformer on TEST",
        relative_to(each(MEDIAN, ALL_TASKS, RECURRENT, TEST, high=0), model="hg_transformer"),
    ),
]

PAPER = Paper(
    name="Petty and Frank (2021)",
    module=__file__,
    setups=[SENTENCES],
    recipe=recipe,
    claims=CLAIMS,
    data=DATA,
    recipe_version=2,
)
