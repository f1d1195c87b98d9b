"""A condition is one of the things that a study compares. Its runs differ in their seed alone.

A program knows it by its `key`, and a reader by its `name`. `naming.py` makes both unique.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

from hiergen.options.fields import Values
from hiergen.papers.paper import Paper, Published, papers
from hiergen.provenance import Provenance
from hiergen.report.runs import score_in
from hiergen.results.listed import ListedRun, Measure
from hiergen.results.result import DIVERGED


@dataclass(frozen=True, eq=False)
class Condition:
    """The seeds of one model with one set of options."""

    runs: list[ListedRun]
    model: list[str]  # its user's label, its architecture, or both
    setting: Values  # the options that tell it from the study's other conditions
    title: str = ""  # `model` in words
    details: Mapping[str, str] = field(default_factory=dict)  # the options in its name, in words

    @property
    def key_parts(self) -> list[str]:
        """Its model and its options, as hiergen spells them. `--name` can rename each of them."""
        return [*self.model, *(f"{option}={value}" for option, value in self.setting.items())]

    @property
    def key(self) -> str:
        """What identifies it within its study, such as "hg_gru_additive, dose=200"."""
        return ", ".join(self.key_parts)

    @property
    def name(self) -> str:
        """What a table, a figure or a sentence calls it: "GRU, additive attention, dose 200"."""
        return ", ".join([self.title, *self.details.values()])

    def without(self, *options: str) -> "Condition":
        """Return the same runs, with these options left out of their key and name."""
        setting = {name: value for name, value in self.setting.items() if name not in options}
        details = {name: words for name, words in self.details.items() if name not in options}
        return replace(self, setting=setting, details=details)

    @property
    def arch(self) -> str:
        """The architecture of its runs."""
        return self.runs[0].arch

    @property
    def label(self) -> str:
        """What the user called its runs with `--label`, if anything."""
        return self.runs[0].label

    @property
    def provenance(self) -> Provenance:
        """The provenance of its first run, which the others share but for the seed."""
        return self.runs[0].provenance

    @cached_property
    def scored(self) -> list[ListedRun]:
        """The runs that have scores, unlike those that are missing, failed or diverged."""
        return [run for run in self.runs if run.scores]

    @cached_property
    def learners(self) -> list[ListedRun]:
        """The runs that have scores, and no TEST score that shows a failure to learn the task."""
        return [run for run in self.scored if run.learned]

    @property
    def untested(self) -> list[ListedRun]:
        """The runs that have scores, but none on TEST that could show whether they learned the task."""
        return [run for run in self.scored if run.tested is None]

    @property
    def learned_of_tried(self) -> tuple[int, int]:
        """The number of seeds that learned the task, and of those that either did or did not."""
        diverged = sum(run.status == DIVERGED for run in self.runs)
        untested = len(self.untested)
        return len(self.learners) - untested, len(self.scored) - untested + diverged

    @property
    def only_chooses(self) -> bool:
        """Whether the model picked one of the rules' outputs, and wrote none of its own."""
        return any(metric.startswith("chosen/") for _, metric in self.measures)

    @cached_property
    def measures(self) -> set[Measure]:
        """Every split and metric for which some seed was scored."""
        return {measure for run in self.runs for measure in run.scores}

    def values(self, measure: Measure) -> list[float]:
        """Return the scores of the seeds that learned the task. Medians and tests use only these."""
        return _scores_of(self.learners, measure)

    def values_of_all_seeds(self, measure: Measure) -> list[float]:
        """Return the scores of all seeds, whether or not they learned the task."""
        return _scores_of(self.scored, measure)

    def median(self, measure: Measure) -> float:
        """Return the median of a measure over the seeds that learned the task."""
        return median(self.values(measure))

    def is_indistinguishable(self, measure: Measure) -> bool:
        """Return whether the measure is a diagnostic that the split's rows cannot tell from the target."""
        split, rule = measure
        on_every_row = 1 in self.values_of_all_seeds((split, f"indistinguishable/{rule}"))
        return on_every_row and not any(self.values_of_all_seeds(measure))

    @cached_property
    def _all_published(self) -> list[tuple[Paper, Published]]:
        if not self.provenance.is_training:
            return []
        found = []
        for paper in papers():
            for published in paper.published:
                if paper.is_about(published, self.provenance):
                    found.append((paper, published))
        return found

    def published(self, measure: Measure) -> list[tuple[Paper, Published]]:
        """Return the papers' numbers for this task, model and measure.

        A paper's recipe may not be this condition's: `follows` tells.
        """
        return [
            (paper, published)
            for paper, published in self._all_published
            if (published["split"], published["metric"]) == measure
        ]

    def follows(self, paper: Paper) -> bool:
        """Return whether its runs have the paper's recipe and data."""
        return self.provenance.is_training and paper.is_followed_by(self.provenance)


def _scores_of(runs: Iterable[ListedRun], measure: Measure) -> list[float]:
    scores = (score_in(run.scores, measure) for run in runs)
    return [score for score in scores if score is not None]
