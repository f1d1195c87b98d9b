"""A condition is one of the things that a study compares. Its runs differ in their seed alone."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

from hiergen.options.fields import Values
from hiergen.papers.paper import Paper, Published, papers
from hiergen.provenance import Provenance
from hiergen.report.names import model_name, option_name, with_details
from hiergen.results.listed import ListedRun, Measure


@dataclass(frozen=True, eq=False)
class Condition:
    """The seeds of one model with one set of options."""

    setting: Values  # the options that tell it from the study's other conditions
    runs: list[ListedRun]
    titles: list[str]  # its user's label, its architecture, or both
    names: Mapping[str, str] = field(default_factory=dict)  # the user's names, in place of ours

    @property
    def arch(self) -> str:
        """The architecture of its runs."""
        return self.runs[0].arch

    @property
    def user_label(self) -> str:
        """What the user called its runs with `--label`, if anything."""
        return self.runs[0].label

    @property
    def provenance(self) -> Provenance:
        """The provenance of its first run, which the others share but for the seed."""
        return self.runs[0].provenance

    @property
    def is_a_training(self) -> bool:
        """Whether its runs trained a model, rather than evaluating one or scoring predictions."""
        return self.runs[0].trained and not self.provenance.asking

    @cached_property
    def scored(self) -> list[ListedRun]:
        """The runs that have scores, unlike those that are missing, failed or diverged."""
        return [run for run in self.runs if run.scores]

    @property
    def key_parts(self) -> list[str]:
        """Its titles and options as hiergen spells them. The user can rename each of them."""
        return [*self.titles, *(f"{option}={value}" for option, value in self.setting.items())]

    @property
    def key(self) -> str:
        """What identifies it within its study, such as "hg_gru, dose=200"."""
        return ", ".join(self.key_parts)

    @cached_property
    def name_parts(self) -> list[str]:
        """Its readable name, followed by the phrases that qualify that."""
        if self.key in self.names:
            return [self.names[self.key]]
        parts = []
        for title in self.titles:
            if title in self.names:
                parts.append(self.names[title])
            elif title == self.user_label:
                parts.append(title)
            else:
                parts += model_name(title)
        for option, value in self._named_options().items():
            parts.append(self.names.get(f"{option}={value}", option_name(option, value)))
        return parts

    def _named_options(self) -> Values:
        """Return the options in its name. A pre-trained model is named even if all conditions share it."""
        pretrained = self.provenance.options.get("pretrained")
        if pretrained and self.arch in self.titles and self.arch not in self.names:
            return {"pretrained": str(pretrained)} | self.setting
        return self.setting

    @property
    def name(self) -> str:
        """Its name in a table or figure, such as "GRU, additive attention"."""
        return ", ".join(self.name_parts)

    @property
    def in_prose(self) -> str:
        """Its name in a sentence, such as "GRU (additive attention)"."""
        name, *details = self.name_parts
        return with_details(name, details)

    def without(self, option: str) -> "Condition":
        """Return the same runs, with this option left out of their key and name."""
        setting = {name: value for name, value in self.setting.items() if name != option}
        return replace(self, setting=setting)

    def values(self, measure: Measure) -> list[float]:
        """Return the score of each seed that has this measure."""
        return [run.scores[measure] for run in self.runs if measure in run.scores]

    def median(self, measure: Measure) -> float:
        """Return the median of a measure over the seeds."""
        return median(self.values(measure))

    def is_indistinguishable(self, measure: Measure) -> bool:
        """Return whether the measure is a diagnostic that the split's rows cannot tell from the target."""
        split, rule = measure
        on_every_row = 1 in self.values((split, f"indistinguishable/{rule}"))
        return on_every_row and not any(self.values(measure))

    @cached_property
    def _all_published(self) -> list[tuple[Paper, Published]]:
        if not self.is_a_training:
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
        return self.is_a_training and paper.is_followed_by(self.provenance)
