"""fairseq's checkpoint files: what one holds, and where its dictionaries are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from fairseq import checkpoint_utils, tasks
from omegaconf import OmegaConf

from hiergen import files
from hiergen.errors import InputError
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.records import Json
from hiergen.results.folder import ResultFolder, run_owning

LANGUAGE_MODELING = "language_modeling"  # fairseq's own task


@dataclass(frozen=True)
class Checkpoint:
    """A checkpoint file, with its contents."""

    file: Path
    state: dict[str, Any]

    @classmethod
    def read(cls, file: Path) -> "Checkpoint":
        """Load the file, or refuse it if it is cut short or holds code."""
        try:
            return cls(file, checkpoint_utils.load_checkpoint_to_cpu(str(file)))
        except Exception as error:  # torch raises a different kind for each way of being cut short
            detail = str(error).partition("\n")[0][:160] or type(error).__name__
            cause = f"is not a whole checkpoint, or holds more than data ({detail})"
            raise InputError(cause, file) from None

    @property
    def config(self) -> Any:
        """All the settings under which fairseq trained it."""
        return self.state["cfg"]

    @property
    def updates(self) -> int:
        """How many updates its weights have had."""
        return self.state["optimizer_history"][-1]["num_updates"]

    @property
    def task_state(self) -> dict[str, Any]:
        """What our fairseq tasks save beside the weights. fairseq's own tasks save nothing."""
        return self.state.get("task_state") or {}

    @property
    def progress(self) -> Json:
        """How far its training got, as fields of a `Result`. `stopped` is None if it is to go on."""
        stopping = self.task_state["stopping"]
        return {
            "updates": self.updates,
            "stopped": stopping["reason"],
            "valid_loss": stopping["loss"],
            "valid_accuracy": stopping["accuracy"],
        }

    @property
    def training_seconds(self) -> float:
        """The time on the clock that its training has taken, over all attempts."""
        return self.state["extra_state"]["previous_training_time"]

    def run(self) -> ResultFolder | None:
        """Find the run whose training wrote it, if a run did."""
        return run_owning(self.file, self.config.model._name, self.config.common.seed)

    def write_weights(self, file: Path) -> None:
        """Copy it without the optimiser's state, which is twice the size of the rest."""
        state = {key: value for key, value in self.state.items() if key != "last_optimizer_state"}
        state["cfg"] = OmegaConf.to_container(self.config, enum_to_str=True)
        with files.whole_file(file) as scratch, scratch.open("wb") as stream:
            torch.save(state, stream)

    def find_dictionaries(self, named: Path | None = None, dataset: Path | None = None) -> Path:
        """Find the folder of its dictionaries: the one `named`, or else the one it was trained on.

        Those of another `dataset` will do only if the checkpoint can tell whether they are its own.
        """
        task = self.config.task
        is_ours = issubclass(tasks.TASK_REGISTRY.get(task._name, object), Supervised)
        if not is_ours and task._name not in ("translation", LANGUAGE_MODELING):
            cause = (
                f"is of fairseq's task {task._name}, and hiergen asks only its own, translation "
                f"and {LANGUAGE_MODELING}"
            )
            raise InputError(cause, self.file)

        if named:
            places = [named, named / "bin"]
        else:
            # Its path to the binaries may be relative to any folder in which training was started.
            starts = (*self.file.absolute().parents, Path.cwd())
            places = [start / task.data for start in starts]
            knows_its_words = "stamp" in self.state["model"] or "dictionaries" in self.task_state
            if dataset and knows_its_words:
                places.append(dataset / "bin")
        for place in places:
            if any(place.glob("dict*.txt")):
                return place
        raise InputError(
            f"finds no dictionaries in {named or task.data}, where it was trained; "
            "name the folder of those binaries with --dictionaries",
            self.file,
        )
