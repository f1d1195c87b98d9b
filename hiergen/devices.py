"""Choose the device on which a model runs, and the number of threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from hiergen.environment import cpu_name
from hiergen.errors import InputError, RunError


def device_for(requested: str) -> str:
    """Turn the value of --device into "cpu" or "cuda". "auto" takes a GPU if there is one."""
    if requested == "cpu":
        return "cpu"
    if torch.cuda.is_available():
        return "cuda"
    if requested == "cuda":
        raise InputError("--device cuda: torch finds no GPU")
    return "cpu"


def gpu_count() -> int:
    """Count the GPUs that torch can use."""
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def device_name(device: str) -> str:
    """Return the model name of the processor or of the GPU, for a result to record."""
    if device == "cpu":
        return cpu_name()
    return torch.cuda.get_device_name()


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Let torch use so many threads within the block, and turn a full GPU into a RunError.

    With None, the number of threads stays as it is.
    """
    threads_before = torch.get_num_threads()
    torch.set_num_threads(threads or threads_before)
    try:
        yield
    except torch.OutOfMemoryError:
        raise RunError(
            "the GPU is out of memory; lower --batch-size, or use --precision bf16"
        ) from None
    finally:
        torch.set_num_threads(threads_before)
