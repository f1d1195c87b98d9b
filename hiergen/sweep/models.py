"""Spell out the "models" of an experiment file: each checkpoint of a pattern, and each revision."""

import glob
import re
from pathlib import Path
from typing import Any

from hiergen.errors import InputError
from hiergen.options.evaluation import HUB, split_revision


def expanded_models(models: list[str], revisions: list[Any], folder: Path) -> list[str]:
    """Return a name for each model. Paths are relative to `folder`.

    The `revisions` go to each model on the hub that names none of its own.
    """
    if any(type(revision) is not str or not revision for revision in revisions):
        raise InputError('"revisions" must be a list of names')
    on_hub = [model for model in models if _is_on_hub(model, folder)]
    without_revision = [
        name for name in on_hub if split_revision(name.removeprefix(HUB))[1] is None
    ]
    if revisions and not without_revision:
        raise InputError('"revisions" is for "models" on the hub that have no @REVISION')

    expanded = []
    for model in models:
        if revisions and model in without_revision:
            expanded += [f"{model}@{revision}" for revision in revisions]
        elif "*" in model and model not in on_hub:
            expanded += _matching(model, folder)
        else:
            expanded.append(model)
    return expanded


def _is_on_hub(model: str, folder: Path) -> bool:
    path = folder / Path(model.removeprefix(HUB)).expanduser()
    return model.startswith(HUB) and "*" not in model and not path.is_dir()


def _matching(model: str, folder: Path) -> list[str]:
    """Return the paths that match a pattern, with checkpoint_50 before checkpoint_100."""
    prefix = HUB if model.startswith(HUB) else ""
    pattern = str(Path(model.removeprefix(HUB)).expanduser())
    # Only * is special, since a folder's name may well have brackets. Path.glob takes no
    # absolute pattern.
    paths = glob.glob("*".join(map(glob.escape, pattern.split("*"))), root_dir=folder)  # noqa: PTH207
    if not paths:
        raise InputError(f'"{model}" matches no file')
    return [prefix + path for path in sorted(paths, key=_with_numbers_padded)]


def _with_numbers_padded(path: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path)
