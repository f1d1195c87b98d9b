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
    "attention": "inside.attention",
    "new_model": "models.scaffold",
    "doctor": "doctor",
    "sweep": "sweep.driver",
    "report": "report.page",
    "results": "report.objects",
    "figures": "report.objects",
}
__all__ = [
    "InputError",
    "Language",
    "RunError",
    "Task",
    "attention",
    "audit",
    "doctor",
    "evaluate",
    "export",
    "figures",
    "generate",
    "import_data",
    "load",
    "load_task",
    "new_model",
    "new_task",
    "predict",
    "report",
    "results",
    "run",
    "score",
    "show",
    "sweep",
    "tasks",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hiergen' has no attribute {name!r}")
    return getattr(importlib.import_module(f"hiergen.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


class _Package(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # Importing the subpackage hiergen.run would otherwise hide the function hiergen.run.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
