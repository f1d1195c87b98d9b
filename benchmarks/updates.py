"""python updates.py SCRATCH: for each line "RECIPE ARCH" on stdin, the CPU seconds of an update.

It runs under any release of hiergen, so it takes its flags from a run's train.sh.
"""

import logging
import resource
import shlex
import sys
import time
from contextlib import redirect_stdout
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.trainer import Trainer

import hiergen

SIZE = {"train": 5000, "valid": 5, "test": 5, "gen": 5}
LAYOUT: dict[str, Any] = {"fast": {}, "paper": {"marker": "decoder", "punctuation": False}}
UPDATES = {"fast": 12, "paper": 40}


@lru_cache(1)
def prepared(recipe: str, arch: str) -> tuple[Trainer, list[Any]]:
    """The recipe's own batches, from evenly spaced quantiles of length."""
    data, out = Path(sys.argv[1], recipe), Path(sys.argv[1], f"{recipe}-{arch}")
    if not data.exists():
        hiergen.generate("question", data, size=SIZE, **LAYOUT[recipe])
    result = hiergen.run(data, arch, out, recipe=recipe, max_updates=1, device="cpu")
    flags = options.parse_args_and_arch(
        options.get_training_parser(), shlex.split(result["command"])[2:]
    )
    flags.max_update = flags.total_num_update = 10**6
    config = convert_namespace_to_omegaconf(flags)
    (task := tasks.setup_task(config.task)).load_dataset("train")
    model, rows = task.build_model(config.model), task.dataset("train")
    order, size = np.argsort(rows.source.sizes, kind="stable"), flags.batch_size
    starts = (np.arange(UPDATES[recipe]) + 0.5) / UPDATES[recipe] * (len(order) - size)
    batches = [rows.collater(order[int(start) :][:size]) for start in starts]
    trainer = Trainer(config, task, model, task.build_criterion(config.criterion))
    trainer.train_step(batches[-1:])
    return trainer, batches


if __name__ == "__main__":
    logging.getLogger("hiergen").setLevel(logging.ERROR)  # GEN splits this small draw warnings
    for line in sys.stdin:
        with redirect_stdout(sys.stderr):
            trainer, batches = prepared(*line.split())
            start = time.process_time()
            for batch in batches:
                trainer.train_step([batch])
        seconds = (time.process_time() - start) / len(batches)
        print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10, flush=True)
