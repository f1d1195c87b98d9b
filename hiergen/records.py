"""Our JSON files as typed models, with one reader and one writer."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from hiergen import files
from hiergen.errors import InputError

Json = dict[str, Any]  # a record as the public functions return it


class NewerFormat(InputError):
    """A file that is not damaged, and so must never be replaced as if it were."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    @classmethod
    def checked(cls, values: object, file: Path, line: int | None = None) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = f"is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}"
            raise InputError(cause, file, line) from None

    def plain(self) -> Json:
        """The fields that were given."""
        return self.model_dump(mode="json", exclude_unset=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class StoredRecord(Record):
    FORMAT: ClassVar[int] = 1
    format: int

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            values = json.loads(files.read_text(file))
        except json.JSONDecodeError as error:
            raise InputError(f"is not valid JSON: {error.msg}", file, error.lineno) from None
        if (found := StoredRecord.checked(values, file).format) > cls.FORMAT:
            raise NewerFormat(f"has format {found}; upgrade hiergen to read it", file)
        return cls.checked(values, file)

    @classmethod
    def read_if_whole(cls, file: Path) -> Self | None:
        try:
            return cls.read(file)
        except NewerFormat:
            raise
        except InputError:
            return None

    def write(self, file: Path) -> None:
        files.write_json(file, self.plain())
