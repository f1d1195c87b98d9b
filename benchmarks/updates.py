"""python updates.py SCRATCH: for each line "RECIPE ARCH" on stdin, the CPU seconds of an update.

It must run under any release of hiergen. So it uses only the public interface, takes its flags
from a run's result, and imports nothing from the other benchmarks.
"""

import logging
import resource
import shlex
import sys
import time
from argparse import Namespace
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


@lru_cache(maxsize=1)
def prepare(scratch: Path, recipe: str, arch: str) -> tuple[Trainer, list[Any]]:
    """Return a trainer that has made one update to warm up, and the batches to time it on."""
    flags = training_flags(scratch, recipe, arch)
    config = convert_namespace_to_omegaconf(flags)
    task = tasks.setup_task(config.task)
    task.load_dataset("train")
    model = task.build_model(config.model)
    batches = spaced_batches(task.dataset("train"), flags.batch_size, UPDATES[recipe])
    trainer = Trainer(config, task, model, task.build_criterion(config.criterion))
    trainer.train_step(batches[-1:])
    return trainer, batches


def training_flags(scratch: Path, recipe: str, arch: str) -> Namespace:
    """Make a run of one update, and return the flags that it gave fairseq, without that limit."""
    data = scratch / recipe
    if not data.exists():
        hiergen.generate("question", data, size=SIZE, **LAYOUT[recipe])
    out = scratch / f"{recipe}-{arch}"
    result = hiergen.run(data, arch, out, recipe=recipe, max_updates=1, device="cpu")
    arguments = shlex.split(result["command"])[2:]
    flags = options.parse_args_and_arch(options.get_training_parser(), arguments)
    flags.max_update = 10**6
    flags.total_num_update = 10**6
    return flags


def spaced_batches(rows: Any, batch_size: int, count: int) -> list[Any]:
    """Return `count` collated batches, from evenly spaced quantiles of length."""
    by_length = np.argsort(rows.source.sizes, kind="stable")
    batches = []
    for number in range(count):
        quantile = (number + 0.5) / count
        start = int(quantile * (len(by_length) - batch_size))
        batches.append(rows.collater(by_length[start : start + batch_size]))
    return batches


def seconds_per_update(scratch: Path, recipe: str, arch: str) -> float:
    """Return the mean CPU time of an update."""
    trainer, batches = prepare(scratch, recipe, arch)
    start = time.process_time()
    for batch in batches:
        trainer.train_step([batch])
    return (time.process_time() - start) / len(batches)


def main() -> None:
    """Answer each line of stdin with the seconds of an update and the peak megabytes so far."""
    logging.getLogger("hiergen").setLevel(logging.ERROR)  # GEN splits this small draw warnings
    scratch = Path(sys.argv[1])
    for line in sys.stdin:
        recipe, arch = line.split()
        with redirect_stdout(sys.stderr):  # stdout holds the answers alone
            seconds = seconds_per_update(scratch, recipe, arch)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
        print(seconds, megabytes, flush=True)


if __name__ == "__main__":
    main()
