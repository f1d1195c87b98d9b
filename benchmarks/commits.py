"""An update of each recipe, in this tree and in an earlier commit, each in a process of its own."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.timing import ratio, summary

ROOT = Path(__file__).parent.parent
ARCHS = ["hg_transformer"] + [
    f"hg_{cell}{attention}"
    for cell in ("gru", "lstm")
    for attention in ("", "_additive", "_multiplicative")
]


def checked_out(commit: str, scratch: Path) -> Path:
    if not (tree := scratch / "earlier").exists():
        tree.mkdir()
        archive = subprocess.check_output(["git", "archive", "--end-of-options", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=tree, check=True)
    return tree


class Worker(subprocess.Popen[str]):
    def __init__(self, tree: Path, scratch: Path) -> None:
        command = [sys.executable, "-P", str(ROOT / "benchmarks/updates.py"), str(scratch)]
        environment, pipe = os.environ | {"PYTHONPATH": str(tree)}, subprocess.PIPE
        super().__init__(command, stdin=pipe, stdout=pipe, env=environment, text=True)

    def measured(self, recipe: str, arch: str) -> tuple[float, float]:
        assert self.stdin and self.stdout
        print(recipe, arch, file=self.stdin, flush=True)
        seconds, megabytes = map(float, self.stdout.readline().split())
        return 1000 * seconds, megabytes


def updates(
    recipe: str, commit: str, scratch: Path, rounds: int, archs: Sequence[str] = ARCHS
) -> dict[str, Any]:
    results = {}
    with (
        Worker(ROOT, scratch / "now") as now,
        Worker(checked_out(commit, scratch), scratch / "then") as then,
    ):
        for arch in archs:
            pairs = [[side.measured(recipe, arch) for side in (now, then)] for _ in range(rounds)]
            ours, theirs = ([pair[side][0] for pair in pairs] for side in (0, 1))
            results[arch] = {
                "ms_an_update": summary(ours),
                f"ms_at_{commit}": summary(theirs),
                "times_as_fast": ratio(theirs, ours),
                "peak_megabytes": pairs[-1][0][1],
            }
    return results
