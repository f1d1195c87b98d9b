"""What is written on the way: points of the learning curve, and kept checkpoints.

Neither has any say in training.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from fairseq import utils

from hiergen import files
from hiergen.fairseq_plugins.inference.likelihood import log_probabilities
from hiergen.fairseq_plugins.objectives.batches import TokenLines
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.objectives.trees import ShapedPairs, TreeTranslation
from hiergen.preprocess.escapes import escaped


def write_curve_point(task: Supervised, model: Any, updates: int) -> None:
    folder = Path(task.cfg.curve_dir)
    for split in task.cfg.curve_splits.split(","):
        predictions = task.predict_split(model, split, task.cfg.curve_rows or None)
        files.write_lines(folder / str(updates) / f"{split}.txt", map(" ".join, predictions))
        if (rivals := folder / f"{split}.rivals").exists():
            odds = _log_odds(task, model, split, files.read_text(rivals).splitlines())
            files.write_lines(folder / str(updates) / f"{split}.log-odds", [repr(odds)])


def _log_odds(task: Supervised, model: Any, split: str, lines: list[str]) -> float:
    """The mean of log P(target) − log P(rival); NaN if the model could not give some rival."""
    (source, target), words = task.sides(split), task.tgt_dict
    rows = [row for row, line in enumerate(lines) if line]
    golds = [target.line(row) for row in rows]
    rivals = [[*(words.index(escaped(w)) for w in lines[row].split()), words.eos()] for row in rows]
    pairs = task.dataset(split)
    misshapen = isinstance(pairs, ShapedPairs) and [*map(len, golds)] != [*map(len, rivals)]
    if not rows or misshapen or any(words.unk() in rival for rival in rivals):
        return np.nan
    sides = TokenLines.of([source.line(row) for row in rows] * 2), TokenLines.of(golds + rivals)
    if isinstance(task, TreeTranslation):
        both = task.shaped(*sides, [pairs.shapes[row] for row in rows] * 2)
    else:
        both = task.pairs(*sides)
    of_golds, of_rivals = np.reshape(log_probabilities(task, model, both), (2, -1))
    return float(np.mean(of_golds - of_rivals))


def keep_checkpoint(task: Supervised, trainer: Any) -> None:
    """The weights alone: enough to ask the model or to start from it, but not to resume."""
    trainer._gathered_optim_state = None  # as fairseq sets it before it saves
    state = trainer.state_dict()
    state.pop("last_optimizer_state", None)
    state["task_state"]["stopping"] |= {"best": [], "averaged": [], "set_aside": []}
    state["extra_state"]["train_iterator"] = {"epoch": 1}  # fairseq opens no checkpoint without
    folder = Path(task.cfg.keep_dir or Path(trainer.cfg.checkpoint.save_dir, "kept"))
    kept = folder / f"checkpoint_{trainer.get_num_updates()}.pt"
    with files.whole_file(kept) as scratch, scratch.open("wb") as file:
        torch.save(utils.move_to_cpu(state), file)
