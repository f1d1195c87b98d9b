"""Progress on standard error: a bar on a terminal, and a line now and then elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

QUIET_SECONDS = 20  # between progress lines


@contextmanager
def showing_progress(time_left: bool = False) -> Iterator[Callable[[str, int, int | None], None]]:
    if not sys.stderr.isatty():
        yield _progress_lines(time_left)
        return
    from rich import progress as bars
    from rich.console import Console

    columns = [
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    ]
    columns += [bars.TextColumn("left:"), bars.TimeRemainingColumn()] * time_left
    with bars.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=86_400,
    ) as bar:

        def update(what: str, done: int, total: int | None) -> None:
            if not done or not bar.task_ids:  # a new stage
                for old in bar.task_ids:
                    bar.remove_task(old)
                bar.add_task(what, total=total)
            bar.update(bar.task_ids[0], description=what, completed=done)

        yield update


def _progress_lines(time_left: bool) -> Callable[[str, int, int | None], None]:
    began = said = time.monotonic()

    def update(what: str, done: int, total: int | None) -> None:
        nonlocal began, said
        now = time.monotonic()
        began = began if done else now
        if total != 0 and (not done or time_left or now - said > QUIET_SECONDS):
            said, count = now, f" [{done}/{total}]" if done and total else ""
            left = (
                f", about {(now - began) / done * (total - done) / 60:.0f} min left"
                if time_left and done and total
                else ""
            )
            print(f"{what}{count}{left}", file=sys.stderr)

    return update
