"""The one door to every kind of model, and the commands that put single sentences to one."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hiergen.environment import require_fairseq
from hiergen.errors import InputError
from hiergen.files import refuse_existing
from hiergen.grammars.catalog import TaskLike
from hiergen.options.asking import HUB, LOADING, PROMPTING, AskOptions, ModelName
from hiergen.options.fields import ignore
from hiergen.run.askable import Askable, Texts

if TYPE_CHECKING:
    import pandas as pd

UserDir = str | Path | None


def open_model(
    model: str | Path, options: AskOptions, task: TaskLike | None = None, data: Path | None = None
) -> Askable:
    """Under those of the options that fit it."""
    options = options.fitted(name := ModelName(str(model)))
    if name.takes_prompts:
        if not (find_spec("transformers") and find_spec("torch")):
            raise InputError('pre-trained models need the extra: pip install ".[pretrained]"')
        from hiergen.run.prompted import Prompted

        return Prompted(name.name, options, task)
    if not Path(model).exists():
        cause = f"is no run folder and no checkpoint; a Hugging Face model is named {HUB}{model}"
        raise InputError(cause, model)
    require_fairseq()
    from hiergen.run.checkpointed import Checkpointed

    checkpointed = Checkpointed(Path(model), options, task, data)
    if task and not checkpointed.trained.needs_shapes:
        ignore("task", "is for a model that needs parses, or takes a prompt")
    return checkpointed


def load(
    model: str | Path, *, task: TaskLike | None = None, user_dir: UserDir = None, **options: Any
) -> Askable:
    """A run folder, a fairseq checkpoint or "hf:NAME", with `predict`, `log_probabilities` and `states`.

    With a `task`, a Hugging Face model gets each source in that task's prompt, as in `evaluate`,
    whose options for prompts and for the machine apply. The tree model needs a user's `task` too.
    """
    groups = [LOADING, PROMPTING] if task else [LOADING]
    asked = AskOptions.of(options | {"user_dir": user_dir})
    asked = asked.within([LOADING, PROMPTING], "is for evaluate").within(
        groups, "needs a task", True
    )
    return open_model(model, asked, task)


def predict(
    run: str | Path, sentences: Texts, *, task: TaskLike | None = None, user_dir: UserDir = None
) -> list[str]:
    """The greedy output, for each sentence, of any model that `load` takes."""
    return load(run, task=task, user_dir=user_dir).predict(sentences)


def attention(
    run: str | Path,
    sentence: str,
    out: str | Path | None = None,
    *,
    overwrite: bool = False,
    task: TaskLike | None = None,
    user_dir: UserDir = None,
) -> "pd.DataFrame":
    """Every attention weight on a sentence, one a row. `out` gets heat maps, or the frame as CSV."""
    import pandas as pd

    from hiergen.inside.heat_maps import FORMATS, draw_heat_maps
    from hiergen.spreadsheets import write_csv

    if out is not None:
        out = Path(out)
        if out.suffix.lower() not in (*FORMATS, ".csv"):
            raise InputError(f"must end in {', '.join(FORMATS)} or .csv", out)
        refuse_existing(out, overwrite)
    maps = load(run, task=task, user_dir=user_dir, device="cpu").attention_maps(sentence)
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
