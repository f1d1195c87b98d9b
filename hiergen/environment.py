"""What is installed, and on what hardware. Nothing here imports torch or fairseq."""

import gc
import os
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata, util
from pathlib import Path

from hiergen import __version__
from hiergen.errors import InputError

BUNDLED_FAIRSEQ_VERSION = "0.12.2+hiergen"


def version_of(package: str) -> str | None:
    """Return a package's installed version, or None if it is not installed."""
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def fairseq_is_bundled() -> bool:
    """Say whether hiergen was installed with its own patched fairseq, whose commands it then has."""
    try:
        commands = metadata.distribution("hiergen").entry_points.names
    except metadata.PackageNotFoundError:
        return False
    return "fairseq-train" in commands


@cache
def fairseq_problem() -> str | None:
    """Say why fairseq cannot be used here and how to mend that, or return None if it can be."""
    if not util.find_spec("torch") or not util.find_spec("fairseq"):
        return (
            "this needs torch and fairseq, which this installation of hiergen lacks. Install it again "
            "without HIERGEN_SCORE_ONLY and HIERGEN_SKIP_FAIRSEQ; `generate` and `import` can do "
            "without them if given --no-binaries"
        )
    if not fairseq_is_bundled():
        return None
    clashing = [package.name for package in metadata.distributions() if _is_other_fairseq(package)]
    if not clashing:
        return None
    name = min(clashing)
    return (
        f"the package {name} shares this environment, and its files clash with the "
        f"fairseq inside hiergen. Run `pip uninstall {name} hiergen` and install "
        "hiergen again, with HIERGEN_SKIP_FAIRSEQ=1 if you would rather keep your own fairseq"
    )


def _is_other_fairseq(package: metadata.Distribution) -> bool:
    """Say whether this is fairseq, or a fork that installs a `fairseq` folder under another name."""
    name = (package.name or "").lower()
    if name == "hiergen":
        return False
    top_level_folders = (package.read_text("top_level.txt") or "").split()
    return name == "fairseq" or "fairseq" in top_level_folders


def require_fairseq() -> None:
    """Raise an InputError unless torch and fairseq can be used."""
    problem = fairseq_problem()
    if problem:
        raise InputError(problem)


@cache
def versions() -> dict[str, str | None]:
    """Return the versions that a result records. A package that is not installed has None."""
    return {
        "hiergen": __version__,
        "python": platform.python_version(),
        "fairseq": BUNDLED_FAIRSEQ_VERSION if fairseq_is_bundled() else version_of("fairseq"),
        "torch": version_of("torch"),
        "nltk": version_of("nltk"),
        "sacrebleu": version_of("sacrebleu"),
    }


def cores() -> int:
    """Return the number of cores that this process may use, which a cluster may have limited."""
    if hasattr(os, "sched_getaffinity"):  # macOS lacks it
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def _cpu_info() -> str:
    """Return Linux's description of the processor, or nothing on another system."""
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def cpu_name() -> str:
    """Return the processor's model name or, where that is not known, its family."""
    match = re.search(r"model name\s*: (.*)", _cpu_info())
    if match:
        return match[1]
    return platform.processor() or platform.machine()


def cpu_features() -> list[str]:
    """List what code compiled here may rely on: the processor, its instructions and the C library."""
    match = re.search(r"(?:flags|Features)\s*: (.*)", _cpu_info())  # as x86 and ARM name them
    instruction_sets = match[1].split() if match else []
    return [cpu_name(), *platform.libc_ver(), *instruction_sets]


def cpu_has_bf16() -> bool:
    """Say whether the processor has instructions for bfloat16 arithmetic."""
    return bool(re.search(r"\b(avx512_bf16|amx_bf16)\b", _cpu_info()))


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Turn off Python's search for reference cycles within the block.

    Millions of small trees make no cycles, and searching them for some doubles the time.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
