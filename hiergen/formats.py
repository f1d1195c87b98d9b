"""Upgrade what earlier releases stored, as it is read. No other module knows an older format.

The `upgrade_*` functions turn an older record's values into today's. A fact that the older format
did not keep gets a stand-in that equals only itself, so nothing is taken for the same by default.
`KnownFacts` then replaces a stand-in where a later record shows what the fact must have been.
docs/formats.md lists what each format lacked.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from hiergen.errors import InputError
from hiergen.files import fingerprint
from hiergen.grammars.catalog import task_names
from hiergen.options.data import DataOptions
from hiergen.options.fields import Values
from hiergen.options.training import TrainOptions, split_options
from hiergen.provenance import (
    DOSE_VERSION,
    OUTSIDE,
    PLAIN,
    PRETRAINED,
    DataProvenance,
    ModelStage,
    Provenance,
    TaskStage,
    training_hash,
)
from hiergen.records import Json, read_json

UNRECORDED = "unrecorded"
EARLIER_REINFLECTION = "bare-subjects"


def upgrade_manifest(manifest: Json) -> Json:
    """Upgrade a dataset.json. The first release did not say in it whether the task is one of ours."""
    built_in = manifest.get("built_in", not manifest["task_module"])
    options = _with_todays_variant(manifest["task"], built_in, manifest["options"])
    return manifest | {"built_in": built_in, "options": options}


def _with_todays_variant(task: str, built_in: bool, options: Values) -> Values:
    """The default data of reinflection is now McCoy's, and the earlier default is a variant."""
    if task != "reinflection" or not built_in:
        return options
    variant = options.get("variant") or EARLIER_REINFLECTION
    others = {name: value for name, value in options.items() if name != "variant"}
    return others if variant == "mccoy" else others | {"variant": variant}


def require_named_variant(stored: Iterable[tuple[Provenance, Values]], file: Path) -> None:
    """Refuse a sweep's unwanted runs that were made under the earlier default of reinflection.

    Each comes with the options that its experiment file gave it. That file now asks for other data.
    """
    for provenance, written in stored:
        variant = provenance.data.options.get("variant")
        if variant == EARLIER_REINFLECTION and not written.get("variant"):
            raise InputError(
                "holds runs on the earlier default of reinflection, which is now a variant; give "
                f'that task variant = "{variant}" in the experiment file, or choose another folder',
                file,
            )


def upgrade_request(request: Json, folder: Path) -> Json:
    """Upgrade the run.json of a result folder."""
    if request["format"] == 1:
        asked = request["request"]
        provenance = _provenance_of_options(asked["task"], asked["data"], asked)
    else:
        provenance = _provenance_of_format_2(request["provenance"])
    return {"provenance": _with_training_data(provenance, folder).plain()}


def upgrade_result(result: Json, folder: Path) -> Json:
    """Upgrade the result.json of a result folder."""
    # The second release left a first release's result.json alone, and added to its run.json.
    stored = result.get("provenance") or _read_if_whole(folder / "run.json").get("provenance")
    if stored:
        provenance = _provenance_of_format_2(stored)
    else:
        provenance = _provenance_of_options(result["task"], result["signature"], result["options"])
    provenance = _with_training_data(provenance, folder)
    provenance = _with_fairseq(provenance, result.get("versions", {}).get("fairseq"))
    if provenance.asking and provenance.asking.checkpoint:
        asking = provenance.asking.replace(checkpoint=result["checkpoint_hash"][:12])
        provenance = provenance.replace(asking=asking)

    splits = {name: _without_empty_subsets(score) for name, score in result["splits"].items()}
    categories = [name for score in splits.values() for name in score.get("categories") or ()]
    manifest = _read_if_whole(folder / "vocabulary" / "dataset.json")
    return result | {
        "seed": provenance.model.seed,
        "target": categories[0] if categories else "",
        "train_rows": manifest.get("sizes", {}).get("train"),
        "audit_errors": manifest.get("audit_errors", []),
        "splits": splits,
        "provenance": provenance.plain(),
    }


def upgrade_row(row: dict[str, str], sweep_folder: Path) -> dict[str, str]:
    """Upgrade a row of runs.csv. The run's own folder, if it was kept, knows more than the row."""
    options = json.loads(row.get("options") or "{}")
    folder = sweep_folder / "runs" / Path(row.get("run", "")).name
    provenance = _provenance_in(folder, row.get("signature", ""))
    if provenance is None:
        if row.get("provenance"):
            provenance = _provenance_of_format_2(json.loads(row["provenance"]))
        else:
            asked = options | {key: row[key] for key in ("arch", "recipe", "seed")}
            provenance = _provenance_of_options(row["task"], row.get("signature", ""), asked)
        fairseq = re.search(r"\bfairseq=(\S+)", row.get("versions", ""))
        provenance = _with_fairseq(provenance, fairseq[1] if fairseq else None)
    label = str(options.get("label") or row.get("label", ""))
    return row | {"label": label, "provenance": json.dumps(provenance.plain())}


def _provenance_in(folder: Path, signature: str) -> Provenance | None:
    """Read what made a folder's result, in any format, if it is whole and has this signature."""
    result = _read_if_whole(folder / "result.json")
    try:
        if result["signature"] != signature:
            return None
        if result["format"] <= 2:
            result = upgrade_result(result, folder)
        return Provenance.model_validate(result["provenance"])
    except (KeyError, ValueError):
        return None


def _read_if_whole(file: Path) -> Json:
    try:
        return read_json(file)
    except InputError:
        return {}


def _without_empty_subsets(score: Json) -> Json:
    if "subsets" not in score:
        return score
    return score | {"subsets": {name: part for name, part in score["subsets"].items() if part["n"]}}


def _provenance_of_options(task: str, signature: str, asked: Values) -> Provenance:
    """Format 1 kept only a run's signature and the options that it was asked for."""
    bookkeeping = ("task", "data", "hiergen", "arch", "binaries")
    given = {key: value for key, value in asked.items() if key not in bookkeeping}
    try:
        data_options, training = split_options(given)
        of_data, of_model = data_options.for_provenance(), training.for_provenance()
    except InputError:  # a results.csv may have columns that are no options of ours
        of_data, of_model = {}, given

    options = {key: value for key, value in of_model.items() if key not in ("seed", "recipe")}
    overriding_seeds = re.findall(r"--seed[ =]+(\d+)", options.get("fairseq_args", ""))
    rows = DataProvenance.of_signature(task, signature)
    model = ModelStage(
        arch=asked["arch"],
        recipe=asked.get("recipe", TrainOptions().recipe),
        seed=overriding_seeds[-1] if overriding_seeds else asked.get("seed", 1),
        options=options,
        settings={UNRECORDED: fingerprint(options)},
        trained_on=f"{UNRECORDED}:{rows.data.text or fingerprint(of_data)}",
        sees_structure=asked["arch"] == "hg_tree_gru",
    )
    built_in = task in task_names()
    return Provenance(
        task=rows.task.replace(built_in=built_in),
        data=rows.data.replace(options=_with_todays_variant(task, built_in, of_data)),
        model=model,
    )


def _provenance_of_format_2(stored: Json) -> Provenance:
    """Format 2 hashed all of a model's splits together, and wrote null for what it did not know."""
    known = {
        stage: {key: value for key, value in values.items() if value is not None}
        for stage, values in stored.items()
        if values
    }
    provenance = Provenance.model_validate(known)
    task = provenance.task
    options = _with_todays_variant(task.name, task.built_in, provenance.data.options)
    provenance = provenance.replace(data=provenance.data.replace(options=options))
    model = provenance.model
    settings = dict(model.settings)
    if provenance.asking:
        asking = provenance.asking.replace(code=settings.get("code", ""))
        provenance = provenance.replace(asking=asking)
    if model.recipe in (PRETRAINED, PLAIN, OUTSIDE):
        return provenance

    all_splits = settings.pop("trained_on", provenance.data.text)
    settings.pop("curve_splits", None)
    carried_from_format_1 = "optimizer" not in settings
    lacks_revision = settings.get("task") == "hg_pretrained" and "weights" not in settings
    if carried_from_format_1 or lacks_revision:
        settings[UNRECORDED] = fingerprint(model.options)
    model = model.replace(settings=settings, trained_on=f"{UNRECORDED}:{all_splits}")
    if provenance.asking:
        provenance = provenance.replace(asking=provenance.asking.replace(checkpoint=UNRECORDED))
    return provenance.replace(model=model)


def _with_training_data(provenance: Provenance, folder: Path) -> Provenance:
    """Add what a run's own copy of dataset.json says of the data that it was trained on."""
    manifest = _read_if_whole(folder / "vocabulary" / "dataset.json")
    if not manifest:
        return provenance
    if manifest["format"] == 1:
        manifest = upgrade_manifest(manifest)
    options = DataOptions.of(manifest["options"]).for_provenance()
    return provenance.replace(
        task=provenance.task.replace(built_in=manifest["built_in"]),
        data=provenance.data.replace(options=options, imported=manifest.get("imported", False)),
        model=provenance.model.replace(trained_on=training_hash(manifest["files"])),
    )


def _with_fairseq(provenance: Provenance, version: str | None) -> Provenance:
    """Mark a run that was trained under a fairseq without our patches, as today's runs are marked."""
    if not provenance.is_training or version is None or version.endswith("+hiergen"):
        return provenance
    settings = provenance.model.settings | {"fairseq": "unpatched"}
    return provenance.replace(model=provenance.model.replace(settings=settings))


def saw_part_of_dose(run: Provenance, updates: int | None, train_rows: int | None) -> bool:
    """Whether a run of an earlier release ended within its first epoch, and so before its dose did."""
    model, data = run.model, run.data.options
    if not (run.is_training and updates and data.get("dose")) or DOSE_VERSION in model.settings:
        return False
    if "update_freq" in model.settings:  # its batch size does not tell the rows in an update
        return False
    # Format 1 kept neither number unless it was asked for. These were the defaults.
    batch_size = int((model.options | model.settings).get("batch_size", 32))
    return updates * batch_size < (train_rows or data.get("size", {}).get("train", 100_000))


def completed_task(stored: TaskStage, current: TaskStage) -> TaskStage:
    """Format 1 kept no hash of a task's rules. The version vouches for those of a built-in task."""
    if stored.built_in and stored == current.replace(rules=""):
        return current
    return stored


class KnownFacts:
    """What a set of results shows of the facts that older records did not keep.

    For example, a run of format 1 has no settings. If a later run on the same rows asked the same
    recipe for the same options, then the older one had that run's settings.
    """

    def __init__(self, results: Iterable[Provenance]) -> None:
        self._tasks: dict[TaskStage, None] = {}
        self._training_hashes: dict[str, str] = {}
        self._settings: dict[str, list[Values]] = defaultdict(list)
        self._evaluations: dict[str, Provenance] = {}
        for result in results:
            self._learn(result)

    def _learn(self, result: Provenance) -> None:
        if result.task.rules:
            self._tasks[result.task] = None
        if result.model.trained_on.startswith(UNRECORDED):
            return
        if result.asking:
            self._evaluations[_evaluation_key(result)] = result
        elif result.is_training:
            for key in _data_keys(result):
                self._training_hashes[key] = result.model.trained_on
            if UNRECORDED not in result.model.settings:
                self._settings[_request_key(result)].append(result.model.settings)

    def complete(self, stored: Provenance) -> Provenance:
        """Return the provenance with each stand-in replaced whose fact is known."""
        for task in self._tasks:
            stored = stored.replace(task=completed_task(stored.task, task))
        if stored.asking:
            return self._complete_evaluation(stored)
        return self._complete_settings(self._complete_training_hash(stored))

    def _complete_training_hash(self, stored: Provenance) -> Provenance:
        if not stored.model.trained_on.startswith(UNRECORDED):
            return stored
        for key in _data_keys(stored):
            if key in self._training_hashes:
                model = stored.model.replace(trained_on=self._training_hashes[key])
                return stored.replace(model=model)
        return stored

    def _complete_settings(self, stored: Provenance) -> Provenance:
        if UNRECORDED not in stored.model.settings:
            return stored
        known = self._settings.get(_request_key(stored), [])
        if not known or any(settings != known[0] for settings in known):
            return stored
        settings = dict(known[0])
        settings.pop(DOSE_VERSION, None)  # no run of an older format waited for its dose
        return stored.replace(model=stored.model.replace(settings=settings))

    def _complete_evaluation(self, stored: Provenance) -> Provenance:
        """An evaluation of the same checkpoint knows the training that made that checkpoint."""
        known = self._evaluations.get(_evaluation_key(stored))
        lacks_facts = stored.model.trained_on.startswith(UNRECORDED)
        if not (lacks_facts or UNRECORDED in stored.model.settings) or known is None:
            return stored
        assert stored.asking and known.asking
        if stored.asking.checkpoint not in (UNRECORDED, known.asking.checkpoint):
            return stored
        asking = stored.asking.replace(checkpoint=known.asking.checkpoint)
        return stored.replace(model=known.model, asking=asking)


def _data_keys(result: Provenance) -> list[str]:
    """List keys that two runs share only if they have the same training rows, the surest first."""
    task, data = result.task, result.data
    keys = [data.text] if data.text else []
    # A built-in task's version promises the same training rows for the same seed and options.
    if task.built_in and not data.imported and "with" not in data.options:
        keys.append(fingerprint([task.name, task.version, task.grammar, data.seed, data.options]))
    return keys


def _request_key(run: Provenance) -> str:
    """Runs with one key asked for the same training, whatever their seeds."""
    request = run.model.model_dump(exclude={"seed", "settings"})
    return fingerprint([request, run.model.settings.get("fairseq")])


def _evaluation_key(evaluation: Provenance) -> str:
    """Evaluations with one key asked a model of one description about the same rows."""
    model = evaluation.model.model_dump(include={"arch", "recipe", "seed", "options"})
    return fingerprint([model, evaluation.data.text])
