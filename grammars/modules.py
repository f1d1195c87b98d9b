"""Run a user's task module.

A task may import modules that lie beside it. Python would import each only once, so an edit would
go unseen, and two tasks that each have a `rules.py` would share the first. Here every task gets
its own modules, read afresh.
"""

import importlib
import pkgutil
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from hiergen.errors import blaming
from hiergen.files import code_hash, fingerprint, read_text

STANDARD_LIBRARY = sysconfig.get_path("stdlib")
NEVER_RELOADED = ("__main__", "hiergen", "fairseq", "fairseq_cli")

# These stay in sys.modules until the next task is run, since a rule may import one when called.
_modules_of_last_task: dict[str, ModuleType] = {}


def run_module(path: Path) -> tuple[ModuleType, str]:
    """Run the file. Return its module, and a hash of its code and the user's code that it imports."""
    source = read_text(path)
    file = path.resolve()
    module = ModuleType(f"hiergen_task_{fingerprint(str(file))}")
    module.__file__ = str(file)

    _forget_last_task()
    with _namesakes_hidden(file.parent):
        already_imported = set(sys.modules)
        sys.modules[module.__name__] = module
        try:
            with _importing_from(file.parent), blaming(path):
                exec(compile(source, str(path), "exec"), module.__dict__)
        finally:
            # What a faulty task imported must be forgotten too, before its next attempt.
            imported_files = _remember_new_modules(already_imported)
    return module, code_hash({file, *imported_files})


def _forget_last_task() -> None:
    """Remove the last task's modules from sys.modules, so that they are read again if imported."""
    for name, module in _modules_of_last_task.items():
        if sys.modules.get(name) is module:
            del sys.modules[name]
    _modules_of_last_task.clear()


def _remember_new_modules(already_imported: set[str]) -> list[Path]:
    """Record the user's modules that the task has just imported, and return their files."""
    files = []
    for name, file in _user_modules().items():
        if name not in already_imported:
            _modules_of_last_task[name] = sys.modules[name]
            files.append(file)
    return files


@contextmanager
def _namesakes_hidden(folder: Path) -> Iterator[None]:
    """Hide, during the block, the user's imported modules that have the name of one in `folder`."""
    names_in_folder = {module.name for module in pkgutil.iter_modules([str(folder)])}
    hidden = {}
    for name in _user_modules():
        if _top_level_name(name) in names_in_folder:
            hidden[name] = sys.modules.pop(name)
    try:
        yield
    finally:
        sys.modules.update(hidden)


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Look for imports in `folder` first during the block, and write no bytecode for them."""
    previous_setting = sys.dont_write_bytecode
    # Python trusts bytecode if the source's size and time, to the second, are unchanged. A quick
    # edit may keep both.
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = previous_setting


def _user_modules() -> dict[str, Path]:
    """Map each imported module that is neither ours nor an installed library's to its file."""
    files = {}
    for name, module in list(sys.modules.items()):
        # Asking a lazy module for an attribute could import it, so its __dict__ is read instead.
        file = getattr(module, "__dict__", {}).get("__file__")
        if not file or _top_level_name(name) in NEVER_RELOADED:
            continue
        is_installed = "-packages/" in file or file.startswith(STANDARD_LIBRARY)
        if not is_installed and file.endswith(".py") and Path(file).is_file():
            files[name] = Path(file).resolve()
    return files


def _top_level_name(module_name: str) -> str:
    return module_name.split(".")[0]
