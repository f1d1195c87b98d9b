"""The `hiergen` program.

Each function in commands/ calls one of those in docs/python.md, and display/ prints what it
returns. `hiergen --help` imports all of this package, so a slow library is imported only inside
the function that needs it.
"""

import logging
import sys
from typing import Annotated

import typer

import hiergen
from hiergen.cli.commands import (
    datasets,
    doctor,
    evaluation,
    inspection,
    report,
    scoring,
    surprisal,
    tasks,
    training,
)
from hiergen.cli.outcome import CommandFunction
from hiergen.cli.registration import add_command
from hiergen.errors import InputError, RunError
from hiergen.startup import collect_cycles_seldom, import_nltk_alone

EXIT_FAILURE = 1
EXIT_BAD_INPUT = 2

COMMANDS: dict[str, CommandFunction] = {  # in the order of --help
    "tasks": tasks.tasks,
    "show": tasks.show,
    "new-task": tasks.new_task,
    "generate": datasets.generate,
    "import": datasets.import_data,
    "audit": datasets.audit,
    "score": scoring.score,
    "architectures": training.architectures,
    "new-model": training.new_model,
    "run": training.run,
    "evaluate": evaluation.evaluate,
    "export": evaluation.export,
    "predict": evaluation.predict,
    "surprisal": surprisal.surprisal,
    "attention": evaluation.attention,
    "inspect": inspection.inspect,
    "sweep": training.sweep,
    "report": report.report,
    "doctor": doctor.doctor,
}

app = typer.Typer(
    help="When the training data fits both a linear rule and a hierarchical one, which does a model learn?",
    epilog="Example: hiergen run question --arch hg_transformer --out runs/first",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name, function in COMMANDS.items():
    add_command(app, name, function)


def _print_version(requested: bool) -> None:
    if requested:
        print(f"hiergen {hiergen.__version__}")
        raise typer.Exit


@app.callback()
def _program_options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Declare the options that come before a command's name, and prepare for the command."""
    collect_cycles_seldom()
    import_nltk_alone()


class _WarningPrinter(logging.Handler):
    """Prints each distinct message once, as a warning on standard error."""

    def __init__(self) -> None:
        super().__init__()
        self.printed: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        """Print the record's message, unless it has been printed before."""
        message = record.getMessage()
        if message in self.printed:
            return
        self.printed.add(message)
        # sys.stderr is looked up each time, because a progress bar replaces it while it shows.
        print(f"warning: {message}", file=sys.stderr)


def main() -> None:
    """Run the command in `sys.argv`. An expected failure gives one message, and no traceback."""
    logger = logging.getLogger("hiergen")
    handler = _WarningPrinter()
    logger.addHandler(handler)
    try:
        app(prog_name="hiergen")
    except InputError as error:
        _exit_with(str(error), EXIT_BAD_INPUT)
    except RunError as error:
        _exit_with(str(error), EXIT_FAILURE)
    except (NotADirectoryError, IsADirectoryError, FileExistsError) as error:
        _exit_with(_describe_os_error(error), EXIT_BAD_INPUT)
    except OSError as error:
        _exit_with(_describe_os_error(error), EXIT_FAILURE)
    finally:
        logger.removeHandler(handler)


def _describe_os_error(error: OSError) -> str:
    cause = error.strerror or str(error)
    if error.filename:
        return f"{error.filename}: {cause}"
    return cause


def _exit_with(message: str, status: int) -> None:
    print(f"error: {message}", file=sys.stderr)
    sys.exit(status)
