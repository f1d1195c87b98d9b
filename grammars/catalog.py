"""Find tasks: ours by module name, a package's by entry point, and a user's by path."""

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
TaskLike = str | Path | Task | Language  # a task, its name, or the path of its module
ENTRY_POINT_GROUP = "hiergen.tasks"
BUILT_IN_PACKAGES = ("hiergen.grammars.natural", "hiergen.grammars.formal")


def task_names() -> list[str]:
    """Return the names of the built-in tasks, and then those of installed packages."""
    return list(_loaders())


def load_task(task: TaskLike) -> AnyTask:
    """Return the task with this name, or run the module at this path and return its `TASK`."""
    if isinstance(task, Task | Language):
        return task
    if isinstance(task, str) and task in task_names():
        return _load_installed(task)
    path = Path(task)
    if path.suffix != ".py":
        raise InputError(
            f'unknown task "{task}"{did_you_mean(str(task), task_names())}. '
            "Give a name from `hiergen tasks`, or the path of a task's .py file"
        )
    module, code = run_module(path)
    return _task_of_module(module, name=path.stem, place=path, code=code)


def is_named(task: AnyTask) -> bool:
    """Return whether `load_task(task.name)` gives this very task, with no need for a path."""
    return task.name in task_names() and task == load_task(task.name)


def is_built_in(task: AnyTask) -> bool:
    """Return whether this is one of hiergen's tasks, with none of its fields changed."""
    return is_named(task) and task.name in _built_in_modules()


@cache
def built_in_tasks() -> list[AnyTask]:
    """Return all of hiergen's own tasks."""
    return [load_task(name) for name in _built_in_modules()]


@cache
def _built_in_modules() -> dict[str, str]:
    """Map the name of each built-in task to the full name of its module."""
    modules = {}
    for package_name in BUILT_IN_PACKAGES:
        package = importlib.import_module(package_name)
        for module in pkgutil.iter_modules(package.__path__):
            task_name = module.name.replace("_", "-")
            modules[task_name] = f"{package_name}.{module.name}"
    return modules


@cache
def _loaders() -> dict[str, Callable[[], Any]]:
    """Map each task's name to a function that imports it. No package can replace a built-in task."""
    loaders: dict[str, Callable[[], Any]] = {}
    for task_name, module_name in _built_in_modules().items():
        loaders[task_name] = partial(importlib.import_module, module_name)
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        loaders.setdefault(entry_point.name, entry_point.load)
    return loaders


def _load_installed(name: str) -> AnyTask:
    """Import a built-in task, or one that a package has registered under this name."""
    load = _loaders()[name]
    try:
        loaded = load()
    except Exception as error:
        raise InputError(f'the installed task "{name}" does not load: {error!r}') from error
    if isinstance(loaded, Task | Language):  # an entry point may name the task, not its module
        return replace(loaded, name=name)
    return _task_of_module(loaded, name=name, place=name)


def _task_of_module(module: Any, name: str, place: str | Path, code: str | None = None) -> AnyTask:
    """Return the module's `TASK`, with this name and the module's docstring as its description.

    `place` is how an error refers to the module, and `code` is the hash of a user's module.
    """
    task = getattr(module, "TASK", None)
    if not isinstance(task, Task | Language):
        raise InputError("must set TASK to a Task or a Language", place)
    # A task that is derived from another finds grammar files beside either module.
    module_folder = Path(module.__file__).resolve().parent
    origin = Origin((module_folder, *task.origin.folders), code)
    docstring = (module.__doc__ or "").strip()
    return replace(task, name=name, description=docstring or task.description, origin=origin)
