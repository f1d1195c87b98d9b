"""Read an experiment file, and list its runs."""

import logging
import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError, did_you_mean
from hiergen.grammars.catalog import task_names
from hiergen.limits import MAX_RUNS
from hiergen.options.data import DataOptions
from hiergen.options.fields import Effect, Options, Values, ignore, option, public_name
from hiergen.options.training import DATA_OF_A_RUN, RUN_OPTIONS, TrainOptions, split_options
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import MANIFEST, Dataset
from hiergen.preprocess.kinds import configure
from hiergen.results.listing import shown
from hiergen.run.askable import Askable
from hiergen.run.experiment import task_and_data
from hiergen.sweep import evaluations
from hiergen.sweep.evaluations import PlannedEvaluation

log = logging.getLogger(__name__)
FORMAT = 1
LISTS = {"tasks": str, "archs": str, "models": str, "seeds": int}
PATHS = [
    public_name(f.name)
    for kind in (DataOptions, TrainOptions)
    for f in fields(kind)
    if f.type == Path | None
]
INERT = {key for key, option in RUN_OPTIONS.items() if option.effect is Effect.NONE} - {*PATHS}
KEYS_OF = {"archs": set(RUN_OPTIONS), "models": {*evaluations.KEYS, *DATA_OF_A_RUN}}
SLURM_WORD = r"^[\w.,:@+-]+$"  # these go into a shell script


@dataclass(frozen=True, kw_only=True)
class Slurm(Options):
    partition: str | None = option(None, "", "slurm", pattern=SLURM_WORD)
    account: str | None = option(None, "", "slurm", pattern=SLURM_WORD)
    qos: str | None = option(None, "", "slurm", pattern=SLURM_WORD)
    time: int | str = option(60, "Minutes, or Slurm's [D-]H:MM:SS.", "slurm")
    memory: str | None = option(None, "", "slurm", pattern=r"^\d+[KMGT]B?$")
    gpus: int = option(0, "", "slurm", ge=0)
    max_parallel: int = option(256, "", "slurm", ge=1)

    @property
    def minutes(self) -> int:
        match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+)(?(2):(\d\d))", str(self.time))
        if not match:
            raise InputError(f"time = {self.time!r}: should be minutes, or [D-]H:MM:SS")
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return max(1, (days * 24 + hours) * 60 + minutes + (seconds > 0))


@dataclass(frozen=True, eq=False)
class DataSource:
    named: str  # as the file has it
    subject: str  # a task's name, or the absolute path of a module or dataset folder
    module: str | None  # the task's, if it is the user's
    task: ConfiguredTask[Any]
    dataset: Dataset | None


@dataclass(frozen=True, eq=False)
class PlannedRun:
    data: DataSource
    arch: str
    training: TrainOptions
    written: Values  # its options as the file gives them, the grid's included
    grid: tuple[str, ...]
    searches: bool  # false for the seeds that wait for a grid search

    @property
    def keys(self) -> Values:
        own = {"task": self.data.task.name, "arch": self.arch}
        return own | {"recipe": self.training.recipe, "seed": self.training.seed}

    @cached_property
    def cell(self) -> str:
        """The same for all the runs among which the grid search chooses, and for their other seeds."""
        fixed = {key: value for key, value in self.written.items() if key not in self.grid}
        return files.fingerprint([self.data.subject, self.arch, fixed, self.grid])


Planned = PlannedRun | PlannedEvaluation


@dataclass(frozen=True)
class Plan:
    runs: list[Planned]
    slurm: Slurm

    @cached_property
    def varied(self) -> list[str]:
        keys = {key for run in self.runs for key in run.written} - {"recipe"}
        return sorted(k for k in keys if len({shown(run.written.get(k)) for run in self.runs}) > 1)

    def labels(self, written: Values) -> dict[str, str]:
        return {key: shown(written.get(key)) for key in self.varied}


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


def _normalised(table: Values) -> Values:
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


def _table(value: Any, name: str) -> Values:
    if not isinstance(value, dict):
        raise InputError(f'"{name}" must be a table')
    return _normalised(value)


def _plan(table: Values, folder: Path) -> Plan:
    if table.pop("format", FORMAT) != FORMAT:
        raise InputError(
            f'this release reads experiment files of "format" {FORMAT}; upgrade hiergen'
        )
    slurm = Slurm.of(_table(table.pop("slurm", {}), "slurm"))
    assert slurm.minutes
    written = [_table(group, "group") for group in _axis(table.pop("group", {})) or [{}]]
    groups = [_checked_group(table | group) for group in written]
    total = sum(_count(axes, kind) for axes, _ in groups for kind in KEYS_OF)
    if total > MAX_RUNS:
        raise InputError(f"its {total:,} runs are past the limit of {MAX_RUNS:,}")
    sources, opened = dict[str, DataSource](), dict[str, Askable]()
    runs = [run for axes, grid in groups for run in _runs(axes, grid, folder, sources, opened)]
    _name_idle_keys([axes for axes, _ in groups])
    names, distinct = (
        Counter(n for n, _ in {(s.task.name, s.subject) for s in sources.values()}),
        {},
    )
    for run in runs:
        if names[run.data.task.name] > 1:  # datasets or modules of one name get a column `data`
            run = replace(run, written=run.written | {"data": run.data.named})
        distinct[files.fingerprint([run.keys, run.written])] = run
    return Plan(list(distinct.values()), slurm)


def _count(axes: dict[str, list[Any]], kind: str) -> int:
    own = {"tasks", "seeds", kind, *KEYS_OF[kind]}
    return math.prod(len(values) for key, values in axes.items() if key in own)


def _name_idle_keys(groups: list[dict[str, list[Any]]]) -> None:
    """A key above the groups need serve only one of them."""
    used = {
        k for axes in groups for kind in KEYS_OF if axes[kind] for k in axes.keys() & KEYS_OF[kind]
    }
    for key in sorted({key for axes in groups for key in axes} - {*used, *LISTS, "task"}):
        ignore(key, f'is for "{"archs" if key in RUN_OPTIONS else "models"}", and there are none')


def _checked_group(group: Values) -> tuple[dict[str, list[Any]], tuple[str, ...]]:
    grid = _table(group.pop("grid", {}), "grid")
    known = {*LISTS, *RUN_OPTIONS, *evaluations.KEYS, "task"} - {"seed"}
    for key in (*group, *grid):
        if key not in known:
            raise InputError(
                f'unknown key "{key}"{did_you_mean(key, [*known, "grid", "group", "slurm"])}'
            )
    for key in grid:
        if key not in TrainOptions.declared():
            raise InputError(
                f'"{key}" cannot be in the grid: valid losses on different data do not compare'
            )
    axes = {key: _axis(value) for key, value in (group | grid).items()}
    if "split" in axes:  # one evaluation takes them all
        axes["split"] = [axes["split"]]
    asks_only = axes.get("models") and not axes.get("archs")
    axes = {"archs": [], "models": [], "seeds": [1] if asks_only else []} | axes
    for key, kind in LISTS.items():
        optional = key == "models" or (key == "archs" and asks_only)
        if not (axes.get(key) or optional) or not all(type(value) is kind for value in axes[key]):
            raise InputError(
                f'"{key}" must be a list of {"names" if kind is str else "whole numbers"}'
            )
    for key, values in axes.items():
        if not (values or key in KEYS_OF) or len({repr(value) for value in values}) < len(values):
            raise InputError(f'"{key}" is empty, or repeats a value')
        if len(values) > 1 and key in INERT:
            log.warning("%s changes no result, so its values share their runs", key)
    return axes, tuple(sorted(grid))


def _runs(
    axes: dict[str, list[Any]],
    grid: tuple[str, ...],
    folder: Path,
    sources: dict[str, DataSource],
    opened: dict[str, Askable],
) -> Iterator[Planned]:
    from hiergen.fairseq_plugins.training.job import checked

    keys, modules = [key for key in axes if key in RUN_OPTIONS], axes.get("task", [])
    modules, used = [str(folder / str(module)) for module in modules], set()

    def source_of(named: str, written: Values) -> tuple[DataSource, TrainOptions]:
        paths = {key: folder / str(written[key]) for key in PATHS if written.get(key)}
        data, training = split_options(written | paths)
        if (key := files.fingerprint([named, data.changed(), modules])) not in sources:
            sources[key] = _source(named, folder, modules, data)
        used.add(sources[key].module)
        return sources[key], training

    for named, arch, *values in product(axes["tasks"], axes["archs"], *(axes[key] for key in keys)):
        source, training = source_of(named, written := dict(zip(keys, values, strict=True)))
        setup = source.dataset.manifest.setup if source.dataset else source.task.setup
        training = checked(arch, training, setup)
        for seed in axes["seeds"]:
            seeded = replace(training, seed=TrainOptions.of({"seed": seed}).seed)
            searches = not grid or seed == axes["seeds"][0]
            yield PlannedRun(source, arch, seeded, written, grid, searches)
    for named, (model, asking, written) in product(
        axes["tasks"], evaluations.settings_of(axes, grid, folder)
    ):
        source, _ = source_of(named, {k: v for k, v in written.items() if k in DATA_OF_A_RUN})
        yield PlannedEvaluation(source, model, asking, written, opened)
    for module in set(modules) - used:
        ignore("task", f"names {module}, which made none of the dataset folders")


def _source(named: str, folder: Path, modules: list[str], options: DataOptions) -> DataSource:
    if named in task_names():
        return DataSource(named, named, None, configure(named, options), None)
    subject = str(path) if (path := folder / named).exists() else named
    module: str | None = subject
    if (path / MANIFEST).is_file():
        name = Dataset.open(path, verify=False).manifest.task
        module = next((module for module in modules if Path(module).stem == name), None)
    return DataSource(named, subject, module, *task_and_data(subject, module, options))
