"""A run's learning curve.

Training leaves predictions in curve/UPDATE/. If it is given each row's rival output, it also leaves
the log odds of the target against that rival. Here those files become curve.csv.
"""

import math
from collections.abc import Iterator, Mapping

from hiergen import files
from hiergen.errors import InputError
from hiergen.eval.prompting.candidates import candidates_of
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.rows import laid_out
from hiergen.results.folder import CURVE_COLUMNS, ResultFolder
from hiergen.run.questions import score_tokens
from hiergen.spreadsheets import write_csv

Point = tuple[int, str, str, float]  # a row of curve.csv


def write_rivals(folder: ResultFolder, dataset: Dataset, corpus: Corpus, split: str) -> None:
    """Write the rival outputs that training is to score. A resumed run keeps those that it had."""
    file = folder.curve / f"{split}.rivals"
    if file.exists():
        return
    lines = _rival_lines(dataset, corpus)
    if any(lines):
        files.write_lines(file, lines)


def _rival_lines(dataset: Dataset, corpus: Corpus) -> list[str]:
    """Lay out each row's first rival as a target. A row that is not decidable gets an empty line."""
    try:
        offered = candidates_of(corpus)
    except InputError:  # most formal setups have no rivals
        return []
    lines = []
    for row, candidates in zip(corpus.rows, offered, strict=True):
        if candidates.rival is None:
            lines.append("")
            continue
        rival = row._replace(target=candidates.outputs[candidates.rival])
        _, target = laid_out(rival, corpus.task.markers, dataset.options.marker)
        lines.append(" ".join(target))
    return lines


def write_curve(folder: ResultFolder, dataset: Dataset, corpora: Mapping[str, Corpus]) -> list[str]:
    """Score the points that training left, into curve.csv. Return warnings of any that no longer count."""
    trained_with = folder.trained_manifest()
    points: list[Point] = []
    warnings = []
    for split, corpus in corpora.items():
        if not any(folder.curve.glob(f"*/{split}.txt")):
            continue
        if trained_with and not trained_with.has_split_of(dataset.manifest, split):
            warnings.append(f"{split} has changed since training, so the curve leaves it out")
            continue
        points += _score_points(folder, corpus, split)
        if _rivals_have_changed(folder, dataset, corpus, split):
            warnings.append(f"the rivals on {split} have changed, so its curve loses log_odds")
        else:
            points += _log_odds_points(folder, split)

    if points or warnings:
        points.sort(key=lambda point: (point[0], f"{point[1]}.txt"))
        write_csv(folder.curve_file, CURVE_COLUMNS, points)
    return warnings


def _score_points(folder: ResultFolder, corpus: Corpus, split: str) -> Iterator[Point]:
    for file in folder.curve.glob(f"*/{split}.txt"):
        lines = files.read_lines(file)
        score = score_tokens(corpus.head(len(lines)), lines, with_verdict=False)
        for metric, value in score.record.metrics.items():
            yield int(file.parent.name), split, metric, value


def _rivals_have_changed(
    folder: ResultFolder, dataset: Dataset, corpus: Corpus, split: str
) -> bool:
    file = folder.curve / f"{split}.rivals"
    if not file.exists():
        return False
    lines = files.read_text(file).splitlines()
    return lines != _rival_lines(dataset, corpus.head(len(lines)))


def _log_odds_points(folder: ResultFolder, split: str) -> Iterator[Point]:
    for file in folder.curve.glob(f"*/{split}.log-odds"):
        odds = float(files.read_text(file))
        if math.isfinite(odds):
            yield int(file.parent.name), split, "log_odds", odds
