"""Run jobs on this machine: one single-threaded process a core or GPU, kept warm between jobs."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import TypeVar

from hiergen.environment import cores

GRACE_SECONDS = 2
Job = TypeVar("Job", bound=Callable[[], str | None])


class Workers:
    """A pool that, unlike the standard library's, outlives a worker that is killed."""

    def __init__(self, count: int | None) -> None:
        from hiergen.fairseq_plugins.training.job import gpu_count

        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        gpus = (visible.split(",") if visible else [str(n) for n in range(64)])[: gpu_count()]
        count = count or len(gpus) or cores()
        self.gpus = [gpus[slot % len(gpus)] if gpus else None for slot in range(count)]
        self.started: dict[int, tuple[multiprocessing.process.BaseProcess, Connection]] = {}

    def each(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, str | None]]:
        """Each job as it ends, with what went wrong, if anything."""
        waiting, busy = list(reversed(jobs)), dict[int, Job]()
        while waiting or busy:
            for slot in range(len(self.gpus)):
                if waiting and slot not in busy:
                    busy[slot] = waiting.pop()
                    self._connection(slot).send(busy[slot])
            ready = wait([self.started[slot][1] for slot in busy])
            for slot in [slot for slot in busy if self.started[slot][1] in ready]:
                process, connection = self.started[slot]
                try:
                    failure = connection.recv()
                except (EOFError, ConnectionError):
                    process.join()
                    failure = f"the worker died with exit status {process.exitcode}; was it out of memory?"
                yield busy.pop(slot), failure

    def _connection(self, slot: int) -> Connection:
        if slot not in self.started or not self.started[slot][0].is_alive():
            context = multiprocessing.get_context("spawn")
            ours, theirs = context.Pipe()
            process = context.Process(target=_serve, args=(theirs, self.gpus[slot]))
            process.start()
            theirs.close()
            self.started[slot] = process, ours
        return self.started[slot][1]

    def close(self) -> None:
        for process, connection in self.started.values():
            connection.close()  # an idle worker then ends by itself
            process.join(GRACE_SECONDS)
            process.kill()  # safe at any moment: every file is written whole or not at all
            process.join()


def _serve(connection: Connection, gpu: str | None) -> None:
    def die_with_the_sweep() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=die_with_the_sweep, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the sweep's to handle
    os.dup2(2, 1)  # stdout is for the sweep's own result
    logging.getLogger("hiergen").addHandler(logging.StreamHandler())
    logging.getLogger("hiergen.options").setLevel(logging.ERROR)  # the sweep has said it once
    os.environ["OMP_NUM_THREADS"] = "1"
    if gpu is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpu
    with suppress(EOFError, BrokenPipeError):
        while True:
            connection.send(connection.recv()())
