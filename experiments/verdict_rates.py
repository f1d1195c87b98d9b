"""Simulate models whose rule is known, and count the verdicts that they get.

`python experiments/verdict_rates.py` rewrites experiments/results/verdict-rates.csv, which
docs/verdicts.md shows. It is seeded, and takes about half an hour.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random

from hiergen.eval.evidence import Contender, Evidence, Observation, observe
from hiergen.eval.verdict import verdict_of
from hiergen.grammars.catalog import load_task
from hiergen.options.data import DataOptions
from hiergen.preprocess.sentences.task import SentenceTask
from hiergen.spreadsheets import write_csv

FILE = Path(__file__).resolve().parent / "results" / "verdict-rates.csv"
TASKS = ("question", "reinflection", "negation", "anaphora", "passive")
VARIANTS = (None, "strict")
SIZES = (100, 1_000)  # rows of TEST, and as many of GEN
DATA_SEEDS = (1, 2, 3, 4, 5)
TRIALS = 10  # of each model on each dataset
KINDS = ("target", "undecided", "rival", "surface", "none")

Picks = Sequence[int]  # for each row, the index of the word that a model takes, or -1 for no output


@dataclass(frozen=True)
class Rows:
    """The transformed rows of one dataset, each observed with every output that a model could give."""

    task: SentenceTask
    observed: list[list[Observation]]  # by row, then by candidate; the last is of an empty output
    target: Picks
    shortcuts: list[Contender]  # the surface rules that fit training, and are not the target here

    @classmethod
    def generate(cls, name: str, variant: str | None, size: int, seed: int) -> "Rows":
        """Make TEST and all the GEN splits of a task, at their usual proportions."""
        sizes = {"train": size, "valid": 1, "test": size, "gen": size}
        options = DataOptions(variant=variant, seed=seed, size=sizes)
        task = SentenceTask(load_task(name), options)
        splits, _, _ = task.sample()
        rows = [row for split in splits if split not in ("train", "valid") for row in splits[split]]
        rows = [row for row in rows if row.transformed]
        parser = task.corpus(rows, setup=task.setup, file=FILE, lines=range(len(rows))).parser

        observed, target, perfect = [], [], []
        for row in rows:
            (reading,) = parser.readings(row)
            perfect.append(observe(reading, reading.gold))
            outputs = [candidate.output for candidate in perfect[-1].candidates]
            observed.append([observe(reading, output) for output in (*outputs, ())])
            target.append(outputs.index(reading.gold))
        shortcuts = [rule for rule in Evidence(task, perfect).fitting_training if rule.parts.any()]
        return cls(task, observed, target, shortcuts)

    def verdict_on(self, picks: Picks) -> str:
        """Return the kind of verdict that a model gets which takes these words."""
        observations = [of_row[pick] for of_row, pick in zip(self.observed, picks, strict=True)]
        verdict = verdict_of(Evidence(self.task, observations))
        assert verdict
        return verdict.kind

    def any_shortcut(self, rng: Random) -> Picks:
        """Return the picks of a surface rule taken at random."""
        return rng.choice(self.shortcuts).picks

    def best_shortcut(self) -> Picks:
        """Return the picks of the surface rule that the fewest rows part from the target."""
        return min(self.shortcuts, key=lambda rule: rule.parts.sum()).picks

    def chance(self, rng: Random) -> Picks:
        """Take any candidate on each row."""
        return [rng.randrange(len(of_row) - 1) for of_row in self.observed]

    def noisy(self, picks: Picks, noise: float, rng: Random) -> Picks:
        """On this share of the rows, take another word, or give no output."""
        changed = []
        for of_row, pick in zip(self.observed, picks, strict=True):
            others = [index for index in range(len(of_row)) if index != pick % len(of_row)]
            changed.append(rng.choice(others) if rng.random() < noise else pick)
        return changed


def mixture(first: Picks, second: Picks, share_of_first: float, rng: Random) -> Picks:
    """Toss a coin on each row for which of two rules to follow."""
    pairs = zip(first, second, strict=True)
    return [one if rng.random() < share_of_first else other for one, other in pairs]


MODELS: dict[str, Callable[[Rows, Random], Picks]] = {
    "the target, with 3% noise": lambda rows, rng: rows.noisy(rows.target, 0.03, rng),
    "any surface rule, with 3% noise": lambda rows, rng: rows.noisy(
        rows.any_shortcut(rng), 0.03, rng
    ),
    "any surface rule, with 10% noise": lambda rows, rng: rows.noisy(
        rows.any_shortcut(rng), 0.1, rng
    ),
    "the best surface rule, with 3% noise": lambda rows, rng: rows.noisy(
        rows.best_shortcut(), 0.03, rng
    ),
    "the best surface rule, with 10% noise": lambda rows, rng: rows.noisy(
        rows.best_shortcut(), 0.1, rng
    ),
    "half the target, half the best surface rule": lambda rows, rng: mixture(
        rows.target, rows.best_shortcut(), 0.5, rng
    ),
    "75% the target, 25% the best surface rule": lambda rows, rng: mixture(
        rows.target, rows.best_shortcut(), 0.75, rng
    ),
    "half each of any two surface rules": lambda rows, rng: mixture(
        rows.any_shortcut(rng), rows.any_shortcut(rng), 0.5, rng
    ),
    "any word, by chance": lambda rows, rng: rows.chance(rng),
}


def verdicts_on(rows: Rows, trials: int, rng: Random) -> Iterator[tuple[str, str]]:
    """Yield the name of each model, so many times, with the kind of verdict that it got."""
    for name, model in MODELS.items():
        for _ in range(trials):
            yield name, rows.verdict_on(model(rows, rng))


def main() -> None:
    """Run the whole simulation, and write its counts."""
    counts: Counter[tuple[str, str, int, str]] = Counter()
    for task, variant, size, seed in product(TASKS, VARIANTS, SIZES, DATA_SEEDS):
        rows = Rows.generate(task, variant, size, seed)
        for model, kind in verdicts_on(rows, TRIALS, Random(f"{task}/{variant}/{size}/{seed}")):
            counts[model, variant or "default", size, kind] += 1
    cells = product(MODELS, [variant or "default" for variant in VARIANTS], SIZES)
    table = [[*cell, *(counts[*cell, kind] for kind in KINDS)] for cell in cells]
    write_csv(FILE, ("model", "data", "rows", *KINDS), table)


if __name__ == "__main__":
    main()
