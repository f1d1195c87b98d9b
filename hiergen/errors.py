"""The two ways in which hiergen fails on purpose, and ways to word their messages."""

import difflib
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """Bad input. The message names the file, the line and the cause; the command exits with 2."""

    def __init__(self, cause: str, file: Path | str | None = None, line: int | None = None) -> None:
        if file and line:
            message = f"{file}:{line}: {cause}"
        elif file:
            message = f"{file}: {cause}"
        else:
            message = cause
        super().__init__(message)


class RunError(RuntimeError):
    """Training or decoding failed on good input; the command exits with 1."""


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """Return ' (did you mean "X"?)' for the known name most like this one, or "" if none is close."""
    closest = difflib.get_close_matches(name, sorted(known), n=1, cutoff=0.5)
    if not closest:
        return ""
    return f' (did you mean "{closest[0]}"?)'


def require_choice(what: str, name: str, known: Iterable[str]) -> None:
    """Refuse a name that is not among the known ones. `what` is its kind, such as "format"."""
    choices = list(known)
    if name in choices:
        return
    listed = ", ".join(choices) or "none"
    raise InputError(f'unknown {what} "{name}"{did_you_mean(name, choices)}. Known: {listed}')


@contextmanager
def blaming(code: Path) -> Iterator[None]:
    """Turn any exception in the block into an InputError that points into the user's code.

    `code` is the user's module, or folder of modules.
    """
    try:
        yield
    except SyntaxError as error:
        raise InputError(f"SyntaxError: {error.msg}", error.filename, error.lineno) from None
    except Exception as error:
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        file, line = _last_line_reached(code, error)
        raise InputError(cause, file, line) from error


def _last_line_reached(code: Path, error: Exception) -> tuple[Path | str, int | None]:
    """Return the innermost file and line of the traceback within `code`, or else `code` itself."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if Path(frame.filename).is_relative_to(code):
            return frame.filename, frame.lineno
    return code, None
