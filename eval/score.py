"""Score anybody's predictions, and keep them as a result folder that a report can read."""

from pathlib import Path
from typing import Any

from hiergen import environment, files
from hiergen.errors import InputError
from hiergen.eval.scorer import Score, predictions_for, score_corpus
from hiergen.grammars.catalog import TaskLike
from hiergen.options.data import DataOptions
from hiergen.options.fields import ignore
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.loading import corpus_at, name_of_split
from hiergen.provenance import OUTSIDE, DataStage, ModelStage
from hiergen.results.folder import Result, ResultFolder
from hiergen.run.scoring import examples_of, not_learned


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
    given = {"label": label, "seed": seed, "overwrite": overwrite or None}
    for name in (name for name, value in given.items() if value is not None and out is None):
        ignore(name, "is for the folder of --out")
    corpus = corpus_at(task, Path(data), split, DataOptions.of(options), names_file=out is not None)
    scored = score_corpus(corpus, predictions_for(corpus, pred))
    if out is not None:
        name = (label or "").strip() or Path(out).resolve().name
        seed = DataOptions.of({"seed": seed}).seed
        model = ModelStage(arch=name, recipe=OUTSIDE, seed=seed, options={}, settings={})
        _keep(
            scored, corpus, name_of_split(corpus, split), model, ResultFolder(Path(out)), overwrite
        )
    return scored


def _keep(
    scored: Score,
    corpus: Corpus,
    split: str,
    model: ModelStage,
    folder: ResultFolder,
    overwrite: bool,
) -> None:
    made, lines = corpus.provenance.replace(model=model), [v["prediction"] for v in scored.verdicts]
    folder.check_untrained()
    with files.locked(folder.path):
        earlier, held = folder.result(), folder.provenance()
        if held and held.data.seed is None and not corpus.dataset:  # each split has its own file
            made = made.replace(data=held.data)
        if not (earlier and folder.holds_scores_of(made)):
            if earlier and held and not held.differences(made) and not overwrite:
                raise InputError("holds scores by other rules; pass --overwrite", folder.path)
            folder.claim(made, overwrite, corpus.file)
            earlier = None
        elif split in earlier.splits and not overwrite:
            file, signature = folder.predictions(split), earlier.splits[split].signature
            if signature != corpus.signature or (file.exists() and files.read_lines(file) != lines):
                cause = f"holds other predictions for {split}"
                raise InputError(
                    f"{cause}; choose another folder, or pass --overwrite", folder.path
                )
        splits = (earlier.splits if earlier else {}) | {split: scored.record}
        if not corpus.dataset:
            text = files.fingerprint({name: part.signature for name, part in splits.items()})
            made = made.replace(data=DataStage(text=text, options=corpus.provenance.data.options))
        folder.keep_predictions(split, scored.verdicts)
        Result.of(corpus.task, made).replace(
            label=model.arch,
            options={"seed": model.seed},
            versions=environment.versions(),
            splits=splits,
            examples=(earlier.examples if earlier else {}) | {split: examples_of(scored)},
            warnings=not_learned(splits),
        ).write(folder.path / "result.json")
        folder.record(made)
