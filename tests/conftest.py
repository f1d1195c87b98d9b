import os

os.environ["OMP_NUM_THREADS"] = "1"

import csv
import gc
import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pytest
import quick_hydra
from hypothesis import HealthCheck, settings

import hiergen
from hiergen.cli import main

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent
SMALL = "train=1500,valid=100,test=200,gen=200"
TINY = "train=300,valid=10,test=10,gen=10"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    from fairseq.dataclass import utils

    utils.compose = quick_hydra.compose
    gc.freeze()  # or every full collection walks all of torch


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch):
    """The hiergen command, in this process."""

    def call(*words, code=0):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["hiergen", *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            main()
        done = Done(stop.value.code or 0, *capsys.readouterr())
        assert done.code == code, done.err
        return done

    return call


def command(program, *words, code=0, **settings):
    """One of this environment's commands, in a process of its own."""
    done = subprocess.run(
        [BIN / program, *map(str, words)], capture_output=True, text=True, **settings
    )
    assert done.returncode == code, done.stderr[-3000:] + done.stdout[-1000:]
    return Done(done.returncode, done.stdout, done.stderr)


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """data(task, **options) is a dataset folder, made once. Tests must not change it."""

    @cache
    def make(task, **options):
        if isinstance(hiergen.load_task(task), hiergen.Task):
            options.setdefault("size", SMALL)
        return hiergen.generate(task, tmp_path_factory.mktemp("data") / "set", **options).folder

    return make


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """sweep(text, name) does an experiment in this process. `sweep.trained` counts its trainings."""
    from hiergen.fairseq_plugins.training import trainer
    from hiergen.sweep.workers import Workers

    def counted(*arguments, train=trainer.train):
        call.trained += 1
        train(*arguments)

    def call(text, name="out"):
        return hiergen.sweep(write(tmp_path / f"{name}.toml", text), tmp_path / name)

    call.trained = 0
    monkeypatch.setattr(Workers, "each", lambda _, jobs: ((job, job()) for job in jobs))
    monkeypatch.setattr(trainer, "train", counted)
    return call


@pytest.fixture
def public():
    folder = ROOT.parent / "shared" / "public"
    if not folder.is_dir():
        pytest.skip("other researchers' sample files are not beside the checkout")
    return folder


def lines(file):
    return file.read_text(encoding="utf-8").splitlines()


def pairs(folder, split):
    sides = (lines(folder / f"{split}.{side}") for side in ("src", "tgt"))
    return [(source.split(), target.split()) for source, target in zip(*sides, strict=True)]


def write(file, text):
    """`text` is a string, or a list of lines, each a string or a list of words."""
    if not isinstance(text, str):
        text = "".join(f"{line if isinstance(line, str) else ' '.join(line)}\n" for line in text)
    file.write_text(text, encoding="utf-8")
    return file


def rows(file):
    return list(csv.DictReader(lines(file)))
