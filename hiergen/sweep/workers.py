"""Run jobs on this machine: one single-threaded process a core or GPU, kept warm between jobs."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import TypeVar

from hiergen.environment import cores
from hiergen.startup import import_nltk_alone

GRACE_SECONDS = 2
Job = TypeVar("Job", bound=Callable[[], str | None])


class Workers:
    """A pool that, unlike the standard library's, outlives a worker that is killed."""

    def __init__(self, count: int | None) -> None:
        gpus = _visible_gpus()
        count = count or len(gpus) or cores()
        # Each worker has a slot, and keeps that slot's GPU even after it dies and is replaced.
        self.gpus = [gpus[slot % len(gpus)] if gpus else None for slot in range(count)]
        self.started: dict[int, tuple[multiprocessing.process.BaseProcess, Connection]] = {}

    def each(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, str | None]]:
        """Yield each job as it ends, with what went wrong, if anything."""
        waiting = deque(jobs)
        busy: dict[int, Job] = {}
        while waiting or busy:
            for slot in range(len(self.gpus)):
                if waiting and slot not in busy:
                    busy[slot] = waiting.popleft()
                    self._connection(slot).send(busy[slot])
            connections = {slot: self.started[slot][1] for slot in busy}
            ready = wait(list(connections.values()))
            for slot, connection in connections.items():
                if connection in ready:
                    yield busy.pop(slot), self._answer(slot)

    def _answer(self, slot: int) -> str | None:
        process, connection = self.started[slot]
        try:
            return connection.recv()
        except (EOFError, ConnectionError):
            process.join()
            return f"the worker died with exit status {process.exitcode}; was it out of memory?"

    def _connection(self, slot: int) -> Connection:
        """Return the pipe to a slot's worker, which is started if it is not running."""
        if slot not in self.started or not self.started[slot][0].is_alive():
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self.gpus[slot]))
            process.start()
            theirs.close()
            self.started[slot] = process, ours
        return self.started[slot][1]

    def close(self) -> None:
        """End every worker."""
        for process, connection in self.started.values():
            connection.close()  # an idle worker then ends by itself
            process.join(GRACE_SECONDS)
            process.kill()  # safe at any moment: every file is written whole or not at all
            process.join()


def _visible_gpus() -> list[str]:
    """List the GPUs that torch can use, as CUDA_VISIBLE_DEVICES names them."""
    from hiergen.devices import gpu_count

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible:
        return visible.split(",")[: gpu_count()]
    return [str(number) for number in range(gpu_count())]


def _serve(connection: Connection, gpu: str | None) -> None:
    """Be a worker: do each job that arrives, and send back its answer."""

    def die_with_the_sweep() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=die_with_the_sweep, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the sweep's to handle
    os.dup2(2, 1)  # stdout is for the sweep's own result
    logging.getLogger("hiergen").addHandler(logging.StreamHandler())
    os.environ["OMP_NUM_THREADS"] = "1"
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    import_nltk_alone()
    with suppress(EOFError, BrokenPipeError):
        while True:
            job = connection.recv()
            connection.send(job())
