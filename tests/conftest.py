import os

os.environ["OMP_NUM_THREADS"] = "1"

import gc
import string
import sys
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

import hiergen
from hiergen.cli import main
from hiergen.grammars.shortcuts.search import TrainingSample

from fixtures import drawn_once, quick_hydra
from fixtures.files import PAIRS, ROOT, SMALL, Done, write

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    quick_hydra.install()
    TrainingSample.drawn = drawn_once.drawn
    gc.freeze()  # or every full collection walks all of torch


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


@pytest.fixture(scope="session")
def judge(tmp_path_factory):
    """judge(kind) names a random Hugging Face model, whose tokens are often parts of words."""
    pytest.importorskip("transformers")
    from fixtures import tiny_models

    @cache
    def make(kind):
        folder = tmp_path_factory.mktemp("hf") / kind
        if kind in ("bert", "roberta"):
            texts = [*(text for pair in PAIRS for text in pair), " ".join(string.ascii_lowercase)]
            return tiny_models.saved_masked(kind, folder, [*texts, string.ascii_lowercase * 2])
        return tiny_models.saved(kind, folder, [good for good, _ in PAIRS[:2]])

    return make


@pytest.fixture
def public():
    folder = ROOT.parent / "shared" / "public"
    if not folder.is_dir():
        pytest.skip("other researchers' sample files are not beside the checkout")
    return folder


SWAP = """
from hiergen.grammars import Task
def swap(tree): return tree.words[::-1]
def is_long(tree): return len(tree.words) > 3
TASK = Task("swap.cfg", target=swap, holdout=is_long)
"""


@pytest.fixture(scope="session")
def swap(tmp_path_factory):
    """Reversal, with words that mean something to fairseq, HTML, LaTeX and spreadsheets."""
    folder = tmp_path_factory.mktemp("swap")
    write(
        folder / "swap.cfg",
        "S -> W W W | W W W W\nW -> '</s>' | '<unk>' | '<script>' | '=1+1' | '$x^$' | 'NA' | '%_'",
    )
    hiergen.generate(
        write(folder / "swap.py", SWAP), folder / "data", size="train=2000,valid=30,test=30,gen=5"
    )
    return folder
