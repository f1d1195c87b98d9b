"""The flags that several commands share, and what every command does with its result."""

import inspect
import json
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

Flags = dict[str, tuple[type, str]]

READING: Flags = {
    "grammar": (Path, "A .cfg, .pcfg, .fcfg or .gr grammar in place of the task's own."),
    "ignore_undefined": (bool, "Take the grammar's undefined symbols for tags, and drop them."),
    "variant": (str, "A variant of the task; `hiergen show` lists them."),
    "setup": (str, "Formal languages: classify, next-symbol or transduce."),
    "kinds": (int, "dyck: the kinds of bracket."),
    "depth": (int, "dyck: the deepest nesting in training."),
}
LAYOUT: Flags = {
    "marker": (str, "Where the marker goes: end (the default), start or decoder."),
    "no_punctuation": (bool, "Drop the final . or ?"),
    "trees": (bool, "Also write the tree shapes that hg_tree_gru needs under plain fairseq-train."),
    "range": (str, "Formal languages: the sizes in training, as 2-50."),
}
SAMPLING: Flags = {
    "size": (str, "Rows in each split, as train=1000,valid=100,test=100,gen=100."),
    "dose": (int, "So many disambiguating rows replace training rows."),
    "max_depth": (int, "How deep a recursive category may nest."),
    "no_controlled": (bool, "Leave out gen-controlled and gen-deep."),
    "negatives": (str, "classify: random (the default) or near."),
    "gen_ranges": (str, "Formal languages: the sizes of the GEN splits, as 51-100,101-150."),
    "shares": (str, "Formal languages: the shares of train, valid and test, as 70,15,15."),
    "valid_sizes": (str, "Formal languages: the sizes that go to valid, as 5,15,25."),
    "test_sizes": (str, "Formal languages: the sizes that go to test."),
}
BINARIES: Flags = {
    "no_binaries": (bool, "Write the text only, which needs neither torch nor fairseq.")
}
TRAINING: Flags = {
    "seed": (int, "The seed of training; 1 by default."),
    "data_seed": (int, "The seed of the data; 1 by default."),
    "recipe": (str, "fast (the default) or paper."),
    "lr": (float, "The learning rate."),
    "batch_size": (int, "Rows in a batch."),
    "max_updates": (int, "Stop after so many updates at the latest."),
    "validate_every": (int, "Validate after so many training examples."),
    "no_early_stopping": (bool, "Train to the end of the budget."),
    "curve_every": (int, "Score TEST and GEN every so many updates."),
    "curve_rows": (int, "Rows of each split for the curve; 500 by default."),
    "layers": (int, "Layers."),
    "heads": (int, "Attention heads."),
    "width": (int, "Size of embeddings and hidden states."),
    "ffn_width": (int, "Size of the feed-forward layer."),
    "dropout": (float, "Dropout."),
    "positions": (str, "none, sinusoidal, learned, relative, alibi or rotary."),
    "objective": (str, "seq2seq, or decoder-only: lm or prefix-lm."),
    "pretrained": (str, "For --arch hg_pretrained: a Hugging Face model or its folder."),
    "fairseq_args": (str, "More flags for fairseq-train, in one string."),
    "precision": (str, "auto, fp32 or bf16."),
    "device": (str, "auto, cpu or cuda."),
    "threads": (int, "CPU threads; 1 by default."),
}

TaskArgument = Annotated[
    str, typer.Argument(metavar="TASK", help="A name from `hiergen tasks`, or a task's .py file.")
]
TaskModule = Annotated[
    str | None, typer.Option("--task", help="The .py file of the folder's task, if it is your own.")
]
OutFolder = Annotated[Path, typer.Option(help="The folder to write.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what hiergen wrote there before.")
]
SplitFile = Annotated[Path | None, typer.Option(help="The file of this split.")]
MixedFile = Annotated[
    Path | None, typer.Option(help="A file that mixes in-distribution and held-out rows.")
]


@dataclass(frozen=True)
class Result:
    """What --json prints, how it is shown otherwise, and whether the command succeeded."""

    payload: dict[str, Any]
    show: Callable[[dict[str, Any]], None]
    ok: bool = True


def takes(*groups: Flags) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Give a command these flags, which reach it as `**options` if they are given."""

    def attach(shell: Callable[..., Result]) -> Callable[..., Result]:
        vars(shell)["flags"] = {name: flag for group in groups for name, flag in group.items()}
        return shell

    return attach


def command(shell: Callable[..., Result]) -> Callable[..., None]:
    flags: Flags = {
        **vars(shell).get("flags", {}),
        "json": (bool, "Print one JSON object, and nothing else."),
    }

    def wrapper(**given: Any) -> None:
        as_json = given.pop("json")
        for name in flags.keys() & given.keys():
            value = given.pop(name)
            if value is not None and value is not False:
                given |= {name[3:]: False} if name.startswith("no_") else {name: value}
        with redirect_stdout(sys.stderr if as_json else sys.stdout):  # a task module may print
            result = shell(**given)
        if as_json:
            print(json.dumps(result.payload, indent=2))
        else:
            result.show(result.payload)
        for warning in result.payload.get("warnings", []):
            logging.getLogger("hiergen").warning("%s", warning)
        if not result.ok:
            raise typer.Exit(1)

    parameters = [
        p for p in inspect.signature(shell).parameters.values() if p.kind != p.VAR_KEYWORD
    ]
    for name, (kind, about) in flags.items():
        option = typer.Option(f"--{name.replace('_', '-')}", help=about, show_default=False)
        annotation: Any = Annotated[kind if kind is bool else kind | None, option]
        default = False if kind is bool else None
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
            )
        )
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    wrapper.__doc__ = inspect.cleandoc(shell.__doc__ or "").replace("Example:", "\b\nExample:")
    return wrapper
