"""What a study found, in plain sentences. docs/report.md gives the thresholds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from hiergen.eval.intervals import wilson
from hiergen.eval.statistics import LEVEL, Difference, fewest_seeds, least_p, seeds_to_settle
from hiergen.grammars.task import OTHER, UNDECIDABLE
from hiergen.report.markup import decimals_for, percent
from hiergen.report.names import listed, measure_name, split_name
from hiergen.report.studies import Condition, Study
from hiergen.results.listing import TRANSFORMED, Measure
from hiergen.results.summary import LEARNED

FOLLOWS, MAJORITY = 0.8, 0.5
GAP, NOTABLE = 0.15, 0.05  # to be worth a sentence: between a model's scores, and between models
LEAST_ROWS, MOST_NAMED = 10, 4
CONTROLLED = "gen-controlled"


class Predicate(NamedTuple):
    one: str  # the verb, for one model and for several
    many: str
    rest: str  # {} is the span of their scores
    measure: Measure | None = None  # of those, where a single run should have its interval


Groups = Mapping[Predicate, Sequence[tuple[Condition, float]]]


def _span(*shares: float) -> str:
    ends = (percent(share, decimals_for(shares)) for share in (min(shares), max(shares)))
    return "–".join(dict.fromkeys(ends)) + "%"


def _with_interval(condition: Condition, share: float, measure: Measure | None) -> str:
    run, *others = condition.scored
    if others or not measure or run.scores[measure] != share or not (ends := run.interval(measure)):
        return _span(share)
    return f"{_span(share)}, with a 95% interval over rows of {_span(*ends)}"


def _sentence(groups: Groups, study: Study, opening: str = "") -> Iterator[str]:
    """A clause for each group. The largest comes last, where it may need no names."""
    unnamed = [condition for condition in study.conditions if condition.scored]
    clauses, every = list[str](), "all" if opening else "All"
    for said, members in sorted(groups.items(), key=lambda item: len(item[1])):
        conditions, scores = zip(*members, strict=True)
        subject, count = listed(c.in_prose for c in conditions), len(conditions)
        unnamed = [condition for condition in unnamed if condition not in conditions]
        if count > 2 and not unnamed:
            subject = f"the other {count}" if clauses else f"{every} {count} models"
        elif count > max(MOST_NAMED, len(unnamed)) and len(groups) == 1:
            subject = f"{every} but {listed(c.in_prose for c in unnamed)}"
        figure = _span(*scores) if count > 1 else _with_interval(*members[0], said.measure)
        rest = figure.join(said.rest.rsplit("{}", 1))
        clauses.append(f"{subject} {said.many if count > 1 else said.one} {rest}")
    if clauses:
        yield f"{opening}{'; '.join(clauses)}."


def _tested(condition: Condition) -> float | None:
    scores = [run.tested for run in condition.scored if run.tested is not None]
    return median(scores) if scores else None


def _able(study: Study) -> list[Condition]:
    """Those with a GEN score, and no sign that they failed to learn the task."""
    scores = ((c, _tested(c)) for c in study.conditions if study.gens_of(c))
    return [condition for condition, score in scores if score is None or score >= LEARNED]


def _decided(condition: Condition, measure: Measure) -> float | None:
    """A category's median share of the rows that tell the rules apart."""
    runs = (run.scores for run in condition.runs if measure in run.scores)
    pairs = ((own[measure], 1 - own.get((measure[0], UNDECIDABLE), 0)) for own in runs)
    shares = [min(1, share / decidable) for share, decidable in pairs if decidable > 1e-5]
    return median(shares) if shares else None


def learning(study: Study) -> Iterator[str]:
    scores = [(c, _tested(c)) for c in study.conditions if c.scored]
    learned = [(c, score) for c, score in scores if score is not None and score >= LEARNED]
    runs = [run for condition, _ in learned for run in condition.scored]
    weak = sum(not run.learned for run in runs)
    but = f", though {weak} of {len(runs)} runs stayed under 95%" * bool(weak)
    groups = defaultdict(list)
    for condition, score in scores:
        narrow = condition.values(("test", TRANSFORMED))
        figure = "{} of TEST's transformed rows" if narrow else "TEST {}"
        if score is None:
            said = Predicate("has", "have", "no TEST score to show that the task was learned")
        elif score >= LEARNED:
            said = Predicate("learned", "learned", f"the task ({figure}{but})")
        else:
            rest = f"to learn the task ({figure}), so GEN says little there"
            said = Predicate("failed", "failed", rest)
        groups[said].append((condition, score or 0.0))
    yield from _sentence(groups, study)


def _rule_of(condition: Condition, study: Study, split: str) -> tuple[Predicate, float]:
    found = {category: _decided(condition, (split, category)) for category in study.categories}
    shares, target = {k: v for k, v in found.items() if v is not None}, study.categories[0]
    if not shares:
        return Predicate("has", "have", "no row that tells the rules apart"), 0
    if shares[rule := max(shares, key=shares.__getitem__)] <= MAJORITY:
        return Predicate("follows", "follow", f"no one rule ({target} {{}})"), shares[target]
    if rule == OTHER:
        return Predicate("follows", "follow", "none of the rules (other outputs {})"), shares[rule]
    verb = ("follows", "follow") if shares[rule] >= FOLLOWS else ("leans to", "lean to")
    rest = f"{'the target rule, ' * (rule == target)}{rule} ({{}})"
    return Predicate(*verb, rest, (split, rule)), shares[rule]


def rules(study: Study) -> Iterator[str]:
    able, target = _able(study), study.categories[0]
    for split in dict.fromkeys(study.gens_of(condition)[0] for condition in able):
        groups, own = defaultdict(list), [c for c in able if study.gens_of(c)[0] == split]
        for condition in own:
            predicate, share = _rule_of(condition, study, split)
            groups[predicate].append((condition, share))
        rows = "the decidable rows of " * (0 < study.highest((split, UNDECIDABLE)) < 1)
        yield from _sentence(groups, study, f"On {rows}{split_name(split)}, ")
        high = [c for c in own if (_decided(c, (split, target)) or 0) > MAJORITY]
        if hidden := [r for r in study.categories if any(c.hides((split, r)) for c in high)]:
            yield f"The rows of {split_name(split)} cannot tell {target} from {listed(hidden, 'or')}."


def doubts(study: Study) -> Iterator[str]:
    """What the sentence on the rules would otherwise pass over."""
    split, metric = measure = study.headline(study.gens[0])
    divided = [
        f"{condition.in_prose} ({_span(*shares)})"
        for condition in _able(study)
        if (
            shares := [
                r.scores[measure] for r in condition.scored if r.learned and measure in r.scores
            ]
        )
        and min(shares) + GAP <= MAJORITY <= max(shares) - GAP
    ]
    if divided:
        yield f"The seeds disagree on {measure_name(measure)} for {listed(divided)}."
    if unparsed := [
        c for c in study.conditions if c.values((split, study.overall)) and not c.values(measure)
    ]:
        names = listed(condition.in_prose for condition in unparsed)
        yield f"There is no {metric} score for {names}, whose rows the grammar does not cover."
    sizes = sorted({int(n) for c in study.conditions for n in c.values((split, "n"))})
    if sizes[1:] or (sizes and study.subset):
        rows = " to ".join(f"{n:,}" for n in sorted({sizes[0], sizes[-1]}))
        unlike = ", and so not all over the same ones" * bool(sizes[1:])
        yield f"The scores are over {rows} rows of {split_name(split)}{unlike}."


def reach(study: Study) -> Iterator[str]:
    """Where there are no categories: how far each model stays right."""
    groups = defaultdict(list)
    for condition in _able(study):
        scores = ((s, condition.median(study.headline(s))) for s in study.gens_of(condition))
        split, score = next(((s, score) for s, score in scores if score < LEARNED), ("", 1))
        falls = Predicate("falls", "fall", f"to {{}} on {split_name(split)}")
        keeps = Predicate("keeps", "keep", "95% or more on every GEN split")
        groups[falls if split else keeps].append((condition, score))
    yield from _sentence(groups, study)


def controls(study: Study) -> Iterator[str]:
    """By seed, since a median can hide the few that look hierarchical."""
    main, control = (
        study.headline("/".join(filter(None, [s, study.subset]))) for s in ("gen", CONTROLLED)
    )
    falls, holds = [], []
    for condition in study.conditions:
        runs = [run for run in condition.scored if run.learned and control in run.scores]
        if high := [run for run in runs if run.scores.get(main, 0) > MAJORITY]:
            before, after = (median(run.scores[m] for run in high) for m in (main, control))
            which = f" in {len(high)} of {len(runs)} seeds" * (len(high) < len(runs))
            if before - after >= GAP:
                falls.append(f"{condition.in_prose}{which}, from {_span(before)} to {_span(after)}")
            else:
                holds.append(condition.in_prose + which)
    where = split_name(control[0])
    if falls:
        yield f"GEN scores above 50% fall on {where}: {'; '.join(falls)}."
    if holds:
        yield f"GEN scores above 50% hold on {where}, to within 15 points: {'; '.join(holds)}."


def gaps(study: Study) -> Iterator[str]:
    found = []
    for condition in _able(study):
        shares = sorted(
            (share, split.partition("/")[2], wilson(round(share * rows), rows))
            for split, metric in study.constructions
            if (rows := int(min(condition.values((split, "n")), default=0))) >= LEAST_ROWS
            and (share := _decided(condition, (split, metric))) is not None
        )
        if not shares:
            continue
        (low, worst, (_, below)), (high, best, (above, _)) = shares[0], shares[-1]
        if (gap := high - low) >= GAP and above > below:
            ends = f"{_span(high)} on {best} rows", f"{_span(low)} on {worst} rows"
            found.append(
                (gap, f"for {condition.in_prose}, {study.constructions[0][1]} is {listed(ends)}")
            )
    if found:
        most = f" for {len(found)} models, and most of all" * (len(found) > 1)
        yield f"The construction matters{most}: {max(found)[1]}."


def support(study: Study) -> Iterator[str]:
    measure = study.headline(study.gens[0])
    seeds = {c.label: values for c in study.conditions if (values := c.values(measure))}
    tests = sorted(study.differences, key=lambda test: -abs(test.of_medians))
    what, needed = measure_name(measure), fewest_seeds(len(tests) or 1)

    def described(test: Difference) -> str:
        names = [study.condition(label).in_prose for label in (test.first, test.second)]
        higher, lower = names if test.of_medians >= 0 else names[::-1]
        return f"{higher} over {lower}, by {100 * abs(test.of_medians):.1f} points"

    def sizes(test: Difference) -> tuple[int, int]:
        return len(seeds[test.first]), len(seeds[test.second])

    if held := [test for test in tests if test.corrected < LEVEL]:
        which = f"{len(held)} of {len(tests)} differences" if tests[1:] else "the difference"
        case = f"{'the largest is ' * (len(held) > 1)}{described(held[0])}"
        case += f" (corrected p = {held[0].corrected:.2g})"
        slight = abs(held[0].of_medians) < 0.01
        yield f"The seeds support {which} in {what}: {'under 1 point in the median' if slight else case}."
    elif tests:
        first, second = min(map(sizes, tests), key=lambda pair: least_p(*pair))
        corrected = f" once it is corrected for {len(tests)} tests" * (len(tests) > 1)
        yield (
            f"The seeds support no difference in {what}."
            if least_p(first, second) * len(tests) < LEVEL
            else f"The seeds are too few to support a difference in {what}: {first} against "
            f"{second} can never reach p < 0.05{corrected}, which takes at least {needed} on each side."
        )
    elif len(seeds) > 1 and min(map(len, seeds.values())) == 1:
        yield f"One run cannot show that models differ: that takes at least {needed} seeds on each side."
    for test in [t for t in tests if t not in held and abs(t.of_medians) >= NOTABLE][:1]:
        if enough := seeds_to_settle(seeds[test.first], seeds[test.second], len(tests)):
            enough = max(enough, min(sizes(test)) + 1)
            settle = f"About {enough} seeds on each side would settle the largest open difference"
            yield f"{settle}: {described(test)}."


def findings(study: Study) -> tuple[list[str], list[str]]:
    """The opening sentences, and those that qualify them."""
    if not study.gens:
        return [*learning(study)], []
    parsed = study.headline(study.gens[0])[1] in study.categories
    outcome = [*(rules(study) if parsed else reach(study))]
    further = [*outcome[1:], *controls(study), *gaps(study), *doubts(study), *support(study)]
    return [*([] if study.subset and outcome else learning(study)), *outcome[:1]], further
