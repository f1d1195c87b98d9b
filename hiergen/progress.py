"""How long work tells its caller how far it has got."""

from collections.abc import Callable

# It is called with what is going on, how much of it is done, and the total if that is known.
Progress = Callable[[str, int, int | None], None]


def no_progress(stage: str, done: int, total: int | None) -> None:
    """Report progress to nobody."""
