"""What a declaration of an option holds. `hiergen --help` reads these, so pydantic comes late."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Enum, auto
from functools import cache
from keyword import iskeyword
from typing import Any, NamedTuple, Self

from hiergen.errors import InputError, did_you_mean

log = logging.getLogger(__name__)
Values = dict[str, Any]  # options by name, as JSON holds them


class Effect(Enum):
    DECIDES = auto()
    INCIDENTAL = auto()  # makes another run, but of the same experiment: a paper's stays a paper's
    NONE = auto()  # no part of the provenance


class Fit(NamedTuple):
    """When an option has a meaning. `holds` gets the task or architecture, and all the options."""

    holds: Callable[[Any, Any], object]
    otherwise: str  # {} is the task's or architecture's name
    refused: bool = False  # rather than dropped with a warning


@dataclass(frozen=True)
class Option:
    help: str
    group: str  # each command takes some groups
    fits: tuple[Fit, ...] = ()
    effect: Effect = Effect.DECIDES
    parse: Callable[[Any], Any] | None = None  # from the text of a flag
    fairseq: str | None = None  # the setting of fairseq-train that it overrides


def option(default: Any, help: str, group: str, *fits: Fit, **more: Any) -> Any:
    """`more` has the other fields of `Option`, and pydantic's bounds, such as `ge=0`."""
    own = {f.name: more.pop(f.name) for f in fields(Option) if f.name in more}
    metadata = more | {"option": Option(help, group, fits, **own)}
    return field(default_factory=lambda: default, metadata=metadata)


def public_name(keyword: str) -> str:
    """An option that is named like a word of Python's has a final underscore there: `with_`."""
    return keyword[:-1] if keyword.endswith("_") and iskeyword(keyword[:-1]) else keyword


def _attribute(name: str) -> str:
    return name + "_" * iskeyword(name)


def flag_of(name: str, value: object = None) -> str:
    return f"--{'no-' * (value is False)}{public_name(name).replace('_', '-')}"


def ignore(name: str, why: str, value: object = None) -> None:
    log.warning("%s is ignored: it %s", flag_of(name, value), why)


@dataclass(frozen=True, kw_only=True)
class Options:
    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {
            public_name(f.name): f.metadata["option"] for f in fields(cls) if "option" in f.metadata
        }

    @classmethod
    @cache
    def _adapter(cls) -> Any:
        from pydantic import TypeAdapter

        return TypeAdapter(cls)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Options from a mapping, in which None stands for the default."""
        from pydantic import ValidationError

        declared, parsed = cls.declared(), {}
        given = {public_name(key): value for key, value in given.items()}
        for key in given.keys() - declared.keys():
            raise InputError(f'unknown option "{key}"{did_you_mean(key, declared)}')
        try:
            for key, value in given.items():
                if value is not None:
                    parsed[_attribute(key)] = (
                        parse(value) if (parse := declared[key].parse) else value
                    )
            return cls._adapter().validate_python(parsed)
        except ValidationError as error:
            key, cause = public_name(str(error.errors()[0]["loc"][0])), error.errors()[0]["msg"]
        except ValueError as error:
            cause = str(error)
        raise InputError(f"{key} = {given[key]!r}: {cause.replace('Input should', 'should')}")

    def changed(self) -> Values:
        """The options that are not at their default."""
        own, usual = (self._adapter().dump_python(o, mode="json") for o in (self, type(self)()))
        return {public_name(name): value for name, value in own.items() if value != usual[name]}

    def for_provenance(self) -> Values:
        declared = self.declared()
        return {k: v for k, v in self.changed().items() if declared[k].effect is not Effect.NONE}

    def fitted(self, subject: Any) -> Self:
        """Less the options that mean nothing for this task or architecture. Each is named."""
        misfits = {
            name: next((fit for fit in declared.fits if not fit.holds(subject, self)), None)
            for name, declared in self.declared().items()
            if name in self.changed()
        }
        for name, fit in sorted(
            misfits.items(), key=lambda item: not (item[1] and item[1].refused)
        ):
            if fit:
                self = self._without(name, fit.otherwise.format(subject.name), fit.refused)
        return self

    def within(self, groups: Collection[str], otherwise: str, refused: bool = False) -> Self:
        """Less the options of other groups. Each is named."""
        for name in self.changed():
            if self.declared()[name].group not in groups:
                self = self._without(name, otherwise, refused)
        return self

    def _without(self, name: str, why: str, refused: bool) -> Self:
        name = _attribute(name)
        if refused:
            raise InputError(f"{flag_of(name, getattr(self, name))} {why}")
        ignore(name, why, getattr(self, name))
        return replace(self, **{name: getattr(type(self)(), name)})
