"""Make a Typer command of a function that returns an `Outcome`."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from hiergen.cli.options import flags_taken_by
from hiergen.cli.outcome import CommandFunction, print_outcome

JSON_FLAG = inspect.Parameter(
    "as_json",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[
        bool,
        typer.Option("--json", help="Print one JSON object, and nothing else.", show_default=False),
    ],
)


def add_command(app: typer.Typer, name: str, function: CommandFunction) -> None:
    """Add a command to the app. The function's docstring is its help, and opens with a summary."""
    docstring = inspect.getdoc(function) or ""
    register = app.command(
        name,
        cls=CommandWithHeadings,
        help=docstring.replace("Example:", "\b\nExample:"),  # \b keeps a paragraph from wrapping
        short_help=docstring.partition("\n")[0],  # Typer would cut a summary of its own short
    )
    register(_callback_for(function))


def _callback_for(function: CommandFunction) -> Callable[..., None]:
    """Return what Typer is to call: it runs the function, prints its outcome and sets the status."""

    def callback(as_json: bool, **arguments: Any) -> None:
        for flag in flags_taken_by(function):
            parsed = arguments.pop(flag.keyword)
            arguments.update(flag.as_keywords(parsed))
        # A user's task module may print, which must not spoil the JSON.
        with redirect_stdout(sys.stderr if as_json else sys.stdout):
            outcome = function(**arguments)
        print_outcome(outcome, as_json)
        if not outcome.ok:
            raise typer.Exit(1)

    # Typer learns a command's arguments and flags from its callback's signature.
    parameters = _parameters_of(function)
    vars(callback)["__signature__"] = inspect.Signature(parameters)
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return callback


def _parameters_of(function: CommandFunction) -> list[inspect.Parameter]:
    """Return the function's parameters, with its flags in place of `**options`, and then --json."""
    declared = inspect.signature(function).parameters.values()
    named = [parameter for parameter in declared if parameter.kind != parameter.VAR_KEYWORD]
    flags = [flag.parameter() for flag in flags_taken_by(function)]
    return [*named, *flags, JSON_FLAG]


class CommandWithHeadings(TyperCommand):
    """A command whose plain help lists each flag under the heading in its `rich_help_panel`.

    Typer does this only when it draws the help with Rich, which is slow to import.
    """

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Write a section of the help for each heading, in the order of their first flags."""
        sections = defaultdict(list)
        for parameter in self.get_params(ctx):
            sections[_heading_of(parameter)].append(parameter.get_help_record(ctx))
        for heading, entries in sections.items():
            with formatter.section(heading):
                formatter.write_dl(entries)


def _heading_of(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        return "Arguments"
    return getattr(parameter, "rich_help_panel", None) or "Options"
