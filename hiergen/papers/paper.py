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
    name: str
    module: str  # its file; the published numbers lie beside it, as CSV
    setups: Sequence[str]  # for which its recipe is `recipe_name`
    recipe: Callable[[Collection[str], Manifest], Values]  # flags, given the architecture's
    claims: Sequence[Claim]
    data: Mapping[str, Values] = field(default_factory=dict)  # the options of each task
    searched: Mapping[str, Collection[Any]] = field(
        default_factory=dict
    )  # the values that it tried
    recipe_name: str = "paper"
    recipe_version: int = 1

    @cached_property
    def published(self) -> list[Published]:
        return read_csv(Path(self.module).with_suffix(".csv"), ())

    def departures(self, run: Provenance) -> Values:
        """What sets a run apart from the paper's experiment, its recipe aside."""
        data = self.data.get(run.task.name, {})
        found = {
            key: value
            for key, value in run.experiment.items()
            if value != data.get(key) and value not in self.searched.get(key, ())
        }
        own = {"imported": run.data.imported, "own task": not run.task.built_in}
        own["other data"] = "variant" in data.keys() - run.options.keys()
        return found | {key: True for key, holds in own.items() if holds}

    def is_followed_by(self, run: Provenance) -> bool:
        """Whether the run has the paper's data, and its recipe as that now stands."""
        assert run.model
        recipe = run.model.recipe, run.model.recipe_version
        has_data = self.data.get(run.task.name, {}).items() <= run.options.items()
        return has_data and recipe == (self.recipe_name, self.recipe_version)

    def is_about(self, value: Published, run: Provenance) -> bool:
        assert run.model
        if (value["task"], value["arch"]) != (run.task.name, run.model.arch) or self.departures(
            run
        ):
            return False
        usual = value["positions"] and getattr(load_task(value["task"]), "positions", "")
        return value["positions"] in ("", run.options.get("positions", usual))


@cache
def papers() -> list[Paper]:
    names = (found.name for found in pkgutil.iter_modules([str(Path(__file__).parent)]))
    modules = (importlib.import_module(f"hiergen.papers.{name}") for name in names)
    return [module.PAPER for module in modules if hasattr(module, "PAPER")]
