"""The wheel's contents, and (`make test-install`) installations into clean environments."""

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile

import pytest
from packaging.specifiers import SpecifierSet

from fixtures.files import BIN, ROOT, TINY

PACKAGES = ("hiergen", "grammars", "preprocess", "fairseq_plugins", "eval")
UV_ROUTES = {"3.11": "git", "3.12": "sdist", "3.13": "git"}


def call(*words, cwd=None, code=0, **variables):
    environment = os.environ | {"PYTHONPATH": ""} | variables  # only what was installed may answer
    done = subprocess.run(
        list(map(str, words)), cwd=cwd, env=environment, capture_output=True, text=True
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
    admitted = SpecifierSet(re.search("Requires-Python: (.*)", metadata)[1])
    assert list(admitted.filter(f"3.{minor}" for minor in range(30))) == list(UV_ROUTES)
    with tarfile.open(source) as archive:
        assert {name for name in names if name.startswith("third_party/")} <= {
            name.partition("/")[2] for name in archive.getnames()
        }


def test_every_tool_of_the_build_is_pinned_in_the_file_that_offline_users_download():
    listed = (ROOT / "third_party/fairseq/build-requirements.txt").read_text().split()
    ours = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    assert set(ours) <= set(listed)
    assert all(re.fullmatch(r"[\w-]+==[\d.]+", requirement) for requirement in listed)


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
    check_training_and_remove(tmp_path)


def check_training_and_remove(tmp_path):
    scripts = tmp_path / "env/bin"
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


def documented(pattern):
    commands = re.findall(pattern, (ROOT / "docs/installation.md").read_text(), re.M)
    assert commands
    return commands


@pytest.fixture(scope="module")
def wheels(checkout, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for line in documented(r"^pip download .*"):
        call(sys.executable, "-m", *line.replace("WHEELS", str(folder)).split(), cwd=checkout[0])
    return folder


@pytest.mark.install
@pytest.mark.parametrize("installer", ["pip", f"{BIN}/uv pip"], ids=["pip", "uv"])
def test_the_documented_offline_command_needs_no_index(installer, checkout, wheels, tmp_path):
    call(sys.executable, "-m", "venv", tmp_path / "env")
    call("git", "clone", checkout[0], tmp_path / "checkout")
    (line,) = documented(r"^HIERGEN_FAIRSEQ_SOURCE=.*")
    line = line.replace("/abs/path", str(wheels)).replace("WHEELS", str(wheels))
    (tmp_path / "empty").mkdir()
    indexes = ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "UV_DEFAULT_INDEX")
    call(
        "sh",
        "-c",
        f". ../env/bin/activate && {line.replace(' pip ', f' {installer} ')}",
        cwd=tmp_path / "checkout",
        **dict.fromkeys(indexes, (tmp_path / "empty").as_uri()),
        PIP_CONFIG_FILE=os.devnull,
        PIP_NO_CACHE_DIR="1",
        UV_NO_CACHE="1",
    )
    check_training_and_remove(tmp_path)


@pytest.mark.install
@pytest.mark.parametrize(("python", "route"), UV_ROUTES.items())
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
