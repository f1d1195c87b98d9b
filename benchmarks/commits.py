"""Time an update of each recipe, in this tree and in an earlier commit."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.bench import Bench, Figures
from benchmarks.timing import Cost, ratio, spread

ROOT = Path(__file__).parent.parent
ARCHS = (
    "hg_transformer",
    "hg_gru",
    "hg_gru_additive",
    "hg_gru_multiplicative",
    "hg_lstm",
    "hg_lstm_additive",
    "hg_lstm_multiplicative",
)


class Worker(subprocess.Popen[str]):
    """A process that runs updates.py with the hiergen of one source tree."""

    def __init__(self, tree: Path, scratch: Path) -> None:
        super().__init__(
            [sys.executable, "-P", str(ROOT / "benchmarks/updates.py"), str(scratch)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(tree)},
            text=True,
        )

    def measure(self, recipe: str, arch: str) -> Cost:
        """Return the CPU time of one update, and the peak memory of the process so far."""
        assert self.stdin and self.stdout
        print(recipe, arch, file=self.stdin, flush=True)
        seconds, megabytes = self.stdout.readline().split()
        return Cost(float(seconds), float(megabytes))


def paper_recipe(bench: Bench) -> Figures:
    """Compare an update of the `paper` recipe with the earlier commit's."""
    return _compare_updates("paper", bench)


def fast_recipe(bench: Bench) -> Figures:
    """Compare an update of the `fast` recipe with the earlier commit's."""
    return _compare_updates("fast", bench)


def _compare_updates(recipe: str, bench: Bench) -> Figures:
    """Time an update of each architecture, in this tree and in the earlier commit by turns."""
    earlier_tree = check_out(bench)
    figures: Figures = {}
    with (
        Worker(ROOT, bench.scratch / "now") as current,
        Worker(earlier_tree, bench.scratch / "then") as earlier,
    ):
        for arch in ARCHS:
            current_costs = []
            earlier_costs = []
            for _ in range(bench.rounds):
                current_costs.append(current.measure(recipe, arch))
                earlier_costs.append(earlier.measure(recipe, arch))
            current_ms = [1000 * cost.seconds for cost in current_costs]
            earlier_ms = [1000 * cost.seconds for cost in earlier_costs]
            figures[arch] = {
                "ms_an_update": spread(current_ms),
                f"ms_at_{bench.earlier_commit}": spread(earlier_ms),
                "times_as_fast": ratio(earlier_ms, current_ms),
                "peak_megabytes": current_costs[-1].megabytes,
            }
    return figures


def check_out(bench: Bench) -> Path:
    """Unpack the earlier commit's files, unless that was done before, and return their folder."""
    commit, folder = bench.earlier_commit, bench.scratch / "earlier"
    if not folder.exists():
        folder.mkdir()
        archive = subprocess.check_output(["git", "archive", "--end-of-options", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder
