"""Run fairseq's trainer in this process, as often as a warm worker likes."""

import io
import logging
import warnings
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils, options
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.supervised import Observer, observer


def parse_flags(arguments: list[str]) -> Namespace:
    with redirect_stderr(io.StringIO()) as complaint:
        try:
            return options.parse_args_and_arch(options.get_training_parser(), arguments)
        except SystemExit:
            cause = complaint.getvalue().rpartition("error: ")[2].strip()
            raise InputError(f"fairseq-train refuses its flags: {cause}") from None


def parse(arguments: list[str]) -> Any:
    """fairseq's configuration for a `fairseq-train` command line."""
    return convert_namespace_to_omegaconf(parse_flags(arguments))


def train(config: Any, log_file: Path, watch: Observer | None = None) -> None:
    """Train, or resume. Raises FloatingPointError if the gradients stop being finite."""
    with logging_to(log_file):
        from fairseq_cli import train as command

        for function in (checkpoint_utils.save_checkpoint, command.should_stop_early):
            vars(function).clear()  # fairseq keeps the last run's best loss on these functions
        token = observer.set(watch)
        try:
            command.main(config)
        finally:
            observer.reset(token)


@contextmanager
def threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def logging_to(log_file: Path) -> Iterator[None]:
    """Send all that fairseq says to a file, and leave the caller's logging as it was."""
    loggers = [logging.getLogger(name) for name in ("fairseq", "fairseq_cli")]
    before = [(logger.level, logger.propagate) for logger in loggers]
    placeholder = logging.NullHandler()  # or importing fairseq_cli sends the root logger to stdout
    logging.root.addHandler(placeholder)
    with (
        log_file.open("a", encoding="utf-8", buffering=1) as stream,
        redirect_stdout(stream),
        warnings.catch_warnings(),
    ):
        handler = logging.StreamHandler(stream)
        handler.setFormatter(logging.Formatter("%(asctime)s | %(name)s | %(message)s", "%F %T"))
        warnings.showwarning = lambda message, *_, **__: loggers[0].warning("%s", message)
        for logger in loggers:
            logger.addHandler(handler)
            logger.setLevel(logging.INFO)
            logger.propagate = False
        try:
            yield
        finally:
            logging.root.removeHandler(placeholder)
            for logger, (level, propagate) in zip(loggers, before, strict=True):
                logger.removeHandler(handler)
                logger.setLevel(level)
                logger.propagate = propagate
