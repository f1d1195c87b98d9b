"""A result folder. run.json says what it is for; result.json, written last, that it is done."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from hiergen import files
from hiergen.errors import InputError
from hiergen.grammars.task import name_of
from hiergen.options.fields import Values
from hiergen.options.training import TrainOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.dataset import MANIFEST, Dataset, Manifest, check_destination
from hiergen.provenance import ModelStage, Provenance
from hiergen.records import Json, StoredRecord
from hiergen.results.summary import Summary

FAILURE = "failure.txt"
OURS = re.compile(
    r"run\.json|result\.json|checkpoint\.pt|train\.(log|sh)|curve\.csv|failure\.txt|data/.*"
    r"|(predictions|curve/\d+)/[\w-]+\.txt|trees/[\w-]+\.shapes|training/(checkpoint|crash)\w*\.pt(\.tmp)?"
    r"|vocabulary/(dict\.(src|tgt)\.txt|dataset\.json|grammar[.\w]*)"
    r"|kept/checkpoint_\d+\.pt|curve/\d+/[\w-]+\.log-odds|curve/[\w-]+\.rivals"
    r"|log-probabilities/[\w-]+\.csv|responses/[\w-]+\.jsonl|asking/\w+\.json"
    # As a stopped run may leave them:
    r"|(predictions|curve(/\d+)?|trees|training|vocabulary|kept|log-probabilities|responses|asking)/"
)


class Request(StoredRecord):
    FORMAT = 2
    provenance: Provenance | None = None
    request: Values = {}  # format 1 has this instead


class Result(StoredRecord):
    """The result.json of `run`, `evaluate` and `score --out`."""

    FORMAT = Request.FORMAT
    examples: dict[str, list[Json]] = {}
    task: str
    description: str = ""
    rivals: list[str] = []
    label: str = ""  # the user's name for the condition
    arch: str  # or the name of a model that hiergen did not train
    seed: int
    recipe: str
    status: str
    signature: str
    options: Values = {}
    device: str = ""
    precision: str = ""
    parameters: int | None = None
    versions: dict[str, str | None] = {}

    model: str = ""  # of `evaluate`: as it was named, how it was asked, and a prompt that it got
    by: str = ""
    prompt: str | None = None

    command: str = ""  # of training
    updates: int | None = None
    stopped: str = ""
    valid_loss: float | None = None
    valid_accuracy: float | None = None

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    splits: dict[str, Summary]
    warnings: list[str]
    checkpoint_hash: str | None = None
    provenance: Provenance | None = None

    @classmethod
    def of(cls, task: ConfiguredTask[Any], made: Provenance) -> Self:
        """All that the task and the provenance tell, as yet without scores."""
        assert made.model
        return cls(
            format=cls.FORMAT,
            task=task.name,
            description=task.task.description,
            rivals=[name_of(rule) for rule in getattr(task.task, "rivals", ())],
            **made.model.model_dump(include={"arch", "seed", "recipe"}),
            status="done",
            signature=made.signature,
            splits={},
            warnings=[],
            provenance=made,
        )


@dataclass(frozen=True)
class ResultFolder:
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

    def predictions(self, split: str) -> Path:
        return self.path / "predictions" / f"{split}.txt"

    @property
    def asking(self) -> Path:
        """The answers so far, while an evaluation goes on."""
        return self.path / "asking"

    def keep_predictions(self, split: str, verdicts: Sequence[Json | None]) -> None:
        """In the task's words, blank for a row that was not asked; and any responses as they came."""
        files.write_lines(self.predictions(split), (v["prediction"] if v else "" for v in verdicts))
        responses, keys = self.path / "responses" / f"{split}.jsonl", ("line", "source", "response")
        responses.unlink(missing_ok=True)
        if kept := [{key: v[key] for key in keys} for v in verdicts if v and "response" in v]:
            files.write_lines(responses, map(json.dumps, kept))

    def result(self) -> Result | None:
        """None if the run is not finished, or its record is damaged."""
        return Result.read_if_whole(self.path / "result.json")

    def provenance(self) -> Provenance | None:
        request = Request.read_if_whole(self.path / "run.json")
        if request and request.provenance:
            return request.provenance
        if (result := self.result()) and result.provenance:
            return result.provenance
        asked = request.request if request else result.options if result else {}
        if "arch" not in asked or not (data := Manifest.read_if_whole(self.vocabulary / MANIFEST)):
            return None
        options = TrainOptions.of({k: v for k, v in asked.items() if k in TrainOptions.declared()})
        model = ModelStage.of_format_1(asked["arch"], options.for_provenance())
        return Dataset(self.vocabulary, data).provenance.replace(model=model)

    def record(self, provenance: Provenance) -> None:
        Request(format=Request.FORMAT, provenance=provenance).write(self.path / "run.json")

    def holds_scores_of(self, wanted: Provenance) -> bool:
        held = self.provenance()
        same = held and not held.differences(wanted) and held.has_rules_of(wanted.task)
        return bool(same and self.result())

    def check_unused(self) -> None:
        present = files.contents(self.path)
        if set(present) - {FAILURE} and "run.json" not in present:
            cause = f"holds other files, such as {present[0]}; choose an empty folder"
            raise InputError(cause, self.path)

    def check_untrained(self) -> None:
        """Scores never take the place of a model, not even under --overwrite."""
        self.check_unused()
        if any(path.exists() for path in (self.checkpoint, self.training, self.log)):
            raise InputError("holds a trained run; choose another folder", self.path)

    def claim(self, wanted: Provenance, overwrite: bool, data: Path) -> None:
        """Make the folder this run's. What an earlier attempt at the same run left is kept."""
        held = self.provenance()
        differing = held.differences(wanted) if held else ["run.json does not say which"]
        if overwrite or differing:
            valued = [self.path / "result.json", self.checkpoint, *self.training.glob("*.pt")]
            valued += self.asking.glob("*.json")
            if not overwrite and any(file.exists() for file in valued):
                raise InputError(
                    f"holds a run with other settings ({', '.join(differing[:3])}); "
                    "choose another folder, or pass --overwrite",
                    self.path,
                )
            self._clear(data)
            self.record(wanted)

    def _clear(self, data: Path) -> None:
        present = [name for name in files.contents(self.path) if not name.startswith("report/")]

        def stays(name: str) -> bool:
            """An empty or linked folder beside ours, a report, or the data in use, is never touched."""
            if name.startswith("report/"):
                return True
            entry = self.path / name
            beside = "/" not in name and entry.is_dir() and not OURS.fullmatch(f"{name}/")
            return beside or (name == "data" and entry.resolve() == data.resolve())

        if foreign := [n for n in files.foreign(self.path, OURS.fullmatch) if not stays(n)]:
            cause = f"holds other files, such as {foreign[0]}, so it is not cleared"
            raise InputError(cause, self.path)
        check_destination(self.path / "data", overwrite=True)
        (self.path / "result.json").unlink(missing_ok=True)  # first, in case this is cut short
        for entry in {self.path / name.split("/")[0] for name in present if name != "run.json"}:
            if not entry.is_dir():
                entry.unlink(missing_ok=True)
            elif data.resolve() != entry.resolve():
                shutil.rmtree(entry)

    def keep_data(self, dataset: Dataset) -> Dataset:
        check_destination(own := self.path / "data", overwrite=True)
        with files.whole_folder(own) as copy:
            shutil.copytree(dataset.folder, copy, dirs_exist_ok=True)
        return Dataset(own, dataset.manifest)

    def keep_vocabulary(self, dataset: Dataset) -> None:
        grammar = dataset.manifest.options.get("grammar")
        for name in filter(None, ("bin/dict.src.txt", "bin/dict.tgt.txt", MANIFEST, grammar)):
            with files.whole_file(self.vocabulary / Path(name).name) as scratch:
                shutil.copyfile(dataset.folder / name, scratch)
