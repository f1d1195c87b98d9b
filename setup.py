"""The one thing that setup.cfg cannot say: our wheel carries a patched fairseq."""

import configparser
import os
import runpy
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_py import build_py
from setuptools.command.sdist import sdist

HERE = Path(__file__).parent
FAIRSEQ = runpy.run_path(str(HERE / "third_party" / "fairseq" / "bundle.py"))


def switched_on(variable: str) -> bool:
    """Say whether an environment variable is set to something other than 0."""
    return os.environ.get(variable, "0") not in ("", "0")


SCORE_ONLY = switched_on("HIERGEN_SCORE_ONLY")
BUNDLED = not (SCORE_ONLY or switched_on("HIERGEN_SKIP_FAIRSEQ"))


class BuildWithFairseq(build_py):
    """The step that gathers our packages, extended to put the patched fairseq beside them."""

    def run(self) -> None:
        """Gather our packages, and then build fairseq unless it is to be left out."""
        super().run()
        if not BUNDLED:
            return
        if self.editable_mode:  # such a wheel takes nothing from the build folder
            destination = self.get_finalized_command("install").install_lib
        else:
            destination = self.build_lib
        FAIRSEQ["bundle"](Path(destination))


class SourceWithOpenRequirements(sdist):
    """A source distribution whose requirements are worked out again when it is installed.

    They depend on HIERGEN_SCORE_ONLY, so PKG-INFO marks them as dynamic. uv sees that mark only
    if it is spelled "Requires-Dist", and would otherwise always install torch.
    """

    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        """Lay out the distribution's files, and respell the mark in PKG-INFO."""
        super().make_release_tree(base_dir, files)
        metadata = Path(base_dir, "PKG-INFO")
        metadata.write_bytes(metadata.read_bytes().replace(b": requires-dist", b": Requires-Dist"))


class PlatformDistribution(Distribution):
    """A distribution whose wheel is for one platform and one Python if it carries fairseq."""

    def has_ext_modules(self) -> bool:
        """Say whether the wheel holds compiled extensions, as fairseq has."""
        return BUNDLED


def install_requirements() -> list[str]:
    """Return the requirements in setup.cfg, with the extra `train` unless this is for scoring only."""
    config = configparser.ConfigParser()
    config.read(HERE / "setup.cfg", encoding="utf-8")
    requirements = config["options"]["install_requires"].split()
    if not SCORE_ONLY:
        requirements += config["options.extras_require"]["train"].split()
    return requirements


def build_requirements() -> list[str]:
    """Return the tools that building fairseq needs, or none if it is left out."""
    if not BUNDLED:
        return []
    return FAIRSEQ["BUILD_REQUIREMENTS"].read_text().split()


def console_scripts() -> list[str]:
    """Return the `hiergen` command and, if fairseq is bundled, fairseq's commands."""
    scripts = ["hiergen = hiergen.cli:main"]
    if BUNDLED:
        for module in FAIRSEQ["SCRIPTS"]:
            command = f"fairseq-{module.replace('_', '-')}"
            scripts.append(f"{command} = fairseq_cli.{module}:cli_main")
    return scripts


setup(
    cmdclass={"build_py": BuildWithFairseq, "sdist": SourceWithOpenRequirements},
    distclass=PlatformDistribution,
    install_requires=install_requirements(),
    setup_requires=build_requirements(),
    entry_points={
        "console_scripts": console_scripts(),
        "fairseq.plugins": ["hiergen = hiergen.fairseq_plugins"],
    },
)
