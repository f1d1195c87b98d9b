"""The commands that ask a model, or prepare the questions for another tool."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli import display, display_asking
from hiergen.cli.options import OutFolder, Overwrite, Result, UserDir, takes
from hiergen.cli.progress import showing_progress
from hiergen.errors import InputError
from hiergen.options.asking import CHOOSING, GROUPS, PROMPTING, ROWS, AskOptions
from hiergen.options.data import READING, DataOptions

Model = Annotated[
    str,
    typer.Argument(
        metavar="MODEL", help="A run folder, a fairseq checkpoint, or hf:NAME_OR_FOLDER."
    ),
]
DataTask = Annotated[
    str | None,
    typer.Option(
        "--task", help="The task of a file; or the .py file of a folder's, if it is your own."
    ),
]
ModelTask = Annotated[
    str | None,
    typer.Option(
        "--task", help="The task whose prompt an hf: model gets; or a tree model's .py file."
    ),
]


@takes(DataOptions, READING)
@takes(AskOptions, *GROUPS)
def evaluate(
    model: Model,
    data: Annotated[
        Path, typer.Option(help="A dataset folder, or a file of sources, with or without targets.")
    ],
    out: OutFolder,
    task: DataTask = None,
    split: Annotated[
        list[str] | None,
        typer.Option(help="A split to ask about; may be repeated. All but train by default."),
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Result:
    """Ask a model by its output or by probability, without training it. Run again, it resumes.

    Example: hiergen evaluate hf:openai-community/gpt2 --data data/question --by choice --out runs/gpt2
    """
    with showing_progress() as progress:
        own = {"task": task, "split": split, "overwrite": overwrite, "progress": progress}
        result = hiergen.evaluate(model, data, out, **own, **options)
    return Result(result, lambda payload: display_asking.evaluation(payload, out))


@takes(DataOptions, READING)
@takes(AskOptions, ROWS, CHOOSING, PROMPTING)
def export(
    data: Annotated[Path, typer.Argument(metavar="DIR", help="A dataset folder, or a file.")],
    format: Annotated[str, typer.Option(help="pairs, prompts or lm-eval.")],
    out: Annotated[Path, typer.Option(help="The file to write; for lm-eval, the folder.")],
    task: DataTask = None,
    split: Annotated[str | None, typer.Option(help="The split; gen by default.")] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Result:
    """Write a split as minimal pairs, as prompts, or as a task for lm-evaluation-harness.

    Example: hiergen export data/question --format lm-eval --shots 8 --out harness
    """
    own = {"task": task, "split": split, "overwrite": overwrite}
    return Result(hiergen.export(data, format, out, **own, **options), display_asking.exported)


def predict(
    run: Model,
    sentence: Annotated[
        str | None, typer.Argument(help="Without it, each line of standard input.")
    ] = None,
    task: ModelTask = None,
    user_dir: UserDir = None,
) -> Result:
    """Give a model's output for a sentence.

    Example: hiergen predict runs/first "the yak that does swim doesn't eat ."
    """
    model = hiergen.load(run, task=task, user_dir=user_dir)
    if sentence is None and sys.stdin.isatty():
        print("Type a sentence a line; Ctrl-D ends.", file=sys.stderr)
        for line in filter(str.strip, sys.stdin):
            try:
                print(*model.predict([line]))
            except InputError as error:
                print(f"error: {error}", file=sys.stderr)
        return Result({"predictions": []}, display.predictions)
    sentences = (
        [sentence]
        if sentence is not None
        else sys.stdin.read().lstrip("\ufeff").rstrip().split("\n")
    )
    for number, line in enumerate(sentences if sentence is None else [], 1):
        try:
            model.check_sentence(line)
        except InputError as error:
            raise InputError(str(error), "standard input", number) from None
    pairs = zip(sentences, model.predict(sentences), strict=True)
    return Result(
        {"predictions": [{"source": s.strip(), "prediction": p} for s, p in pairs]},
        display.predictions,
    )


def attention(
    run: Model,
    sentence: str,
    out: Annotated[
        Path, typer.Option(help="A .png, .svg or .pdf for heat maps, or a .csv for the weights.")
    ],
    task: ModelTask = None,
    user_dir: UserDir = None,
    overwrite: Overwrite = False,
) -> Result:
    """Draw a model's attention, for each layer and head.

    Example: hiergen attention runs/first "the yak that does swim doesn't eat ." --out maps.png
    """
    hiergen.attention(run, sentence, out, overwrite=overwrite, task=task, user_dir=user_dir)
    return Result({"file": str(out)}, display.written)
