"""The commands that put questions to a trained model, or write them out for another tool."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import hiergen
from hiergen.cli.arguments import OutFolder, Overwrite
from hiergen.cli.display.files import print_export, print_written_file
from hiergen.cli.display.results import print_evaluation, print_predictions
from hiergen.cli.options import takes
from hiergen.cli.outcome import Outcome
from hiergen.cli.progress import showing_progress
from hiergen.errors import InputError
from hiergen.options.data import READING, DataOptions
from hiergen.options.evaluation import CHOOSING, GROUPS, PROMPTING, ROWS, EvaluationOptions

BYTE_ORDER_MARK = "\ufeff"

ModelArgument = Annotated[
    str,
    typer.Argument(
        metavar="MODEL",
        help="A run folder, a fairseq checkpoint, hf:FOLDER, or hf:NAME with or without @REVISION.",
    ),
]
TaskOfData = Annotated[
    str | None,
    typer.Option(
        "--task", help="The task of a file; or the .py file of a folder's, if it is your own."
    ),
]
TaskOfModel = Annotated[
    str | None,
    typer.Option(
        "--task", help="The task whose prompt an hf: model gets; or a tree model's .py file."
    ),
]
UserDir = Annotated[
    Path | None, typer.Option(help="The plugin folder of the model, if it is your own.")
]


@takes(EvaluationOptions, *GROUPS)
@takes(DataOptions, READING)
def evaluate(
    model: ModelArgument,
    data: Annotated[
        Path,
        typer.Option(
            help="A dataset folder; a file of a task's sources; or a file or folder of minimal pairs."
        ),
    ],
    out: OutFolder,
    task: TaskOfData = None,
    split: Annotated[
        list[str] | None,
        typer.Option(help="A split to ask about; may be repeated. All but train by default."),
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Outcome:
    """Ask a model by its output or by probability, without training it.

    If it is interrupted, the same command resumes it.

    Example: hiergen evaluate hf:openai-community/gpt2 --data data/question --by choice --out runs/gpt2
    """
    with showing_progress() as progress:
        result = hiergen.evaluate(
            model,
            data,
            out,
            task=task,
            split=split,
            overwrite=overwrite,
            progress=progress,
            **options,
        )
    return Outcome(result, partial(print_evaluation, folder=out))


@takes(EvaluationOptions, ROWS, CHOOSING, PROMPTING)
@takes(DataOptions, READING)
def export(
    data: Annotated[Path, typer.Argument(metavar="DIR", help="A dataset folder, or a file.")],
    format: Annotated[str, typer.Option(help="pairs, prompts or lm-eval.")],
    out: Annotated[Path, typer.Option(help="The file to write; for lm-eval, the folder.")],
    task: TaskOfData = None,
    split: Annotated[str | None, typer.Option(help="The split; gen by default.")] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> Outcome:
    """Write a split as minimal pairs, as prompts, or as a task for lm-evaluation-harness.

    Example: hiergen export data/question --format lm-eval --shots 8 --out harness
    """
    exported = hiergen.export(
        data, format, out, task=task, split=split, overwrite=overwrite, **options
    )
    return Outcome(exported, print_export)


def predict(
    model: ModelArgument,
    sentence: Annotated[
        str | None, typer.Argument(help="Without it, each line of standard input.")
    ] = None,
    task: TaskOfModel = None,
    user_dir: UserDir = None,
) -> Outcome:
    """Give a model's output for a sentence.

    Example: hiergen predict runs/first "the yak that does swim doesn't eat ."
    """
    loaded_model = hiergen.load(model, task=task, user_dir=user_dir)
    if sentence is not None:
        sentences = [sentence]
    elif sys.stdin.isatty():
        _predict_interactively(loaded_model)
        return Outcome({"predictions": []}, print_predictions)
    else:
        sentences = _read_piped_sentences(loaded_model)
    outputs = loaded_model.predict(sentences)
    predictions = [
        {"source": source.strip(), "prediction": output}
        for source, output in zip(sentences, outputs, strict=True)
    ]
    return Outcome({"predictions": predictions}, print_predictions)


def _predict_interactively(model: Any) -> None:
    """Answer each sentence as it is typed. One that the model cannot take does not end the loop."""
    print("Type a sentence a line; Ctrl-D ends.", file=sys.stderr)
    for line in sys.stdin:
        if not line.strip():
            continue
        try:
            print(model.predict([line])[0])
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)


def _read_piped_sentences(model: Any) -> list[str]:
    """Return the lines of standard input. One that the model cannot take is refused by number."""
    sentences = sys.stdin.read().lstrip(BYTE_ORDER_MARK).rstrip().split("\n")
    for line_number, sentence in enumerate(sentences, start=1):
        try:
            model.check_sentence(sentence)
        except InputError as error:
            raise InputError(str(error), "standard input", line_number) from None
    return sentences


def attention(
    model: ModelArgument,
    sentence: str,
    out: Annotated[
        Path, typer.Option(help="A .png, .svg or .pdf for heat maps, or a .csv for the weights.")
    ],
    task: TaskOfModel = None,
    user_dir: UserDir = None,
    overwrite: Overwrite = False,
) -> Outcome:
    """Draw a model's attention, for each layer and head.

    Example: hiergen attention runs/first "the yak that does swim doesn't eat ." --out maps.png
    """
    hiergen.attention(model, sentence, out, overwrite=overwrite, task=task, user_dir=user_dir)
    return Outcome({"file": str(out)}, print_written_file)
