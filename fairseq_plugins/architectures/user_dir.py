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

_imported: dict[Path, str] = {}  # the folder in use, and the hash of its code


def import_user_dir(user_dir: str | Path) -> None:
    """As fairseq does, but afresh if the folder is not the last one, or has been edited."""
    if not (folder := Path(user_dir).resolve()).is_dir():
        raise InputError("is not a folder; `hiergen new-model` writes a plugin folder", user_dir)
    if _imported.get(folder) != (code := files.code_hash(folder.rglob("*.py"))):
        while _imported:
            _forget(_imported.popitem()[0])
        _imported[folder], bytecode, sys.dont_write_bytecode = "", sys.dont_write_bytecode, True
        importlib.invalidate_caches()
        try:
            with blaming(folder):
                utils.import_user_module(Namespace(user_dir=str(folder)))
        finally:
            sys.dont_write_bytecode = bytecode
        _imported[folder] = code


def _forget(folder: Path) -> None:
    """fairseq refuses a second registration of a name, and has no way to withdraw one."""

    def is_inside(name: str) -> bool:
        module = getattr(sys.modules.get(name), "__dict__", {})
        place = module.get("__file__") or next(iter(module.get("__path__", [])), "")
        return name.split(".")[0] == folder.name and Path(place).is_relative_to(folder)

    for name, model in list(models.MODEL_REGISTRY.items()):
        for registry in (models.MODEL_REGISTRY, models.MODEL_DATACLASS_REGISTRY):
            if is_inside(model.__module__):
                registry.pop(name, None)
    for arch, fill_in in list(models.ARCH_CONFIG_REGISTRY.items()):
        if is_inside(fill_in.__module__) or is_inside(models.ARCH_MODEL_REGISTRY[arch].__module__):
            for registry in (models.ARCH_MODEL_REGISTRY, models.ARCH_CONFIG_REGISTRY, DECLARED):
                registry.pop(arch, None)
    for name in list(filter(is_inside, sys.modules)):
        del sys.modules[name]
    getattr(utils.import_user_module, "memo", set()).discard(str(folder))


def blaming_outside(model: type) -> AbstractContextManager[None]:
    """A fault in a user's model is shown with its line."""
    return blaming(Path(inspect.getfile(model))) if outside_code([model]) else nullcontext()


def outside_code(parts: Iterable[object]) -> str | None:
    """The hash of the packages, other than hiergen and fairseq, that define these."""
    sources: set[Path] = set()
    for name in {part.__module__.split(".")[0] for part in parts} - {"hiergen", "fairseq"}:
        module = vars(sys.modules[name])
        sources.update(
            f for folder in module.get("__path__", []) for f in Path(folder).rglob("*.py")
        )
        sources.update(map(Path, filter(None, [module.get("__file__")])))
    return files.code_hash(sources) if sources else None
