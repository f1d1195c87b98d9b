"""The two ways in which hiergen fails on purpose."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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


@contextmanager
def blaming(code: Path) -> Iterator[None]:
    """Turn a fault in a user's module, or folder of modules, into a message with its line."""
    try:
        yield
    except SyntaxError as error:
        raise InputError(f"SyntaxError: {error.msg}", error.filename, error.lineno) from None
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [(f.filename, f.lineno) for f in frames if Path(f.filename).is_relative_to(code)]
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(cause, *(own[-1] if own else (code, None))) from error
