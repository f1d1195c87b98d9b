"""A study is all the conditions of one task and recipe. It says which measures are worth showing."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import combinations

from hiergen.eval.statistics import Difference, differences
from hiergen.grammars.task import OTHER
from hiergen.options.evaluation import MINIMAL_PAIRS
from hiergen.preprocess.outline import Outline
from hiergen.report.conditions import Condition
from hiergen.report.names import listed, measure_name, subset_of, whole_split
from hiergen.report.outlines import find_outline
from hiergen.report.runs import is_category
from hiergen.results.listed import ListedRun, Measure

NEGLIGIBLE = 0.01  # an alternative to the target is not shown unless some run reaches this share


class Role(Enum):
    """What a measure says about a model. Each role has its colour in the figures."""

    TEST = auto()
    TARGET = auto()
    RIVAL = auto()
    DIAGNOSTIC = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Study:
    """The conditions that one section of the report compares."""

    task: str
    recipe: str  # empty where no model was trained
    conditions: list[Condition]
    subset: str = ""  # if given, GEN is only the rows of this subset

    @property
    def name(self) -> str:
        """What the names of its files begin with, such as "question-fast"."""
        parts = [self.task]
        if self.recipe:
            parts.append(self.recipe)
        if self.subset:
            parts.append(f"by-{self.subset}")
        return "-".join(parts)

    @property
    def title(self) -> str:
        """What a caption calls it, such as "question, fast recipe"."""
        return f"{self.task}, {self.subtitle}" if self.subtitle else self.task

    @property
    def subtitle(self) -> str:
        """What tells it from the other studies of its task, if anything does."""
        parts = []
        if self.recipe:
            parts.append(f"{self.recipe} recipe")
        if self.subset:
            parts.append(f"{self.subset} rows")
        return ", ".join(parts)

    @property
    def is_of_pairs(self) -> bool:
        """Whether its models judged minimal pairs that belong to no task."""
        return self.task == MINIMAL_PAIRS and not self.categories

    @cached_property
    def outlines(self) -> list[tuple[Outline, list[Condition]]]:
        """Each version of its task that holds out something else, with the conditions that had it."""
        versions: dict[object, tuple[Outline, list[Condition]]] = {}
        for condition in self.scored_conditions:
            outline = find_outline(condition.scored[0])
            if outline:
                key = outline.holdout, outline.demand, outline.sizes
                _, conditions = versions.setdefault(key, (outline, []))
                conditions.append(condition)
        return list(versions.values())

    @property
    def outline(self) -> Outline | None:
        """Its task in words, if that is on record or the task is built in."""
        return self.outlines[0][0] if self.outlines else None

    @cached_property
    def scored_conditions(self) -> list[Condition]:
        """The conditions in which at least one run has scores."""
        return [condition for condition in self.conditions if condition.scored]

    def conditions_with(self, measures: Sequence[Measure]) -> list[Condition]:
        """Return the conditions in which some seed has a score for any of these measures."""
        return [each for each in self.conditions if any(map(each.values_of_all_seeds, measures))]

    def condition(self, key: str) -> Condition:
        """Return the condition that has this key."""
        return next(condition for condition in self.conditions if condition.key == key)

    @cached_property
    def runs(self) -> list[ListedRun]:
        """The runs of all conditions that have scores."""
        return [run for condition in self.conditions for run in condition.scored]

    def values(self, measure: Measure) -> list[float]:
        """Return the score of every run that has this measure, whether or not it learned the task."""
        return [value for each in self.conditions for value in each.values_of_all_seeds(measure)]

    def highest(self, measure: Measure) -> float:
        """Return the highest score of any run, or 0 if no run has this measure."""
        return max(self.values(measure), default=0)

    @cached_property
    def measures(self) -> list[Measure]:
        """Every split and metric for which some run has a score."""
        return list(dict.fromkeys(measure for run in self.runs for measure in run.scores))

    @cached_property
    def splits(self) -> list[str]:
        """Every split that was scored, with subsets such as "gen/object-gap" among them."""
        return list(dict.fromkeys(split for split, _ in self.measures))

    @cached_property
    def metrics(self) -> list[str]:
        """Every metric that was scored, on any split."""
        return list(dict.fromkeys(metric for _, metric in self.measures))

    @property
    def accuracy_metric(self) -> str:
        """The metric for whole outputs: accuracy for a formal language, and else exact match."""
        return "accuracy" if "accuracy" in self.metrics else "exact_match"

    @cached_property
    def categories(self) -> list[str]:
        """The rules among which outputs are sorted, with the target first and "other" last."""
        targets = {run.target for run in self.runs}
        names = [name for name in self.metrics if is_category(name)]
        if names == [OTHER]:  # a results.csv that was written by hand may name no rule
            return []
        return sorted(names, key=lambda name: (name not in targets, name == OTHER))

    @property
    def target(self) -> str:
        """The name of the target rule. Only a study with categories has one."""
        return self.categories[0]

    @cached_property
    def gen_splits(self) -> list[str]:
        """The splits that test generalisation, with the main one first."""
        splits = [
            split
            for split in self.splits
            if whole_split(split) not in ("train", "valid", "test")
            and subset_of(split) == self.subset
        ]
        return sorted(splits, key=_gen_split_order)

    def gen_splits_of(self, condition: Condition) -> list[str]:
        """Return the GEN splits on which this condition has a headline score."""
        return [split for split in self.gen_splits if self.headline(split) in condition.measures]

    def headline(self, split: str) -> Measure:
        """Return a split's main measure: the target's share if it has categories, or else accuracy."""
        if self.categories and (split, self.target) in self.measures:
            return split, self.target
        return split, self.accuracy_metric

    @property
    def test_measure(self) -> Measure:
        """The accuracy on TEST."""
        return "test", self.accuracy_metric

    @property
    def gen_measures(self) -> list[Measure]:
        """The headline of each GEN split."""
        return [self.headline(split) for split in self.gen_splits]

    @property
    def gen_measure(self) -> Measure:
        """The headline of the main GEN split. Only a study with a GEN split has one."""
        return self.headline(self.gen_splits[0])

    @property
    def gen_has_categories(self) -> bool:
        """Whether there is a main GEN split whose outputs are sorted by the rule that they follow."""
        if not self.gen_splits:
            return False
        _, metric = self.gen_measure
        return metric in self.categories

    @property
    def unparsed_conditions(self) -> list[Condition]:
        """The conditions with accuracy on GEN but no categories, since the grammar lacks their rows."""
        if not self.gen_splits:
            return []
        conditions = self.conditions_with([(self.gen_splits[0], self.accuracy_metric)])
        return [condition for condition in conditions if self.gen_measure not in condition.measures]

    @cached_property
    def main_measures(self) -> list[Measure]:
        """TEST, followed by the categories of GEN, or else by the accuracy of each GEN split."""
        measures = []
        if self.test_measure in self.measures:
            measures.append(self.test_measure)
        if self.gen_has_categories:
            measures += [(self.gen_splits[0], category) for category in self.categories]
        else:
            measures += self.gen_measures
        return measures or [("valid", self.accuracy_metric)]

    @property
    def overview_measures(self) -> list[Measure]:
        """The main measures, followed by the headline of each further GEN split."""
        return list(dict.fromkeys(self.main_measures + self.gen_measures))

    @cached_property
    def subsets(self) -> list[str]:
        """The subsets that have rows in a GEN split."""
        names = [subset_of(split) for split in self.splits if whole_split(split) in self.gen_splits]
        return list(dict.fromkeys(name for name in names if name))

    @cached_property
    def subset_measures(self) -> list[Measure]:
        """The headline of each subset that has some rows of the main GEN split, but not all."""
        measures = []
        for subset in self.subsets:
            split = f"{self.gen_splits[0]}/{subset}"
            if any(_is_proper_subset(run, split) for run in self.runs):
                measures.append(self.headline(split))
        return measures

    @cached_property
    def _rivals(self) -> set[str]:
        rivals = {name for run in self.runs for name in run.rivals}
        # results.csv alone does not name the rivals, but it lists the first after the target.
        return rivals or set(self.categories[1:2])

    def role(self, measure: Measure) -> Role:
        """Return what a measure says about a model. Accuracy on GEN counts as the target."""
        split, metric = measure
        if whole_split(split) in ("valid", "test"):
            return Role.TEST
        if metric not in self.categories[1:]:
            return Role.TARGET
        if metric == OTHER:
            return Role.OTHER
        return Role.RIVAL if metric in self._rivals else Role.DIAGNOSTIC

    def is_alternative(self, measure: Measure) -> bool:
        """Return whether the measure is the share of a category other than the target."""
        return self.role(measure) not in (Role.TEST, Role.TARGET)

    def is_negligible(self, measure: Measure) -> bool:
        """Return whether the measure is an alternative to the target that hardly any output matches."""
        return self.is_alternative(measure) and self.highest(measure) < NEGLIGIBLE

    def notes_on(self, measures: Sequence[Measure]) -> list[str]:
        """Return the sentences of a caption on those measures that are left out, or could mislead."""
        diagnostics = [
            metric for split, metric in measures if self.role((split, metric)) is Role.DIAGNOSTIC
        ]
        notes = []
        if diagnostics:
            rules = listed(dict.fromkeys(diagnostics), "or")
            notes.append(
                f"Where {rules} agrees with {self.target}, an output counts for {self.target}"
            )
        omitted = [measure_name(measure) for measure in measures if self.is_negligible(measure)]
        if omitted:
            notes.append(f"Left out, as under 1% in every run: {listed(omitted)}")
        return notes

    @cached_property
    def dose_series(self) -> list[tuple[Condition, dict[int, Condition]]]:
        """Each model that was tried at several doses, with its condition at each, in order of dose."""
        if not self.gen_splits:
            return []
        by_model: dict[str, dict[int, Condition]] = defaultdict(dict)
        for condition in self.conditions_with([self.gen_measure]):
            dose = int(condition.setting.get("dose", 0))
            by_model[condition.without("dose").key][dose] = condition

        series = []
        for by_dose in by_model.values():
            if len(by_dose) > 1:
                # A condition that the user renamed as a whole cannot name the others.
                named = [each for each in by_dose.values() if "dose" in each.details]
                model = (named or [*by_dose.values()])[0].without("dose")
                series.append((model, dict(sorted(by_dose.items()))))
        return series

    @cached_property
    def differences(self) -> list[Difference]:
        """The tests on GEN between the conditions that can be compared, on the seeds that learned."""
        if not self.gen_splits:
            return []
        pairs = []
        for first, second in combinations(self.conditions, 2):
            if len(self.conditions) == 2 or _are_comparable(first, second):
                pairs.append((first.key, second.key))
        measure = self.gen_measure
        scores = {condition.key: condition.values(measure) for condition in self.conditions}
        return differences(scores, pairs)


def _gen_split_order(split: str) -> int:
    """Put GEN first, then its relatives such as GEN-deep, and then a user's further splits."""
    if whole_split(split) == "gen":
        return 0
    return 1 if split.startswith("gen") else 2


def _is_proper_subset(run: ListedRun, split: str) -> bool:
    """Return whether a subset such as "gen/object-gap" has some of its split's rows, but not all."""
    rows = run.scores.get((split, "n"))
    return bool(rows) and rows != run.scores.get((whole_split(split), "n"))


def _are_comparable(first: Condition, second: Condition) -> bool:
    """Return whether two conditions differ in their label or kind, or else in exactly one thing."""
    if first.label != second.label or first.provenance.is_training != second.provenance.is_training:
        return True
    options = first.setting.keys() | second.setting.keys()
    differing = [name for name in options if first.setting.get(name) != second.setting.get(name)]
    if first.arch != second.arch:
        differing.append("arch")
    return len(differing) == 1
