"""What is installed, what hardware is used, and what is wrong."""

import json
import shutil
import subprocess
import sys

from hiergen import environment
from hiergen.records import Json

# In a process of its own, because a broken torch can crash the one that imports it.
PROBE = """
import json, torch, fairseq.data.data_utils_fast, fairseq.trainer, hiergen.fairseq_plugins
gpus = [torch.cuda.get_device_name(n) for n in range(torch.cuda.device_count())]
print(json.dumps([gpus, hasattr(fairseq.trainer.Trainer, "has_task_hooks")]))
"""


def doctor() -> Json:
    """The object of `hiergen doctor --json`. `ok` is false if `problems` lists any."""
    problems, notes, gpus = [], [], []
    versions = environment.versions() | {
        name: environment.version_of(name) for name in ("transformers", "submitit")
    }
    if not versions["torch"] and not environment.fairseq_is_bundled():
        notes.append("This installation scores, audits and reports; it cannot train.")
    elif problem := environment.fairseq_problem():
        problems.append(problem)
    else:
        probe = subprocess.run(
            [sys.executable, "-c", PROBE], capture_output=True, text=True, check=False
        )
        if probe.returncode:
            last_line = (probe.stderr.strip().splitlines() or [f"exit status {probe.returncode}"])[
                -1
            ]
            problems.append(f"torch, fairseq or the plugins do not load: {last_line}")
        else:
            gpus, patched = json.loads(probe.stdout.splitlines()[-1])
            if not patched:
                notes.append(
                    "This fairseq lacks hiergen's patches; docs/installation.md says what that changes."
                )
    if not versions["transformers"]:
        notes.append("Pre-trained models need the extra `pretrained`.")
    if not shutil.which("sbatch"):
        notes.append("`sweep --slurm` needs sbatch, which is not on the PATH.")
    hardware = {
        "cpu": environment.cpu_name(),
        "cores": environment.cores(),
        "bf16": environment.cpu_has_bf16(),
        "gpus": gpus,
    }
    return {
        "ok": not problems,
        "versions": versions,
        "hardware": hardware,
        "problems": problems,
        "notes": notes,
    }
