"""Read text however it was saved; write files and folders whole or not at all."""

import hashlib
import json
import os
import re
import shutil
import tempfile
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from charset_normalizer import from_bytes

from hiergen.errors import InputError
from hiergen.limits import MAX_FILE_BYTES

TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
UNMARKED = ["utf_16_le", "utf_16_be"]  # any even number of bytes would pass for these


def read_text(path: Path) -> str:
    """The file's text, with composed accents and plain newlines."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"is larger than the limit of {MAX_FILE_BYTES >> 30} GB", path)
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
    wide = b"\0" in raw
    # Grammars and tables are messier than the prose for which the default threshold is set.
    readings = from_bytes(raw, cp_isolation=ENCODINGS + UNMARKED * wide, threshold=10)
    # They come best first, but "→" or "−" in UTF-8 can look tidier as three letters of Windows-1252.
    decoded = min(readings, key=lambda reading: wide or reading.encoding != "utf_8", default=None)
    if decoded is None:
        raise InputError("is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8", path)
    text = str(decoded).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError("is not a text file: it holds a NUL byte", path, line)
    return unicodedata.normalize("NFC", TERMINAL_COLOUR.sub("", text))


def read_lines(path: Path) -> list[str]:
    """Every line, empty ones too. Only a newline ends a line."""
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_hash(sources: Iterable[Path]) -> str:
    """The same wherever the files lie, and however their lines end."""
    return fingerprint([read_text(path) for path in sorted(sources)])


def fingerprint(value: object, length: int = 12) -> str:
    """A short stable hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A scratch path that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        # A full disk names no file, and the scratch name means nothing to the user.
        if error.strerror and error.filename in (None, str(scratch)):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_text(path, "".join(f"{line}\n" for line in lines))


def write_json(path: Path, record: object) -> None:
    write_text(path, json.dumps(record, indent=2, ensure_ascii=False) + "\n")


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise InputError("is a folder, a link or a device; choose another name", path)
    if path.exists() and not overwrite:
        raise InputError("already exists; choose another name, or pass --overwrite", path)


def _entries(folder: Path) -> dict[str, Path]:
    """All below a folder, less our locks and scratch files and a file browser's own."""
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, not a folder", folder)
    named = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    litter = re.compile(r"(^|/)(\.[^/]*\.partial(/|$)|\.hiergen-lock$|\.DS_Store$)")
    return {name: named[name] for name in sorted(named) if not litter.search(name)}


def contents(folder: Path) -> list[str]:
    """The files below a folder."""
    return [name for name, path in _entries(folder).items() if not path.is_dir()]


def foreign(folder: Path, is_ours: Callable[[str], object]) -> list[str]:
    """What clearing a folder would destroy that we did not write. We never write a link.

    `is_ours` gets the name of each file, and that of each empty folder with a final slash.
    """
    entries = _entries(folder)
    filled = {path.parent for path in entries.values()}
    return [
        name
        for name, path in entries.items()
        if path.is_symlink() or not (path in filled or is_ours(name + "/" * path.is_dir()))
    ]


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Keep other hiergen processes out of a folder."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".hiergen-lock")
    try:
        lock.acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise InputError("is in use by another hiergen process", folder) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def whole_folder(path: Path) -> Iterator[Path]:
    """A scratch folder that replaces `path` if the block succeeds.

    The caller has made sure that `path` holds nothing that may not go.
    """
    path = path.resolve()
    if path == Path.cwd():
        raise InputError("is the current folder; name a folder inside it", path)
    staging = path.with_name(f".{path.name}.partial")
    with locked(staging):
        new, old = staging / "new", staging / "old"
        for left_by_a_kill in (new, old):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        try:
            new.mkdir()
            yield new
            if path.exists():
                path.rename(old)
            new.rename(path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="hiergen-") as folder:
        yield Path(folder)
