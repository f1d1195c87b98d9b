"""Score a model on minimal pairs: a pair is right if its good sentence is the likelier."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hiergen.eval.prompting.candidates import mean_log_odds
from hiergen.eval.scorer import Score
from hiergen.eval.statistics import wilson
from hiergen.options.evaluation import MINIMAL_PAIRS
from hiergen.preprocess.pairs import PairSet
from hiergen.preprocess.readers.pair_files import MinimalPair
from hiergen.records import Json
from hiergen.results.summary import Summary
from hiergen.shares import counted

WORD = re.compile(r"[\w'’-]+|\S")  # a punctuation mark counts as one, as in a task's rows


class JudgedPair(NamedTuple):
    """A pair, with the log probability of each sentence and which of them the model prefers."""

    pair: MinimalPair
    of_good: float
    of_bad: float
    is_right: bool
    is_tie: bool


def judge(pair: MinimalPair, of_good: float, of_bad: float, per_word: bool) -> JudgedPair:
    """Compare a pair's two log probabilities, or with `per_word` their means. A tie is not right."""
    good, bad = of_good, of_bad
    if per_word:
        good /= len(WORD.findall(pair.good))
        bad /= len(WORD.findall(pair.bad))
    return JudgedPair(pair, of_good, of_bad, is_right=good > bad, is_tie=good == bad)


def score_pairs(pairs: PairSet, judged: Sequence[JudgedPair]) -> Score:
    """Return the score of all the pairs, with a subset for each paradigm."""
    ties = [index for index, each in enumerate(judged) if each.is_tie]
    warnings = []
    if ties:
        subject = counted(len(ties), "pair is a tie", "pairs are ties")
        warnings.append(
            f"{subject}, which is not right: the model may read the two "
            f"sentences as one. The first is {pairs.place(ties[0])}"
        )
    subsets = {name: _summary(pairs, members) for name, members in _subsets(judged).items()}
    summary = _summary(pairs, judged).replace(subsets=subsets, warnings=warnings)
    return Score(summary, [_scored_row(each) for each in judged], cautions=warnings)


def _subsets(judged: Sequence[JudgedPair]) -> dict[str, list[JudgedPair]]:
    """Group the pairs by paradigm. Those that `export` wrote for several rules go by rule too."""
    has_several_rules = len({each.pair.rule for each in judged}) > 1
    subsets = defaultdict(list)
    for each in judged:
        if each.pair.paradigm:
            subsets[each.pair.paradigm].append(each)
        if each.pair.rule and has_several_rules:
            subsets[f"{each.pair.paradigm}:{each.pair.rule}"].append(each)
    return subsets


def _summary(pairs: PairSet, judged: Sequence[JudgedPair]) -> Summary:
    right = sum(each.is_right for each in judged)
    of_good = [each.of_good for each in judged]
    of_bad = [each.of_bad for each in judged]
    summary = Summary(
        task=MINIMAL_PAIRS,
        signature=pairs.signature,
        n=len(judged),
        accuracy=right / len(judged),
        log_odds=mean_log_odds(of_good, of_bad),
        intervals={"accuracy": wilson(right, len(judged))},
        verdict=None,
        subsets={},
    )
    if all(each.pair.row for each in judged):
        return summary.replace(exact_match=_share_of_rows_right(judged))
    return summary


def _share_of_rows_right(judged: Sequence[JudgedPair]) -> float:
    """Return the share of exported rows whose right output beats every wrong one."""
    is_right: dict[object, bool] = {}
    for each in judged:
        row = each.pair.file, each.pair.paradigm, each.pair.row
        is_right[row] = is_right.get(row, True) and each.is_right
    return sum(is_right.values()) / len(is_right)


def _scored_row(judged: JudgedPair) -> Json:
    good, bad = (" ".join(text.split()) for text in (judged.pair.good, judged.pair.bad))
    return {
        "line": judged.pair.line,
        "source": f"{good} / {bad}",
        "target": good,
        "prediction": good if judged.is_right else bad,
        "correct": judged.is_right,
    }
