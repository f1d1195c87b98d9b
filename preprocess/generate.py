"""`hiergen generate`: make a dataset folder from a task."""

import logging
from pathlib import Path
from typing import Any

from hiergen.environment import require_fairseq, without_cycle_collection
from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike
from hiergen.options.data import DataOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.joining import audit_joined, joined_dose_lines, open_joined, parts_to_join
from hiergen.preprocess.kinds import configure
from hiergen.preprocess.manifest import FAILS_AUDIT
from hiergen.preprocess.writing import NewDataset, check_destination

log = logging.getLogger(__name__)


def generate(
    task: TaskLike, out: str | Path, *, overwrite: bool = False, **options: Any
) -> Dataset:
    """Write a task's splits, binaries and dataset.json to the folder `out`.

    The options are those of `hiergen generate`, with underscores: `seed=2`, `dose=100`,
    `size={"train": 1000}`, `punctuation=False`, `mix={"identity": 0.1}`; --with is `with_`.
    A folder with the very same dataset is kept.
    """
    return make_dataset(configure(task, DataOptions.of(options)), Path(out), overwrite)


@without_cycle_collection()
def make_dataset(task: ConfiguredTask[Any], out: Path, overwrite: bool = False) -> Dataset:
    """Sample the task's splits, audit them, and write them unless they fail."""
    check_destination(out, overwrite)
    if task.options.binaries:
        require_fairseq()
    other = open_joined(task, task.options.with_, out) if task.options.with_ else None
    splits, audit, facts = task.sample()
    joined = parts_to_join(task, splits, other) if other else []
    audit_joined(task, joined, audit)
    if audit.errors:
        raise InputError(FAILS_AUDIT.format(audit.errors[0]), task.grammar.productions[0].file)

    facts["audit_warnings"] = [*audit.unchecked, *audit.warnings]
    for warning in facts["audit_warnings"]:
        log.warning("%s", warning)
    if other:
        facts["joined_from"] = other.signature
    if other and other.manifest.dose_lines:
        facts["joined_dose_lines"] = joined_dose_lines(other, joined, len(splits["train"]))
    return NewDataset(task, task.grammar, splits, facts, joined).write(out, overwrite)
