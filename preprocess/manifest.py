"""dataset.json, which describes a dataset folder and vouches for its files."""

import json
import unicodedata
from pathlib import Path
from typing import Self

from pydantic import ConfigDict

from hiergen import files, formats
from hiergen.grammars.language import ALONE, SENTENCES
from hiergen.options.data import DataOptions
from hiergen.options.fields import Values
from hiergen.provenance import DataProvenance, training_hash
from hiergen.records import Json, Record, StoredRecord

MANIFEST = "dataset.json"
FAILS_AUDIT = "the data fails its audit: {}"  # how one of the `audit_errors` is put to a person


def sides_in(setup: str) -> tuple[str, str]:
    """Return the suffixes of a split's two files. A source that no model is shown is a base."""
    return ("base" if setup == ALONE else "src"), "tgt"


class Joined(Record):
    """A block of lines in train that --with added from another task."""

    task: str
    markers: list[str]
    rows: int


class Manifest(StoredRecord):
    """The contents of dataset.json. docs/formats.md describes the keys."""

    FORMAT = 2
    model_config = ConfigDict(extra="allow")  # the checksum covers all that the file holds

    task: str
    task_version: int
    task_module: str | None  # a hash, if the task's name is not enough to load it
    built_in: bool = True
    kind: str
    grammar: str
    grammar_hash: str
    seed: int
    options: Values
    sizes: dict[str, int]
    longest: int  # the most tokens in a source or a target
    max_len_a: int
    max_len_b: int
    forced_prefix: int  # the target's tokens that the decoder is given: 1 if the marker is there
    markers: list[str]
    ending: str  # the punctuation that ends every source, if there is one such mark
    signature: str
    files: dict[str, str]  # the hash of each
    setup: str = SENTENCES
    training: Values = {}  # the settings that the task asks of a recipe
    dose_rows: list[Json] = []
    joined: list[Joined] = []
    joined_from: str | None = None  # the signature of the dataset of --with
    joined_dose_lines: list[int] = []  # the lines of train that were that dataset's dose
    imported: bool = False
    audit_errors: list[str] = []  # only an imported dataset can have any
    audit_warnings: list[str] = []
    checksum: str = ""

    @classmethod
    def upgrade(cls, values: Json, file: Path) -> Json:
        upgraded = formats.upgrade_manifest(values) | {"format": cls.FORMAT}
        if values.get("checksum") == _checksum_of(values):  # an edited file must still show as one
            upgraded["checksum"] = _checksum_of(upgraded)
        return upgraded

    @classmethod
    def of_binaries(cls, binaries: Path) -> Self | None:
        """Read the dataset.json that describes a folder of binaries, if they are a dataset's."""
        binaries = binaries.resolve()
        file = binaries.parent / MANIFEST
        return cls.read(file) if binaries.name == "bin" and file.is_file() else None

    @property
    def true_checksum(self) -> str:
        """What `checksum` is, unless the file has been edited."""
        return _checksum_of(self.plain())

    @property
    def is_alone(self) -> bool:
        """Whether its sentences stand alone, so that a model is given no source."""
        return self.setup == ALONE

    @property
    def sides(self) -> tuple[str, str]:
        """The suffixes of a split's two files."""
        return sides_in(self.setup)

    @property
    def dose_lines(self) -> list[int]:
        """The lines of train that a dose put in, counted from 1. The dose of --with counts too."""
        return [entry["line"] for entry in self.dose_rows] + self.joined_dose_lines

    @property
    def training_hash(self) -> str:
        """The hash of train and valid, which are all that a model depends on."""
        return training_hash(self.files)

    @property
    def provenance(self) -> DataProvenance:
        """What made the rows, with the task as it was then."""
        rows = DataProvenance.of_signature(self.task, self.signature)
        options = DataOptions.of(self.options).for_provenance()
        return DataProvenance(
            task=rows.task.replace(built_in=self.built_in),
            data=rows.data.replace(options=options, imported=self.imported),
        )

    def has_split_of(self, other: "Manifest", split: str) -> bool:
        """Whether the two datasets have the same rows in this split."""
        names = (f"{split}.src", f"{split}.tgt")
        return all(self.files.get(name) == other.files.get(name) for name in names)


def _checksum_of(values: Json) -> str:
    covered = {key: value for key, value in values.items() if key != "checksum"}
    text = json.dumps(covered, sort_keys=True, ensure_ascii=False)
    return files.fingerprint(unicodedata.normalize("NFC", text))  # as reading leaves the text
