"""The `models` of an experiment file, which are asked and not trained."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen.options.asking import HUB, AskOptions, ModelName
from hiergen.options.fields import Values
from hiergen.options.training import DATA_OF_A_RUN
from hiergen.preprocess.dataset import Dataset
from hiergen.provenance import PRETRAINED, Provenance
from hiergen.run.askable import Askable
from hiergen.run.asking import open_model
from hiergen.run.evaluation import provenance_of

if TYPE_CHECKING:
    from hiergen.sweep.plan import DataSource

KEYS = AskOptions.declared().keys() - {"seed"}


@dataclass(frozen=True, eq=False)
class PlannedEvaluation:
    data: "DataSource"
    model: str  # a name on the hub, or an absolute path
    asking: AskOptions
    written: Values
    opened: dict[str, Askable]  # for the whole plan
    grid: tuple[str, ...] = ()
    searches: bool = True
    cell: str = ""

    @cached_property
    def asked(self) -> Askable:
        """A Hugging Face model's weights are not read for this."""
        if self.model not in self.opened:
            loading = {key: getattr(self.asking, key) for key in ("user_dir", "dictionaries")}
            folder = self.data.dataset.folder if self.data.dataset else None
            own = AskOptions(device="cpu", **loading)
            self.opened[self.model] = open_model(self.model, own, data=folder)
        model = copy(self.opened[self.model])
        model.options = self.asking
        return model

    @property
    def keys(self) -> Values:
        """Listing a model of the hub needs no network."""
        if "model" in self.written:
            own = self.asked.stage.model_dump(include={"arch", "recipe", "seed"})
        else:
            own = {"arch": self.model, "recipe": PRETRAINED, "seed": self.asking.seed}
        return {"task": self.data.task.name} | {key: own[key] for key in ("arch", "recipe", "seed")}

    def provenance(self, dataset: Dataset | None) -> Provenance:
        """Without its dataset, as far as it is known."""
        task, dataset = self.data.task, dataset or self.data.dataset
        rows = dataset.provenance_under(task) if dataset else Provenance.of_signature(task.name, "")
        return provenance_of(
            self.asked, rows, task, dataset.manifest.setup if dataset else task.setup
        )


def settings_of(
    axes: dict[str, list[Any]], grid: tuple[str, ...], folder: Path
) -> Iterator[tuple[str, AskOptions, Values]]:
    """Each model with its options, and these and the data's as the file has them."""
    training = {*grid, *["batch_size"] * bool(axes["archs"])}
    keys = [key for key in axes if key in {*KEYS, *DATA_OF_A_RUN} - training]
    for named, seed, *values in product(axes["models"], axes["seeds"], *(axes[k] for k in keys)):
        written = dict(zip(keys, values, strict=True))
        own = {key: value for key, value in written.items() if key in KEYS and value != ""}
        paths = {
            k: folder / str(own[k]) for k in ("prompt", "user_dir", "dictionaries") if k in own
        }
        asked = AskOptions.of(own | paths | {"seed": seed})
        fitting = asked.fitted(ModelName(named))
        for key in asked.changed().keys() - fitting.changed().keys() - {"seed"}:
            written[key] = getattr(fitting, key)
        if written.pop("split", None):  # results.csv has a column of that name
            written["splits"] = " ".join(fitting.split)
        prefix, path = (
            HUB * named.startswith(HUB),
            folder / Path(named.removeprefix(HUB)).expanduser(),
        )
        if not prefix or path.is_dir():
            named, written["model"] = f"{prefix}{path}", named
        yield named, fitting, {key: value for key, value in written.items() if value is not None}
