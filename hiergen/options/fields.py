"""How an option is declared, read and checked.

`hiergen --help` imports this module, so pydantic is imported only when options are read.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from functools import cache
from keyword import iskeyword
from typing import Any, NamedTuple, Self

from hiergen.errors import InputError, did_you_mean

Values = dict[str, Any]  # options by name, as JSON holds them


class Effect(Enum):
    """What giving an option changes."""

    DECIDES = auto()  # it makes another experiment
    INCIDENTAL = auto()  # it makes another run of the same experiment, which stays a paper's
    NONE = auto()  # it changes no result, and is no part of the provenance


class Fit(NamedTuple):
    """A condition under which an option has a meaning."""

    holds: Callable[[Any, Any], object]  # it gets the task or the model, and all the options
    otherwise: str  # the refusal, with the option's {flag} and the task's or the model's {name}


@dataclass(frozen=True)
class Option:
    """All that is declared of an option besides its type and its default."""

    help: str
    group: str  # each command takes some of the groups
    fits: tuple[Fit, ...] = ()
    effect: Effect = Effect.DECIDES
    parse: Callable[[Any], Any] | None = None  # it turns the text of a flag into the value
    default_in_words: str = ""  # for --help, where something else decides the default
    fairseq: str | None = None  # the setting of fairseq-train that the option overrides


def option(
    default: Any,
    help: str,
    group: str,
    *fits: Fit,
    effect: Effect = Effect.DECIDES,
    parse: Callable[[Any], Any] | None = None,
    default_in_words: str = "",
    fairseq: str | None = None,
    **bounds: Any,
) -> Any:
    """Declare a field of an `Options` class. The `bounds` are pydantic's, such as `ge=0`."""
    declaration = Option(help, group, fits, effect, parse, default_in_words, fairseq)
    return field(default_factory=lambda: default, metadata=bounds | {"option": declaration})


def public_name(keyword: str) -> str:
    """Drop the underscore that an option has in Python if its name is reserved there: `with_`."""
    if keyword.endswith("_") and iskeyword(keyword[:-1]):
        return keyword[:-1]
    return keyword


def _attribute(name: str) -> str:
    """The inverse of `public_name`."""
    return f"{name}_" if iskeyword(name) else name


def flag_of(name: str, value: object = None) -> str:
    """Spell an option as its flag. A switch that is turned off is `--no-NAME`."""
    prefix = "--no-" if value is False else "--"
    return prefix + public_name(name).replace("_", "-")


def require_known(names: Iterable[str], known: Collection[str]) -> None:
    """Refuse the first name that is no option."""
    for name in names:
        if name not in known:
            raise InputError(f'unknown option "{name}"{did_you_mean(name, known)}')


@dataclass(frozen=True, kw_only=True)
class Options:
    """A set of options. A subclass declares each as a field, with `option`."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Return each option's declaration, by its public name."""
        return {public_name(each.name): each.metadata["option"] for each in fields(cls)}

    @classmethod
    @cache
    def _adapter(cls) -> Any:
        from pydantic import TypeAdapter

        return TypeAdapter(cls)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Read and validate options from a mapping, in which None stands for the default."""
        from pydantic import ValidationError

        given = {public_name(name): value for name, value in given.items()}
        require_known(given, cls.declared())
        parsed = {
            _attribute(name): cls._parse(name, value)
            for name, value in given.items()
            if value is not None
        }
        try:
            return cls._adapter().validate_python(parsed)
        except ValidationError as error:
            first = error.errors()[0]
            name = public_name(str(first["loc"][0]))
            cause = first["msg"].replace("Input should", "should")
            raise InputError(f"{name} = {given[name]!r}: {cause}") from None

    @classmethod
    def _parse(cls, name: str, value: Any) -> Any:
        parse = cls.declared()[name].parse
        try:
            return parse(value) if parse else value
        except ValueError as error:
            raise InputError(f"{name} = {value!r}: {error}") from None

    def changed(self) -> Values:
        """Return the options that are not at their defaults."""
        values = self._adapter().dump_python(self, mode="json")
        defaults = self._adapter().dump_python(type(self)(), mode="json")
        return {
            public_name(name): value for name, value in values.items() if value != defaults[name]
        }

    def for_provenance(self) -> Values:
        """Return the changed options that have an effect on results."""
        declared = self.declared()
        return {
            name: value
            for name, value in self.changed().items()
            if declared[name].effect is not Effect.NONE
        }

    def misfits(self, subject: Any, names: Iterable[str]) -> dict[str, str]:
        """Return a refusal for each of the named options that means nothing for this task or model."""
        declared = self.declared()
        reasons = {}
        for name in names:
            for fit in declared[name].fits:
                if not fit.holds(subject, self):
                    reasons[name] = fit.otherwise.format(flag=self._flag(name), name=subject.name)
                    break
        return reasons

    def require_fit(self, subject: Any, excepted: Collection[str] = ()) -> None:
        """Refuse an option that was given and means nothing for this task or model."""
        given = [name for name in self.changed() if name not in excepted]
        for reason in self.misfits(subject, given).values():
            raise InputError(reason)

    def require_groups(self, groups: Collection[str], otherwise: str) -> None:
        """Refuse an option that was given and is in none of these groups."""
        for name in self.changed():
            if self.declared()[name].group not in groups:
                raise InputError(f"{self._flag(name)} {otherwise}")

    def _flag(self, name: str) -> str:
        return flag_of(name, getattr(self, _attribute(name)))
