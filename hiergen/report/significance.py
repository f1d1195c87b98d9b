"""Sentences on which differences between a study's conditions its seeds support."""

from collections.abc import Sequence

from hiergen.eval.statistics import LEVEL, Difference, fewest_seeds, least_p, seeds_to_settle
from hiergen.report.names import measure_name
from hiergen.report.studies import Study

SLIGHT = 0.01  # a difference of medians under this is not described, even if it is significant
NOTABLE = 0.05  # one of this size is worth more seeds


def significance(study: Study) -> list[str]:
    """Say which differences on GEN the seeds support, and how many seeds would settle another."""
    if not study.differences:
        return _single_run_warning(study)
    largest_first = sorted(study.differences, key=lambda test: abs(test.of_medians), reverse=True)
    supported = [test for test in largest_first if test.corrected < LEVEL]
    unsupported = [test for test in largest_first if test not in supported]

    sentences = [
        _some_supported(study, supported) if supported else _none_supported(study, unsupported)
    ]
    if unsupported:
        sentences += _seeds_needed(study, unsupported[0])
    return sentences


def _single_run_warning(study: Study) -> list[str]:
    """Say why nothing was tested, if that is because a condition has only one run."""
    scores = [condition.values(study.gen_measure) for condition in study.conditions]
    seed_counts = [len(seeds) for seeds in scores if seeds]
    if study.is_of_pairs or len(seed_counts) < 2 or min(seed_counts) > 1:
        return []
    needed = fewest_seeds(tests=1)
    return [
        f"One run cannot show that models differ: that takes at least {needed} seeds on each side."
    ]


def _some_supported(study: Study, supported: Sequence[Difference]) -> str:
    """Say how many differences are significant, and describe the first, which is the largest."""
    largest = supported[0]
    if abs(largest.of_medians) < SLIGHT:
        example = "the medians are less than 1 point apart"
    elif len(supported) == 1:
        example = f"{_describe(study, largest)} (corrected p = {largest.corrected:.2g})"
    else:
        example = (
            f"in the largest, {_describe(study, largest)} (corrected p = {largest.corrected:.2g})"
        )

    measure = measure_name(study.gen_measure)
    tests = len(study.differences)
    if tests == 1:
        return f"The seeds support the difference in {measure}: {example}."
    return f"The seeds support {len(supported)} of {tests} differences in {measure}: {example}."


def _none_supported(study: Study, tests: Sequence[Difference]) -> str:
    """Say that no difference is significant, or that none could have been with so few seeds."""
    measure = measure_name(study.gen_measure)
    sizes = []
    for test in tests:
        first_scores, second_scores = _scores(study, test)
        sizes.append((len(first_scores), len(second_scores)))
    first, second = min(sizes, key=lambda pair: least_p(*pair))
    if least_p(first, second) * len(tests) < LEVEL:
        return f"The seeds support no difference in {measure}."

    goal = (
        "p < 0.05" if len(tests) == 1 else f"p < 0.05 once it is corrected for {len(tests)} tests"
    )
    return (
        f"The seeds are too few to support a difference in {measure}: {first} against {second} "
        f"can never reach {goal}, which takes at least {fewest_seeds(len(tests))} on each side."
    )


def _seeds_needed(study: Study, test: Difference) -> list[str]:
    """Say how many seeds would settle a difference that is not significant, if it is notable."""
    if abs(test.of_medians) < NOTABLE:
        return []
    first, second = _scores(study, test)
    needed = seeds_to_settle(first, second, len(study.differences))
    if needed is None:
        return []
    # The formula is approximate, and the present seeds have proved too few.
    needed = max(needed, min(len(first), len(second)) + 1)
    return [
        f"About {needed} seeds on each side would settle the largest open difference: "
        f"{_describe(study, test)}."
    ]


def _scores(study: Study, test: Difference) -> tuple[list[float], list[float]]:
    """Return the seeds' scores on each side of a test."""
    measure = study.gen_measure
    return study.condition(test.first).values(measure), study.condition(test.second).values(measure)


def _describe(study: Study, test: Difference) -> str:
    """Return "“GRU” is above “LSTM” by 50.0 points"."""
    higher = study.condition(test.first).name
    lower = study.condition(test.second).name
    if test.of_medians < 0:
        higher, lower = lower, higher
    return f"“{higher}” is above “{lower}” by {100 * abs(test.of_medians):.1f} points"
