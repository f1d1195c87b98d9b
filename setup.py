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
    return os.environ.get(variable, "0") not in ("", "0")


SCORE_ONLY = switched_on("HIERGEN_SCORE_ONLY")
BUNDLED = not (SCORE_ONLY or switched_on("HIERGEN_SKIP_FAIRSEQ"))


class BuildWithFairseq(build_py):
    def run(self) -> None:
        super().run()
        if BUNDLED:
            editable = self.editable_mode
            FAIRSEQ["bundle"](
                Path(self.get_finalized_command("install").install_lib)
                if editable
                else Path(self.build_lib)
            )


class SourceWithOpenRequirements(sdist):
    """uv takes the listed requirements for fixed, torch and all, unless the field is spelled so."""

    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        super().make_release_tree(base_dir, files)
        info = Path(base_dir, "PKG-INFO")
        info.write_bytes(info.read_bytes().replace(b": requires-dist", b": Requires-Dist"))


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return BUNDLED  # fairseq's extensions tie the wheel to one platform and one Python


config = configparser.ConfigParser()
config.read(HERE / "setup.cfg", encoding="utf-8")
requires = config["options"]["install_requires"].split()
scripts = ["hiergen = hiergen.cli:main"]
if not SCORE_ONLY:
    requires += config["options.extras_require"]["train"].split()
if BUNDLED:
    scripts += [
        f"fairseq-{name.replace('_', '-')} = fairseq_cli.{name}:cli_main"
        for name in FAIRSEQ["SCRIPTS"]
    ]

setup(
    cmdclass={"build_py": BuildWithFairseq, "sdist": SourceWithOpenRequirements},
    distclass=PlatformDistribution,
    install_requires=requires,
    setup_requires=FAIRSEQ["BUILD_REQUIREMENTS"].read_text().split() if BUNDLED else [],
    entry_points={
        "console_scripts": scripts,
        "fairseq.plugins": ["hiergen = hiergen.fairseq_plugins"],
    },
)
