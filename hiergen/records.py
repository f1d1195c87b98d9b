"""Our JSON files as typed records, with one reader and one writer."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from hiergen import files
from hiergen.errors import InputError

Json = dict[str, Any]  # a record as the public functions return it


class NewerFormat(InputError):
    """A later release wrote the file. It is not damaged, so it must never be replaced as if it were."""


class Record(BaseModel):
    """A frozen set of typed fields that can be stored as JSON."""

    model_config = ConfigDict(frozen=True)

    @classmethod
    def checked(cls, values: object, file: Path, line: int | None = None) -> Self:
        """Make a record of values read from a file, or say which of them is damaged."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            raise InputError(f"is damaged: {key}: {first['msg']}", file, line) from None

    def plain(self) -> Json:
        """Return the fields that were given a value, as JSON holds them."""
        return self.model_dump(mode="json", exclude_unset=True)

    def replace(self, **changes: Any) -> Self:
        """Return a copy in which some fields have other values."""
        return self.model_copy(update=changes)


class StoredRecord(Record):
    """A record that is a file of its own, and says which version of its format it has."""

    FORMAT: ClassVar[int] = 1
    format: int

    @classmethod
    def upgrade(cls, values: Json, file: Path) -> Json:
        """Bring the values of an older format to today's, through `hiergen.formats`."""
        return values

    @classmethod
    def read(cls, file: Path) -> Self:
        """Read the file in today's format, whichever release wrote it."""
        values = read_json(file)
        version = StoredRecord.checked(values, file).format
        if version > cls.FORMAT:
            raise NewerFormat(f"has format {version}; upgrade hiergen to read it", file)
        if version < cls.FORMAT:
            try:
                values = cls.upgrade(values, file) | {"format": cls.FORMAT}
            except (KeyError, TypeError, AttributeError, ValidationError):
                raise InputError(f"is damaged: it is no record of format {version}", file) from None
        return cls.checked(values, file)

    @classmethod
    def read_if_whole(cls, file: Path) -> Self | None:
        """Read the file, or return None if it is missing or damaged."""
        try:
            return cls.read(file)
        except NewerFormat:
            raise
        except InputError:
            return None

    def write(self, file: Path) -> None:
        """Write the file whole or not at all."""
        files.write_json(file, self.plain())


def read_json(file: Path) -> Any:
    """Return the value in a JSON file, or say on which line the file goes wrong."""
    try:
        return json.loads(files.read_text(file))
    except json.JSONDecodeError as error:
        raise InputError(f"is not valid JSON: {error.msg}", file, error.lineno) from None
