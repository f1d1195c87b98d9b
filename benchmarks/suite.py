"""Time the tests that this tree and an earlier commit both have.

A test is known by its name and its parameters, since it may have moved to another file.
"""

import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from benchmarks.bench import Bench, Figures
from benchmarks.commits import ROOT, check_out


def shared_tests(bench: Bench) -> Figures:
    """Run the shared tests once on each side, and add up the times of those that pass on both.

    These are pytest's own times, by the clock. On one idle core they are close to CPU time.
    """
    earlier_tree = check_out(bench)
    tests_now = _list_tests(ROOT)
    tests_then = _list_tests(earlier_tree)
    shared = set(map(_name_of, tests_now)) & set(map(_name_of, tests_then))

    def run(tree: Path, tests: list[str], side: str) -> dict[str, float]:
        chosen = [test for test in tests if _name_of(test) in shared]
        return _seconds_of_passed_tests(tree, chosen, bench.scratch / f"tests-{side}.xml")

    now = run(ROOT, tests_now, "now")
    then = run(earlier_tree, tests_then, "then")
    passed = now.keys() & then.keys()
    seconds_now = sum(now[name] for name in passed)
    seconds_then = sum(then[name] for name in passed)
    return {
        f"the {len(passed):,} tests that pass on both sides": {
            "seconds": seconds_now,
            f"seconds_at_{bench.earlier_commit}": seconds_then,
            "times_as_fast": seconds_then / seconds_now,
        }
    }


def _pytest(tree: Path, *arguments: str) -> str:
    """Run a tree's tests on its own hiergen, and return the output. Some of them may fail."""
    words = [sys.executable, "-m", "pytest", "--quiet", *arguments]
    environment = os.environ | {"PYTHONPATH": str(tree)}
    finished = subprocess.run(
        words, capture_output=True, text=True, check=False, env=environment, cwd=tree
    )
    return finished.stdout


def _list_tests(tree: Path) -> list[str]:
    """Return each test of a tree as pytest addresses it: `file::name[parameters]`."""
    lines = _pytest(tree, "--collect-only").splitlines()
    return [line for line in lines if line.startswith("tests/") and "::" in line]


def _name_of(test: str) -> str:
    return test.partition("::")[2]


def _seconds_of_passed_tests(tree: Path, tests: list[str], report: Path) -> dict[str, float]:
    """Run these tests, and return the time of each that passes, with that of its fixtures."""
    _pytest(tree, f"--junitxml={report}", *tests)
    seconds: dict[str, float] = defaultdict(float)
    for case in ElementTree.parse(report).iter("testcase"):
        if all(case.find(outcome) is None for outcome in ("failure", "error", "skipped")):
            seconds[case.attrib["name"]] += float(case.attrib["time"])
    return seconds
