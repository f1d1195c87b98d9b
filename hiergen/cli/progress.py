"""Progress on standard error: a bar on a terminal, and a line now and then elsewhere.

Work reports its progress by calling `progress(description, done, total)`. A call with `done` at 0
begins a new stage, and `total` is None where the size of a stage is not known.
"""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, int, int | None], None]

SECONDS_BETWEEN_LINES = 20
SECONDS_IN_A_DAY = 86_400


@contextmanager
def showing_progress(time_left: bool = False) -> Iterator[Progress]:
    """Yield a function that shows progress. With `time_left`, it also estimates the time to go."""
    if sys.stderr.isatty():
        with _progress_bar(time_left) as progress:
            yield progress
    else:
        yield _ProgressLines(time_left)


@contextmanager
def _progress_bar(time_left: bool) -> Iterator[Progress]:
    """Yield a function that moves a bar, which shows one stage at a time and vanishes at the end."""
    import rich.console
    import rich.progress

    columns = [
        rich.progress.SpinnerColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
    ]
    if time_left:
        columns += [rich.progress.TextColumn("left:"), rich.progress.TimeRemainingColumn()]
    bar = rich.progress.Progress(
        *columns,
        console=rich.console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=SECONDS_IN_A_DAY,  # one step of a sweep is a whole run
    )

    def move_bar(description: str, done: int, total: int | None) -> None:
        if done == 0 or not bar.task_ids:
            for finished_stage in bar.task_ids:
                bar.remove_task(finished_stage)
            bar.add_task(description, total=total)
        bar.update(bar.task_ids[0], description=description, completed=done)

    with bar:
        yield move_bar


class _ProgressLines:
    """Prints a line when a stage begins, and then now and again; with `time_left`, at each step."""

    def __init__(self, time_left: bool) -> None:
        self.time_left = time_left
        self.stage_began = time.monotonic()
        self.last_printed = self.stage_began

    def __call__(self, description: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if done == 0:
            self.stage_began = now
        if total == 0:
            return
        if done == 0 or self.time_left or now - self.last_printed > SECONDS_BETWEEN_LINES:
            print(self._line(description, done, total, now), file=sys.stderr)
            self.last_printed = now

    def _line(self, description: str, done: int, total: int | None, now: float) -> str:
        if done == 0 or total is None:
            return description
        if not self.time_left or done == total:
            return f"{description} [{done}/{total}]"
        seconds_per_step = (now - self.stage_began) / done
        minutes_left = math.ceil(seconds_per_step * (total - done) / 60)
        return f"{description} [{done}/{total}], about {minutes_left} min left"
