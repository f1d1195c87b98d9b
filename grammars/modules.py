"""Run a user's task module, so that the modules which it brings are its own and are fresh."""

import importlib
import pkgutil
import sys
import sysconfig
from pathlib import Path
from types import ModuleType

from hiergen.errors import blaming
from hiergen.files import code_hash, fingerprint, read_text

STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_brought: dict[str, ModuleType] = {}  # by the last task, whose rules may still want to import them


def run_module(path: Path) -> tuple[ModuleType, str]:
    """The module, and the hash of its code and of theirs."""
    source, folder = read_text(path), path.resolve().parent
    module = ModuleType(f"hiergen_task_{fingerprint(str(path.resolve()))}")
    module.__file__ = str(path.resolve())
    while _brought:
        name, earlier = _brought.popitem()
        if sys.modules.get(name) is earlier:
            del sys.modules[name]
    neighbours = {found.name for found in pkgutil.iter_modules([str(folder)])}
    namesakes = {n: sys.modules.pop(n) for n in _users_modules() if n.split(".")[0] in neighbours}
    known, bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.modules[module.__name__] = module
    # Bytecode is told from its source by size and second alone, which a quick edit may keep.
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    try:
        with blaming(path):
            exec(compile(source, str(path), "exec"), module.__dict__)
    finally:
        sys.path.remove(str(folder))
        sys.dont_write_bytecode = bytecode
        brought = {name: file for name, file in _users_modules().items() if name not in known}
        _brought.update({name: sys.modules[name] for name in brought})
        sys.modules.update(namesakes)
    return module, code_hash({path.resolve(), *brought.values()})


def _users_modules() -> dict[str, Path]:
    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__") or ""
        ours = name.split(".")[0] in ("__main__", "hiergen", "fairseq", "fairseq_cli")
        installed = "-packages/" in file or file.startswith(STANDARD_LIBRARY)
        if file.endswith(".py") and not (ours or installed) and Path(file).is_file():
            found[name] = Path(file).resolve()
    return found
