"""The one door to every kind of model: `hiergen.load` and `hiergen.predict`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hiergen.environment import require_fairseq
from hiergen.errors import InputError
from hiergen.grammars.catalog import TaskLike
from hiergen.models.model import Model, Texts
from hiergen.models.saved import SavedModel
from hiergen.options.evaluation import (
    HUB,
    LOADING,
    MASKING,
    PROMPTING,
    RESPONDING,
    EvaluationOptions,
    ModelName,
)

UserDir = str | Path | None


def find_model(
    model: str | Path, options: EvaluationOptions, dataset: Path | None = None
) -> SavedModel:
    """Find the model that a user names, and refuse any option that does not fit it.

    `dataset` may have the dictionaries of a plain checkpoint whose own are gone.
    """
    name = ModelName(str(model))
    options.require_fit(name)
    if name.is_hugging_face:
        if not (find_spec("transformers") and find_spec("torch")):
            raise InputError('pre-trained models need the extra: pip install ".[pretrained]"')
        from hiergen.models.saved_hugging_face import SavedHuggingFace

        return SavedHuggingFace(name.name)
    if not Path(model).exists():
        cause = f"is no run folder and no checkpoint; a Hugging Face model is named {HUB}{model}"
        raise InputError(cause, model)
    require_fairseq()
    from hiergen.models.saved_fairseq import SavedFairseq

    return SavedFairseq(Path(model), options, dataset)


def load(
    model: str | Path, *, task: TaskLike | None = None, user_dir: UserDir = None, **options: Any
) -> Model:
    """Load a run folder, a fairseq checkpoint or "hf:NAME".

    The model has `predict`, `log_probabilities` and `states`. With a `task`, a Hugging Face model
    gets each source in that task's prompt, as in `evaluate`, whose options for prompts and for the
    machine apply. A tree model that was trained on a user's task needs that `task` too.

    With a `task`, a Hugging Face model also gets every text as people write it, so that
    "the yak does swim ." becomes "The yak does swim.". Without one, it gets each text as it is.
    """
    asked = EvaluationOptions.of(options | {"user_dir": user_dir})
    asked.require_groups([LOADING, MASKING, RESPONDING, PROMPTING], "is for evaluate")
    if task is None:
        asked.require_groups([LOADING, MASKING, RESPONDING], "needs a task")
    return find_model(model, asked).load(asked, task)


def predict(
    run: str | Path, sentences: Texts, *, task: TaskLike | None = None, user_dir: UserDir = None
) -> list[str]:
    """Return the greedy output for each sentence, of any model that `load` takes."""
    return load(run, task=task, user_dir=user_dir).predict(sentences)
