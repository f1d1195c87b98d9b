"""`hiergen score`: score anybody's predictions, and keep them as a result that a report can read."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError
from hiergen.eval.predictions.reading import (
    Predictions,
    check_count,
    predictions_from,
    predictions_in_column,
    read_predictions,
)
from hiergen.eval.scorer import Score, score_corpus, with_scores
from hiergen.grammars.catalog import TaskLike
from hiergen.options.data import DataOptions
from hiergen.options.fields import flag_of
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.loading import dataset_folder_of, open_splits
from hiergen.preprocess.manifest import FAILS_AUDIT
from hiergen.provenance import OUTSIDE, DataProvenance, ModelStage, Provenance
from hiergen.results.folder import ResultFolder
from hiergen.results.result import Result
from hiergen.results.writer import ResultWriter, Stopwatch


def score(
    task: TaskLike,
    data: str | Path,
    pred: str | Path | None = None,
    *,
    split: str | None = None,
    out: str | Path | None = None,
    label: str | None = None,
    seed: int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Score:
    """Score the predictions in `pred`, or in a column of `data`: a file, or a dataset folder.

    A folder's `split` is "gen" by default. For a file, the options `grammar`, `ignore_undefined`,
    `variant` and `setup` say how to read it. `out` keeps the result, under the model's `label` and
    `seed`; called again with another split, it adds that one.
    """
    data = Path(data)
    if out is None:
        _refuse_options_of_out({"label": label, "seed": seed, "overwrite": overwrite or None})
        if split and data.is_file() and dataset_folder_of(data) is None:
            raise InputError("is a file; --split is for a dataset folder, or for --out", data)
    splits = [split] if split else []
    corpora = open_splits(data, task, DataOptions.of(options), splits, default="gen")
    ((split, corpus),) = corpora.items()
    scored = score_corpus(corpus, _predictions_for(corpus, pred))
    if out is not None:
        model = ModelStage(
            arch=(label or "").strip() or Path(out).resolve().name,
            recipe=OUTSIDE,
            seed=DataOptions.of({"seed": seed}).seed,
            options={},
        )
        folder = ResultFolder(Path(out))
        result = _add_to_folder(folder, model, split, corpus, scored, overwrite, seed is not None)
        if len(result.splits) > 1 and result.verdict:
            scored = scored.with_fields(folder_verdict=result.verdict)
    errors = corpus.dataset.manifest.audit_errors if corpus.dataset else []
    return scored.with_fields(warnings=[*map(FAILS_AUDIT.format, errors), *scored.record.warnings])


def _refuse_options_of_out(given: dict[str, object]) -> None:
    for name, value in given.items():
        if value is not None:
            raise InputError(f"{flag_of(name)} is for the folder of --out, and there is none")


def _predictions_for(corpus: Corpus, pred: str | Path | None) -> Predictions:
    """Read the predictions in the file `pred`, or else those in a column of the data."""
    if pred is not None:
        return read_predictions(Path(pred), corpus)
    if corpus.predictions is None:
        cause = "has no column of predictions; name a file of them with --pred"
        raise InputError(cause, corpus.file)
    return predictions_in_column(corpus.predictions, corpus)


def _add_to_folder(
    folder: ResultFolder,
    model: ModelStage,
    split: str,
    corpus: Corpus,
    scored: Score,
    overwrite: bool,
    has_seed: bool,
) -> Result:
    """Keep one split's score beside those that the folder has. `overwrite` replaces only that split."""
    folder.require_no_model()
    wanted = _provenance(folder, model, corpus)
    other_splits = _other_splits(folder, split)
    if other_splits and overwrite:
        _require_same_model(folder, wanted, split, other_splits)
    writer = ResultWriter(folder, wanted, overwrite and not other_splits, Stopwatch())
    with writer.writing(in_use=corpus.file):
        if not overwrite:
            _require_same_predictions(folder, split, scored, writer.earlier)
        earlier = folder.result()  # again, now that no other process can add to it
        kept = earlier if earlier and folder.holds_scores_of(wanted) else None
        # The verdict is over all the splits together, so it needs the others' rows again.
        again = {name: _score_again(folder, name, corpus) for name in other_splits}
        lost = [name for name, score in again.items() if score is None]
        if lost and kept is None:
            raise InputError(
                f"also holds {lost[0]}, whose score is damaged or by other rules, and cannot be "
                "made again from what is here; choose another folder, or delete this one",
                folder.path,
            )
        scores = {name: _as_kept(score, name, kept) for name, score in again.items() if score}
        warnings = [f"the verdict leaves out {name}, whose rows are not here" for name in lost]

        result = Result.begin(corpus.task, wanted)
        result = result.replace(label=model.arch, has_seed=has_seed, options={"seed": model.seed})
        result = with_scores(result, scores | {split: scored}, corpus.dataset, warnings, kept)
        if corpus.dataset is None:
            result = result.under(corpus.task, _with_hash_of_files(result))
            folder.write_rows(split, corpus.rows)
        folder.write_predictions(split, scored.predictions, scored.scored_rows)
        writer.finish(result)
    return result


def _provenance(folder: ResultFolder, model: ModelStage, corpus: Corpus) -> Provenance:
    """Each split of a folder may come from a file of its own, so a new file is not other data."""
    provenance = corpus.provenance.with_model(model)
    stored = folder.provenance()
    if stored and stored.data.seed is None and corpus.dataset is None:
        return provenance.replace(data=stored.data)
    return provenance


def _with_hash_of_files(result: Result) -> Provenance:
    """Identify the rows of several files by the signatures of all their scores."""
    signatures = {split: summary.signature for split, summary in result.splits.items()}
    provenance = result.provenance
    return provenance.replace(data=provenance.data.replace(text=files.fingerprint(signatures)))


def _other_splits(folder: ResultFolder, split: str) -> list[str]:
    """List the folder's splits besides this one. Their predictions outlast a damaged result.json."""
    result = folder.result()
    known = dict.fromkeys([*(result.splits if result else ()), *folder.predicted_splits()])
    return [name for name in known if name != split]


def _require_same_model(
    folder: ResultFolder, wanted: Provenance, split: str, other_splits: list[str]
) -> None:
    stored = folder.provenance()
    differences = stored.differences(wanted) if stored else ["run.json does not say which"]
    if differences:
        raise InputError(
            f"also holds {', '.join(other_splits)}, with other settings ({', '.join(differences)}), "
            f"and --overwrite replaces only {split}; choose another folder, or delete this one",
            folder.path,
        )


def _require_same_predictions(
    folder: ResultFolder, split: str, scored: Score, earlier: Result | None
) -> None:
    """Refuse to replace a split's predictions with others, or its rows with other rows."""
    file = folder.predictions(split)
    differs = file.exists() and files.read_lines(file) != scored.predictions
    if earlier and split in earlier.splits:
        stored_rows = DataProvenance.of_signature("", earlier.splits[split].signature).data
        differs |= stored_rows != DataProvenance.of_signature("", scored.record.signature).data
    if differs:
        cause = f"holds other predictions for {split}; choose another folder, or pass --overwrite"
        raise InputError(cause, folder.path)


def _score_again(folder: ResultFolder, split: str, beside: Corpus) -> Score | None:
    """Score a split's kept predictions, or return None if they or its rows are not at hand."""
    file = folder.predictions(split)
    if not file.exists():
        return None
    if beside.dataset:
        corpus = beside.dataset.corpus(beside.task, split)
    elif folder.rows(split).exists():
        rows = folder.read_rows(split)
        lines = range(1, len(rows) + 1)
        corpus = beside.task.corpus(rows, setup=beside.setup, file=folder.rows(split), lines=lines)
    else:
        return None
    if folder.responses(split).exists():
        responses = files.read_lines(folder.responses(split))
        texts = [json.loads(line)["response"] for line in responses]
    else:
        texts = files.read_lines(file)
    check_count(len(texts), file, corpus)
    return score_corpus(corpus, predictions_from(texts, corpus, matched=True))


def _as_kept(score: Score, split: str, kept: Result | None) -> Score:
    """Return the score with its stored summary, which knows how the original file was read."""
    if kept is None or split not in kept.splits:
        return score
    stored = kept.splits[split]
    prefix = f"{split}: "
    cautions = [text.removeprefix(prefix) for text in kept.warnings if text.startswith(prefix)]
    return replace(score, record=stored, cautions=cautions)
