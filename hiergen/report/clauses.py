"""Join what is said about each model into one sentence, in which models that behave alike share a clause."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from hiergen.report.conditions import Condition
from hiergen.report.markup import decimals_for, percent
from hiergen.report.names import listed
from hiergen.report.runs import interval_over_rows
from hiergen.report.studies import Study
from hiergen.results.listed import Measure

SCORES = "<scores>"  # stands in a predicate for the scores of the models that it is said of
MOST_NAMED = 4  # more models than this may be called "all but" the others


@dataclass(frozen=True)
class Predicate:
    """Something that can be said of one model or of several."""

    singular: str  # the verb, for one model
    plural: str
    complement: str
    measure: Measure | None = None  # if given, a single run's score comes with its interval


@dataclass(frozen=True)
class Statement:
    """What is said of one model, and the score that shows it."""

    condition: Condition
    predicate: Predicate
    score: float


def percent_range(*shares: float) -> str:
    """Return "20.0–70.0%" for the least and the greatest share, or one figure if they read the same."""
    decimals = decimals_for(shares)
    least = percent(min(shares), decimals)
    greatest = percent(max(shares), decimals)
    if least == greatest:
        return f"{least}%"
    return f"{least}–{greatest}%"


def sentence(statements: Sequence[Statement], study: Study, opening: str = "") -> str:
    """Return a sentence with a clause for each predicate, after an opening such as "On GEN, "."""
    groups = defaultdict(list)
    for statement in statements:
        groups[statement.predicate].append(statement)
    all_word = "all" if opening else "All"

    clauses: list[str] = []
    unmentioned = study.scored_conditions
    # The largest group comes last, where its models may need no names.
    for group in sorted(groups.values(), key=len):
        conditions = [statement.condition for statement in group]
        unmentioned = [condition for condition in unmentioned if condition not in conditions]
        if len(group) > 2 and not unmentioned:
            subject = f"the other {len(group)}" if clauses else f"{all_word} {len(group)} models"
        elif len(groups) == 1 and len(group) > max(MOST_NAMED, len(unmentioned)):
            subject = f"{all_word} but {names_in_prose(unmentioned)}"
        else:
            subject = names_in_prose(conditions)
        clauses.append(_clause(subject, group))
    return f"{opening}{'; '.join(clauses)}."


def names_in_prose(conditions: Sequence[Condition]) -> str:
    """Return "GRU, LSTM and Transformer"."""
    return listed(condition.in_prose for condition in conditions)


def _clause(subject: str, group: Sequence[Statement]) -> str:
    """Return the clause for statements that have the same predicate."""
    predicate = group[0].predicate
    if len(group) == 1:
        verb = predicate.singular
        scores = _score_with_interval(group[0])
    else:
        verb = predicate.plural
        scores = percent_range(*(statement.score for statement in group))
    return f"{subject} {verb} {predicate.complement.replace(SCORES, scores)}"


def _score_with_interval(statement: Statement) -> str:
    """Return the score, with its interval if it is a single run's share of all the split's rows."""
    score = percent_range(statement.score)
    measure = statement.predicate.measure
    runs = statement.condition.scored
    if not measure or len(runs) > 1 or runs[0].scores[measure] != statement.score:
        return score
    interval = interval_over_rows(runs[0], measure)
    if not interval:
        return score
    return f"{score}, with a 95% interval over rows of {percent_range(*interval)}"
