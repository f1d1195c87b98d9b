"""The options of `generate`, checked once for the command line, Python and experiment files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hiergen.errors import InputError, did_you_mean
from hiergen.grammars.limits import MAX_ROWS


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Options from a mapping, in which None stands for the default."""
        given = {key: value for key, value in given.items() if value is not None}
        try:
            return cls(**given)
        except ValidationError as error:
            first = error.errors()[0]
            key = str(first["loc"][0])
            if first["type"] == "extra_forbidden":
                hint = did_you_mean(key, cls.model_fields)
                raise InputError(f'unknown option "{key}"{hint}') from None
            cause = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
            raise InputError(f"{key} = {given[key]!r}: {cause}") from None

    def changed(self) -> dict[str, Any]:
        """The options that are not at their default, as JSON values."""
        return self.model_dump(mode="json", exclude_defaults=True)


def _sizes(value: Any) -> Any:
    if isinstance(value, str):
        pairs = [item.split("=") for item in value.split(",")]
        if any(len(pair) != 2 or not re.fullmatch(r"\s*\d[\d_]*\s*", pair[1]) for pair in pairs):
            raise ValueError("should look like train=1000,valid=100,test=100,gen=100")
        value = {name.strip(): int(count) for name, count in pairs}
    if isinstance(value, dict) and sum(n for n in value.values() if isinstance(n, int)) > MAX_ROWS:
        raise ValueError(f"is past the limit of {MAX_ROWS:,} rows")
    return value


def _range(value: Any) -> Any:
    if not isinstance(value, str | int):
        return value
    match = re.fullmatch(r"\s*(\d+)\s*(?:(?:-|\.\.)\s*(\d+)\s*)?", str(value))
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]):
        raise ValueError("should be a size or a rising range of sizes from 1, such as 2-50")
    return int(match[1]), int(match[2] or match[1])


def _items(value: Any) -> Any:
    return str(value).split(",") if isinstance(value, str | int) else value


Range = Annotated[tuple[int, int], BeforeValidator(_range)]
Numbers = Annotated[tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(_items)]
Marker = Literal["end", "start", "decoder"]


class DataOptions(Options):
    """docs/tasks.md and docs/formal-languages.md say what each means."""

    seed: int = Field(default=1, ge=0)
    size: Annotated[dict[str, Annotated[int, Field(ge=0)]], BeforeValidator(_sizes)] = {}
    grammar: Path | None = None
    ignore_undefined: bool = False
    marker: Marker = "end"
    punctuation: bool = True
    trees: bool = False
    binaries: bool = True

    variant: str | None = None
    dose: int = Field(default=0, ge=0)
    max_depth: int | None = None
    controlled: bool = True

    setup: str | None = None
    negatives: Literal["random", "near"] = "random"
    range: Range | None = None
    gen_ranges: Annotated[tuple[Range, ...], BeforeValidator(_items)] | None = None
    shares: Numbers | None = None
    valid_sizes: Numbers | None = None
    test_sizes: Numbers | None = None
    kinds: int | None = None
    depth: int | None = None
    option: dict[str, int | float | str | bool] = {}

    @property
    def language_options(self) -> dict[str, Any]:
        named = {"kinds": self.kinds, "depth": self.depth}
        return {**self.option, **{key: value for key, value in named.items() if value is not None}}

    def refuse(self, names: tuple[str, ...], reason: str) -> None:
        for name in names:
            if name in self.changed():
                raise InputError(f"--{name.replace('_', '-')} {reason}")


SENTENCES_ONLY = ("variant", "dose", "max_depth", "trees")
LANGUAGES_ONLY = (
    "setup",
    "negatives",
    "range",
    "gen_ranges",
    "shares",
    "valid_sizes",
    "test_sizes",
    "kinds",
    "depth",
    "option",
)
