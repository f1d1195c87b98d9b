"""What is installed, what hardware is used, and what is wrong."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass, field

from hiergen import environment
from hiergen.records import Json

# This runs in a process of its own, because a broken torch can crash the one that imports it.
IMPORT_CHECK = """
import json, torch, fairseq.data.data_utils_fast, fairseq.trainer, hiergen.fairseq_plugins
gpus = [torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())]
from hiergen.fairseq_plugins.kernels import native
print(json.dumps([gpus, hasattr(fairseq.trainer.Trainer, "has_task_hooks"), native.is_damaged()]))
"""


@dataclass(frozen=True)
class _TrainingCheck:
    """What stands in the way of training, what is only worth knowing, and the GPUs to train on."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    gpus: list[str] = field(default_factory=list)


def doctor() -> Json:
    """Check the installation, and return the object of `hiergen doctor --json`.

    `ok` is false if `problems` lists any.
    """
    versions = dict(environment.versions())
    for package in ("transformers", "submitit"):
        versions[package] = environment.version_of(package)
    training = _check_training()
    notes = list(training.notes)
    if not versions["transformers"]:
        notes.append("Pre-trained models need the extra `pretrained`.")
    if not shutil.which("sbatch"):
        notes.append("`sweep --slurm` needs sbatch, which is not on the PATH.")
    return {
        "ok": not training.problems,
        "versions": versions,
        "hardware": {
            "cpu": environment.cpu_name(),
            "cores": environment.cores(),
            "bf16": environment.cpu_has_bf16(),
            "gpus": training.gpus,
        },
        "problems": training.problems,
        "notes": notes,
    }


def _check_training() -> _TrainingCheck:
    """Find out whether this installation is meant to train models and, if so, whether it can."""
    if not environment.version_of("torch") and not environment.fairseq_is_bundled():
        note = "This installation scores, audits and reports; it cannot train."
        return _TrainingCheck(notes=[note])
    problem = environment.fairseq_problem()
    if problem:
        return _TrainingCheck(problems=[problem])
    return _check_imports()


def _check_imports() -> _TrainingCheck:
    """Import torch, fairseq and our plugins in another process, and report what it finds."""
    process = subprocess.run(
        [sys.executable, "-c", IMPORT_CHECK], capture_output=True, text=True, check=False
    )
    if process.returncode != 0:
        error_lines = process.stderr.strip().splitlines()
        cause = error_lines[-1] if error_lines else f"exit status {process.returncode}"
        return _TrainingCheck(problems=[f"torch, fairseq or the plugins do not load: {cause}"])
    gpus, is_patched, kernels_are_damaged = json.loads(process.stdout.splitlines()[-1])
    notes = []
    if not is_patched:
        notes.append(
            "This fairseq lacks hiergen's patches; docs/installation.md says what that changes."
        )
    if kernels_are_damaged:
        notes.append("The compiled kernels are damaged; the next training builds them again.")
    if not shutil.which("c++"):
        notes.append(
            "There is no c++ on the PATH to build the kernels, without which training is slower."
        )
    return _TrainingCheck(notes=notes, gpus=gpus)
