"""Submitting to Slurm: against stand-ins for its commands, and (`make test-slurm`) the real one."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import pytest

import hiergen
from hiergen import InputError
from hiergen.results.folder import ResultFolder
from hiergen.sweep import slurm
from hiergen.sweep.experiment_file import Slurm

from fixtures.files import write


@dataclass
class Touch:
    """A job that needs no torch."""

    out: Path
    threads: int = 1

    @property
    def name(self):
        return self.out.name

    def forget_failure(self):
        pass

    def __reduce__(self):  # the node cannot import this file, so it gets a function that it knows
        return partial, (os.system, f"sleep 3; echo $SLURM_JOB_PARTITION >> '{self.out}.done'")

    def is_done(self):
        return Path(f"{self.out}.done").exists()

    def failure(self):
        return None


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """stand_in(name, script) puts a command first on the PATH."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    return lambda name, script: write(tmp_path / "bin" / name, f"#!/bin/sh\n{script}\n").chmod(
        0o755
    )


@pytest.mark.parametrize(
    ("config", "most", "arrays"),
    [
        ("MaxArraySize            = 1001", 256, [7]),
        ("MaxArraySize            = 1001", 2, [7]),
        ("MaxArraySize            = 3", 256, [3, 3, 1]),
        ("MaxArraySize = 9\nSchedulerParameters = bf_continue,max_array_tasks=4", 256, [4, 3]),
        ("MaxArraySize            = 0", 256, [1] * 7),
        ("MaxArraySize            = 3", 5, [3, 2]),
    ],
)
def test_arrays_fit_the_cluster_and_max_parallel(
    config, most, arrays, stand_in, tmp_path, monkeypatch
):
    log = tmp_path / "scripts"
    stand_in("scontrol", f"echo '{config}'")
    stand_in("srun", "")
    stand_in("sbatch", f'cat "$1" >> {log}; echo "Submitted batch job $(grep -c job-name {log})"')
    # As a hidden partition does, it shows the jobs only to --all; as a filter does, to no one.
    ids = " ".join(f"{job} {job}_0 {job}_1 {job}_2 {job}_3 1_{job}" for job in range(1, 8))
    stand_in("squeue", f'case "$SQUEUE_STATES $*" in " "*--all*) echo {ids};; esac')
    monkeypatch.setenv("SQUEUE_STATES", "FAILED")
    monkeypatch.setattr(slurm, "time", Mock(**{"sleep.side_effect": [None, None, TimeoutError]}))
    cluster = slurm.Cluster(tmp_path / "slurm", Slurm(max_parallel=most))
    with pytest.raises(TimeoutError):
        next(cluster.each([Touch(tmp_path / str(n)) for n in range(7)]))
    scripts = log.read_text().split("#!/bin/bash")[1:]
    last_indices = [re.findall(r"--array=0-(\d+)", script) or [0] for script in scripts]
    assert [int(index) + 1 for (index,) in last_indices] == arrays


def test_a_missing_command_is_named(stand_in, tmp_path, monkeypatch):
    for name in ("sbatch", "squeue", "srun"):
        stand_in(name, "")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    with pytest.raises(InputError, match="needs scontrol"):
        slurm.check_slurm(tmp_path)


@pytest.mark.slurm
def test_jobs_in_a_hidden_partition_run_once_in_small_arrays(stand_in, tmp_path, monkeypatch):
    assert os.environ.get("HIERGEN_TEST_SLURM"), "this is for `make test-slurm`, not a real cluster"
    # Nothing is hidden from root, so the queue is read as an ordinary user.
    as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups"
    stand_in("squeue", f'exec {as_nobody} {shutil.which("squeue")} "$@"')
    monkeypatch.setenv("SBATCH_PARTITION", "test")
    jobs = [Touch(tmp_path / str(n)) for n in range(5)]  # MaxArraySize is 3
    cluster = slurm.Cluster(tmp_path / "slurm", Slurm(partition="hidden", max_parallel=4))
    assert [failure for _, failure in cluster.each(jobs)] == [None] * 5
    assert [Path(f"{job.out}.done").read_text() for job in jobs] == ["hidden\n"] * 5
    assert len(list(cluster.folder.glob("*_submitted.pkl"))) == 5


@pytest.mark.slurm
def test_models_are_evaluated_on_the_cluster(data, tmp_path):
    from fixtures.tiny_models import saved

    assert os.environ.get("HIERGEN_TEST_SLURM"), "this is for `make test-slurm`, not a real cluster"
    folder, model = data("question"), saved("gpt2", tmp_path / "tiny", ["Does the yak swim?"])
    text = f'tasks = ["{folder}"]\nmodels = ["hf:tiny"]\nby = "choice"\nlimit = 5'
    runs = hiergen.sweep(write(tmp_path / "asked.toml", text), tmp_path / "out", slurm=True)
    there = ResultFolder(tmp_path / "out/runs" / runs["run"][0]).result().splits["gen"]
    here = hiergen.evaluate(model, folder, tmp_path / "here", by="choice", limit=5)["splits"]["gen"]
    assert there.log_odds == pytest.approx(here["log_odds"], abs=1e-3)
    assert len(list(tmp_path.glob("out/slurm/*_submitted.pkl"))) == 1
