"""Where a model is asked, and with how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hiergen.environment import cpu_name
from hiergen.errors import InputError, RunError


def device_for(asked: str) -> str:
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: torch finds no GPU")
    return "cuda" if asked != "cpu" and torch.cuda.is_available() else "cpu"


def device_name(device: str) -> str:
    return cpu_name() if device == "cpu" else torch.cuda.get_device_name()


@contextmanager
def working(threads: int | None) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        yield
    except torch.OutOfMemoryError:
        raise RunError(
            "the GPU is out of memory; lower --batch-size, or use --precision bf16"
        ) from None
    finally:
        torch.set_num_threads(before)
