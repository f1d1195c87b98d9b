"""Put sentences to a trained model."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hiergen.environment import require_fairseq
from hiergen.errors import InputError, did_you_mean
from hiergen.files import refuse_existing
from hiergen.grammars.catalog import TaskLike
from hiergen.grammars.language import SENTENCES
from hiergen.grammars.trees import Tokens, without_punctuation
from hiergen.limits import MAX_WORDS
from hiergen.options.fields import ignore
from hiergen.preprocess.dataset import Dataset
from hiergen.preprocess.readers.layouts import marker_meaning
from hiergen.preprocess.readers.spelling import Speller
from hiergen.preprocess.readers.symbols import SymbolSpeller
from hiergen.preprocess.rows import Row, laid_out
from hiergen.run.folder import RunFolder

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)
UserDir = str | Path | None


class TrainedRun:
    def __init__(
        self, run: str | Path, task: TaskLike | None = None, user_dir: UserDir = None
    ) -> None:
        folder = RunFolder(Path(run))
        if not folder.checkpoint.is_file():
            raise InputError("is not a finished run: it has no checkpoint.pt", folder.path)
        require_fairseq()
        from hiergen.fairseq_plugins.architectures.user_dir import import_user_dir, outside_code
        from hiergen.fairseq_plugins.training.checkpoints import Trained

        if user_dir:
            import_user_dir(user_dir)
        self.dataset, self.task = Dataset.open(folder.vocabulary, verify=False), task
        self.trained, manifest = (
            Trained.load(folder.checkpoint, folder.vocabulary),
            self.dataset.manifest,
        )
        self.known, self.markers = self.trained.seen_words, tuple(manifest.markers)
        self.spell = (Speller if manifest.setup == SENTENCES else SymbolSpeller)(self.known).words
        if task and not self.trained.needs_shapes:
            ignore("task", "is for a model that needs parses")
        held, code = folder.provenance(), outside_code([type(self.trained.model)])
        if code and held and held.model and (held.model.settings or {}).get("code", code) != code:
            log.warning("the code of %s has changed since %s was trained", held.model.arch, run)

    def row(self, sentence: str) -> Row:
        """The marker may stand at either end or be left out, and so may final punctuation."""
        typed, transformed = sentence.split(), True
        for end in (-1, 0) if typed else ():
            is_word = self.known.difference(self.markers).issuperset(self.spell(typed[end]))
            if not is_word and (meaning := marker_meaning(typed[end], self.markers)) is not None:
                typed, transformed = (typed[:-1] if end else typed[1:]), meaning
                break
        words = self.spell(" ".join(typed))
        if words and (ending := self.dataset.manifest.ending):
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
        return laid_out(row, self.markers, self.dataset.options.marker)

    def predict(self, sentences: Sequence[str]) -> list[str]:
        rows, shapes = [self.row(sentence) for sentence in sentences], list[str]()
        if self.trained.needs_shapes:
            rows, shapes = self.dataset.task(self.task).with_shapes(rows)
        outputs = self.trained.predict([self.laid_out(row) for row in rows], shapes) if rows else []
        return [" ".join(words) for words in outputs]


def predict(
    run: str | Path,
    sentences: Sequence[str],
    *,
    task: TaskLike | None = None,
    user_dir: UserDir = None,
) -> list[str]:
    """The greedy output of a run's model for each sentence.

    Only the tree model, which needs parses, needs the `task` of a user's module.
    """
    return TrainedRun(run, task, user_dir).predict(
        [sentences] if isinstance(sentences, str) else sentences
    )


def attention(
    run: str | Path,
    sentence: str,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    user_dir: UserDir = None,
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
    model = TrainedRun(run, None, user_dir)
    maps = model.trained.attention(*model.laid_out(model.row(sentence)))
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
        write_csv(out, columns, frame.to_numpy())
    elif out is not None:
        draw_heat_maps(maps, out)
    return frame
