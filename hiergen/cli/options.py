"""Make flags of the options that hiergen/options declares, so that each is declared only once."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from hiergen.cli.outcome import CommandFunction
from hiergen.options import data, evaluation, inspection, training
from hiergen.options.fields import Option, Options, flag_of

HEADINGS = {  # under which --help lists each group of options
    training.TRAINING: "Training",
    training.MODEL: "The model",
    data.READING: "The task and its grammar",
    data.LAYOUT: "The form of the rows",
    data.SAMPLING: "Drawing the rows",
    data.SPLITTING: "The splits",
    data.WRITING: "The files",
    evaluation.ROWS: "The rows to ask about",
    evaluation.PAIRING: "The rows to ask about",
    evaluation.CHOOSING: "How to ask",
    evaluation.ANSWERING: "How to ask",
    evaluation.PROMPTING: "The prompt",
    evaluation.RESPONDING: "Running the model",
    evaluation.MASKING: "How to ask",
    evaluation.LOADING: "Running the model",
    inspection.INSPECTING: "What to inspect",
    evaluation.NAMING: "For a report",
}


@dataclass(frozen=True)
class Flag:
    """An option as the command line offers it.

    A switch takes no value, and reverses its default: one that is on by default is `--no-NAME`.
    """

    keyword: str  # under which the command's function receives it
    option: Option
    annotation: Any  # the type of the option's field
    default: Any

    @property
    def is_switch(self) -> bool:
        """Whether the option is either on or off."""
        return self.annotation is bool

    @property
    def value_type(self) -> type:
        """The type to which Typer converts the value. Text is left for the option to parse."""
        if self.option.parse:
            return str
        for simple_type in (int, float, Path):
            if simple_type in (self.annotation, *get_args(self.annotation)):
                return simple_type
        return str

    @property
    def help(self) -> str:
        """The option's help, followed by its default unless that is to do without it."""
        if self.option.default_in_words:
            return f"{self.option.help}  [default: {self.option.default_in_words}]"
        if self.is_switch or self.default in (None, "", (), {}):
            return self.option.help
        return f"{self.option.help}  [default: {self.default}]"

    def parameter(self) -> inspect.Parameter:
        """Return the parameter from which Typer makes this flag.

        Its default is not the option's, so that a flag that was left out can be recognised.
        """
        if self.is_switch:
            spelling = flag_of(self.keyword, not self.default)
            annotation: Any = bool
            when_absent = False
        elif self.annotation == bool | None:  # its default depends on other options
            spelling = f"{flag_of(self.keyword, True)}/{flag_of(self.keyword, False)}"
            annotation = self.annotation
            when_absent = None
        else:
            spelling = flag_of(self.keyword)
            annotation = self.value_type | None
            when_absent = None
        declaration = typer.Option(
            spelling,
            help=self.help,
            show_default=False,
            rich_help_panel=HEADINGS[self.option.group],
        )
        return inspect.Parameter(
            self.keyword,
            inspect.Parameter.KEYWORD_ONLY,
            default=when_absent,
            annotation=Annotated[annotation, declaration],
        )

    def as_keywords(self, parsed: Any) -> dict[str, Any]:
        """Turn what Typer parsed into a keyword argument, or into none if the flag was left out."""
        if self.is_switch:
            return {self.keyword: not self.default} if parsed else {}
        return {} if parsed is None else {self.keyword: parsed}


def takes(
    options: type[Options], *groups: str, without: Collection[str] = (), **renamed: str
) -> Callable[[CommandFunction], CommandFunction]:
    """Decorate a command's function with a flag for each option in these groups.

    The flags that the user gives reach the function as `**options`. `renamed` gives an option
    another name in this command, as in `seed="data_seed"`. An option without help gets no flag,
    and nor does one that `without` names.
    """
    defaults = options()
    flags = []
    for field in fields(options):
        option = field.metadata["option"]
        if option.group in groups and option.help and field.name not in without:
            keyword = renamed.get(field.name, field.name)
            flags.append(Flag(keyword, option, field.type, getattr(defaults, field.name)))

    def attach_flags(function: CommandFunction) -> CommandFunction:
        # Decorators apply from the bottom up, so this keeps them in the order of the source.
        vars(function)["flags"] = flags + flags_taken_by(function)
        return function

    return attach_flags


def flags_taken_by(function: CommandFunction) -> list[Flag]:
    """Return the flags that `takes` has given to a command's function."""
    return getattr(function, "flags", [])
