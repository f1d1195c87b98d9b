"""`hiergen surprisal`: how unexpected each word of a sentence is to a language model, in bits."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from hiergen.errors import InputError
from hiergen.files import refuse_existing
from hiergen.inside.heat_maps import FORMATS
from hiergen.models.loading import find_model
from hiergen.models.model import Texts, no_language_model
from hiergen.options.evaluation import ACCEPTABILITY, LOADING, MASKING, EvaluationOptions
from hiergen.preprocess.readers.sentence_files import Sentence, read_sentence_file
from hiergen.spreadsheets import write_csv
from hiergen.surprisal.plots import draw_surprisals, require_room

log = logging.getLogger(__name__)
COLUMNS = ["sentence", "position", "word", "surprisal"]


def surprisal(
    model: str | Path,
    sentences: Texts = (),
    out: str | Path | None = None,
    *,
    file: str | Path | None = None,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Return a frame with each word's `sentence`, `position` (from 1), `word` and `surprisal` in bits.

    `file` has further sentences, or minimal pairs. `out` gets a picture, or the frame as CSV. The
    options are those of `evaluate` for the machine, such as `device` and `batch_size`.
    """
    asked = EvaluationOptions.of(options)
    asked.require_groups([LOADING, MASKING], "is for evaluate")
    asked = EvaluationOptions.of(options | {"by": ACCEPTABILITY})
    given = _sentences_given(sentences, file)
    if out is not None:
        out = Path(out)
        _check_destination(out, overwrite, len(given))
    saved = find_model(model, asked)
    if not saved.is_language_model:
        raise no_language_model(saved.name, has_sources=False)
    loaded = saved.load(asked, task=None)
    for text, place in given:
        try:
            loaded.check_words(text)
        except InputError as error:
            raise InputError(str(error), place) from None
    if loaded.reads_ahead:
        log.warning(
            "%s is masked, so each word's figure is given the words after it too", saved.name
        )

    by_sentence = [
        [(word, -figure / math.log(2)) for word, figure in words]
        for words in loaded.word_log_probabilities([text for text, _ in given])
    ]
    rows = [
        (text, position, word, bits)
        for (text, _), words in zip(given, by_sentence, strict=True)
        for position, (word, bits) in enumerate(words, 1)
    ]
    if out is not None and out.suffix.lower() == ".csv":
        write_csv(out, COLUMNS, rows)
    elif out is not None:
        draw_surprisals(by_sentence, out)
    return pd.DataFrame(rows, columns=COLUMNS)


def _sentences_given(sentences: Texts, file: str | Path | None) -> Sequence[Sentence]:
    typed = [sentences] if isinstance(sentences, str) else list(sentences)
    given = [Sentence(text.strip(), f"sentence {number}") for number, text in enumerate(typed, 1)]
    if file is not None:
        given += read_sentence_file(Path(file))
    if not given:
        raise InputError("give at least one sentence, or a --file of them")
    for text, place in given:
        if not text:
            raise InputError("is empty", place)
    return given


def _check_destination(out: Path, overwrite: bool, sentences: int) -> None:
    suffix = out.suffix.lower()
    if suffix not in (*FORMATS, ".csv"):
        raise InputError(f"must end in {', '.join(FORMATS)} or .csv", out)
    if suffix != ".csv":
        require_room(sentences, out)
    refuse_existing(out, overwrite)
