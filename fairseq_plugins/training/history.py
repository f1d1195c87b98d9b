"""What a checkpoint has been trained on, in its own training and in those that it started from."""

from dataclasses import dataclass, field
from pathlib import Path

from hiergen.errors import InputError
from hiergen.fairseq_plugins.training.checkpoints import Checkpoint
from hiergen.preprocess.dataset import Dataset, is_dataset
from hiergen.preprocess.leaks import TrainingRows
from hiergen.preprocess.manifest import MANIFEST, Manifest
from hiergen.preprocess.rows import Part


@dataclass
class History:
    """The training rows that could be found, and for the rest, why they could not."""

    rows: list[TrainingRows] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    # Of those gaps, the ones whose data was of a kind that can hold GEN rows.
    suspect: list[str] = field(default_factory=list)

    def add(self, checkpoint: Checkpoint, dictionaries: Path, also_in: Path | None = None) -> None:
        """Add the rows of one training. `also_in` is a further folder to which they may have moved."""
        run = checkpoint.run()
        trained_at = Path(checkpoint.config.task.data).parent
        beside = run.vocabulary if run else dictionaries.resolve().parent
        if not is_dataset(beside):
            self.gaps.append(f"the binaries of {checkpoint.file} are in no dataset folder")
            return
        described = Dataset.open(beside, verify=False)
        places = [beside, trained_at, *([also_in] if also_in else [])]
        if run:
            places += [run.data, *run.path.parent.parent.glob("data/*")]
        rows = _found_in(places, described.manifest) or _generated_again(described)
        if rows:
            self.rows.append(rows)
            return
        manifest = described.manifest
        self.gaps.append(f"the dataset of {checkpoint.file} is gone from {trained_at}")
        if manifest.dose_rows or manifest.imported or manifest.joined:
            self.suspect.append(self.gaps[-1])


def _found_in(places: list[Path], described: Manifest) -> TrainingRows | None:
    """Read train from the first of these folders that has the very rows that are described."""
    for folder in places:
        manifest = Manifest.read_if_whole(folder / MANIFEST)
        if manifest and manifest.training_hash == described.training_hash:
            try:
                return TrainingRows.of(Dataset.open(folder))
            except InputError:  # some of its files are gone, or have been edited
                continue
    return None


def _generated_again(described: Dataset) -> TrainingRows | None:
    """Draw the rows anew, which a built-in task's version promises for the same seed and options."""
    manifest = described.manifest
    if manifest.imported or manifest.joined:
        return None
    try:
        task = described.task()
        splits, _, _ = task.sample()
    except InputError:  # the task is a user's, or is of another version
        return None
    return TrainingRows(
        described.folder / MANIFEST, [Part(task.name, task.markers, splits["train"])]
    )
