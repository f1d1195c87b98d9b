"""The flags that several commands share, and what every command does with its result."""

import inspect
import json
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from hiergen.options.fields import Options, flag_of

TaskArgument = Annotated[
    str, typer.Argument(metavar="TASK", help="A name from `hiergen tasks`, or a task's .py file.")
]
TaskModule = Annotated[
    str | None, typer.Option("--task", help="The .py file of the folder's task, if it is your own.")
]
UserDir = Annotated[
    Path | None, typer.Option(help="The plugin folder of the model, if it is your own.")
]
OutFolder = Annotated[Path, typer.Option(help="The folder to write.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what hiergen wrote there before.")
]
SplitFile = Annotated[Path | None, typer.Option(help="The file of this split.")]
MixedFile = Annotated[
    Path | None, typer.Option(help="A file that mixes in-distribution and held-out rows.")
]
Payload = dict[str, Any]  # the object that --json prints
Shell = Callable[..., "Result"]


@dataclass(frozen=True)
class Result:
    """What --json prints, how it is shown otherwise, and whether the command succeeded."""

    payload: Payload
    show: Callable[[Payload], None]
    ok: bool = True


def takes(options: type[Options], *groups: str, **renamed: str) -> Callable[[Shell], Shell]:
    """Give a command a flag for each option of these groups. Those given reach it as `**options`."""

    def attach(shell: Shell) -> Shell:
        for field in fields(options):
            declared, usual = field.metadata["option"], getattr(options(), field.name)
            types = {field.type, *get_args(field.type)} & {bool, int, float, Path}
            if declared.group in groups and declared.help:
                name = renamed.get(field.name, field.name)
                flag = _parameter(
                    name, str if declared.parse or not types else types.pop(), declared.help, usual
                )
                vars(shell).setdefault("flags", {})[flag.name] = flag
        return shell

    return attach


def _parameter(name: str, kind: Any, about: str, usual: object = None) -> inspect.Parameter:
    """A switch that is usually on is turned off by --no-NAME."""
    flag = typer.Option(flag_of(name, usual is not True), help=about, show_default=False)
    annotation: Any = Annotated[kind if kind is bool else kind | None, flag]
    name, default = "no_" * (usual is True) + name, False if kind is bool else None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def command(shell: Shell) -> Callable[..., None]:
    flags = vars(shell).get("flags", {})

    def wrapper(**given: Any) -> None:
        as_json = given.pop("json")
        for name in flags:
            if (value := given.pop(name)) is not None and value is not False:
                given |= {name[3:]: False} if name.startswith("no_") else {name: value}
        with redirect_stdout(sys.stderr if as_json else sys.stdout):  # a task module may print
            result = shell(**given)
        if as_json:
            print(json.dumps(result.payload, indent=2))
        else:
            result.show(result.payload)
        for warning in result.payload.get("warnings", []):
            logging.getLogger("hiergen").warning("%s", warning)
        if not result.ok:
            raise typer.Exit(1)

    own = [p for p in inspect.signature(shell).parameters.values() if p.kind != p.VAR_KEYWORD]
    parameters = [
        *own,
        *flags.values(),
        _parameter("json", bool, "Print one JSON object, and nothing else."),
    ]
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    wrapper.__doc__ = inspect.cleandoc(shell.__doc__ or "").replace("Example:", "\b\nExample:")
    return wrapper
