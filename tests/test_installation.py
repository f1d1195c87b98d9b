"""The wheel's contents, and (`make test-install`) installations into clean environments."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from conftest import BIN, ROOT, TINY

PACKAGES = ("hiergen", "grammars", "preprocess", "fairseq_plugins", "eval")


def call(*words, cwd=None, code=0, **variables):
    done = subprocess.run(
        list(map(str, words)), cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == code, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The tracked files as they are now, in a repository of their own."""
    folder = tmp_path_factory.mktemp("checkout")
    names = [
        name
        for name in call("git", "ls-files", cwd=ROOT).splitlines()
        if os.path.lexists(ROOT / name)
    ]
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    for words in (
        "init",
        "add --all",
        "-c user.name=test -c user.email=test@example.org commit --message test",
    ):
        call("git", *words.split(), cwd=folder)
    return folder, names


def build(folder, out, **variables):
    call(sys.executable, "-m", "build", "--outdir", out, folder, **variables)
    return next(out.glob("*.tar.gz")), next(out.glob("*.whl"))


def test_wheel_built_from_the_source_distribution_holds_every_tracked_file(checkout, tmp_path):
    folder, names = checkout
    source, wheel = build(folder, tmp_path, HIERGEN_SCORE_ONLY="1")
    tracked = [
        name
        for name in names
        if name.split("/")[0] in PACKAGES and not (folder / name).is_symlink()
    ]
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
        metadata = archive.read(
            next(name for name in archive.namelist() if name.endswith("METADATA"))
        ).decode()
    assert held == {"hiergen/" + name.removeprefix("hiergen/") for name in tracked}
    assert not [
        line
        for line in metadata.splitlines()
        if line.startswith("Requires-Dist: torch") and "extra" not in line
    ]
    with tarfile.open(source) as archive:
        assert {name for name in names if name.startswith("third_party/")} <= {
            name.partition("/")[2] for name in archive.getnames()
        }


@pytest.fixture(scope="module")
def built(checkout, tmp_path_factory):
    return dict(
        zip(("sdist", "wheel"), build(checkout[0], tmp_path_factory.mktemp("dist")), strict=True)
    )


@pytest.mark.install
@pytest.mark.parametrize(
    ("route", "pip"),
    [("wheel", "pip==23.2.1"), ("git", "pip==23.2.1"), ("wheel", "pip"), ("git", "pip")],
)
def test_a_clean_installation_runs(route, pip, checkout, built, tmp_path):
    call(sys.executable, "-m", "venv", tmp_path / "env")
    scripts = tmp_path / "env/bin"
    call(scripts / "pip", "install", "--upgrade", pip)
    call(
        scripts / "pip",
        "install",
        "--no-compile",
        "--constraint",
        ROOT / "constraints.txt",
        built.get(route, f"git+file://{checkout[0]}"),
    )
    assert "GEN" in call(
        scripts / "hiergen",
        "run",
        "question",
        "--arch",
        "hg_gru",
        "--size",
        TINY,
        "--max-updates",
        3,
        "--out",
        "run",
        cwd=tmp_path,
    )
    assert "hg_transformer" in call(scripts / "fairseq-train", "--arch", "none", code=2)
    assert list(tmp_path.glob("env/lib/*/site-packages/fairseq/LICENSE"))
    shutil.rmtree(tmp_path / "env")


@pytest.mark.install
@pytest.mark.parametrize(
    ("python", "route"), [("python3.11", "git"), ("python3.12", "sdist"), ("python3.13", "git")]
)
def test_uv_installs_for_scoring_without_torch_or_a_compiler(
    python, route, checkout, built, tmp_path
):
    call(BIN / "uv", "venv", "--no-python-downloads", "--python", python, tmp_path / "env")
    scripts = tmp_path / "env/bin"
    call(
        BIN / "uv",
        "pip",
        "install",
        "--no-cache",
        "--python",
        scripts / "python",
        built.get(route, f"git+file://{checkout[0]}"),
        HIERGEN_SCORE_ONLY="1",
        CC="false",
        CXX="false",
    )
    assert "cannot train" in call(scripts / "hiergen", "doctor")
    call(
        scripts / "hiergen",
        "generate",
        "question",
        "--size",
        TINY,
        "--no-binaries",
        "--out",
        "d",
        cwd=tmp_path,
    )
    assert "100.0%" in call(
        scripts / "hiergen", "score", "question", "--data", "d", "--pred", "d/gen.tgt", cwd=tmp_path
    )
    assert "needs torch" in call(
        scripts / "hiergen", "run", "d", "--arch", "hg_gru", "--out", "r", cwd=tmp_path, code=2
    )
