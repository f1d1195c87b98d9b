"""Where each file of a result folder lies. `writer.py` decides when one may be written."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from hiergen import files
from hiergen.errors import InputError
from hiergen.formats import KnownFacts
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.manifest import MANIFEST, Manifest
from hiergen.preprocess.rows import Row
from hiergen.preprocess.writing import check_destination
from hiergen.provenance import Provenance
from hiergen.records import Json
from hiergen.results.result import Request, Result

OUR_FILES = re.compile(
    r"run\.json|result\.json|checkpoint\.pt|train\.(log|sh)|curve\.csv|failure\.txt|data/.*"
    r"|(predictions|curve/\d+)/[\w-]+\.txt|trees/[\w-]+\.shapes|training/(checkpoint|crash)\w*\.pt(\.tmp)?"
    r"|vocabulary/(dict\.(src|tgt)\.txt|dataset\.json|grammar[.\w]*)"
    r"|kept/checkpoint_\d+\.pt|curve/\d+/[\w-]+\.log-odds|curve/[\w-]+\.rivals"
    r"|log-probabilities/[\w-]+\.csv|(responses|rows)/[\w-]+\.jsonl|asking/\w+\.json"
    r"|(patching|heads|probe)\.(csv|png|pdf)"
    # A run that was stopped may leave these folders empty.
    r"|(predictions|curve(/\d+)?|trees|training|vocabulary|kept|log-probabilities|responses|rows|asking)/"
)
DICTIONARIES = ("bin/dict.src.txt", "bin/dict.tgt.txt")
ROW = TypeAdapter(Row)
CURVE_COLUMNS = ("update", "split", "metric", "value")


@dataclass(frozen=True)
class ResultFolder:
    """The folder of a run, an evaluation, or a score of outside predictions."""

    path: Path

    @property
    def request_file(self) -> Path:
        """run.json, which says what the folder is for."""
        return self.path / "run.json"

    @property
    def result_file(self) -> Path:
        """result.json, which is written last, and so says that the work is finished."""
        return self.path / "result.json"

    @property
    def failure_file(self) -> Path:
        """Why a sweep's last attempt at this result failed."""
        return self.path / "failure.txt"

    @property
    def checkpoint(self) -> Path:
        """The weights with which training ended."""
        return self.path / "checkpoint.pt"

    @property
    def training(self) -> Path:
        """fairseq's checkpoints, while training goes on."""
        return self.path / "training"

    @property
    def last_checkpoint(self) -> Path:
        """The checkpoint from which an interrupted training goes on."""
        return self.training / "checkpoint_last.pt"

    @property
    def log(self) -> Path:
        """All that fairseq said during training."""
        return self.path / "train.log"

    @property
    def data(self) -> Path:
        """The dataset, if the run made it."""
        return self.path / "data"

    @property
    def vocabulary(self) -> Path:
        """The dictionaries and dataset.json of training, so that the model works without its data."""
        return self.path / "vocabulary"

    @property
    def curve(self) -> Path:
        """The predictions at each point of the learning curve."""
        return self.path / "curve"

    @property
    def curve_file(self) -> Path:
        """The scores at each point of the learning curve."""
        return self.path / "curve.csv"

    @property
    def saved_answers(self) -> Path:
        """A model's answers so far, while it is being asked."""
        return self.path / "asking"

    def predictions(self, split: str) -> Path:
        """The file of a split's predictions, one for each row."""
        return self.path / "predictions" / f"{split}.txt"

    def responses(self, split: str) -> Path:
        """The file of a split's responses as they came, if the answers had to be looked for."""
        return self.path / "responses" / f"{split}.jsonl"

    def rows(self, split: str) -> Path:
        """The file of a split's rows, if they were scored from a file and not from a dataset folder."""
        return self.path / "rows" / f"{split}.jsonl"

    def log_probabilities(self, split: str) -> Path:
        """The file of the figures that a model gave to a split's candidates."""
        return self.path / "log-probabilities" / f"{split}.csv"

    def inspection(self, by: str, suffix: str) -> Path:
        """The table of an analysis by `inspect`, as "csv", or its figure, as "png" or "pdf"."""
        return self.path / f"{by}.{suffix}"

    def predicted_splits(self) -> list[str]:
        """List the splits that have a file of predictions here."""
        return sorted(file.stem for file in self.path.glob("predictions/*.txt"))

    def result(self) -> Result | None:
        """Read result.json. Return None if the work is not finished, or the file is damaged."""
        return Result.read_if_whole(self.result_file)

    def provenance(self) -> Provenance | None:
        """Read what the folder is for. Return None if neither of its records is whole."""
        record = self.result() or Request.read_if_whole(self.request_file)
        return record.provenance if record else None

    def result_for(self, wanted: Provenance) -> Result | None:
        """Return the finished result, if its training or its answers are those that are wanted.

        Its scores may still be of other rows or rules.
        """
        result = self.result()
        if result is None:
            return None
        provenance = KnownFacts([wanted]).complete(result.provenance)
        if provenance.work_key != wanted.work_key:
            return None
        return result.replace(provenance=provenance)

    def holds_scores_of(self, wanted: Provenance) -> bool:
        """Whether the folder holds the very result that is wanted."""
        result = self.result_for(wanted)
        return result is not None and result.provenance.scores_key == wanted.scores_key

    def can_rescore(self, result: Result, wanted: Provenance) -> bool:
        """Whether enough of a finished run is left to score it on the rows that are wanted."""
        has_decoded = not result.by and self.predicted_splits()  # a choice depends on the rules
        if result.provenance.data.text == wanted.data.text and has_decoded:
            return True
        return self.checkpoint.exists()

    def trained_manifest(self) -> Manifest | None:
        """Read the dataset.json of the data as it was when the model was trained."""
        return Manifest.read_if_whole(self.vocabulary / MANIFEST)

    def require_ours(self) -> None:
        """Refuse a folder that holds files and is no result folder."""
        present = files.contents(self.path)
        if set(present) - {self.failure_file.name} and self.request_file.name not in present:
            cause = f"holds other files, such as {present[0]}; choose an empty folder"
            raise InputError(cause, self.path)

    def require_no_model(self) -> None:
        """Refuse a run's folder. Scores never take the place of a model, even under --overwrite."""
        self.require_ours()
        if any(path.exists() for path in (self.checkpoint, self.training, self.log)):
            raise InputError("holds a trained run; choose another folder", self.path)

    def write_request(self, provenance: Provenance) -> None:
        """Record in run.json what the folder is for."""
        Request(format=Request.FORMAT, provenance=provenance).write(self.request_file)

    def write_predictions(
        self, split: str, predictions: Sequence[str], scored_rows: Sequence[Json]
    ) -> None:
        """Keep a split's predictions, and the responses of those rows that have one."""
        files.write_lines(self.predictions(split), predictions)
        responses = [
            {key: row[key] for key in ("line", "source", "response")}
            for row in scored_rows
            if "response" in row
        ]
        if responses:
            files.write_lines(self.responses(split), map(json.dumps, responses))
        else:
            self.responses(split).unlink(missing_ok=True)

    def write_rows(self, split: str, rows: Sequence[Row]) -> None:
        """Keep a split's rows, so that a later verdict can be over this split and others."""
        files.write_lines(self.rows(split), (json.dumps(row._asdict()) for row in rows))

    def read_rows(self, split: str) -> list[Row]:
        """Read the rows that `write_rows` kept."""
        file = self.rows(split)
        rows = []
        for line, text in enumerate(files.read_lines(file), 1):
            try:
                rows.append(ROW.validate_json(text))
            except ValidationError:
                raise InputError("is damaged: this line is no row", file, line) from None
        return rows

    def write_data(self, dataset: Dataset) -> Dataset:
        """Copy a dataset that the run made into its folder, and return the copy."""
        check_destination(self.data, overwrite=True)
        with files.whole_folder(self.data) as copy:
            shutil.copytree(dataset.folder, copy, dirs_exist_ok=True)
        return Dataset(self.data, dataset.manifest)

    def write_vocabulary(self, dataset: Dataset) -> None:
        """Copy the files of the dataset without which the trained model could not be used."""
        names = [*DICTIONARIES, MANIFEST]
        if "grammar" in dataset.manifest.options:
            names.append(dataset.manifest.options["grammar"])
        for name in names:
            with files.whole_file(self.vocabulary / Path(name).name) as scratch:
                shutil.copyfile(dataset.folder / name, scratch)

    def clear(self, in_use: Path) -> None:
        """Delete what hiergen wrote here, or refuse if anything else is in the way.

        A report stays, and so does the data `in_use`.
        """
        for name in files.foreign(self.path, OUR_FILES.fullmatch):
            if not self._is_left_alone(name, in_use):
                raise InputError(
                    f"holds other files, such as {name}, so it is not cleared", self.path
                )
        check_destination(self.data, overwrite=True)
        self.result_file.unlink(missing_ok=True)  # first, in case the clearing is cut short
        top_names = {name.partition("/")[0] for name in files.contents(self.path)}
        for name in top_names - {"report", self.request_file.name}:
            entry = self.path / name
            if not entry.is_dir():
                entry.unlink(missing_ok=True)
            elif entry.resolve() != in_use.resolve():
                shutil.rmtree(entry)

    def _is_left_alone(self, name: str, in_use: Path) -> bool:
        """Whether clearing the folder would not touch this entry, which hiergen did not write."""
        entry = self.path / name
        if name.startswith("report/"):
            return True
        if entry == self.data:
            return entry.resolve() == in_use.resolve()
        return "/" not in name and entry.is_dir() and not OUR_FILES.fullmatch(f"{name}/")


def run_owning(checkpoint: Path, arch: str, seed: int) -> ResultFolder | None:
    """Find the run whose training wrote a checkpoint, which says that it has this `arch` and `seed`.

    Lying in a run's folder is not enough. The file must be where training puts its checkpoints, and
    be of the run's model.
    """
    checkpoint = checkpoint.absolute()
    in_subfolder = checkpoint.parent.name in ("kept", "training")
    run = ResultFolder(checkpoint.parents[1] if in_subfolder else checkpoint.parent)
    if not OUR_FILES.fullmatch(checkpoint.relative_to(run.path).as_posix()):
        return None
    provenance = run.provenance()
    if provenance is None or not run.trained_manifest():
        return None
    if (provenance.model.arch, provenance.model.seed) != (arch, seed):
        return None
    result = run.result()
    if checkpoint == run.checkpoint and result and result.checkpoint_hash:
        return run if files.digest(checkpoint) == result.checkpoint_hash else None
    return run
