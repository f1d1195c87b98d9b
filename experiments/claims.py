"""The claims of both papers, each with what it takes to hold. The bounds follow the papers' words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from statistics import fmean, median, pstdev

RECURRENT = [f"hg_{c}{a}" for c in ("gru", "lstm") for a in ("", "_additive", "_multiplicative")]
SEVEN = ["hg_transformer", *RECURRENT]
TRANSFORMER, LSTM, WIDE = "hg_encoder_transformer", "hg_encoder_lstm", "hg_encoder_transformer_2x4"
COPYING, TWO_COUNTS = ["wwr", "ww", "www"], ["nested", "crossing"]
AGREEMENTS = ["anbn", "anbncn", "anbncndn", "anbncndnen"]
Test = Callable[[list[float]], bool]


@dataclass(frozen=True)
class Claim:
    """The tests get one number for each task and model, in that order."""

    text: str
    tasks: Sequence[str]
    models: Sequence[str]  # an architecture, and perhaps ", option=value"
    measure: tuple[str, str]
    holds: Test
    in_direction: Test
    own_statistic: Callable[[list[float]], float] | None = None

    def statistic(self, seeds: list[float]) -> float:
        """Petty and Frank give medians, and Wang means."""
        return (self.own_statistic or (fmean if self.measure[1] == "accuracy" else median))(seeds)

    @property
    def cells(self) -> list[tuple[str, str]]:
        return list(product(self.tasks, self.models))


def above(bound: float) -> Test:
    return lambda scores: min(scores) >= bound


def below(bound: float) -> Test:
    return lambda scores: max(scores) <= bound


def near(value: float, margin: float = 0.1) -> Test:
    return lambda scores: all(abs(score - value) <= margin for score in scores)


def in_pairs(test: Callable[[float, float], bool]) -> Test:
    return lambda scores: all(map(test, scores[::2], scores[1::2]))


TEST, MAIN = ("test", "exact_match"), ("gen", "move-main")
PETTY_AND_FRANK = [
    Claim(
        "question: every model has at least 95% on TEST",
        ["question"],
        SEVEN,
        TEST,
        above(0.95),
        above(0.9),
    ),
    Claim(
        "question: no model gets whole GEN sentences right",
        ["question"],
        SEVEN,
        ("gen", "exact_match"),
        below(0.05),
        below(0.5),
    ),
    Claim(
        "question: the Transformer fronts the main auxiliary on 0.03% of GEN",
        ["question"],
        SEVEN[:1],
        MAIN,
        below(0.01),
        below(0.5),
    ),
    Claim(
        "question: the Transformer's seeds hardly differ in that (ours is their range)",
        ["question"],
        SEVEN[:1],
        MAIN,
        below(0.01),
        below(0.1),
        lambda seeds: max(seeds) - min(seeds),
    ),
    Claim(
        "question: the Transformer fronts the first auxiliary instead",
        ["question"],
        SEVEN[:1],
        ("gen", "move-first"),
        above(0.8),
        above(0.5),
    ),
    Claim(
        "question: no model fronts the main one less than the Transformer",
        ["question"],
        SEVEN,
        MAIN,
        lambda s: s[0] == min(s),
        lambda s: s[0] <= min(s) + 0.05,
    ),
    Claim(
        "question: the multiplicative GRU does so on 32.9%",
        ["question"],
        ["hg_gru_multiplicative"],
        MAIN,
        near(0.329),
        above(0.05),
    ),
    Claim(
        "question: the Transformer's result does not depend on the rate",
        ["question"],
        [f"hg_transformer, lr={lr}" for lr in (0.0005, 0.001, 0.002)],
        MAIN,
        below(0.01),
        below(0.5),
    ),
    Claim(
        "reinflection: no model agrees with the subject",
        ["reinflection"],
        SEVEN,
        ("gen", "agree-subject"),
        below(0.1),
        below(0.5),
    ),
    Claim(
        "reinflection: every model agrees with the most recent noun",
        ["reinflection"],
        SEVEN,
        ("gen", "agree-recent"),
        above(0.8),
        above(0.5),
    ),
    Claim("negation: TEST is near ceiling", ["negation"], SEVEN, TEST, above(0.98), above(0.9)),
    Claim(
        "negation: every model is near zero on the main verb",
        ["negation"],
        SEVEN,
        ("gen", "neg-main"),
        below(0.05),
        below(0.5),
    ),
    Claim(
        "negation: every model negates the first verb",
        ["negation"],
        SEVEN,
        ("gen", "neg-first"),
        above(0.8),
        above(0.5),
    ),
    Claim(
        "anaphora: the median on TEST is 100%", ["anaphora"], SEVEN, TEST, above(0.995), above(0.9)
    ),
    Claim(
        "anaphora: the Transformer and the GRUs are reflexive-linear",
        ["anaphora"],
        SEVEN[:4],
        ("gen", "reflexive-linear"),
        above(0.8),
        above(0.5),
    ),
    Claim(
        "anaphora: the LSTM without attention is hierarchical on 65.8%",
        ["anaphora"],
        ["hg_lstm"],
        ("gen", "hierarchical"),
        near(0.658),
        above(0.5),
    ),
    Claim(
        "anaphora: no model is more hierarchical than that one",
        ["anaphora"],
        SEVEN,
        ("gen", "hierarchical"),
        lambda s: s[SEVEN.index("hg_lstm")] == max(s),
        lambda s: s[SEVEN.index("hg_lstm")] >= max(s) - 0.05,
    ),
    Claim(
        "all tasks: the Transformer is the best on TEST",
        ["question", "reinflection", "negation", "anaphora"],
        SEVEN,
        TEST,
        lambda s: all(s[at] == max(s[at : at + 7]) for at in range(0, 28, 7)),
        lambda s: all(s[at] >= median(s[at : at + 7]) for at in range(0, 28, 7)),
    ),
]

WITH, WITHOUT = (f"{TRANSFORMER}, positions={p}" for p in ("sinusoidal", "none"))
IN_DOMAIN, LONGER, LONGEST = (
    ("test", "accuracy"),
    ("gen-51-100", "accuracy"),
    ("gen-101-150", "accuracy"),
)
WANG = [
    Claim(
        "copying: both models are above 93% in domain",
        COPYING,
        [TRANSFORMER, LSTM],
        IN_DOMAIN,
        above(0.93),
        above(0.8),
    ),
    Claim(
        "copying: seeds differ little in domain (ours is σ)",
        COPYING,
        [TRANSFORMER, LSTM],
        IN_DOMAIN,
        below(0.02),
        below(0.05),
        pstdev,
    ),
    Claim(
        "copying: wwr is the hardest for the Transformer",
        COPYING,
        [TRANSFORMER],
        IN_DOMAIN,
        lambda s: s[0] + 0.02 < min(s[1:]),
        lambda s: s[0] == min(s),
    ),
    Claim(
        "copying: the Transformer is at chance for |w| = 12",
        COPYING,
        [TRANSFORMER],
        ("gen-12", "accuracy"),
        near(0.5, 0.02),
        below(0.65),
    ),
    Claim(
        "copying: the LSTM stays above 95% for |w| = 12",
        COPYING,
        [LSTM],
        ("gen-12", "accuracy"),
        above(0.95),
        above(0.7),
    ),
    Claim(
        "copying: for |w| = 13 the Transformer is at chance, and the LSTM above 82%",
        COPYING,
        [TRANSFORMER, LSTM],
        ("gen-13", "accuracy"),
        in_pairs(lambda a, b: abs(a - 0.5) <= 0.02 and b > 0.82),
        in_pairs(lambda a, b: a < b),
    ),
    Claim(
        "nested, crossing: the Transformer is above 99% in domain, with positions and without",
        TWO_COUNTS,
        [WITH, WITHOUT],
        IN_DOMAIN,
        above(0.99),
        above(0.9),
    ),
    Claim(
        "nested, crossing: so is the LSTM", TWO_COUNTS, [LSTM], IN_DOMAIN, above(0.99), above(0.9)
    ),
    Claim(
        "nested, crossing: without positions, 51..100 rises from 10% or less to above 90%",
        TWO_COUNTS,
        [WITH, WITHOUT],
        LONGER,
        in_pairs(lambda a, b: a <= 0.11 and b > 0.9),
        in_pairs(lambda a, b: a < b),
    ),
    Claim(
        "nested, crossing: on 101..150 the LSTM beats the Transformer",
        TWO_COUNTS,
        [WITHOUT, LSTM],
        LONGEST,
        in_pairs(lambda a, b: a + 0.1 < b),
        in_pairs(lambda a, b: a < b),
    ),
    Claim(
        "agreements: every model has 100% on test",
        AGREEMENTS,
        [TRANSFORMER, WIDE, LSTM],
        IN_DOMAIN,
        above(1),
        above(0.9),
    ),
    Claim(
        "agreements: the Transformer has over 70% on 51..100",
        AGREEMENTS,
        [TRANSFORMER],
        LONGER,
        above(0.7),
        above(0.4),
    ),
    Claim(
        "agreements: there its best seed is within 20 points of the LSTM's",
        AGREEMENTS,
        [TRANSFORMER, LSTM],
        LONGER,
        in_pairs(lambda a, b: a >= b - 0.2),
        in_pairs(lambda a, b: a >= b / 2),
        max,
    ),
    Claim(
        "agreements: on 101..150 it does well on anbn alone",
        AGREEMENTS,
        [TRANSFORMER],
        LONGEST,
        lambda s: s[0] > 0.9 and max(s[1:]) < 0.2,
        lambda s: s[0] == max(s) > 0,
    ),
    Claim(
        "agreements: more layers and heads do not help on 101..150",
        AGREEMENTS,
        [TRANSFORMER, WIDE],
        LONGEST,
        in_pairs(lambda a, b: b <= a + 0.03),
        lambda s: sum(s[1::2]) <= sum(s[::2]),
    ),
]
