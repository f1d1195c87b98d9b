"""What is written on the way: points of the learning curve, and kept checkpoints.

Neither has any say in training.
"""

import math
from pathlib import Path
from typing import Any

import torch
from fairseq import utils
from fairseq.data import Dictionary

from hiergen import files
from hiergen.eval.prompting.candidates import mean_log_odds
from hiergen.fairseq_plugins.inference.likelihood import log_probabilities
from hiergen.fairseq_plugins.objectives.batches import Pairs, TokenLines
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.objectives.trees import ShapedPairs, TreeTranslation
from hiergen.preprocess.escapes import escaped


def write_curve_point(task: Supervised, model: Any, updates: int) -> None:
    """Write the predictions for each split of the curve, and its log odds if it has a rivals file."""
    curve_folder = Path(task.cfg.curve_dir)
    point_folder = curve_folder / str(updates)
    for split in task.cfg.curve_splits.split(","):
        predictions = task.predict_split(model, split, task.cfg.curve_rows or None)
        files.write_lines(point_folder / f"{split}.txt", map(" ".join, predictions))
        rivals_file = curve_folder / f"{split}.rivals"
        if rivals_file.exists():
            rival_lines = files.read_text(rivals_file).splitlines()
            log_odds = _log_odds_on(task, model, split, rival_lines)
            files.write_lines(
                point_folder / f"{split}.log-odds",
                [repr(math.nan if log_odds is None else log_odds)],
            )


def _log_odds_on(task: Supervised, model: Any, split: str, rival_lines: list[str]) -> float | None:
    """Return the mean of log P(target) − log P(rival), or None if some rival cannot be given.

    `rival_lines` has the rival rule's output for each row of the split, and is empty where none counts.
    """
    rows = [row for row, line in enumerate(rival_lines) if line]
    if not rows:
        return None
    source, target = task.read_split(split)
    targets = [target.line(row) for row in rows]
    rivals = [_encode(rival_lines[row], task.tgt_dict) for row in rows]
    if any(task.tgt_dict.unk() in rival for rival in rivals):
        return None
    fills_gold_shape = isinstance(task.dataset(split), ShapedPairs)
    if fills_gold_shape and list(map(len, rivals)) != list(map(len, targets)):
        return None
    pairs = _with_outputs(task, split, source, rows + rows, targets + rivals)
    figures = log_probabilities(task, model, pairs)
    return mean_log_odds(figures[: len(rows)], figures[len(rows) :])


def _encode(line: str, dictionary: Dictionary) -> list[int]:
    indices = [dictionary.index(escaped(word)) for word in line.split()]
    return [*indices, dictionary.eos()]


def _with_outputs(
    task: Supervised, split: str, source: TokenLines, rows: list[int], outputs: list[list[int]]
) -> Pairs:
    """Return the dataset that pairs the source of each of these rows of a split with an output."""
    sources = TokenLines.of([source.line(row) for row in rows])
    targets = TokenLines.of(outputs)
    if isinstance(task, TreeTranslation):
        shapes = task.dataset(split).shapes
        return task.shaped(sources, targets, [shapes[row] for row in rows])
    return task.pairs(sources, targets)


def keep_checkpoint(task: Supervised, trainer: Any) -> None:
    """Save the weights alone: enough to ask the model or to start from it, but not to resume."""
    trainer._gathered_optim_state = None  # as fairseq sets it before it saves
    state = trainer.state_dict()
    state.pop("last_optimizer_state", None)
    state["task_state"]["stopping"] |= {"best": [], "averaged": [], "set_aside": []}
    state["extra_state"]["train_iterator"] = {"epoch": 1}  # fairseq opens no checkpoint without
    folder = Path(task.cfg.keep_dir or Path(trainer.cfg.checkpoint.save_dir, "kept"))
    path = folder / f"checkpoint_{trainer.get_num_updates()}.pt"
    with files.whole_file(path) as scratch, scratch.open("wb") as file:
        torch.save(utils.move_to_cpu(state), file)
