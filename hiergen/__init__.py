"""Does a sequence model learn the hierarchical rule or the linear one? See docs/python.md.

Each name is imported when first used, so that `import hiergen` costs nothing.
"""

import importlib
import sys
from types import ModuleType
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "RunError": "errors",
    "Language": "grammars",
    "Task": "grammars",
    "load_task": "grammars",
    "new_task": "grammars.scaffold",
    "tasks": "preprocess.overview",
    "show": "preprocess.overview",
    "generate": "preprocess.generate",
    "import_data": "preprocess.importing",
    "audit": "preprocess.auditing",
    "score": "eval.score",
    "run": "run.running",
    "evaluate": "run.evaluation",
    "export": "eval.prompting.export",
    "load": "models.loading",
    "predict": "models.loading",
    "surprisal": "surprisal.words",
    "attention": "inside.attention",
    "inspect": "inside.inspection",
    "new_model": "models.scaffold",
    "doctor": "doctor",
    "archs": "architectures",
    "sweep": "sweep.driver",
    "report": "report.writing",
    "results": "report.objects",
    "figures": "report.objects",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    """Import a public name from the module that defines it."""
    if name not in _HOMES:
        raise AttributeError(f"module 'hiergen' has no attribute {name!r}")
    module = importlib.import_module(f"hiergen.{_HOMES[name]}")
    return getattr(module, name)


def __dir__() -> list[str]:
    """List the public names, whether or not they have been imported yet."""
    return [*__all__, "__version__"]


class _Package(ModuleType):
    """This package, with its functions protected from submodules of the same name.

    Python sets each submodule that it imports as an attribute of the package. The subpackage
    `hiergen.run` would then hide the function `hiergen.run`.
    """

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _HOMES and isinstance(value, ModuleType):
            return
        super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
