"""Draw a task's sentences and deal them into splits."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from random import Random

from hiergen.errors import InputError, require_choice
from hiergen.grammars.reading import Reading, all_agree, blame
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.syntax.parser import Parser, TooManyParses
from hiergen.grammars.syntax.sampler import Sampler
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import Tokens, Tree
from hiergen.limits import MAX_DEPTH
from hiergen.options.data import DataOptions
from hiergen.preprocess.rows import IN_DISTRIBUTION, Row, is_gen, stable_share
from hiergen.preprocess.sentences.phrasal_rules import Constructions
from hiergen.preprocess.sentences.rule_counts import RuleCounts

log = logging.getLogger(__name__)

DEFAULT_SIZES = {"train": 100_000, "valid": 1_000, "test": 10_000, "gen": 10_000}
CONTROL_SPLITS, CONTROL_SIZE = ("gen-controlled", "gen-deep"), 500
SMALL_LANGUAGE = 20_000  # a language of no more trees is listed, so that its limits are exact
WINDOW, LEAST_GAIN = 40_000, 80  # a split that gains fewer rows in so many draws is exhausted
COMPARED = 2_000  # rows of train and of test, which give a share to within two points

Key = tuple[Tokens, bool]


@dataclass
class GrowingSplit:
    """A split that is being filled."""

    wanted: int
    counts: RuleCounts
    rows: list[Row] = field(default_factory=list)
    exhausted: bool = False

    @property
    def open(self) -> bool:
        return len(self.rows) < self.wanted and not self.exhausted


class SentenceSource:
    """A grammar's sentences down to one depth."""

    def __init__(self, grammar: Grammar, max_depth: int) -> None:
        self.sampler, self.parser = Sampler(grammar, max_depth), Parser(grammar)
        self.listed = self.sampler.everything(SMALL_LANGUAGE)

    def each_once(self, rng: Random) -> Iterator[Tree]:
        return iter(sorted(self.listed or [], key=lambda _: rng.random()))

    def drawn(
        self, rng: Random, splits: list[GrowingSplit], window: int = WINDOW
    ) -> Iterator[Tree]:
        """Trees for as long as one of the splits still grows."""
        before = [len(split.rows) for split in splits]
        while True:
            for _ in range(window):
                if not any(split.open for split in splits):
                    return
                yield self.sampler.sample(rng)
            for split, count in zip(splits, before, strict=True):
                needed = min(LEAST_GAIN * window // WINDOW, max(1, (split.wanted - count) // 10))
                split.exhausted |= len(split.rows) - count < needed
            before = [len(split.rows) for split in splits]


class SplitSampler:
    """Fills the splits. Each has its own place in the random streams, so a dose moves no other row."""

    def __init__(self, task: Task, grammar: Grammar, options: DataOptions) -> None:
        self.task, self.grammar, self.options = task, grammar, options
        self.max_depth = task.max_depth if options.max_depth is None else options.max_depth
        self.source = SentenceSource(grammar, self.max_depth)
        self.taken: set[Key] = set()
        self.unclear: dict[Tokens, None] = {}
        self.dose_lines: list[int] = []
        self.forms = (True, False) if task.identity_marker else (True,)
        for name, size in options.size.items():
            require_choice("split", name, [*DEFAULT_SIZES, *CONTROL_SPLITS])
            if size == 0 and name in ("train", "valid"):
                raise InputError(f"{name} needs at least one row")
        usual = min(CONTROL_SIZE, math.ceil((DEFAULT_SIZES | options.size)["gen"] / 10))
        self.sizes = (
            DEFAULT_SIZES | dict.fromkeys(CONTROL_SPLITS, usual * options.controlled) | options.size
        )
        self.splits = {
            name: GrowingSplit(n, RuleCounts(task, name, diagnose=is_gen(name)))
            for name, n in self.sizes.items()
        }
        self.repeatable: dict[Key, Row] = {}
        self.controlled_source = self.source
        if not (task.diagnostics or task.controlled):
            self.splits["gen-controlled"].exhausted = True
        elif task.controlled_grammar and not options.grammar:
            self.controlled_source = SentenceSource(
                task.load_grammar(task.controlled_grammar), self.max_depth
            )

    def sample(self) -> dict[str, GrowingSplit]:
        self._fill_main_splits()
        for name in DEFAULT_SIZES:
            self._check_size(name)
        self._fill_controls()
        self._finish_train()
        if self.unclear:
            log.warning(
                "%s: left out %d ambiguous sentences, whose parses are too many or lead to "
                'different outputs, such as "%s"',
                self.grammar.name,
                len(self.unclear),
                min(map(" ".join, self.unclear), key=len),
            )
        for name in ("train", "test"):
            rows = self.splits[name].rows
            spread = rows[:: 1 + (len(rows) - 1) // COMPARED] if rows else []
            trees = (self.source.parser.parses(row.source)[0] for row in spread)
            self.splits[name].counts.constructions = Constructions.of(trees)
        return {name: split for name, split in self.splits.items() if split.rows}

    def _rng(self, purpose: str) -> Random:
        return Random(f"{self.options.seed}/{purpose}")

    def _fill_main_splits(self) -> None:
        rng, source, forms = self._rng("main"), self.source, self.forms
        self.split_of = self._split_by_hash() if source.listed is None else self._split_by_rank()
        if source.listed is not None:
            for tree in source.each_once(rng):
                for transformed in forms:
                    self._offer(tree, transformed, train=not self.task.repeats)
            for name in DEFAULT_SIZES:
                self.splits[name].exhausted = name != "train" or not self.task.repeats
        for tree in source.drawn(rng, [self.splits[name] for name in DEFAULT_SIZES]):
            self._offer(tree, len(forms) == 1 or rng.random() < 0.5)

    def _split_by_hash(self) -> Callable[[Tokens], str]:
        total = sum(self.sizes[name] for name in IN_DISTRIBUTION)
        test = self.sizes["test"] / total
        valid = test + self.sizes["valid"] / total

        def split_of(words: Tokens) -> str:
            share = stable_share(words)
            return "test" if share < test else "valid" if share < valid else "train"

        return split_of

    def _split_by_rank(self) -> Callable[[Tokens], str]:
        """In a small language the cuts in the order of hashes go where they give the sizes asked."""
        rows_of = {}
        for tree in self.source.listed or []:
            if self._is_clear(tree.words, self.source):
                rows_of[tree.words] = len(self.forms) - Reading(self.task, tree).held_out
        sentences = iter(sorted((s for s in rows_of if rows_of[s]), key=stable_share))
        available, placed = sum(rows_of.values()), {}
        for name in ("test", "valid"):
            if name not in self.options.size:
                self.splits[name].wanted = min(self.sizes[name], max(1, available // 10))
        asked = self.splits["test"].wanted + self.splits["valid"].wanted
        if asked >= available:
            raise self._too_small(
                f"it has only {available:,} rows that are not held out, "
                f"and valid and test alone need {asked:,}"
            )
        for name in ("test", "valid"):
            missing = self.splits[name].wanted
            while missing > 0 and (sentence := next(sentences, None)) is not None:
                placed[sentence] = name
                missing -= rows_of[sentence]
        return lambda words: placed.get(words, "train")

    def _offer(self, tree: Tree, transformed: bool, train: bool = True) -> None:
        if (key := (tree.words, transformed)) in self.repeatable:
            self.splits["train"].rows += [self.repeatable[key]] * self.splits["train"].open
            return
        reading = Reading(self.task, tree)
        if transformed and reading.held_out:
            gen, controlled = self.splits["gen"], self.splits["gen-controlled"]
            if gen.open and reading.meets(self.task.narrow):
                self._add_held_out(gen, reading, self.source)
            elif (
                controlled.open
                and self.controlled_source is self.source
                and self._is_controlled(reading)
            ):
                self._add_held_out(controlled, reading, self.source)  # too rare to let go by
            return
        name = self.split_of(tree.words)
        split = self.splits[name]
        if not split.open or key in self.taken or (name == "train" and not train):
            return
        if not self._is_clear(tree.words, self.source):
            return
        if transformed and (rival := reading.dissenter):
            raise blame(
                rival,
                f"must agree with {name_of(self.task.target)} on all that is not held out, but gives\n"
                f'  "{" ".join(reading.output(rival))}" for "{" ".join(reading.gold)}"',
                tree,
            )
        self._add(split, reading, transformed)
        if name == "train" and self.task.repeats:
            self.repeatable[key] = split.rows[-1]
        else:
            self.taken.add(key)

    def _add_held_out(self, split: GrowingSplit, reading: Reading, source: SentenceSource) -> None:
        key = reading.tree.words, True
        if key not in self.taken and reading.decisive and self._is_clear(key[0], source):
            self.taken.add(key)
            self._add(split, reading, True)

    def _add(self, split: GrowingSplit, reading: Reading, transformed: bool) -> None:
        words = reading.tree.words
        row = Row(words, reading.gold if transformed else words, transformed)
        if not (row.source and row.target):
            raise blame(self.task.target, "would make a row with an empty side", words)
        split.rows.append(row)
        split.counts.add(row, reading)

    def _is_clear(self, words: Tokens, source: SentenceSource) -> bool:
        """Whether the sentence has words, and alone fixes its row."""
        try:
            clear = source.parser.count(words) == 1 or all_agree(
                [Reading(self.task, tree) for tree in source.parser.parses(words)]
            )
        except TooManyParses:
            clear = False
        if not clear:
            self.unclear[words] = None
        return clear and bool(words)

    def _fill_held_out(
        self, name: str, source: SentenceSource, fits: Callable[[Reading], bool]
    ) -> None:
        split, rng = self.splits[name], self._rng(name)
        window = WINDOW if name in ("dose", *self.options.size) else WINDOW // 8
        for tree in source.each_once(rng) if source.listed else source.drawn(rng, [split], window):
            if not split.open:
                break
            reading = Reading(self.task, tree)
            if reading.held_out and fits(reading):
                self._add_held_out(split, reading, source)

    def _is_controlled(self, reading: Reading) -> bool:
        return reading.meets(self.task.controlled) and reading.refutes_diagnostics

    def _fill_controls(self) -> None:
        self._fill_held_out("gen-controlled", self.controlled_source, self._is_controlled)
        if self.sizes["gen-deep"] and self.source.sampler.slots and self.max_depth < MAX_DEPTH:
            deeper = SentenceSource(self.grammar, self.max_depth + 1)
            self._fill_held_out(
                "gen-deep", deeper, lambda r: deeper.sampler.depth(r.tree) > self.max_depth
            )
        possible = self.task.diagnostics or self.task.controlled, self.source.sampler.slots
        for name, is_possible in zip(CONTROL_SPLITS, possible, strict=True):
            if is_possible or self.options.size.get(name):
                self._check_size(name)

    def _finish_train(self) -> None:
        if self.options.dose:
            self._give_dose(self.splits["train"], self.options.dose)

    def _give_dose(self, train: GrowingSplit, dose: int) -> None:
        self.splits["dose"] = GrowingSplit(
            min(dose, len(train.rows)), RuleCounts(self.task, "dose", diagnose=False)
        )
        self._fill_held_out("dose", self.source, lambda _: True)
        rows = self.splits.pop("dose").rows
        if len(rows) < dose:
            why = "train has" if len(rows) == len(train.rows) else "disambiguate and are not in GEN"
            raise InputError(
                f"a dose of {dose:,} is too large: the maximum is {len(rows):,}, all the rows that {why}"
            )
        rng = self._rng("dose places")
        places = sorted(range(len(train.rows)), key=lambda _: rng.random())
        for place, row in zip(places[:dose], rows, strict=True):
            train.rows[place] = row
        self.dose_lines = sorted(place + 1 for place in places[:dose])

    def _check_size(self, name: str) -> None:
        found, wanted = len(self.splits[name].rows), self.sizes[name]
        if found == wanted:
            return
        if name == "gen" and not found:
            holdout = name_of(self.task.holdout) if self.task.holdout else "a rival disagrees"
            raise InputError(
                f"GEN would be empty: no sentence was found that meets the holdout ({holdout}) "
                "and on which the probe tells the target from every rival",
                self.grammar.productions[0].file,
            )
        if name in self.options.size or not (found or name in CONTROL_SPLITS):
            raise self._too_small(f"it gave only {found:,} rows for {name}, not {wanted:,}")
        log.warning(
            "%s gave only %d rows for %s, not the usual %d", self.grammar.name, found, name, wanted
        )

    def _too_small(self, cause: str) -> InputError:
        example = self.source.sampler.sample(self._rng("example")).text
        return self.grammar.productions[0].error(
            f'the grammar is too small: {cause}. Its sentences are like "{example}". '
            "Ask for fewer rows with --size, or add words"
        )
