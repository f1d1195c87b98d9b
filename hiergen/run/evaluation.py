"""Decode and score a run's splits, and the points of its learning curve."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen import files
from hiergen.eval.columns import CURVE_COLUMNS, LEARNED
from hiergen.eval.score import Score, metrics_of, score_corpus
from hiergen.grammars.catalog import AnyTask
from hiergen.preprocess.corpus import corpus_of_split
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.predictions import predictions_from
from hiergen.spreadsheets import write_csv

if TYPE_CHECKING:
    from hiergen.fairseq_plugins.checkpoints import Trained

EXAMPLES = 2  # of each category


def evaluate(
    trained: "Trained",
    dataset: Dataset,
    task: AnyTask,
    out: Path,
    progress: Callable[[str, int, int | None], None],
) -> dict[str, Any]:
    splits, examples, warnings = {}, {}, []
    names = [name for name in dataset.splits if name != "train"]
    for done, name in enumerate(names):
        progress(f"decoding and scoring {name}", done, len(names))
        lines = [" ".join(words) for words in trained.task.predict_split(trained.model, name)]
        files.write_lines(out / f"{name}.txt", lines)
        corpus = corpus_of_split(dataset, task, name)
        score = score_corpus(corpus, predictions_from(lines, corpus, matched=True))
        splits[name], examples[name] = score.summary, _examples(score)
    test = splits.get("test", {})
    if (learned := test.get("exact_match", test.get("accuracy", 1.0))) < LEARNED:
        warnings.append(
            f"TEST is only {learned:.1%}: the model has not learned the task, so its GEN scores say little"
        )
    seen = trained.seen_words
    for name in names:
        if unseen := {word for line in dataset._lines(name, "src") for word in line.split()} - seen:
            warnings.append(
                f'{name} has {len(unseen)} words that the model has never seen, such as "{min(unseen)}"'
            )
    return {"splits": splits, "examples": examples, "warnings": warnings}


def _examples(score: Score) -> list[dict[str, Any]]:
    """The first short rows of each category, or of the errors where there are no categories."""
    counts, chosen = Counter[tuple[str, bool]](), []
    for verdict in score._verdicts:
        category = verdict.get("category", "")
        kind = (
            (category, verdict["correct"])
            if category in ("", "identity", "undecidable")
            else (category, True)
        )
        if counts[kind] < EXAMPLES and len(verdict["source"]) < 400:
            counts[kind] += 1
            chosen.append(verdict)
    return chosen


def write_curve(run: Path, dataset: Dataset, task: AnyTask) -> None:
    corpora, rows = {}, []
    for file in sorted(
        run.glob("curve/*/*.txt"), key=lambda file: (int(file.parent.name), file.name)
    ):
        lines, split = files.read_lines(file), file.stem
        if split not in corpora:
            whole = corpus_of_split(dataset, task, split)
            corpora[split] = replace(
                whole, rows=whole.rows[: len(lines)], lines=whole.lines[: len(lines)]
            )
        summary = score_corpus(
            corpora[split], predictions_from(lines, corpora[split], matched=True)
        ).summary
        for metric, value in metrics_of(summary).items():
            rows.append(
                {"update": int(file.parent.name), "split": split, "metric": metric, "value": value}
            )
    write_csv(run / "curve.csv", CURVE_COLUMNS, rows)
