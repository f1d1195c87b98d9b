"""A learning curve's `log_odds`: the rivals that training is to weigh, and the figures it leaves."""

import logging
import math

from hiergen import files
from hiergen.errors import InputError
from hiergen.eval.prompting.candidates import candidates_of
from hiergen.preprocess.corpus import Corpus
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.rows import laid_out
from hiergen.results.folder import ResultFolder

log = logging.getLogger(__name__)


def _rivals(dataset: Dataset, corpus: Corpus, rows: int) -> list[str]:
    """Each row's first rival, laid out as a target; nothing for a row that is not decidable."""
    corpus, lines = corpus.part(range(min(rows, len(corpus.rows)))), []
    try:
        offered = candidates_of(corpus)
    except InputError:  # most formal setups have no rivals
        return []
    for row, candidates in zip(corpus.rows, offered, strict=True):
        rival = row._replace(target=candidates.outputs.get(candidates.rival or "", ()))
        target = laid_out(rival, corpus.task.markers, dataset.options.marker)[1]
        lines.append(" ".join(target) if candidates.rival else "")
    return lines


def write_rivals(
    folder: ResultFolder, dataset: Dataset, corpus: Corpus, split: str, rows: int
) -> None:
    """A resumed run keeps those of its earlier points."""
    file = folder.path / "curve" / f"{split}.rivals"
    if not file.exists() and any(lines := _rivals(dataset, corpus, rows)):
        files.write_lines(file, lines)


def log_odds_points(
    folder: ResultFolder, dataset: Dataset, corpus: Corpus, split: str
) -> list[tuple[int, str, str, float]]:
    """Rows of curve.csv."""
    if not (weighed := folder.path / "curve" / f"{split}.rivals").exists():
        return []
    if (lines := files.read_text(weighed).splitlines()) != _rivals(dataset, corpus, len(lines)):
        log.warning("the rivals on %s have changed, so its curve loses log_odds", split)
        return []
    points = folder.path.glob(f"curve/*/{split}.log-odds")
    figures = {int(file.parent.name): float(files.read_text(file)) for file in points}
    return [(at, split, "log_odds", odds) for at, odds in figures.items() if math.isfinite(odds)]
