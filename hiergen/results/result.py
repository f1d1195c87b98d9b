"""The two records of a result folder: run.json, which says what it is for, and result.json."""

from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict

from hiergen import environment, formats
from hiergen.grammars.task import name_of
from hiergen.options.fields import Values
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.outline import Outline
from hiergen.provenance import Provenance
from hiergen.records import Json, Record, StoredRecord
from hiergen.results.inspection import Inspection
from hiergen.results.summary import Summary
from hiergen.results.verdict import Verdict

DONE = "done"
DIVERGED = "diverged"


class Request(StoredRecord):
    """run.json, which is written before the work begins."""

    FORMAT = 3
    provenance: Provenance

    @classmethod
    def upgrade(cls, values: Json, file: Path) -> Json:
        return formats.upgrade_request(values, file.parent)


class Example(Record):
    """One scored row, kept to show what the model does."""

    model_config = ConfigDict(extra="allow")  # a kind of task adds columns of its own
    source: str
    target: str
    prediction: str
    correct: bool
    category: str = ""
    subsets: str = ""


class Result(StoredRecord):
    """result.json: all that is known of a run, an evaluation, or a score of outside predictions."""

    FORMAT = Request.FORMAT

    task: str
    description: str = ""
    outline: Outline | None = None
    target: str = ""  # the name of the task's target rule
    rivals: list[str] = []
    label: str = ""  # the user's name for the condition
    arch: str  # or the name of a model that hiergen did not train
    seed: int
    has_seed: bool = True  # false for outside predictions that were kept with no --seed
    recipe: str
    status: str
    signature: str = ""
    options: Values = {}
    device: str = ""
    precision: str = ""
    parameters: int | None = None
    versions: dict[str, str | None] = {}

    # Of an evaluation: the model as it was named, how it was asked, and one prompt that it got.
    model: str = ""
    by: str = ""
    prompt: str | None = None
    inspection: Inspection | None = None  # which has no scores

    # Of training.
    command: str = ""
    train_rows: int | None = None
    updates: int | None = None
    stopped: str = ""
    valid_loss: float | None = None
    valid_accuracy: float | None = None

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    verdict: Verdict | None = None  # over all the splits together
    splits: dict[str, Summary] = {}
    examples: dict[str, list[Example]] = {}
    warnings: list[str] = []
    # What the audit found when the dataset was made.
    audit_errors: list[str] = []
    audit_warnings: list[str] = []
    checkpoint_hash: str | None = None
    provenance: Provenance

    @classmethod
    def upgrade(cls, values: Json, file: Path) -> Json:
        return formats.upgrade_result(values, file.parent)

    @classmethod
    def begin(cls, task: ConfiguredTask[Any] | None, provenance: Provenance) -> Self:
        """Make a result that has no scores yet. Minimal pairs have no task."""
        model = provenance.model
        result = cls(
            format=cls.FORMAT,
            task=provenance.task.name,
            signature=provenance.signature,
            arch=model.arch,
            seed=model.seed,
            recipe=model.recipe,
            status=DONE,
            versions=environment.versions(),
            verdict=None,
            splits={},
            examples={},
            warnings=[],
            provenance=provenance,
        )
        return result.under(task, provenance) if task else result

    def under(self, task: ConfiguredTask[Any], provenance: Provenance) -> Self:
        """Return the result with the description of the task and rows that are about to score it."""
        target = getattr(task.task, "target", None)  # a formal language has no rules to name
        return self.replace(
            task=task.name,
            description=task.task.description,
            outline=task.outline(),
            target=name_of(target) if target else "",
            rivals=[name_of(rule) for rule in getattr(task.task, "rivals", ())],
            signature=provenance.signature,
            provenance=provenance,
        )
