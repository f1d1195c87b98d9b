"""A study is one task and recipe. Its conditions are what is compared, and their runs are seeds."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import combinations
from statistics import median

from hiergen.eval.statistics import Difference, differences
from hiergen.grammars.task import NUMERIC_KEYS, OTHER, UNDECIDABLE
from hiergen.options.fields import Values
from hiergen.papers.paper import Paper, Published, papers
from hiergen.provenance import Provenance
from hiergen.report.names import listed, measure_name, model_name, option_name, split_name
from hiergen.results.listing import ListedRun, Measure

NEGLIGIBLE = 0.01  # a share that no run reaches gets no panel
NOT_CATEGORIES = (*NUMERIC_KEYS, "log_odds", UNDECIDABLE)


class Role(Enum):
    TEST = auto()
    TARGET = auto()
    RIVAL = auto()
    DIAGNOSTIC = auto()
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Condition:
    """Runs that differ in their seed alone."""

    setting: Values  # what tells it from the study's others
    runs: list[ListedRun]
    titles: list[str]  # its user's label, its architecture, or both
    names: Mapping[str, str] = field(default_factory=dict)  # the user's, in place of ours

    @property
    def arch(self) -> str:
        return self.runs[0].arch

    @property
    def provenance(self) -> Provenance:
        return self.runs[0].provenance

    @property
    def is_a_training(self) -> bool:
        """Rather than an evaluation, or outside predictions."""
        return self.runs[0].trained and not self.provenance.asking

    @cached_property
    def scored(self) -> list[ListedRun]:
        return [run for run in self.runs if run.scores]

    @property
    def parts(self) -> list[str]:
        return [*self.titles, *(f"{key}={value}" for key, value in self.setting.items())]

    @property
    def label(self) -> str:
        """In hiergen's own spelling, as the CSV files have it."""
        return ", ".join(self.parts)

    @cached_property
    def words(self) -> list[str]:
        """The readable name, then what qualifies it."""
        if self.label in self.names:
            return [self.names[self.label]]
        setting, own = dict(self.setting), self.runs[0].label
        model = self.provenance.options.get("pretrained")
        if model and self.arch in self.titles and self.arch not in self.names:
            setting = {"pretrained": f"{model}"} | setting
        usual = [[title] if title == own else model_name(title) for title in self.titles]
        usual += [[option_name(key, value)] for key, value in setting.items()]
        parts = [*self.titles, *(f"{key}={value}" for key, value in setting.items())]
        chosen = (
            [self.names[p]] if p in self.names else u for p, u in zip(parts, usual, strict=True)
        )
        return [word for words in chosen for word in words]

    @property
    def name(self) -> str:
        return ", ".join(self.words)

    @property
    def in_prose(self) -> str:
        head, *rest = self.words
        return f"{head} ({', '.join(rest)})" if rest else head

    def without(self, key: str) -> "Condition":
        setting = {k: v for k, v in self.setting.items() if k != key}
        return Condition(setting, self.runs, self.titles, self.names)

    def values(self, measure: Measure) -> list[float]:
        return [run.scores[measure] for run in self.runs if measure in run.scores]

    def median(self, measure: Measure) -> float:
        return median(self.values(measure))

    def hides(self, measure: Measure) -> bool:
        """Whether the split's rows cannot tell this diagnostic from the target."""
        hidden = 1 in self.values((measure[0], f"indistinguishable/{measure[1]}"))
        return hidden and not any(self.values(measure))

    @cached_property
    def _published(self) -> list[tuple[Paper, Published]]:
        every = ((paper, value) for paper in papers() for value in paper.published)
        return [
            own for own in every if self.is_a_training and own[0].is_about(own[1], self.provenance)
        ]

    def published(self, measure: Measure) -> list[tuple[Paper, Published]]:
        """The papers' numbers for this task and model. Their recipe may be another: see `follows`."""
        return [(paper, v) for paper, v in self._published if (v["split"], v["metric"]) == measure]

    def follows(self, paper: Paper) -> bool:
        return self.is_a_training and paper.is_followed_by(self.provenance)


@dataclass(frozen=True)
class Study:
    task: str
    recipe: str  # empty where no model was trained
    conditions: list[Condition]
    subset: str = ""  # if given, GEN is only its rows

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.task, self.recipe, self.subset and f"by-{self.subset}"]))

    @property
    def title(self) -> str:
        parts = (
            self.task,
            self.recipe and f"{self.recipe} recipe",
            self.subset and f"{self.subset} rows",
        )
        return ", ".join(filter(None, parts))

    @cached_property
    def runs(self) -> list[ListedRun]:
        return [run for condition in self.conditions for run in condition.scored]

    @cached_property
    def measures(self) -> list[Measure]:
        return list(dict.fromkeys(measure for run in self.runs for measure in run.scores))

    @cached_property
    def overall(self) -> str:
        return "accuracy" if any(m == "accuracy" for _, m in self.measures) else "exact_match"

    @cached_property
    def categories(self) -> list[str]:
        """The target's first."""
        found = dict.fromkeys(
            m for _, m in self.measures if m not in NOT_CATEGORIES and "/" not in m
        )
        targets = {run.target for run in self.runs}
        return sorted(found, key=lambda category: (category not in targets, category == OTHER))

    @cached_property
    def gens(self) -> list[str]:
        """The splits that test generalisation, the main one first."""
        splits = dict.fromkeys(split for split, _ in self.measures)
        own = [s for s in splits if s.partition("/")[0] not in ("train", "valid", "test")]
        own.sort(key=lambda split: (split.partition("/")[0] != "gen", not split.startswith("gen")))
        return [split for split in own if split.partition("/")[2] == self.subset]

    def gens_of(self, condition: Condition) -> list[str]:
        return [split for split in self.gens if condition.values(self.headline(split))]

    def headline(self, split: str) -> Measure:
        parsed = self.categories and (split, self.categories[0]) in self.measures
        return split, (self.categories[0] if parsed else self.overall)

    @property
    def test(self) -> Measure:
        return "test", self.overall

    @cached_property
    def panels(self) -> list[Measure]:
        """TEST, then the categories of GEN, or else the accuracy of each GEN split."""
        test = [self.test] * (self.test in self.measures)
        if self.gens and self.headline(self.gens[0])[1] in self.categories:
            return [*test, *((self.gens[0], category) for category in self.categories)]
        return [*test, *map(self.headline, self.gens)] or [("valid", self.overall)]

    @cached_property
    def subsets(self) -> list[str]:
        """Those that have rows in a GEN split."""
        parts = (split.partition("/") for split, _ in self.measures)
        return list(dict.fromkeys(name for split, _, name in parts if name and split in self.gens))

    @cached_property
    def constructions(self) -> list[Measure]:
        """The target's share in each subset that is a part of GEN, and not all of it."""

        def is_part(split: str, part: str) -> bool:
            rows = (
                (run.scores.get((part, "n")), run.scores.get((split, "n"))) for run in self.runs
            )
            return any(some and some != every for some, every in rows)

        parts = ((split, f"{split}/{name}") for split in self.gens[:1] for name in self.subsets)
        return [self.headline(part) for split, part in parts if is_part(split, part)]

    def role(self, measure: Measure) -> Role:
        split, metric = measure
        if split.partition("/")[0] in ("valid", "test"):
            return Role.TEST
        if metric not in self.categories[1:]:
            return Role.TARGET
        # Runs of format 1 do not list their rivals, and the first follows the target.
        rivals = {name for run in self.runs for name in run.rivals.split()} or self.categories[1:2]
        return (
            Role.OTHER if metric == OTHER else Role.RIVAL if metric in rivals else Role.DIAGNOSTIC
        )

    def highest(self, measure: Measure) -> float:
        return max((run.scores.get(measure, 0) for run in self.runs), default=0)

    def is_worth_a_panel(self, measure: Measure) -> bool:
        """That the target is hardly ever produced is a finding; of a diagnostic, it is none."""
        chief = self.role(measure) in (Role.TEST, Role.TARGET)
        return self.highest(measure) > 0 if chief else self.highest(measure) >= NEGLIGIBLE

    def left_out(self, measures: Sequence[Measure]) -> Iterator[str]:
        """Why these have no panel or column."""
        hidden = [m for m in measures if any(c.hides(m) for c in self.conditions)]
        if hidden:
            rules, split = listed((metric for _, metric in hidden), "or"), split_name(hidden[0][0])
            yield f"The rows of {split} cannot tell {rules} from {self.categories[0]}"
        if rare := [measure for measure in measures if measure not in hidden]:
            bound = "under 1%" if any(map(self.highest, rare)) else "zero"
            yield f"Left out, as {bound} in every run: {listed(map(measure_name, rare))}"

    @cached_property
    def dose_series(self) -> list[tuple[Condition, dict[int, Condition]]]:
        """Each model that was tried at several doses, with its condition at each."""
        series: dict[str, dict[int, Condition]] = defaultdict(dict)
        for condition in self.conditions:
            if self.gens and condition.values(self.headline(self.gens[0])):
                series[condition.without("dose").label][int(condition.setting.get("dose", 0))] = (
                    condition
                )
        several = (dict(sorted(doses.items())) for doses in series.values() if len(doses) > 1)
        return [(doses[min(doses)].without("dose"), doses) for doses in several]

    def _pairs(self) -> Iterator[tuple[str, str]]:
        for first, second in combinations(self.conditions, 2):
            keys = first.setting | second.setting
            apart = sum(first.setting.get(key) != second.setting.get(key) for key in keys)
            of_two_kinds = len({(c.runs[0].label, c.is_a_training) for c in (first, second)}) > 1
            if (
                of_two_kinds
                or apart + (first.arch != second.arch) == 1
                or len(self.conditions) == 2
            ):
                yield first.label, second.label

    @cached_property
    def differences(self) -> list[Difference]:
        """On GEN, between conditions that differ in one thing: the label, the model or one option."""
        if not self.gens:
            return []
        measure = self.headline(self.gens[0])
        return differences({c.label: c.values(measure) for c in self.conditions}, self._pairs())

    def condition(self, label: str) -> Condition:
        return next(condition for condition in self.conditions if condition.label == label)
