import os
import shutil
import subprocess
import time
from contextlib import closing
from functools import partial

import pytest

import hiergen
from hiergen import InputError
from hiergen.sweep.workers import Workers

from fixtures.files import BIN, ROOT, TINY, command, lines, rows, write

EXPERIMENT = """\
tasks = ["anbn"]
archs = ["hg_encoder_transformer", "hg_encoder_lstm"]
seeds = [1, 2]
range = "2-16"
gen-ranges = "17-20"
max_updates = 55

[grid]
lr = [0.00001, 0.01]

[slurm]
partition = "test"
time = "0:10:00"
memory = "1G"
"""


def finished(out):
    return {file: file.stat().st_mtime_ns for file in out.glob("runs/*/result.json")}


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None
        time.sleep(0.02)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    hiergen.sweep(write(folder / "experiment.toml", EXPERIMENT), folder / "out", jobs=1)
    return folder


def test_grid_is_searched_on_the_first_seed_by_valid_loss(whole):
    runs = rows(whole / "out/runs.csv")
    for arch in ("hg_encoder_transformer", "hg_encoder_lstm"):
        own = [run for run in runs if run["arch"] == arch]
        best = min(
            (run for run in own if run["seed"] == "1"), key=lambda run: float(run["valid_loss"])
        )["lr"]
        assert sorted((r["seed"], r["lr"] == best, r["selected"]) for r in own) == [
            ("1", False, "False"),
            ("1", True, "True"),
            ("2", True, "True"),
        ]
    assert lines(whole / "out/results.csv")[0] == "task,arch,recipe,seed,split,metric,value,lr"
    assert len(list((whole / "out/data").iterdir())) == 1


def test_killed_sweep_and_two_at_once_give_the_same_results_without_repeating_a_run(
    whole, tmp_path
):
    words = [BIN / "hiergen", "sweep", whole / "experiment.toml", "--out", tmp_path, "--jobs", "1"]
    process = subprocess.Popen(words, stderr=subprocess.DEVNULL)
    wait_for(lambda: finished(tmp_path), process)
    process.kill()
    process.wait()
    before = finished(tmp_path)
    assert len(before) < 6
    both = [
        subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for _ in range(2)
    ]
    assert [process.wait() for process in both] == [0, 0]
    assert before.items() <= finished(tmp_path).items()
    assert lines(tmp_path / "results.csv") == lines(whole / "out/results.csv")


def test_the_csv_files_alone_carry_a_sweep_on_and_are_not_lost_to_another(whole, tmp_path):
    for name in ("results.csv", "runs.csv"):
        shutil.copy(whole / "out" / name, tmp_path / name)
    other = write(whole / "other.toml", EXPERIMENT.replace("55", "3"))
    with pytest.raises(InputError, match="the only record"):
        hiergen.sweep(other, tmp_path, jobs=1)
    hiergen.sweep(whole / "experiment.toml", tmp_path, jobs=1)
    assert not finished(tmp_path)
    assert all(
        lines(tmp_path / name) == lines(whole / "out" / name)
        for name in ("results.csv", "runs.csv")
    )


def test_changed_setting_is_a_new_run_and_a_failure_stops_no_other(whole, tmp_path, cli):
    out = shutil.copytree(whole / "out", tmp_path / "out")
    changed = (
        EXPERIMENT.replace("55", '3\nfairseq_args = ["", "--no-such-flag"]')
        .replace("[1, 2]", "[1]")
        .replace("0.00001, ", "")
    )
    done = cli("sweep", write(tmp_path / "e.toml", changed), "--out", out, "--jobs", 1, code=1)
    assert [(run["status"], run["updates"]) for run in rows(out / "runs.csv")] == [
        ("done", "3"),
        ("failed", ""),
    ] * 2
    assert "--no-such-flag" in done.out and "failure.txt" in done.out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("doze = [1]", r'e.toml:4: unknown key "doze" \(did you mean "dose"\?\)'),
        ("positions = 'alibi'", "e.toml:4: hg_gru has no option --positions"),
        ("dose = [-1]", "e.toml:4: dose = -1"),
        ("lr = [0.1, 0.1]", 'e.toml:4: "lr" is empty, or repeats'),
        ("grid = { dose = [1, 2] }", "cannot be in the grid"),
        ("[slurm]\npartition = 'a; rm -r $x'", "e.toml:5: partition"),
        ("[slurm]\ngpu = 1", 'did you mean "gpus"'),
        ("lr = ", "e.toml:4: is not valid TOML"),
        ("format = 2", "upgrade hiergen"),
        (
            f"dose = {list(range(200))}\nwidth = {list(range(1, 200))}",
            "39,800 runs are past the limit",
        ),
    ],
)
def test_bad_experiment_is_refused_before_anything_starts(line, message, tmp_path):
    file = write(
        tmp_path / "e.toml", f'tasks = ["question"]\narchs = ["hg_gru"]\nseeds = [1]\n{line}\n'
    )
    with pytest.raises(InputError, match=message):
        hiergen.sweep(file, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "file", sorted(ROOT.glob("experiments/*.toml")), ids=lambda file: file.stem
)
def test_our_experiment_files_list_their_runs(file, cli, data, tmp_path):
    if file.stem == "multitask":  # its comment has the user make this dataset first
        text = file.read_text().replace("../data/tense", str(data("reinflection", size=TINY)))
        file = write(tmp_path / file.name, text)
    runs = cli("sweep", file, "--dry-run", "--json").json["runs"]
    assert len(runs) == 280 if file.stem == "petty-frank-2021" else runs


def test_a_worker_that_dies_fails_its_own_job_and_no_other():
    with closing(Workers(1)) as workers:
        jobs = [os.getpid, partial(os._exit, 9), os.getpid, os.getpid]
        first, death, second, third = (answer for _, answer in workers.each(jobs))
    assert "the worker died with exit status 9" in death
    assert first != second == third != os.getpid()  # a new worker, which then stays warm


def test_a_run_whose_worker_died_is_listed_as_failed_and_is_tried_again(sweep, monkeypatch):
    text = 'tasks = ["anbn"]\narchs = ["hg_encoder_lstm"]\nseeds = [1, 2]\nmax_updates = 2'

    def dying(_, jobs):
        for job in jobs:
            yield job, "the worker died" if "seed1" in getattr(job, "name", "") else job()

    with monkeypatch.context() as patch:
        patch.setattr(Workers, "each", dying)
        frame = sweep(text)
    assert (list(frame.status), "worker died" in frame.error[0]) == (["failed", "done"], True)
    assert (list(sweep(text).status), sweep.trained) == (["done", "done"], 2)


def queued(*flags):
    return subprocess.run(
        ["squeue", "--noheader", "--array", "--format=%i", *flags],
        capture_output=True,
        text=True,
        check=True,
    ).stdout.split()


@pytest.mark.slurm
def test_slurm_sweep_survives_being_killed_requeued_and_cancelled(whole, tmp_path):
    assert os.environ.get("HIERGEN_TEST_SLURM"), (
        "run this through `make test-slurm`, not on a real cluster"
    )
    out = tmp_path / "a sweep; $x"
    words = ["sweep", whole / "experiment.toml", "--out", out, "--slurm"]
    process = subprocess.Popen([BIN / "hiergen", *words])
    wait_for(lambda: len(queued("--states=RUNNING")) == 2, process)
    requeued, cancelled = queued("--states=RUNNING")
    subprocess.run(["scontrol", "requeue", requeued], check=True)  # what pre-emption does
    subprocess.run(["scancel", "--signal=KILL", cancelled], check=True)
    wait_for(lambda: finished(out), process)
    subprocess.run(["scontrol", "update", f"JobId={requeued}", "StartTime=now"], check=False)
    process.kill()
    process.wait()
    before = finished(out)
    command("hiergen", *words, timeout=600)
    assert before.items() <= finished(out).items()
    assert lines(out / "results.csv") == lines(whole / "out/results.csv")


@pytest.mark.parametrize("removed", [(), ("data", "runs")], ids=["whole", "CSV files alone"])
def test_a_dry_run_marks_what_is_finished_and_writes_nothing(removed, sweep, cli, tmp_path):
    text = 'tasks = ["anbn"]\narchs = ["hg_encoder_lstm"]\nmax_updates = 1\nseeds = '
    sweep(text + "[1]")
    out, file = tmp_path / "out", write(tmp_path / "more.toml", text + "[1, 2]")
    for name in removed:
        shutil.rmtree(out / name)
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    _, first, second, *counts = cli("sweep", file, "--dry-run", "--out", out).out.splitlines()
    assert (first.split()[-2:], second.split()[-1]) == (["1", "done"], "2")
    assert counts == ["2 runs", f"1 is finished in {out}"]
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before
    assert set(hiergen.sweep(file, tmp_path / "new", dry_run=True).status) == {"missing"}
    assert not (tmp_path / "new").exists()
