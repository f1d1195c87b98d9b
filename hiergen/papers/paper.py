"""A paper: its recipe, its data, its published numbers and its claims."""

import importlib
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hiergen.grammars.catalog import load_task
from hiergen.options.fields import Values
from hiergen.papers.claims import Claim
from hiergen.preprocess.dataset import Manifest
from hiergen.provenance import Provenance
from hiergen.spreadsheets import read_csv

Published = dict[str, str]  # a row of a paper's CSV file, in per cent


@dataclass(frozen=True)
class Paper:
    """What hiergen needs in order to repeat a paper's experiment and to compare the results."""

    name: str
    module: str  # the path of its module; the published numbers lie beside that, as CSV
    setups: Sequence[str]  # those in which `--recipe RECIPE_NAME` means this paper's recipe
    # Returns fairseq's flags, given the dataset and the flags that the architecture takes.
    recipe: Callable[[Collection[str], Manifest], Values]
    claims: Sequence[Claim]
    data: Mapping[str, Values] = field(default_factory=dict)  # the options of each task's data
    # The values that the paper tried for each option in its grid search.
    searched: Mapping[str, Collection[Any]] = field(default_factory=dict)
    recipe_name: str = "paper"
    recipe_version: int = 1

    @cached_property
    def published(self) -> list[Published]:
        """The numbers that the paper reports."""
        return read_csv(Path(self.module).with_suffix(".csv"), ())

    def departures(self, run: Provenance) -> Values:
        """Return what sets a run apart from the paper's experiment, its recipe aside."""
        data_options = self.data.get(run.task.name, {})
        departures = {}
        for option, value in run.experiment.items():
            if value != data_options.get(option) and value not in self.searched.get(option, ()):
                departures[option] = value
        if run.data.imported:
            departures["imported"] = True
        if not run.task.built_in:
            departures["own task"] = True
        if "variant" in data_options and "variant" not in run.options:
            departures["other data"] = True
        return departures

    def is_followed_by(self, run: Provenance) -> bool:
        """Return whether the run has the paper's data, and the present version of its recipe."""
        data_options = self.data.get(run.task.name, {})
        return (
            data_options.items() <= run.options.items()
            and run.model.recipe == self.recipe_name
            and run.model.recipe_version == self.recipe_version
        )

    def is_about(self, published: Published, run: Provenance) -> bool:
        """Return whether a published number is for this run's task and model, under any recipe."""
        if published["task"] != run.task.name or published["arch"] != run.model.arch:
            return False
        if self.departures(run):
            return False
        if not published["positions"]:
            return True
        default_positions = getattr(load_task(published["task"]), "positions", "")
        return published["positions"] == run.options.get("positions", default_positions)


@cache
def papers() -> list[Paper]:
    """Return the `PAPER` of each module in this package that has one."""
    found = []
    for module_info in pkgutil.iter_modules([str(Path(__file__).parent)]):
        module = importlib.import_module(f"hiergen.papers.{module_info.name}")
        if hasattr(module, "PAPER"):
            found.append(module.PAPER)
    return found
