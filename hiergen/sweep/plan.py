"""Read an experiment file, and list its runs."""

import json
import math
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from pydantic import Field

from hiergen import files
from hiergen.errors import InputError, did_you_mean
from hiergen.grammars.catalog import task_names
from hiergen.grammars.language import Language
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.generate import checked_task, task_identity
from hiergen.preprocess.options import DataOptions, Options
from hiergen.run.experiment import is_dataset_folder, split_options

FORMAT = 1
MAX_RUNS = 20_000
LISTS = {"tasks": str, "archs": str, "seeds": int}
SLURM_WORD = r"^[\w.,:@+-]+$"  # these go into a shell script


class Slurm(Options):
    partition: str | None = Field(default=None, pattern=SLURM_WORD)
    account: str | None = Field(default=None, pattern=SLURM_WORD)
    qos: str | None = Field(default=None, pattern=SLURM_WORD)
    time: int | str = Field(default=60)  # minutes, or Slurm's [D-]H:MM:SS
    memory: str | None = Field(default=None, pattern=r"^\d+[KMGT]B?$")
    gpus: int = Field(default=0, ge=0)
    max_parallel: int = Field(default=256, ge=1)

    @property
    def minutes(self) -> int:
        match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+)(?(2):(\d\d))", str(self.time))
        if not match:
            raise InputError(f"time = {self.time!r}: should be minutes, or [D-]H:MM:SS")
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return max(1, (days * 24 + hours) * 60 + minutes + (seconds > 0))


@dataclass(frozen=True)
class Run:
    """`options` are as the file gives them, the grid's included."""

    subject: str  # a task's name, or the absolute path of a module or dataset folder
    task: str
    data: str  # names the dataset among the sweep's
    arch: str
    seed: int
    options: dict[str, Any]
    grid: tuple[str, ...]
    searches: bool  # whether this is the seed on which the grid is searched

    @property
    def recipe(self) -> str:
        return self.options.get("recipe", "fast")

    @property
    def cell(self) -> str:
        """The same for all the runs among which the grid search chooses, and for their other seeds."""
        fixed = {key: value for key, value in self.options.items() if key not in self.grid}
        return files.fingerprint([self.subject, self.arch, fixed, self.grid])


@dataclass(frozen=True)
class Plan:
    runs: list[Run]
    slurm: Slurm

    @property
    def varied(self) -> list[str]:
        keys = {key for run in self.runs for key in run.options} - {"recipe"}
        return sorted(
            key for key in keys if len({shown(run.options.get(key)) for run in self.runs}) > 1
        )

    def labels(self, run: Run, varied: list[str]) -> dict[str, str]:
        own = {"task": run.task, "arch": run.arch, "recipe": run.recipe, "seed": str(run.seed)}
        return own | {key: shown(run.options.get(key)) for key in varied}


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={shown(item)}" for key, item in value.items())
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def read_plan(file: Path) -> Plan:
    text = files.read_text(file)
    try:
        try:
            table = tomllib.loads(text)
        except tomllib.TOMLDecodeError:  # perhaps a word processor has curled its quotes
            table = tomllib.loads(text.translate(str.maketrans("“”‘’", "\"\"''")))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        line = re.search(r"at line (\d+)", str(error))
        raise InputError(
            f"is not valid TOML: {error}", file, int(line[1]) if line else text.count("\n") or 1
        ) from None
    try:
        return _plan(_normalised(table), file.resolve().parent)
    except InputError as error:
        named = re.search(r'"([^"]+)"|--([\w-]+)|^(\w+) = ', str(error))
        word = (
            re.escape(named[named.lastindex or 0].replace("_", "-")).replace(r"\-", "[-_]")
            if named
            else "$^"
        )
        lines = [
            n
            for n, line in enumerate(text.split("\n"), 1)
            if re.search(rf"^[^#]*(?<!\w){word}(?!\w)", line, re.I)
        ]
        raise InputError(str(error), file, lines[0] if lines else None) from None


def _normalised(table: dict[str, Any]) -> dict[str, Any]:
    """Keys as Python spells them; `no-punctuation = true` is `punctuation = false`."""
    normal = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if key.startswith("no_") and all(isinstance(v, bool) for v in _axis(value)):
            key, value = key[3:], [not v for v in _axis(value)]
        if key in normal:
            raise InputError(f'"{written}" is given twice')
        normal[key] = value
    return normal


def _axis(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f'"{name}" must be a table')
    return _normalised(value)


def _plan(table: dict[str, Any], folder: Path) -> Plan:
    if table.pop("format", FORMAT) != FORMAT:
        raise InputError(
            f'this release reads experiment files of "format" {FORMAT}; upgrade hiergen'
        )
    slurm = Slurm.of(_table(table.pop("slurm", {}), "slurm"))
    assert slurm.minutes
    written = [_table(group, "group") for group in _axis(table.pop("group", {})) or [{}]]
    groups = [_checked_group(table | group) for group in written]
    total = sum(math.prod(map(len, axes.values())) for axes, _ in groups)
    if total > MAX_RUNS:
        raise InputError(f"its {total:,} runs are past the limit of {MAX_RUNS:,}")
    runs = {}
    for axes, grid in groups:
        for run in _runs(axes, grid, folder):
            runs[files.fingerprint([run.subject, run.arch, run.seed, run.options])] = run
    modules = {(run.task, run.subject) for run in runs.values()}
    if len(modules) > len({task for task, _ in modules}):
        raise InputError(
            'two of the "tasks" have one name, so their results could not be told apart'
        )
    return Plan(list(runs.values()), slurm)


def _checked_group(group: dict[str, Any]) -> tuple[dict[str, list[Any]], tuple[str, ...]]:
    from hiergen.fairseq_plugins.recipes import TrainOptions

    grid = _table(group.pop("grid", {}), "grid")
    training = TrainOptions.model_fields.keys() - {"arch", "seed"}
    known = {*LISTS, *training, *DataOptions.model_fields, "data_seed"} - {"seed", "binaries"}
    for key in (*group, *grid):
        if key not in known:
            raise InputError(
                f'unknown key "{key}"{did_you_mean(key, [*known, "grid", "group", "slurm"])}'
            )
    for key in grid:
        if key not in training:
            raise InputError(
                f'"{key}" cannot be in the grid: valid losses on different data do not compare'
            )
    axes = {key: _axis(value) for key, value in (group | grid).items()}
    for key, kind in LISTS.items():
        if not axes.get(key) or not all(type(value) is kind for value in axes[key]):
            raise InputError(
                f'"{key}" must be a list of {"names" if kind is str else "whole numbers"}'
            )
    for key, values in axes.items():
        if not values or len({repr(value) for value in values}) < len(values):
            raise InputError(f'"{key}" is empty, or repeats a value')
    return axes, tuple(sorted(grid))


def _runs(axes: dict[str, list[Any]], grid: tuple[str, ...], folder: Path) -> Iterator[Run]:
    from hiergen.fairseq_plugins.recipes import fairseq_task

    keys, names = [key for key in axes if key not in LISTS], task_names()
    known: dict[str, tuple[str, str, str | None]] = {}
    for named, arch, *values in product(axes["tasks"], axes["archs"], *(axes[key] for key in keys)):
        options = dict(zip(keys, values, strict=True))
        subject = named if named in names or not (folder / named).exists() else str(folder / named)
        data, training = split_options({"arch": arch, **resolved(options, folder)})
        key = files.fingerprint([subject, data.changed()])
        if key not in known:
            known[key] = _describe_data(subject, data)
        task, identity, setup = known[key]
        fairseq_task(training, setup)
        for seed in axes["seeds"]:
            split_options({"arch": arch, "seed": seed})
            yield Run(subject, task, identity, arch, seed, options, grid, seed == axes["seeds"][0])


def resolved(options: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A path in an experiment file is relative to that file."""
    return options | (
        {"grammar": str(folder / str(options["grammar"]))} if "grammar" in options else {}
    )


def _describe_data(subject: str, options: DataOptions) -> tuple[str, str, str | None]:
    if subject not in task_names() and is_dataset_folder(subject):
        options.refuse(tuple(DataOptions.model_fields), "is for new data, not a dataset folder")
        dataset = Dataset.open(Path(subject))
        return dataset._task().name, "", dataset.record.get("setup")
    task = checked_task(subject, options)
    setup = task._checked_setup(options.setup) if isinstance(task, Language) else None
    return task.name, f"{task.name}-{task_identity(task, options)}", setup
