"""Put sentences to a trained model."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hiergen.environment import require_fairseq
from hiergen.errors import InputError, did_you_mean
from hiergen.files import refuse_existing
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.limits import MAX_WORDS
from hiergen.grammars.task import Task
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.preprocess.analysis import Analyst, candidate_grammars
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.layouts import marker_meaning
from hiergen.preprocess.rows import Row, laid_out
from hiergen.preprocess.shapes import shapes_of
from hiergen.preprocess.spelling import Speller, symbol_speller
from hiergen.run.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd


class Questioner:
    def __init__(self, run: str | Path, task: TaskLike | None = None) -> None:
        folder = RunFolder(Path(run))
        if not folder.checkpoint.is_file():
            raise InputError("is not a finished run: it has no checkpoint.pt", folder.path)
        require_fairseq()
        from hiergen.fairseq_plugins.checkpoints import Trained

        self.dataset, self.task = Dataset.open(folder.vocabulary, verify=False), task
        self.trained = Trained.load(folder.checkpoint, folder.vocabulary)
        self.known, self.markers = self.trained.seen_words, tuple(self.dataset.record["markers"])
        formal = self.dataset.record["kind"] == "language"
        self.spell = symbol_speller(self.known, sets=False) if formal else Speller(self.known).words

    def row(self, sentence: str) -> Row:
        """The marker may stand at either end or be left out, and so may final punctuation."""
        typed, transformed = sentence.split(), True
        for end in (-1, 0) if typed else ():
            is_word = self.known.difference(self.markers).issuperset(self.spell(typed[end]))
            if not is_word and (meaning := marker_meaning(typed[end], self.markers)) is not None:
                typed, transformed = (typed[:-1] if end else typed[1:]), meaning
                break
        words = self.spell(" ".join(typed))
        if words and (ending := self.dataset.record["ending"]):
            words = (*without_punctuation(words), ending)
        elif words and words[-1] not in self.known:
            words = without_punctuation(words)
        if not 0 < len(words) <= MAX_WORDS:
            raise InputError(f"a sentence needs from 1 to {MAX_WORDS:,} words")
        for word in words:
            if word not in self.known:
                raise InputError(
                    f'the model has never seen the word "{word}"{did_you_mean(word, self.known)}'
                )
        return Row(words, (), transformed)

    def laid_out(self, row: Row) -> tuple[Tokens, Tokens]:
        return laid_out(row, self.markers, self.dataset._options.marker)

    def predict(self, sentences: Sequence[str]) -> list[str]:
        rows, shapes = [self.row(sentence) for sentence in sentences], []
        if self.trained.needs_shapes:
            task = self.dataset._task(self.task)
            assert isinstance(task, Task)
            analyst = Analyst.covering(task, candidate_grammars(task, self.dataset._options), rows)
            for at, (row, reading) in enumerate(analyst.each(rows)):
                gold = reading.gold if reading and row.transformed else row.source
                rows[at] = row._replace(
                    target=gold if self.dataset._options.punctuation else without_punctuation(gold)
                )
                shapes.append(shapes_of(rows[at], reading, self.dataset._options.marker))
        outputs = self.trained.predict([self.laid_out(row) for row in rows], shapes) if rows else []
        return [" ".join(words) for words in outputs]


def predict(
    run: str | Path, sentences: Sequence[str], *, task: TaskLike | None = None
) -> list[str]:
    """The greedy output of a run's model for each sentence.

    Only the tree model, which needs parses, needs the `task` of a user's module.
    """
    return Questioner(run, task).predict([sentences] if isinstance(sentences, str) else sentences)


def attention(
    run: str | Path, sentence: str, out: str | Path | None = None, *, overwrite: bool = False
) -> "pd.DataFrame":
    """Every attention weight on a sentence, one a row. `out` gets heat maps, or the frame as CSV."""
    import pandas as pd

    from hiergen.run.heat_maps import FORMATS, draw_heat_maps
    from hiergen.spreadsheets import write_csv

    if out is not None:
        out = Path(out)
        if out.suffix.lower() not in (*FORMATS, ".csv"):
            raise InputError(f"must end in {', '.join(FORMATS)} or .csv", out)
        refuse_existing(out, overwrite)
    questioner = Questioner(run)
    maps = questioner.trained.attention(*questioner.laid_out(questioner.row(sentence)))
    if not maps:
        raise InputError(
            "has a model without attention, or one whose weights hiergen cannot read", run
        )
    columns = ["kind", "layer", "head", "query_position", "key_position", "query", "key", "weight"]
    frame = pd.DataFrame(
        [
            (m.kind, m.layer, head + 1, q + 1, k + 1, query, key, float(weights[q, k]))
            for m in maps
            for head, weights in enumerate(m.weights)
            for q, query in enumerate(m.queries)
            for k, key in enumerate(m.keys)
        ],
        columns=columns,
    )
    if out is not None and out.suffix.lower() == ".csv":
        write_csv(out, columns, (dict(zip(columns, row, strict=True)) for row in frame.to_numpy()))
    elif out is not None:
        draw_heat_maps(maps, out)
    return frame
