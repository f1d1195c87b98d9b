"""The two ways in which hiergen fails on purpose."""

import difflib
from collections.abc import Iterable
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the file, the line and the cause; the command exits with 2."""

    def __init__(self, cause: str, file: Path | str | None = None, line: int | None = None) -> None:
        place = f"{file}:{line}" if line else file
        super().__init__(f"{place}: {cause}" if file else cause)


class RunError(RuntimeError):
    """Training or decoding failed on good input; the command exits with 1."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, sorted(known), n=1, cutoff=0.5)
    return f' (did you mean "{close[0]}"?)' if close else ""


def require_choice(what: str, name: str, known: Iterable[str]) -> None:
    choices = list(known)
    if name not in choices:
        listed = ", ".join(choices) or "none"
        raise InputError(f'unknown {what} "{name}"{did_you_mean(name, choices)}. Known: {listed}')
