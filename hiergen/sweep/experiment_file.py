"""Read an experiment file into groups of axes, and the settings for Slurm."""

import logging
import math
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hiergen import files
from hiergen.errors import InputError, did_you_mean
from hiergen.limits import MAX_RUNS
from hiergen.options.evaluation import EvaluationOptions
from hiergen.options.fields import Effect, Options, Values, option
from hiergen.options.training import DATA_OF_A_RUN, RUN_OPTIONS, TrainOptions
from hiergen.sweep.models import expanded_models

log = logging.getLogger(__name__)
FORMAT = 1
EVALUATION_KEYS = EvaluationOptions.declared().keys() - {"seed"}  # `seeds` gives that one
PATH_KEYS = ("grammar", "with", "init_from", "user_dir", "prompt", "dictionaries")
# "archs" are trained and "models" are evaluated, so they take different options.
KEYS_FOR = {"archs": set(RUN_OPTIONS) - {"seed"}, "models": {*EVALUATION_KEYS, *DATA_OF_A_RUN}}
LIST_KEYS = ("tasks", "archs", "models", "seeds")
KNOWN_KEYS = {*LIST_KEYS, "task", *KEYS_FOR["archs"], *KEYS_FOR["models"]}
SLURM_WORD = r"^[\w.,:@+-]+$"  # these values go into a shell script
STRAIGHT_QUOTES = str.maketrans("“”‘’", "\"\"''")


@dataclass(frozen=True, kw_only=True)
class Slurm(Options):
    """The table [slurm]."""

    partition: str | None = option(None, "", "slurm", pattern=SLURM_WORD)
    account: str | None = option(None, "", "slurm", pattern=SLURM_WORD)
    qos: str | None = option(None, "", "slurm", pattern=SLURM_WORD)
    time: int | str = option(60, "Minutes, or Slurm's [D-]H:MM:SS.", "slurm")
    memory: str | None = option(None, "", "slurm", pattern=r"^\d+[KMGT]B?$")
    gpus: int = option(0, "", "slurm", ge=0)
    max_parallel: int = option(256, "", "slurm", ge=1)

    def minutes(self) -> int:
        """Return the time limit of a job, rounded up to whole minutes."""
        text = str(self.time)
        if text.isdecimal():
            return max(1, int(text))
        match = re.fullmatch(r"(?:(\d+)-)?(\d+):(\d+):(\d\d)", text)
        if not match:
            raise InputError(f"time = {self.time!r}: should be minutes, or [D-]H:MM:SS")
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return max(1, (days * 24 + hours) * 60 + minutes + math.ceil(seconds / 60))


@dataclass(frozen=True)
class Group:
    """A [[group]] with the keys that it inherits, or a whole file that has no groups."""

    axes: dict[str, list[Any]]  # each key's values, those of the grid included
    grid: tuple[str, ...]  # the keys among whose values a grid search chooses

    def option_keys(self, kind: str) -> list[str]:
        """List the keys that apply to its "archs", or to its "models", in the file's order."""
        keys = [key for key in self.axes if key in KEYS_FOR[kind]]
        if kind == "models" and self.axes["archs"]:
            return [key for key in keys if key not in (*self.grid, "batch_size")]
        return keys

    def count_runs(self) -> int:
        """Count its runs, without making them."""
        total = 0
        for kind in KEYS_FOR:
            keys = ["tasks", "seeds", kind, *self.option_keys(kind)]
            total += math.prod(len(self.axes[key]) for key in keys)
        return total


@dataclass(frozen=True)
class Experiment:
    """What an experiment file says. Its paths are relative to `folder`."""

    folder: Path
    groups: list[Group]
    slurm: Slurm


def read_experiment(file: Path) -> Experiment:
    """Read an experiment file, and refuse any key or list that is malformed."""
    table = _parse_toml(files.read_text(file), file)
    folder = file.resolve().parent
    with locating_errors(file):
        table = _with_python_keys(table)
        if table.pop("format", FORMAT) != FORMAT:
            cause = f'this release reads experiment files of "format" {FORMAT}; upgrade hiergen'
            raise InputError(cause)
        slurm = Slurm.of(_table(table.pop("slurm", {}), "slurm"))
        slurm.minutes()  # which refuses a malformed time
        own_tables = _axis(table.pop("group", [])) or [{}]
        groups = [_read_group(table | _table(own, "group"), folder) for own in own_tables]
        total = sum(group.count_runs() for group in groups)
        if total > MAX_RUNS:
            raise InputError(f"its {total:,} runs are past the limit of {MAX_RUNS:,}")
        _refuse_idle_keys(groups)
    return Experiment(folder, groups, slurm)


def _parse_toml(text: str, file: Path) -> Values:
    try:
        try:
            return tomllib.loads(text)
        except tomllib.TOMLDecodeError:  # perhaps a word processor has curled its quotes
            return tomllib.loads(text.translate(STRAIGHT_QUOTES))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        named_line = re.search(r"at line (\d+)", str(error))
        line = int(named_line[1]) if named_line else max(text.count("\n"), 1)
        raise InputError(f"is not valid TOML: {error}", file, line) from None


@contextmanager
def locating_errors(file: Path) -> Iterator[None]:
    """Give a refusal the place in the experiment file of the key or the value that it names."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error), file, _line_named_in(str(error), file)) from None


def _line_named_in(message: str, file: Path) -> int | None:
    """Find the first line that has the message's first quoted word, flag, or key before an "="."""
    named = re.search(r'"([^"]+)"|--(?:no-)?([\w-]+)|^(\w+) = ', message)
    if named is None:
        return None
    word = next(text for text in named.groups() if text).replace("_", "-")
    outside_comments = re.compile(rf"[^#]*(?<!\w){re.escape(word)}(?!\w)", re.IGNORECASE)
    for number, line in enumerate(files.read_lines(file), 1):
        if outside_comments.match(line.replace("_", "-")):
            return number
    return None


def _axis(value: Any) -> list[Any]:
    """A single value is an axis with one point."""
    return value if isinstance(value, list) else [value]


def _table(value: Any, name: str) -> Values:
    if not isinstance(value, dict):
        raise InputError(f'"{name}" must be a table')
    return _with_python_keys(value)


def _with_python_keys(table: Values) -> Values:
    """Spell keys as Python does. `no-punctuation = true` becomes `punctuation = false`."""
    respelled = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if key.startswith("no_") and all(isinstance(item, bool) for item in _axis(value)):
            key = key.removeprefix("no_")
            value = [not item for item in _axis(value)]
        if key in respelled:
            raise InputError(f'"{written}" is given twice')
        respelled[key] = value
    return respelled


def _read_group(table: Values, folder: Path) -> Group:
    revisions = _axis(table.pop("revisions", []))
    grid = _table(table.pop("grid", {}), "grid")
    for key in (*table, *grid):
        if key not in KNOWN_KEYS:
            hint = did_you_mean(key, [*KNOWN_KEYS, "grid", "group", "revisions", "slurm"])
            raise InputError(f'unknown key "{key}"{hint}')
    for key in grid:
        if key not in TrainOptions.declared():
            cause = "valid losses on different data do not compare"
            raise InputError(f'"{key}" cannot be in the grid: {cause}')

    axes: dict[str, list[Any]] = {key: [] for key in LIST_KEYS}
    axes |= {key: _axis(value) for key, value in (table | grid).items()}
    if "split" in axes:
        axes["split"] = [axes["split"]]  # one evaluation takes them all
    only_evaluates = axes["models"] and not axes["archs"]
    if only_evaluates and "seeds" not in table:
        axes["seeds"] = [1]
    for key in ("tasks", "archs", "models"):
        may_be_empty = key == "models" or (key == "archs" and only_evaluates)
        if not (axes[key] or may_be_empty) or any(type(name) is not str for name in axes[key]):
            raise InputError(f'"{key}" must be a list of names')
    if not axes["seeds"] or any(type(seed) is not int for seed in axes["seeds"]):
        raise InputError('"seeds" must be a list of whole numbers')
    axes["models"] = expanded_models(axes["models"], revisions, folder)
    for key, values in axes.items():
        _check_axis(key, values)
    return Group(axes, tuple(sorted(grid)))


def _check_axis(key: str, values: list[Any]) -> None:
    is_empty = not values and key not in ("archs", "models")
    if is_empty or len({repr(value) for value in values}) < len(values):
        raise InputError(f'"{key}" is empty, or repeats a value')
    if key == "good" and len(values) > 1:
        raise InputError('"good" takes one value; give files that differ in it a [[group]] each')
    has_no_effect = key in RUN_OPTIONS and RUN_OPTIONS[key].effect is Effect.NONE
    if len(values) > 1 and has_no_effect and key not in PATH_KEYS:
        log.warning("%s changes no result, so its values share their runs", key)


def _refuse_idle_keys(groups: list[Group]) -> None:
    """Refuse a key that is for "archs" in a file that has only "models", and the reverse."""
    served = {"task", *LIST_KEYS}
    for group in groups:
        for kind in KEYS_FOR:
            if group.axes[kind]:
                served.update(group.option_keys(kind))
    for group in groups:
        for key in group.axes.keys() - served:
            kind = "archs" if key in RUN_OPTIONS else "models"
            raise InputError(f'"{key}" is for "{kind}", and there are none')
