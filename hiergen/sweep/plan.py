"""List the runs of an experiment.

An option applies to the tasks and models that it fits, and is left out of the others' runs. One that
fits none of them is refused.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError
from hiergen.fit import require_fit
from hiergen.grammars.catalog import load_task, task_names
from hiergen.models.loading import find_model
from hiergen.models.saved import SavedModel
from hiergen.options.data import DataOptions
from hiergen.options.evaluation import HUB, EvaluationOptions, ModelName
from hiergen.options.fields import Options, Values, flag_of
from hiergen.options.training import DATA_OF_A_RUN, TrainOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import Dataset, is_dataset
from hiergen.preprocess.kinds import kind_of
from hiergen.preprocess.loading import names_a_folder, open_subject
from hiergen.results.listed import option_text
from hiergen.run.architecture import named_architecture
from hiergen.sweep.experiment_file import (
    PATH_KEYS,
    Experiment,
    Group,
    Slurm,
    locating_errors,
    read_experiment,
)
from hiergen.sweep.work import Evaluating, Training, Work


@dataclass(frozen=True, eq=False)
class DataSource:
    """Where a run's data comes from: a task under some options, or a dataset folder."""

    named: str  # as the experiment file has it
    subject: str  # a task's name, or the absolute path of a module or a dataset folder
    module: str | None  # the path of the task's module, if it is the user's
    task: ConfiguredTask[Any]
    dataset: Dataset | None

    @property
    def setup(self) -> str:
        """What a model is given on this data, and what it is to give."""
        return self.dataset.manifest.setup if self.dataset else self.task.setup


@dataclass(frozen=True, eq=False)
class PlannedRun:
    """One training or one evaluation."""

    data: DataSource
    work: Work
    options: Values  # those that apply to it, as the experiment file spells them
    grid: tuple[str, ...] = ()  # the options that a grid search chooses
    waits_for_grid: bool = False  # true for the later seeds, which run only if they are chosen

    @property
    def keys(self) -> Values:
        """Its task, architecture, recipe and seed."""
        return {"task": self.data.task.name} | self.work.keys

    @cached_property
    def cell(self) -> str:
        """A key that is the same for all the runs among which a grid search chooses."""
        fixed = {key: value for key, value in self.options.items() if key not in self.grid}
        return files.fingerprint([self.data.subject, self.keys["arch"], fixed, self.grid])


@dataclass(frozen=True)
class Plan:
    """All the runs of an experiment."""

    runs: list[PlannedRun]
    slurm: Slurm

    @cached_property
    def varied(self) -> list[str]:
        """The options that differ between runs, and so get a column in the tables."""
        keys = {key for run in self.runs for key in run.options} - {"recipe"}
        values = {key: {option_text(run.options.get(key)) for run in self.runs} for key in keys}
        return sorted(key for key in keys if len(values[key]) > 1)

    def labels(self, run: PlannedRun) -> dict[str, str]:
        """Return a run's cell in each of those columns."""
        return {key: option_text(run.options.get(key)) for key in self.varied}


def read_plan(file: Path) -> Plan:
    """Read an experiment file, and list its runs. No data is made."""
    experiment = read_experiment(file)
    with locating_errors(file):
        return _Planner(experiment).plan()


class _Planner:
    """Makes each source of data once, and keeps track of which values of the file found a use."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.sources: dict[str, tuple[DataSource, Values]] = {}
        self.find_model = cache(_find_model)
        self.used: set[tuple[str, str]] = set()  # a key and its value
        self.refusals: dict[tuple[str, str], str] = {}  # why such a pair did not fit some run

    def plan(self) -> Plan:
        runs: list[PlannedRun] = []
        for group in self.experiment.groups:
            runs += self._trainings(group)
            runs += self._evaluations(group)
            for module in group.axes.get("task", []):
                cause = f"--task names {module}, which made none of the dataset folders"
                self.refusals["task", str(self._path(module))] = cause
        for value, refusal in self.refusals.items():
            if value not in self.used:
                raise InputError(refusal)
        distinct = {files.fingerprint([run.keys, run.options]): run for run in _told_apart(runs)}
        return Plan(list(distinct.values()), self.experiment.slurm)

    def _trainings(self, group: Group) -> Iterator[PlannedRun]:
        axes = group.axes
        for named, arch_name, given in product(
            axes["tasks"], axes["archs"], _points(group, "archs")
        ):
            source, data_options = self._source(named, given, group)
            given = {key: value for key, value in given.items() if key not in DATA_OF_A_RUN}
            options = TrainOptions.of(self._with_paths(given))
            arch = named_architecture(arch_name, options)
            fitting = self._fitting(given, options, arch)
            options = TrainOptions.of(self._with_paths(fitting))
            require_fit(options, arch, source.setup)

            grid = tuple(key for key in group.grid if key in fitting)
            for seed in axes["seeds"]:
                seeded = replace(options, seed=TrainOptions.of({"seed": seed}).seed)
                waits = bool(grid) and seed != axes["seeds"][0]
                yield PlannedRun(
                    source, Training(arch_name, seeded), data_options | fitting, grid, waits
                )

    def _evaluations(self, group: Group) -> Iterator[PlannedRun]:
        axes = group.axes
        points = _points(group, "models")
        for named, model, seed, given in product(
            axes["tasks"], axes["models"], axes["seeds"], points
        ):
            source, data_options = self._source(named, given, group)
            given = {k: v for k, v in given.items() if k not in DATA_OF_A_RUN and v != ""}
            path = self._local_model(model)
            name = ModelName(path or model)
            fitting = self._fitting(given, EvaluationOptions.of(self._with_paths(given)), name)
            options = EvaluationOptions.of(self._with_paths(fitting))
            if options.shots:  # the seed chooses only the exemplars
                options = replace(options, seed=EvaluationOptions.of({"seed": seed}).seed)

            written = data_options | fitting
            if written.pop("split", None):  # results.csv has a column of that name
                written["splits"] = " ".join(options.split)
            if path:
                written["model"] = model
            folder = source.dataset.folder if source.dataset else None
            find = partial(
                self.find_model, name.name, options.user_dir, options.dictionaries, folder
            )
            yield PlannedRun(source, Evaluating(name.name, bool(path), options, find), written)

    def _source(self, named: str, given: Values, group: Group) -> tuple[DataSource, Values]:
        """Return the data of a run, and those of the given options of data that fit it."""
        given = {key: value for key, value in given.items() if key in DATA_OF_A_RUN}
        modules = [str(self._path(module)) for module in group.axes.get("task", [])]
        key = files.fingerprint([named, given, modules])
        if key not in self.sources:
            self.sources[key] = self._open_source(named, given, modules)
        return self.sources[key]

    def _open_source(
        self, named: str, given: Values, modules: list[str]
    ) -> tuple[DataSource, Values]:
        is_path = named not in task_names() and self._path(named).exists()
        subject = str(self._path(named)) if is_path else named
        options = self._data_options(given)
        if is_path and names_a_folder(subject):
            module = _module_of(Path(subject), modules)
            self.used.add(("task", str(module)))
            cause = "is not for a dataset folder, which records its own options"
            misfits = {name: f"{flag_of(key)} {cause}" for key, name in DATA_OF_A_RUN.items()}
        else:
            module = subject if is_path else None
            task = load_task(subject)
            names = [DATA_OF_A_RUN[key] for key in given]
            misfits = options.misfits(kind_of(task)(task, options), names)
        fitting = self._without(misfits, given, options, DATA_OF_A_RUN)
        configured, dataset = open_subject(subject, module, self._data_options(fitting))
        return DataSource(named, subject, module, configured, dataset), fitting

    def _fitting(self, given: Values, options: Options, subject: Any) -> Values:
        """Return those of the given options that fit an architecture or a model."""
        return self._without(options.misfits(subject, given), given, options, {})

    def _without(
        self, misfits: dict[str, str], given: Values, options: Options, names: Mapping[str, str]
    ) -> Values:
        """Leave out the misfits, and record what became of each value.

        `names` has the option's name for each key of the file that is not that name itself.
        """
        changed = options.changed()
        fitting = {}
        for key, value in given.items():
            name = names.get(key, key)
            if name not in misfits:
                fitting[key] = value
                self.used.add((key, repr(value)))
            elif name in changed:
                self.refusals[key, repr(value)] = misfits[name]
        return fitting

    def _data_options(self, given: Values) -> DataOptions:
        values = self._with_paths(given)
        return DataOptions.of({DATA_OF_A_RUN[key]: value for key, value in values.items()})

    def _path(self, written: object) -> Path:
        return self.experiment.folder / str(written)

    def _with_paths(self, given: Values) -> Values:
        """Make the paths among the options absolute."""
        return given | {key: self._path(given[key]) for key in PATH_KEYS if given.get(key)}

    def _local_model(self, model: str) -> str | None:
        """Name a model by its absolute path, or return None if it is on the hub."""
        path = self._path(Path(model.removeprefix(HUB)).expanduser())
        if not model.startswith(HUB):
            return str(path)
        return f"{HUB}{path}" if path.is_dir() else None


def _points(group: Group, kind: str) -> list[Values]:
    """List each combination of the values of the options for a group's "archs", or its "models"."""
    keys = group.option_keys(kind)
    combinations = product(*(group.axes[key] for key in keys))
    return [dict(zip(keys, values, strict=True)) for values in combinations]


def _module_of(folder: Path, modules: list[str]) -> str | None:
    """Choose, of the modules that the file names, the one of a dataset folder's task."""
    if not is_dataset(folder):
        return None
    task = Dataset.open(folder, verify=False).manifest.task
    return next((module for module in modules if Path(module).stem == task), None)


def _find_model(
    model: str, user_dir: Path | None, dictionaries: Path | None, dataset: Path | None
) -> SavedModel:
    return find_model(
        model, EvaluationOptions(user_dir=user_dir, dictionaries=dictionaries), dataset
    )


def _told_apart(runs: list[PlannedRun]) -> Iterator[PlannedRun]:
    """Where several datasets or modules have one task's name, give their runs the option `data`."""
    subjects = defaultdict(set)
    for run in runs:
        subjects[run.data.task.name].add(run.data.subject)
    for run in runs:
        if len(subjects[run.data.task.name]) > 1:
            run = replace(run, options=run.options | {"data": run.data.named})
        yield run
