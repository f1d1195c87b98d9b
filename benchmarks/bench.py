"""What every part of the benchmark is given, and what it returns."""

from dataclasses import dataclass
from pathlib import Path

import hiergen
from benchmarks.timing import Spread
from hiergen.preprocess.dataset import Dataset

# For each thing that was measured, such as a model, its figures by name.
Figures = dict[str, dict[str, float | Spread]]


@dataclass(frozen=True)
class Bench:
    """The settings of one call of the benchmark, and the scratch folder that its parts share."""

    scratch: Path
    rounds: int  # how often a quick part repeats each measurement
    earlier_commit: str  # the one that recipes and commands are compared with

    @property
    def slow_rounds(self) -> int:
        """How often a slow part repeats each measurement."""
        return max(self.rounds // 2, 1)

    def dataset(self, task: str) -> Dataset:
        """Return the task's default dataset, which is generated when a part first needs it."""
        folder = self.scratch / task
        if folder.exists():
            return Dataset.open(folder)
        return hiergen.generate(task, folder)
