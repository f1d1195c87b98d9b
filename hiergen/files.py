"""Read text however it was saved; write files and folders whole or not at all."""

import hashlib
import json
import re
import shutil
import tempfile
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from charset_normalizer import from_bytes

from hiergen.errors import InputError
from hiergen.limits import MAX_FILE_BYTES

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
BYTE_ORDER_MARK = "\ufeff"
TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# Our scratch files and locks, and the file that macOS leaves in a folder that it has shown.
TEMPORARY_NAME = re.compile(r"(^|/)(\.[^/]*\.partial(/|$)|\.hiergen-lock$|\.DS_Store$)")


def read_text(path: Path) -> str:
    """Return the file's text, with composed accents, plain newlines and no terminal colours."""
    text = _decode(_read_bytes(path), path)
    text = text.replace(BYTE_ORDER_MARK, "")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        cause = "is not a text file: it holds a NUL byte. If it is UTF-16, save it as UTF-8"
        raise InputError(cause, path, line)
    return unicodedata.normalize("NFC", TERMINAL_COLOUR.sub("", text))


def _read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"is larger than the limit of {MAX_FILE_BYTES >> 30} GB", path)
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None


def _decode(content: bytes, path: Path) -> str:
    """Decode by the byte-order mark, or else as UTF-8, or else as Windows-1252."""
    # The library is given no sample of the text to judge, so it takes the first encoding in which
    # all of the bytes are valid. Judged as prose, "→" looks tidier as three letters of Windows-1252.
    decoded = from_bytes(
        content, cp_isolation=ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if decoded is None:
        raise InputError("is not UTF-8, UTF-16 or Windows-1252 text; save it as UTF-8", path)
    return str(decoded)


def read_lines(path: Path) -> list[str]:
    """Return every line of the file, empty ones too. Only a newline ends a line."""
    text = read_text(path)
    if not text:
        return []
    return text.removesuffix("\n").split("\n")


def digest(path: Path) -> str:
    """Return the SHA-256 hash of the file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def code_hash(sources: Iterable[Path]) -> str:
    """Return a hash of source files that does not depend on their folder or their line ends."""
    return fingerprint([read_text(path) for path in sorted(sources)])


def fingerprint(value: object, length: int = 12) -> str:
    """Return a short, stable hash of anything that JSON can hold."""
    text = json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path to write to, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name is random because machines that share a disk can have the same process ids.
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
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
    """Write the text as UTF-8, whole or not at all."""
    with whole_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def write_lines(path: Path, lines: Iterable[str]) -> None:
    """Write the lines, each with a newline after it."""
    write_text(path, "".join(f"{line}\n" for line in lines))


def write_json(path: Path, record: object) -> None:
    """Write the record as indented JSON."""
    write_text(path, json.dumps(record, indent=2, ensure_ascii=False) + "\n")


def refuse_existing(path: Path, overwrite: bool) -> None:
    """Raise an InputError unless the name is free, or is a plain file that may be overwritten."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise InputError("is a folder, a link or a device; choose another name", path)
    if path.exists() and not overwrite:
        raise InputError("already exists; choose another name, or pass --overwrite", path)


def _entries(folder: Path) -> dict[str, Path]:
    """Return everything below a folder but temporary files, sorted by its relative name."""
    if folder.exists() and not folder.is_dir():
        raise InputError("is a file, not a folder", folder)
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    return {name: paths[name] for name in sorted(paths) if not TEMPORARY_NAME.search(name)}


def contents(folder: Path) -> list[str]:
    """Return the relative names of the files below a folder."""
    return [name for name, path in _entries(folder).items() if not path.is_dir()]


def foreign(folder: Path, is_ours: Callable[[str], object]) -> list[str]:
    """Return the names of what clearing a folder would destroy, and hiergen did not write.

    `is_ours` is asked about each file's name, and each empty folder's name with a final slash.
    A link is always foreign, since hiergen never writes one.
    """
    entries = _entries(folder)
    folders_with_entries = {path.parent for path in entries.values()}

    def is_foreign(name: str, path: Path) -> bool:
        if path.is_symlink():
            return True
        if path in folders_with_entries:
            return False
        return not is_ours(f"{name}/" if path.is_dir() else name)

    return [name for name, path in entries.items() if is_foreign(name, path)]


@contextmanager
def locked(folder: Path, wait: bool = False) -> Iterator[None]:
    """Keep other hiergen processes out of a folder. If one is there, wait for it or refuse."""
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
    """Yield a scratch folder to fill, which replaces `path` if the block succeeds.

    The caller must have checked that everything in `path` may be deleted.
    """
    path = path.resolve()
    if path == Path.cwd():
        raise InputError("is the current folder; name a folder inside it", path)
    staging = path.with_name(f".{path.name}.partial")
    new = staging / "new"
    old = staging / "old"
    with locked(staging):
        # A process that was killed may have left these behind.
        shutil.rmtree(new, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)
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
    """Yield a temporary folder, which is deleted after the block."""
    with tempfile.TemporaryDirectory(prefix="hiergen-") as folder:
        yield Path(folder)
