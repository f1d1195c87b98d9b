"""Find tasks: ours by module name, a package's by entry point, a user's by path."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from hiergen.errors import InputError, did_you_mean
from hiergen.grammars.language import Language
from hiergen.grammars.modules import run_module
from hiergen.grammars.task import Origin, Task

AnyTask = Task | Language
TaskLike = str | Path | Task | Language
ENTRY_POINT_GROUP = "hiergen.tasks"
BUILT_IN = ("hiergen.grammars.natural", "hiergen.grammars.formal")


@cache
def _loaders() -> dict[str, Callable[[], Any]]:
    found: dict[str, Callable[[], Any]] = {}
    for package in BUILT_IN:
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
            loader = partial(importlib.import_module, f"{package}.{module.name}")
            found[module.name.replace("_", "-")] = loader
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        found.setdefault(entry.name, entry.load)
    return found


def task_names() -> list[str]:
    """The built-in tasks, then those of installed packages."""
    return list(_loaders())


def load_task(task: TaskLike) -> AnyTask:
    """The task with this name, or the `TASK` of the module at this path, which is run."""
    if isinstance(task, Task | Language):
        return task
    loaders = _loaders()
    if isinstance(task, str) and task in loaders:
        try:
            loaded = loaders[task]()
        except Exception as error:
            raise InputError(f'the installed task "{task}" does not load: {error!r}') from error
        return _task_in(loaded, task, task)
    path = Path(task)
    if path.suffix != ".py":
        raise InputError(
            f'unknown task "{task}"{did_you_mean(str(task), loaders)}. '
            "Give a name from `hiergen tasks`, or the path of a task's .py file"
        )
    module, code = run_module(path)
    return _task_in(module, path.stem, path, code)


def is_named(task: AnyTask) -> bool:
    """Whether its name alone gives this very task."""
    return task.name in task_names() and task == load_task(task.name)


def is_built_in(task: AnyTask) -> bool:
    return is_named(task) and isinstance(_loaders()[task.name], partial)


def _task_in(loaded: Any, name: str, place: str | Path, code: str | None = None) -> AnyTask:
    if isinstance(loaded, Task | Language):
        return replace(loaded, name=name)
    task = getattr(loaded, "TASK", None)
    if not isinstance(task, Task | Language):
        raise InputError("must set TASK to a Task or a Language", place)
    origin = Origin((Path(loaded.__file__).resolve().parent, *task.origin.folders), code)
    description = (loaded.__doc__ or "").strip() or task.description
    return replace(task, name=name, description=description, origin=origin)
