"""Keep the start of hiergen's own processes short."""

import gc
import sys

# NLTK imports these if it can, for statistical tests and classifiers that no task has a use for.
# They make up three quarters of the time that importing NLTK takes.
OPTIONAL_FOR_NLTK = ("scipy", "sklearn")
OBJECTS_BETWEEN_COLLECTIONS = 10_000


def collect_cycles_seldom() -> None:
    """Search for reference cycles less often than Python would, which slows every large import."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


def import_nltk_alone() -> None:
    """Import NLTK as if its optional packages were not installed. They can still be imported later.

    Only the program and a sweep's workers do this. In a user's own Python, NLTK keeps all that it can do.
    """
    hidden = [name for name in OPTIONAL_FOR_NLTK if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None makes an import fail
    try:
        import nltk  # noqa: F401
    finally:
        for name in hidden:
            del sys.modules[name]
