"""Compile the kernels in cpp/ for this processor, once, and call them.

They are built at first use and not at installation, since the nodes of a cluster differ from the
machine that installs. Without a compiler, torch's own operations do the same work more slowly.
"""

import ctypes
import logging
import os
import struct
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from hiergen import environment, files

SOURCES = Path(__file__).with_name("cpp")
FLAGS = "-O3 -march=native -std=c++17 -ffp-contract=fast -fno-math-errno -shared -fPIC".split()
WIDTH_STEP = 32  # floats: two of the widest vectors
SMALL = 2**15  # numbers in a batch's states


@cache
def library() -> ctypes.CDLL | None:
    if os.environ.get("HIERGEN_NO_KERNELS", "0") not in ("", "0"):
        return None
    made_of = [FLAGS, environment.cpu_features(), *map(files.digest, sorted(SOURCES.iterdir()))]
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    built = home / "hiergen" / f"kernels-{files.fingerprint(made_of)}.so"
    try:
        if not built.exists():
            with files.whole_file(built) as scratch:
                command = ["c++", *FLAGS, *map(str, SOURCES.glob("*.cpp")), "-o", str(scratch)]
                subprocess.run(command, check=True, capture_output=True)
        return ctypes.CDLL(str(built))
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error if isinstance(error, OSError) else "c++ failed"
        logging.getLogger(__name__).warning("training is slower without its kernels (%s)", cause)
        return None


def takes(tensor: Tensor, *widths: int, size: int = 0) -> bool:
    """The kernels use one thread, so with several they leave large batches to torch."""
    fits = tensor.is_cpu and tensor.dtype == torch.get_default_dtype() == torch.float32
    shared_out = torch.get_num_threads() > 2 and (size or tensor.numel()) > SMALL
    odd = any(width % WIDTH_STEP for width in widths)
    return fits and not (shared_out or odd) and tensor.numel() > 0 and library() is not None


def packed(fields: Iterable[Any]) -> bytes:
    """Integers, tensors and None as a struct, whose fields are all of eight bytes."""
    values = [0 if f is None else f if type(f) in (int, bool) else f.data_ptr() for f in fields]
    return struct.pack(f"{len(values)}q", *values)


def mixed() -> bool:
    """Whether products are now to be taken in bf16."""
    return torch.is_autocast_enabled("cpu")


def can_mix() -> bool:
    """Whether the kernels take the products as `mixed` asks; for bf16 they need AVX-512's."""
    return not mixed() or bool(getattr(library(), "use_bf16", lambda _: False)(1))


def call(kernel: str, fields: bytes, bf16: bool = False) -> int:
    compiled: Any = library()
    compiled.use_bf16(bf16)
    function = getattr(compiled, kernel)
    function.restype = ctypes.c_long
    return function(fields)


def whole_vectors(count: int) -> int:
    return -(-count // 16) * 16
