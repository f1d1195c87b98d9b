"""The `hiergen` command: thin shells around the functions of docs/python.md."""

import logging
import sys
from typing import Annotated

import typer

import hiergen
from hiergen.cli import asking, data, models, report
from hiergen.cli.options import command
from hiergen.errors import InputError, RunError

app = typer.Typer(
    help="When the training data fits both a linear rule and a hierarchical one, which does a model learn?",
    epilog="Example: hiergen run question --arch hg_transformer --out runs/first",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _shell in (
    data.tasks,
    data.show,
    data.new_task,
    data.generate,
    data.import_,
    data.audit,
    data.score,
    models.new_model,
    models.run,
    asking.evaluate,
    asking.export,
    asking.predict,
    asking.attention,
    models.sweep,
    report.report,
    models.doctor,
):
    app.command(_shell.__name__.strip("_").replace("_", "-"))(command(_shell))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"hiergen {hiergen.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


class _Warnings(logging.Handler):
    """Says each thing once, on whatever stderr is now: a progress bar swaps it."""

    def __init__(self) -> None:
        super().__init__()
        self.said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self.said:
            self.said.add(message)
            print(f"warning: {message}", file=sys.stderr)


def main() -> None:
    logger = logging.getLogger("hiergen")
    logger.addHandler(handler := _Warnings())
    try:
        app(prog_name="hiergen")
    except (InputError, RunError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"error: {place}{error.strerror or error}", file=sys.stderr)
        sys.exit(
            2 if isinstance(error, NotADirectoryError | IsADirectoryError | FileExistsError) else 1
        )
    finally:
        logger.removeHandler(handler)
