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

from hiergen.errors import InputError


def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def fairseq_is_bundled() -> bool:
    try:
        scripts = metadata.distribution("hiergen").entry_points.names
    except metadata.PackageNotFoundError:
        return False
    return "fairseq-train" in scripts


@cache
def fairseq_problem() -> str | None:
    if not (util.find_spec("torch") and util.find_spec("fairseq")):
        return (
            "this needs torch and fairseq, which this installation of hiergen lacks. Install it again "
            "without HIERGEN_SCORE_ONLY and HIERGEN_SKIP_FAIRSEQ; `generate` and `import` can do "
            "without them if given --no-binaries"
        )
    if fairseq_is_bundled():
        others = {d.name for d in metadata.distributions() if _ships_fairseq(d)}
        if others:
            return (
                f"the package {min(others)} shares this environment, and its files clash with the "
                f"fairseq inside hiergen. Run `pip uninstall {min(others)} hiergen` and install "
                "hiergen again, with HIERGEN_SKIP_FAIRSEQ=1 if you would rather keep your own fairseq"
            )
    return None


def _ships_fairseq(distribution: metadata.Distribution) -> bool:
    name = (distribution.name or "").lower()
    packages = (distribution.read_text("top_level.txt") or "").split()
    return name != "hiergen" and (name == "fairseq" or "fairseq" in packages)


def require_fairseq() -> None:
    if problem := fairseq_problem():
        raise InputError(problem)


@cache
def versions() -> dict[str, str | None]:
    from hiergen import __version__

    fairseq = "0.12.2+hiergen" if fairseq_is_bundled() else version_of("fairseq")
    others = {name: version_of(name) for name in ("torch", "nltk", "sacrebleu")}
    return {
        "hiergen": __version__,
        "python": platform.python_version(),
        "fairseq": fairseq,
        **others,
    }


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def cpu_name() -> str:
    named = re.search(r"model name\s*: (.*)", _cpu_info())
    return named[1] if named else platform.processor() or platform.machine()


def cpu_features() -> list[str]:
    """All that code compiled for this processor may rely on."""
    listed = re.search(r"(?:flags|Features)\s*: (.*)", _cpu_info())
    return [cpu_name(), *platform.libc_ver(), *(listed[1].split() if listed else [])]


def cpu_has_bf16() -> bool:
    return bool(re.search(r"\b(avx512_bf16|amx_bf16)\b", _cpu_info()))


@contextmanager
def without_cycle_collection() -> Iterator[None]:
    """Millions of small trees make no cycles, and searching them for some doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
