"""Compile the kernels in cpp/ for this processor, once, and call them.

They are built at first use and not at installation, since the nodes of a cluster differ from the
machine that installs. Without a compiler, torch's own operations do the same work more slowly.
"""

import ctypes
import hashlib
import logging
import math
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

log = logging.getLogger(__name__)

SOURCES = Path(__file__).with_name("cpp")
FLAGS = "-O3 -march=native -std=c++17 -ffp-contract=fast -fno-math-errno -shared -fPIC".split()
HASH_BYTES = hashlib.sha256().digest_size
VECTOR_FLOATS = 16  # in the widest vector of any processor
WIDTH_STEP = 2 * VECTOR_FLOATS  # the kernels take only widths that are multiples of this
LARGE_BATCH = 2**15  # numbers in a batch's states


@cache
def library() -> ctypes.CDLL | None:
    """Return the kernels, compiling them if need be. None if they fail or are switched off."""
    if os.environ.get("HIERGEN_NO_KERNELS", "0") not in ("", "0"):
        return None
    path = _library_path()
    try:
        if not _is_whole(path):
            _compile(path)
        return ctypes.CDLL(str(path))
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error if isinstance(error, OSError) else "c++ failed"
        log.warning("training is slower without its kernels (%s)", cause)
        return None


def _library_path() -> Path:
    """Return the file in the user's cache for these sources, these flags and this processor."""
    source_digests = [files.digest(source) for source in sorted(SOURCES.iterdir())]
    build_hash = files.fingerprint([FLAGS, environment.cpu_features(), *source_digests])
    cache_folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache_folder / "hiergen" / f"kernels-{build_hash}.so"


def is_damaged() -> bool:
    """Whether the cache has a library that is not as it was built. `library` builds it again."""
    path = _library_path()
    return path.exists() and not _is_whole(path)


def _is_whole(path: Path) -> bool:
    """Whether the file ends in the hash of the rest. Loading a damaged one can kill the process."""
    if not path.is_file():
        return False
    content = path.read_bytes()
    return hashlib.sha256(content[:-HASH_BYTES]).digest() == content[-HASH_BYTES:]


def _compile(path: Path) -> None:
    sources = [str(source) for source in SOURCES.glob("*.cpp")]
    with files.whole_file(path) as scratch:
        command = ["c++", *FLAGS, *sources, "-o", str(scratch)]
        subprocess.run(command, check=True, capture_output=True)
        built = scratch.read_bytes()
        scratch.write_bytes(built + hashlib.sha256(built).digest())  # the loader ignores a tail


def takes(tensor: Tensor, *widths: int, batch_numbers: int = 0) -> bool:
    """Whether the kernels should run on this tensor, in a layer with these widths.

    `batch_numbers` is the size of the batch's states, if the tensor is not those states.
    """
    is_fp32 = tensor.dtype == torch.get_default_dtype() == torch.float32
    if not (tensor.is_cpu and is_fp32) or tensor.numel() == 0:
        return False
    if any(width % WIDTH_STEP for width in widths):
        return False
    # The kernels use one thread, so with several they leave large batches to torch.
    if torch.get_num_threads() > 2 and (batch_numbers or tensor.numel()) > LARGE_BATCH:
        return False
    return library() is not None


def pack(fields: Iterable[Any]) -> bytes:
    """Return a C struct with eight bytes to a field. A tensor is a pointer, and None is null."""
    values = []
    for field in fields:
        if field is None:
            values.append(0)
        elif isinstance(field, int):
            values.append(field)
        else:
            values.append(field.data_ptr())
    return struct.pack(f"{len(values)}q", *values)


def wants_bf16() -> bool:
    """Whether products are now to be taken in bf16, as they are under --mixed-bf16."""
    return torch.is_autocast_enabled("cpu")


def supports_precision() -> bool:
    """Whether the kernels can take products in the precision now wanted. bf16 needs AVX-512's."""
    if not wants_bf16():
        return True
    kernels = library()
    return kernels is not None and bool(kernels.use_bf16(True))


def call(kernel: str, fields: bytes, bf16: bool = False) -> int:
    """Call a kernel by its name, with a packed struct as its one argument."""
    kernels: Any = library()
    kernels.use_bf16(bf16)
    function = getattr(kernels, kernel)
    function.restype = ctypes.c_long
    return function(fields)


def whole_vectors(floats: int) -> int:
    """Round a number of floats up to fill whole vectors, as its namesake in cpp/vectors.h does."""
    return math.ceil(floats / VECTOR_FLOATS) * VECTOR_FLOATS
