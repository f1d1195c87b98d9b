"""Import a user's plugin folder, and tell which code a model is made of."""

import importlib
import inspect
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from fairseq import models, utils

from hiergen import files
from hiergen.errors import InputError, blaming
from hiergen.fairseq_plugins.architectures.catalog import DECLARED

# The folder in use, and the hash of its code. The hash is None if its import failed.
_imported: dict[Path, str | None] = {}


def import_user_dir(user_dir: str | Path) -> None:
    """Import a plugin folder as fairseq does, but afresh if it is new or has been edited.

    Only one folder is in use at a time: the models of the one before it are forgotten.
    """
    folder = Path(user_dir).resolve()
    if not folder.is_dir():
        raise InputError("is not a folder; `hiergen new-model` writes a plugin folder", user_dir)
    code_hash = files.code_hash(folder.rglob("*.py"))
    if _imported.get(folder) == code_hash:
        return
    for earlier_folder in _imported:
        _forget(earlier_folder)
    _imported.clear()
    _imported[folder] = None  # an import that fails halfway must be forgotten too
    _import_without_bytecode(folder)
    _imported[folder] = code_hash


def _import_without_bytecode(folder: Path) -> None:
    """Import the folder and cache no bytecode, which could hide an edit made in the same second."""
    previous_setting = sys.dont_write_bytecode
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        with blaming(folder):
            utils.import_user_module(Namespace(user_dir=str(folder)))
    finally:
        sys.dont_write_bytecode = previous_setting


def _forget(folder: Path) -> None:
    """Withdraw the folder's models, architectures and modules, so that it can be imported again.

    fairseq refuses a second registration of a name, and has no way to withdraw one.
    """
    for name, model in list(models.MODEL_REGISTRY.items()):
        if _is_module_of(folder, model.__module__):
            del models.MODEL_REGISTRY[name]
            models.MODEL_DATACLASS_REGISTRY.pop(name, None)
    for arch, fill_in_defaults in list(models.ARCH_CONFIG_REGISTRY.items()):
        parts = (fill_in_defaults, models.ARCH_MODEL_REGISTRY[arch])
        if any(_is_module_of(folder, part.__module__) for part in parts):
            del models.ARCH_MODEL_REGISTRY[arch]
            del models.ARCH_CONFIG_REGISTRY[arch]
            DECLARED.pop(arch, None)
    module_names = [name for name in list(sys.modules) if _is_module_of(folder, name)]
    for name in module_names:
        del sys.modules[name]
    imported_by_fairseq: set[str] = getattr(utils.import_user_module, "memo", set())
    imported_by_fairseq.discard(str(folder))


def _is_module_of(folder: Path, module_name: str) -> bool:
    """Whether a module was imported from this plugin folder, under the folder's name."""
    if _package_of(module_name) != folder.name:
        return False
    attributes = getattr(sys.modules.get(module_name), "__dict__", {})
    if attributes.get("__file__"):
        return Path(attributes["__file__"]).is_relative_to(folder)
    # A package without an __init__.py has no file.
    return any(Path(path).is_relative_to(folder) for path in attributes.get("__path__", []))


def _package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def blaming_outside(model: type) -> AbstractContextManager[None]:
    """Return a context in which a fault in a user's model is shown with its file and line."""
    if outside_code([model]) is None:
        return nullcontext()
    return blaming(Path(inspect.getfile(model)))


def outside_code(parts: Iterable[object]) -> str | None:
    """Return the hash of the packages that define these classes or functions.

    hiergen and fairseq do not count, so it is None if they define them all.
    """
    packages = {_package_of(part.__module__) for part in parts} - {"hiergen", "fairseq"}
    sources: set[Path] = set()
    for package in packages:
        attributes = vars(sys.modules[package])
        for folder in attributes.get("__path__", []):
            sources.update(Path(folder).rglob("*.py"))
        if attributes.get("__file__"):
            sources.add(Path(attributes["__file__"]))
    return files.code_hash(sources) if sources else None
