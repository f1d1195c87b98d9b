"""Find tasks: ours by module name, a package's by entry point, a user's by path."""

import importlib
import pkgutil
import sys
import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from hiergen.errors import InputError, did_you_mean
from hiergen.files import fingerprint, read_text
from hiergen.grammars.language import Language
from hiergen.grammars.task import Task

AnyTask = Task | Language
TaskLike = str | Path | Task | Language
ENTRY_POINT_GROUP = "hiergen.tasks"
BUILT_IN = ("hiergen.grammars.natural", "hiergen.grammars.formal")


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
    source = read_text(path)
    found = _task_in(_run_module(source, path), path.stem, path)
    return replace(found, _module_hash=fingerprint(source))


def _run_module(source: str, path: Path) -> ModuleType:
    module = ModuleType(f"hiergen_task_{fingerprint(str(path.resolve()))}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    sys.path.append(folder := str(path.resolve().parent))  # for the module's neighbours
    try:
        exec(compile(source, str(path), "exec"), module.__dict__)
    except SyntaxError as error:
        raise InputError(f"SyntaxError: {error.msg}", error.filename, error.lineno) from None
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(cause, path, lines[-1] if lines else None) from error
    finally:
        sys.path.remove(folder)
    return module


def _task_in(loaded: Any, name: str, origin: str | Path) -> AnyTask:
    if isinstance(loaded, Task | Language):
        return replace(loaded, name=name)
    task = getattr(loaded, "TASK", None)
    if not isinstance(task, Task | Language):
        raise InputError("must set TASK to a Task or a Language", origin)
    return replace(
        task,
        name=name,
        description=(loaded.__doc__ or "").strip() or task.description,
        _folders=(Path(loaded.__file__).resolve().parent, *task._folders),
    )
