"""Time the commands that people wait for, in this tree and in an earlier commit by turns."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.bench import Bench, Figures
from benchmarks.commits import ROOT, check_out
from benchmarks.timing import Cost, Spread, command, ratio, spread

BAD_INPUT = 2  # the exit status of a refusal
CHAT_RESPONSES = 1_000
REASONING = "Let me think about which auxiliary belongs to the main clause of this one."
WORDS_OF_A_RESPONSE = 500


@dataclass(frozen=True)
class Side:
    """One source tree, with a folder of its own that holds its dataset and the inputs to score."""

    tree: Path
    folder: Path

    def hiergen(self, arguments: str, status: int = 0) -> Cost:
        """Run a command of this tree in the folder, after removing what the last one wrote."""
        shutil.rmtree(self.folder / "out", ignore_errors=True)
        words = arguments.split()
        return command("hiergen", *words, tree=self.tree, cwd=self.folder, status=status)

    def prepare(self) -> None:
        """Write the dataset and the other inputs, unless that was done before."""
        if self.folder.exists():
            return
        self.folder.mkdir()
        self.hiergen("generate question --out data")
        self.hiergen("generate question --no-binaries --out text")
        sources = (self.folder / "data/gen.src").read_text().splitlines()
        targets = (self.folder / "data/gen.tgt").read_text().splitlines()
        pairs = list(zip(sources, targets, strict=True))
        self._write("wrong.txt", [_front_the_first_auxiliary(source) for source in sources])
        self._write("ten.tsv", [f"{source}\t{target}" for source, target in pairs[:10]])
        self._write("ten.txt", targets[:10])
        self._write("chat.jsonl", [_chat_row(*pair) for pair in pairs[:CHAT_RESPONSES]])
        experiment = ['tasks = ["question"]', 'archs = ["hg_gru"]']
        self._write("seeds.toml", [*experiment, f"seeds = {list(range(1, 11))}"])
        self._write("bad.toml", [*experiment, "heads = 4"])

    def _write(self, name: str, lines: Sequence[str]) -> None:
        (self.folder / name).write_text("".join(f"{line}\n" for line in lines))


def _front_the_first_auxiliary(source: str) -> str:
    """Give the linear rule's output for a source that ends in "." and its marker."""
    words = source.split()[:-2]
    first = next(word for word in words if word in ("do", "does", "don't", "doesn't"))
    words.remove(first)
    return " ".join([first, *words, "?"])


def _chat_row(source: str, target: str) -> str:
    """Write a row whose response reasons at length, and then gives the right answer."""
    repeats = WORDS_OF_A_RESPONSE // len(REASONING.split())
    response = " ".join([REASONING] * repeats) + f"\n\nThe question is: {target}"
    return json.dumps({"source": source, "target": target, "prediction": response})


def _compare(bench: Bench, rounds: int, arguments: str, status: int) -> dict[str, float | Spread]:
    """Run one command on both sides by turns. It must end with this exit status."""
    now = Side(ROOT, bench.scratch / "commands-now")
    then = Side(check_out(bench), bench.scratch / "commands-then")
    now.prepare()
    then.prepare()
    costs = [
        (now.hiergen(arguments, status), then.hiergen(arguments, status)) for _ in range(rounds)
    ]
    seconds_now = [cost.seconds for cost, _ in costs]
    seconds_then = [cost.seconds for _, cost in costs]
    return {
        "cpu_seconds": spread(seconds_now),
        f"cpu_seconds_at_{bench.earlier_commit}": spread(seconds_then),
        "times_as_fast": ratio(seconds_then, seconds_now),
        "megabytes": max(cost.megabytes for cost, _ in costs),
    }


def _time_each(bench: Bench, rounds: int, commands: Sequence[str], status: int = 0) -> Figures:
    return {arguments: _compare(bench, rounds, arguments, status) for arguments in commands}


def without_a_model(bench: Bench) -> Figures:
    """Time generating, auditing and scoring at the default sizes."""
    commands = (
        "generate question --no-binaries --out out",
        "generate question --no-binaries --mix identity=0.2,subject-pp=0.5 --out out",
        "audit text",
        "score question --data data --split gen --pred wrong.txt",
        "score question --data chat.jsonl",
    )
    return _time_each(bench, bench.slow_rounds, commands)


def start_up(bench: Bench) -> Figures:
    """Time the commands that do almost nothing but start."""
    quick = ("tasks", "score question --data ten.tsv --pred ten.txt")
    refused = (
        "run question --arch hg_gru --lr -1 --out out",
        "run question --arch hg_transformer --positions rotory --out out",
        "run question --arch hg_transfomer --out out",
        "evaluate hf:openai-community/gpt2 --data data --shots -1 --out out",
        "sweep bad.toml --dry-run",
    )
    figures = _time_each(bench, bench.rounds, quick)
    return figures | _time_each(bench, bench.rounds, refused, BAD_INPUT)


def short_run(bench: Bench) -> Figures:
    """Time a run in which training is the lesser part."""
    run = "run question --arch hg_transformer --max-updates 300 --no-early-stopping --out out"
    return _time_each(bench, bench.slow_rounds, [run])


def ten_seeds(bench: Bench) -> Figures:
    """Time a sweep of ten seeds, once."""
    return _time_each(bench, 1, ["sweep seeds.toml --jobs 1 --out out"])
