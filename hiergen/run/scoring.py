"""Score the predictions in a run folder, and the points of its learning curve."""

from collections import Counter
from typing import TYPE_CHECKING

from hiergen import files
from hiergen.eval.predictions.reading import check_count, predictions_from
from hiergen.eval.scorer import Score, score_corpus
from hiergen.preprocess.corpus import Corpus
from hiergen.records import Json
from hiergen.results.folder import Result, ResultFolder
from hiergen.results.summary import LEARNED, Summary
from hiergen.run.curves import log_odds_points
from hiergen.spreadsheets import write_csv

if TYPE_CHECKING:
    from hiergen.fairseq_plugins.training.job import TrainingJob

EXAMPLES = 2  # of each category
CURVE_COLUMNS = ("update", "split", "metric", "value")


def _score(lines: list[str], corpus: Corpus) -> Score:
    return score_corpus(corpus, predictions_from(lines, corpus, matched=True, bare=True))


def scored(result: Result, folder: ResultFolder, job: "TrainingJob") -> Result:
    """The result with the scores that the task now gives."""
    dataset, task, made = job.dataset, job.task, job.provenance
    result = result.replace(format=Result.FORMAT, signature=made.signature, provenance=made)
    if result.status != "done":
        return result
    splits, examples, warnings, curve = {}, {}, list[str](), []
    seen = {w for side in ("src", "tgt") for w in " ".join(dataset.lines("train", side)).split()}
    for name in (name for name in dataset.splits if name != "train"):
        corpus, lines = dataset.corpus(task, name), files.read_lines(folder.predictions(name))
        check_count(len(lines), folder.predictions(name), corpus)
        score = _score(lines, corpus)
        splits[name], examples[name] = score.record, examples_of(score)
        if unseen := {word for row in corpus.rows for word in row.source} - seen:
            what = f'{len(unseen)} words that the model has never seen, such as "{min(unseen)}"'
            warnings.append(f"{name} has {what}")
        for file in folder.path.glob(f"curve/*/{name}.txt"):
            lines = files.read_lines(file)
            metrics = _score(lines, corpus.part(range(len(lines)))).record.metrics
            curve += [(int(file.parent.name), name, *point) for point in metrics.items()]
        curve += log_odds_points(folder, dataset, corpus, name)
    if curve:
        curve.sort(key=lambda point: (point[0], f"{point[1]}.txt"))
        write_csv(folder.path / "curve.csv", CURVE_COLUMNS, curve)
    dose, share = (
        dataset.options.dose,
        (result.updates or 0) * job.effective["batch_size"] / dataset.manifest.sizes["train"],
    )
    if (
        dose and share < 1
    ):  # valid holds no disambiguating rows, so early stopping does not wait for them
        warnings.append(
            f"training ended within its first epoch, so the model has seen about {dose * share:,.0f} of "
            f"the {dose:,} disambiguating rows; --no-early-stopping and --max-updates make it go on"
        )
    return result.replace(splits=splits, examples=examples, warnings=not_learned(splits) + warnings)


def not_learned(splits: dict[str, Summary]) -> list[str]:
    if not ((test := splits.get("test")) and test.n):
        return []
    overall = test.overall if test.transformed_match is None else test.transformed_match
    learned = f"TEST is only {overall:.1%}: the model has not learned the task"
    return [f"{learned}, so its GEN scores say little"] * (overall < LEARNED)


def examples_of(score: Score) -> list[Json]:
    """For each construction, the first short rows of each category, or else of the errors."""
    counts, chosen = Counter[object](), []
    for verdict in score.verdicts:
        category = verdict.get("category", "")
        right = verdict["correct"] or category not in ("", "identity", "undecidable")
        kind = category, right, verdict.get("subsets")
        if counts[kind] < EXAMPLES and len(verdict["source"]) < 400:
            counts[kind] += 1
            chosen.append(verdict)
    return chosen
