"""What we did not write is never deleted, and a write that fails costs nothing."""

import errno
import os
import resource
import shutil
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

import hiergen
from hiergen import InputError
from hiergen.inside.heat_maps import draw_heat_maps
from hiergen.results.folder import ResultFolder

from fixtures.files import ROOT, write

STORED = ROOT / "tests/stored/5c83510"
SHORT = {"range": "1-9", "gen_ranges": "10", "shares": "2,1,1", "binaries": False}


def state(folder):
    return {
        path: path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def put(kind, path, elsewhere):
    elsewhere.mkdir()
    path.unlink(missing_ok=True)
    if kind == "empty":
        path.mkdir(parents=True)
    else:
        targets = {"folder": elsewhere, "file": write(elsewhere / "f", ""), "nowhere": "gone"}
        path.symlink_to(targets[kind])


@contextmanager
def disk_with_room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        # A module that is first imported now would be cached cut short, and never load again.
        with patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("over_a_dataset", [False, True])
@pytest.mark.parametrize(
    ("kind", "name"),
    [("empty", "a"), ("empty", "bin/a"), ("folder", "a"), ("nowhere", "a"), ("file", "train.src")],
)
def test_generate_and_import_keep_links_and_empty_folders(kind, name, over_a_dataset, tmp_path):
    (out := tmp_path / "d").mkdir()
    if over_a_dataset:
        hiergen.generate("anbn", out, **SHORT)
    put(kind, out / name, tmp_path / "elsewhere")
    rows, before = write(tmp_path / "rows", "a b\t1\n"), state(tmp_path)
    with pytest.raises(InputError, match=f"holds other files, such as {name};"):
        hiergen.generate("anbn", out, overwrite=True, **SHORT)
    with pytest.raises(InputError, match=f"holds other files, such as {name};"):
        hiergen.import_data("anbn", out, test=rows, overwrite=True, binaries=False)
    assert state(tmp_path) == before


@pytest.fixture
def run(tmp_path):
    return ResultFolder(shutil.copytree(STORED / "runs/transformer", tmp_path / "run"))


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("empty", "predictions/mine"),
        ("folder", "vocabulary/mine"),
        ("folder", "training"),
        ("file", "checkpoint.pt"),
        ("empty", "data/mine"),
    ],
)
def test_a_run_folder_with_a_link_or_an_empty_folder_in_the_way_is_not_cleared(
    kind, name, run, tmp_path
):
    put(kind, run.path / name, tmp_path / "elsewhere")
    before = state(tmp_path)
    with pytest.raises(InputError, match="holds other files"):
        run.clear(in_use=tmp_path)
    assert state(tmp_path) == before


def test_a_run_is_cleared_around_a_folder_that_is_not_in_the_way(run, tmp_path):
    (run.path / "logs").mkdir()
    run.training.mkdir()  # as a run that was stopped early leaves it
    run.clear(in_use=tmp_path)
    assert (run.path / "logs").is_dir() and not run.checkpoint.exists()


@pytest.fixture(scope="module")
def reported(tmp_path_factory):
    sweep = shutil.copytree(
        ROOT / "tests/stored/format-1/sweep", tmp_path_factory.mktemp("s") / "s"
    )
    hiergen.report(sweep)
    return sweep


def test_a_full_disk_leaves_the_earlier_report_whole(reported, cli):
    for table in reported.glob("report/tables/*"):
        write(table, "earlier")
    before = state(reported)
    with disk_with_room_for(12_000):  # enough for a table, but not for a figure
        error = cli("report", reported, code=1).err
    assert error.startswith(f"error: {reported}/report/") and error.endswith("File too large\n")
    assert state(reported) == before


def test_a_report_that_cannot_be_written_names_the_place(reported, cli, tmp_path, monkeypatch):
    def read_only(path, *_):  # root, who may run the tests, ignores a folder's permissions
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    file = write(tmp_path / "file", "mine")
    assert "file: is a file" in cli("report", reported, "--out", file, code=2).err
    monkeypatch.setattr(Path, "write_bytes", read_only)
    error = cli("report", reported, "--out", tmp_path / "r", code=1).err
    assert "Permission denied" in error and ".partial" not in error


def test_a_report_does_not_write_over_files_behind_a_link(reported, tmp_path):
    shutil.copytree(reported / "report/figures", tmp_path / "paper")
    (tmp_path / "r").mkdir()
    (tmp_path / "r/figures").symlink_to(tmp_path / "paper")
    with pytest.raises(InputError, match="was not written by an earlier report"):
        hiergen.report(reported, out=tmp_path / "r")


@pytest.mark.parametrize("suffix", [".pdf", ".png", ".svg"])
def test_a_full_disk_leaves_the_earlier_heat_map(suffix, tmp_path):
    out = write(tmp_path / f"map{suffix}", "earlier")
    drawn = SimpleNamespace(kind="self", layer=1, weights=np.eye(2)[None], keys="ab", queries="ab")
    with disk_with_room_for(1000), pytest.raises(OSError, match=f"too large: '{out}'"):
        draw_heat_maps([drawn], out)
    assert state(tmp_path) == {out: b"earlier"}


def test_rows_replace_neither_a_link_nor_a_pipe_nor_a_file_on_a_full_disk(cli, tmp_path):
    data = write(tmp_path / "data", "a b\t1\t1\n")
    words = "score", "anbn", "--data", data, "--overwrite", "--rows"
    (tmp_path / "link.csv").symlink_to("gone")
    os.mkfifo(tmp_path / "pipe.csv")
    rows, before = write(tmp_path / "rows.csv", "earlier"), state(tmp_path)
    for name in ("link.csv", "pipe.csv"):
        assert "choose another name" in cli(*words, tmp_path / name, code=2).err
    with disk_with_room_for(10):
        assert cli(*words, rows, code=1).err.endswith(f"error: {rows}: File too large\n")
    assert state(tmp_path) == before
