"""The run folder. run.json says what was asked for; result.json, written last, that it is done."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError
from hiergen.preprocess.dataset import MANIFEST, Dataset

FORMAT = 1
OURS = re.compile(
    r"run\.json|result\.json|checkpoint\.pt|train\.(log|sh)|curve\.csv|failure\.txt"
    r"|(predictions|curve/\d+)/[\w-]+\.txt|trees/[\w-]+\.shapes|training/(checkpoint|crash)\w*\.pt(\.tmp)?"
    r"|vocabulary/(dict\.(src|tgt)\.txt|dataset\.json|grammar[.\w]*)"
)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def training(self) -> Path:
        return self.path / "training"

    @property
    def log(self) -> Path:
        return self.path / "train.log"

    @property
    def vocabulary(self) -> Path:
        """The dictionaries and dataset.json, so that the model works without its dataset."""
        return self.path / "vocabulary"

    def record(self, name: str) -> dict[str, Any] | None:
        file = self.path / name
        return files.read_record(file, "run", FORMAT) if file.exists() else None

    def result(self) -> dict[str, Any] | None:
        """The result, if the run finished and its checkpoint is still whole."""
        result = self.record("result.json")
        if result and result.get("checkpoint_hash"):
            whole = (
                self.checkpoint.exists()
                and files.digest(self.checkpoint) == result["checkpoint_hash"]
            )
            return result if whole else None
        return result

    def check_unused(self) -> None:
        present = files.contents(self.path)
        if set(present) - {"failure.txt"} and "run.json" not in present:
            raise InputError(
                f"holds other files, such as {present[0]}; choose an empty folder", self.path
            )

    def claim(self, request: dict[str, Any], overwrite: bool, given_data: Path | None) -> None:
        """Make the folder this request's. What an earlier run of the same request left is kept."""
        earlier = (self.record("run.json") or {}).get("request")
        if earlier is not None and (overwrite or earlier != request):
            valued = (
                (self.path / "result.json").exists()
                or self.checkpoint.exists()
                or any(self.training.glob("*.pt"))
            )
            if valued and not overwrite:
                differing = next(
                    key for key in {**earlier, **request} if earlier.get(key) != request.get(key)
                )
                raise InputError(
                    f"holds a run with other settings ({differing}); "
                    "choose another folder, or pass --overwrite",
                    self.path,
                )
            self._clear(given_data)
        files.write_json(self.path / "run.json", {"format": FORMAT, "request": request})

    def _clear(self, given_data: Path | None) -> None:
        data, own_data = self.path / "data", set[str]()
        if (data / MANIFEST).exists():
            own_data = {
                f"data/{name}"
                for name in (MANIFEST, *Dataset.open(data, verify=False).record["files"])
            }
        present = files.contents(self.path)
        if foreign := [
            name for name in present if not OURS.fullmatch(name) and name not in own_data
        ]:
            raise InputError(
                f"holds other files, such as {foreign[0]}, so it is not cleared", self.path
            )
        (self.path / "result.json").unlink(missing_ok=True)  # first, in case this is cut short
        for entry in {name.split("/")[0] for name in present} - {"run.json"}:
            path = self.path / entry
            if not path.is_dir():
                path.unlink(missing_ok=True)
            elif not (given_data and given_data.resolve() == path.resolve()):
                shutil.rmtree(path)

    def keep_vocabulary(self, dataset: Dataset) -> None:
        grammar = dataset.record["options"].get("grammar")
        for name in filter(None, ("bin/dict.src.txt", "bin/dict.tgt.txt", MANIFEST, grammar)):
            with files.whole_file(self.vocabulary / Path(name).name) as scratch:
                shutil.copyfile(dataset.folder / name, scratch)
