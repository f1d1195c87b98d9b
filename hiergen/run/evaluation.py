"""Ask a model, without training it, and keep the scores as a result folder."""

import shutil
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen import environment, files
from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike
from hiergen.options.asking import ACCEPTABILITY, DECODING, AskOptions, split_options
from hiergen.options.data import READING, DataOptions
from hiergen.preprocess.configured import ConfiguredTask
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.loading import corpora_at, folder_of
from hiergen.provenance import AskingStage, Provenance
from hiergen.records import Json
from hiergen.results.folder import Result, ResultFolder
from hiergen.run.askable import Askable
from hiergen.run.asking import open_model
from hiergen.run.examination import Examination
from hiergen.run.scoring import examples_of, not_learned

if TYPE_CHECKING:
    from hiergen.run.training import Progress


def evaluate(
    model: str | Path,
    data: str | Path,
    out: str | Path,
    *,
    task: TaskLike | None = None,
    overwrite: bool = False,
    progress: "Progress | None" = None,
    **options: Any,
) -> Json:
    """Ask a run, a fairseq checkpoint or "hf:NAME" about a dataset folder or a file.

    Returns the object of `hiergen evaluate --json`, and takes that command's options, with
    underscores. Called again on the same folder, it does only what is missing.
    """
    reading, asking = split_options(options)
    folder, started = ResultFolder(Path(out)), (time.monotonic(), time.process_time())
    folder.check_untrained()
    asked = open_model(model, asking, data=folder_of(Path(data), None)[0])
    corpora = _corpora(asked, Path(data), task, reading)
    first = next(iter(corpora.values()))
    wanted = provenance_of(asked, first.provenance, first.task, first.setup)
    corpora, warnings = asked.face(corpora)
    label = asked.options.label or asked.label
    if not overwrite and (result := _finished(folder, wanted, asked)):
        if asked.options.label not in ("", result.label):
            (result := result.replace(label=label)).write(folder.path / "result.json")
        return result.plain()
    examinations = [Examination(name, corpus, asked) for name, corpus in corpora.items()]
    for examination in examinations:
        examination.check()
    if not any(examination.offered for examination in examinations):
        raise InputError(f"has no row to ask: {_why_unasked(asked.options)}", data)
    progress = progress or (lambda *_: None)
    progress("loading the model", 0, None)
    result = Result.of(first.task, wanted).replace(
        label=label,
        model=asked.name,
        by=asked.options.by,
        options=asked.options.changed(),
        versions=environment.versions() | {"transformers": environment.version_of("transformers")},
        checkpoint_hash=asked.weights,
        warnings=warnings,
        **asked.facts(),
    )
    with files.locked(folder.path):
        folder.claim(wanted, overwrite, first.file)
        result = _examined(result, examinations, folder, progress).replace(
            seconds=round(time.monotonic() - started[0], 1),
            cpu_seconds=round(time.process_time() - started[1], 1),
        )
        result.write(folder.path / "result.json")
        folder.record(wanted)
        shutil.rmtree(folder.asking, ignore_errors=True)
    return result.plain()


def provenance_of(
    model: Askable, rows: Provenance, task: ConfiguredTask[Any], setup: str
) -> Provenance:
    """Refuses a way of asking that the model has no answer to."""
    if (options := model.options).by == ACCEPTABILITY:
        model.require_language_model()
    own = {k: v for k, v in options.for_provenance().items() if k not in ("by", "seed")}
    own |= {"prompt": options.prompt.name} if options.prompt else {}
    asking = AskingStage(by=options.by, options=own, prompt=model.wording(task, setup))
    return rows.replace(model=model.stage, asking=asking)


def _corpora(
    model: Askable, data: Path, task: TaskLike | None, reading: DataOptions
) -> dict[str, Corpus]:
    """A file is read as the model's own data was, unless told otherwise."""
    own = getattr(model, "dataset", None)
    if own and data.is_file() and not folder_of(data, None)[1]:
        task = task or own.task().named
        if (
            not reading.changed()
            and Path(str(getattr(task, "name", task))).stem == own.manifest.task
        ):
            read = [key for key, known in DataOptions.declared().items() if known.group == READING]
            reading = DataOptions(**{key: getattr(own.options, key) for key in read})
    return corpora_at(data, task, reading, model.options)


def _finished(folder: ResultFolder, wanted: Provenance, model: Askable) -> Result | None:
    """Where only the task's rules have changed, the model is asked again."""
    if not ((result := folder.result()) and (held := folder.provenance())):
        return None
    differing = held.differences(wanted) or ["weights"] * (result.checkpoint_hash != model.weights)
    if differing:
        cause = f"holds a result with other settings ({', '.join(differing[:3])})"
        raise InputError(f"{cause}; choose another folder, or pass --overwrite", folder.path)
    return result if held.has_rules_of(wanted.task) else None


def _why_unasked(options: AskOptions) -> str:
    if options.by == DECODING:
        return "identity rows need an {instruction} in the prompt"
    return "a row on which all the rules agree offers no choice"


def _examined(
    result: Result, examinations: list[Examination], folder: ResultFolder, progress: "Progress"
) -> Result:
    assert result.provenance and result.provenance.asking
    asking = result.provenance.asking
    stamp, options = (
        result.provenance.run_name + str(result.checkpoint_hash),
        examinations[0].model.options,
    )
    how: Json = {"by": options.by} if options.by != DECODING else {}
    how |= {k: v for k, v in asking.options.items() if k != "split"}
    how |= {"prompt": asking.prompt} if asking.prompt else {}
    how |= {"exemplars": str(options.seed)} if options.shots else {}
    splits, examples, warnings = {}, {}, list(result.warnings)
    for examination in examinations:
        name, total = examination.split, len(examination.offered)
        progress(what := f"asking {name}", 0, total)
        answers = examination.answers(folder, stamp, lambda n: progress(what, n, total))  # noqa: B023
        score = examination.scored(answers, folder, "".join(f"|{k}:{v}" for k, v in how.items()))
        splits[name], examples[name] = score.record, examples_of(score)
        warnings += [f"{name}: {caution}" for caution in score.cautions]
        if left := score.record.unasked:
            share = f"{left:,} of {left + total:,} rows are left out of its score"
            warnings.append(f"{name}: {share}, since {_why_unasked(options)}")
    rows = (e.corpus.rows[at] for e in reversed(examinations) for at in e.offered)
    prompt = examinations[0].model.prompt(next(rows))
    warnings = not_learned(splits) + warnings
    return result.replace(splits=splits, examples=examples, warnings=warnings, prompt=prompt)
