"""Run fairseq's trainer in this process, as often as a warm worker likes."""

import io
import logging
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO

import torch
from fairseq import checkpoint_utils, options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.supervised import Observer, observer


def parse_flags(arguments: list[str]) -> Namespace:
    """Parse a `fairseq-train` command line. Where argparse would exit, raise an `InputError`."""
    with redirect_stderr(io.StringIO()) as stderr:
        try:
            return options.parse_args_and_arch(options.get_training_parser(), arguments)
        except SystemExit:
            _usage, _, cause = stderr.getvalue().rpartition("error: ")
            raise InputError(f"fairseq-train refuses its flags: {cause.strip()}") from None


def parse(arguments: list[str]) -> Any:
    """Return fairseq's configuration for a `fairseq-train` command line."""
    return convert_namespace_to_omegaconf(parse_flags(arguments))


def train(config: Any, log_file: Path, watch: Observer | None = None) -> None:
    """Train, or resume, and call `watch` after each update.

    Raises FloatingPointError if the gradients stop being finite.
    """
    with logging_to(log_file):
        from fairseq_cli import train as fairseq_train  # importing it sets up logging

        # fairseq keeps the last run's best loss in attributes of these two functions.
        vars(checkpoint_utils.save_checkpoint).clear()
        vars(fairseq_train.should_stop_early).clear()
        token = observer.set(watch)
        try:
            fairseq_train.main(config)
        finally:
            observer.reset(token)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Let torch use so many CPU threads within the block."""
    previous_count = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(previous_count)


@contextmanager
def logging_to(log_file: Path) -> Iterator[None]:
    """Send all that fairseq says to a file, and leave the caller's logging as it was."""
    with (
        log_file.open("a", encoding="utf-8", buffering=1) as stream,
        redirect_stdout(stream),
        _root_logger_occupied(),
        _logger_redirected("fairseq", stream),
        _logger_redirected("fairseq_cli", stream),
        warnings.catch_warnings(),
    ):
        warnings.showwarning = _log_warning
        yield


def _log_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    logging.getLogger("fairseq").warning("%s", message)


@contextmanager
def _root_logger_occupied() -> Iterator[None]:
    """Give the root logger a handler, or importing fairseq_cli would send it to stdout."""
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        yield
    finally:
        logging.root.removeHandler(placeholder)


@contextmanager
def _logger_redirected(name: str, stream: TextIO) -> Iterator[None]:
    """Send a logger's messages to the stream, and not on to the root logger."""
    logger = logging.getLogger(name)
    previous_level = logger.level
    previous_propagate = logger.propagate
    handler = logging.StreamHandler(stream)
    handler.setFormatter(logging.Formatter("%(asctime)s | %(name)s | %(message)s", "%F %T"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate
