"""Draw a task's sentences and deal them into splits."""

import logging
import math
from collections.abc import Callable, Iterable
from random import Random

from hiergen.errors import InputError, require_choice
from hiergen.grammars.frames import Parse
from hiergen.grammars.reading import Reading, all_agree, blame
from hiergen.grammars.shortcuts.search import TrainingSample
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.syntax.parser import TooManyParses
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import Tokens, Tree
from hiergen.limits import MAX_DEPTH
from hiergen.options.data import DataOptions
from hiergen.preprocess.rows import IN_DISTRIBUTION, Row, is_gen
from hiergen.preprocess.sentences.assignment import Assignment, assign_by_hash, assign_by_rank
from hiergen.preprocess.sentences.controls import ControlledRows
from hiergen.preprocess.sentences.drawing import WINDOW, GrowingSplit, SentencePool, shuffled
from hiergen.preprocess.sentences.rule_counts import RuleCounts

log = logging.getLogger(__name__)

DEFAULT_SIZES = {"train": 100_000, "valid": 1_000, "test": 10_000, "gen": 10_000}
CONTROL_SPLITS = ("gen-controlled", "gen-deep")
CONTROL_SIZE = 500  # or a tenth of gen, if that is less
ROWS_COMPARED = 2_000  # of train and of TEST, which give a phrasal rule's share within two points
DRAWS_FOR_ADVICE = 500
FOR_PAIRS_ONLY = "A task for minimal pairs, with no training rows, sets pairs_only=True"

Input = tuple[Tokens, bool]  # a sentence, and whether it is to be transformed


def split_sizes(options: DataOptions) -> dict[str, int]:
    """Return how many rows each split should have: as `--size` says, or else the default."""
    for name, size in options.size.items():
        require_choice("split", name, [*DEFAULT_SIZES, *CONTROL_SPLITS])
        if size == 0 and name in ("train", "valid"):
            raise InputError(f"{name} needs at least one row. {FOR_PAIRS_ONLY}")
    gen_size = options.size.get("gen", DEFAULT_SIZES["gen"])
    control_size = min(CONTROL_SIZE, math.ceil(gen_size / 10)) if options.controlled else 0
    return DEFAULT_SIZES | dict.fromkeys(CONTROL_SPLITS, control_size) | options.size


def holdout_name(task: Task) -> str:
    """Return how a message names the condition under which the task holds a sentence out."""
    return name_of(task.holdout) if task.holdout else "a rival disagrees"


class SplitSampler:
    """Fills a task's splits. Each step has its own random stream, so a dose moves no other row.

    If the task has a choice, `training` says which shortcuts gen-controlled is to defeat.
    """

    def __init__(
        self, task: Task, grammar: Grammar, options: DataOptions, training: TrainingSample | None
    ) -> None:
        self.training = training
        self.task = task
        self.grammar = grammar
        self.options = options
        self.max_depth = task.max_depth if options.max_depth is None else options.max_depth
        self.pool = SentencePool(grammar, self.max_depth)
        # The values of `transformed` that a row can have.
        self.forms = (True, False) if task.identity_marker else (True,)
        self.sizes = split_sizes(options)
        self.splits = {name: self._new_split(name, size) for name, size in self.sizes.items()}

        self.used: set[Input] = set()  # these may not come again
        self.repeatable: dict[Input, Row] = {}  # these may come again in train, by `task.repeats`
        self.ambiguous: dict[Tokens, None] = {}  # the sentences left out, in the order found
        self.dose_lines: list[int] = []  # counted from 1
        self.split_of: Assignment  # set by `sample`, since it may have to run the task's rules

        self.controlled_pool = self.pool
        if not task.has_gen_controlled:
            self.splits["gen-controlled"].exhausted = True
        elif task.controlled_grammar and not options.grammar:
            controlled_grammar = task.load_grammar(task.controlled_grammar)
            self.controlled_pool = SentencePool(controlled_grammar, self.max_depth)

    def sample(self) -> dict[str, GrowingSplit]:
        """Fill every split, and return those that have rows."""
        self.split_of = self._assignment()
        self._fill_main_splits()
        self._fill_control_splits()
        self._finish_train()
        self._let_the_dose_refute_shortcuts()
        self._warn_of_ambiguous_sentences()
        self._count_phrasal_rules(self.splits["train"])
        self._count_phrasal_rules(self.splits["test"])
        return {name: split for name, split in self.splits.items() if split.rows}

    def _new_split(self, name: str, size: int) -> GrowingSplit:
        return GrowingSplit(size, RuleCounts(self.task, name, diagnose=is_gen(name)))

    def _rng(self, purpose: str) -> Random:
        return Random(f"{self.options.seed}/{purpose}")

    def _assignment(self) -> Assignment:
        """Return what assigns a sentence to train, valid or TEST.

        In a small language, valid and TEST shrink to a tenth of the rows, unless `--size` names them.
        """
        if not self.pool.listed:
            return assign_by_hash(self.sizes)
        rows_of = self._rows_not_held_out(self.pool.listed)
        available = sum(rows_of.values())
        for name in ("test", "valid"):
            if name not in self.options.size:
                self.splits[name].wanted = min(self.sizes[name], max(1, available // 10))
        test_size = self.splits["test"].wanted
        valid_size = self.splits["valid"].wanted
        if test_size + valid_size >= available:
            raise self._too_small(
                f"it has only {available:,} rows that are not held out, "
                f"and valid and test alone need {test_size + valid_size:,}"
            )
        return assign_by_rank(rows_of, test_size, valid_size)

    def _rows_not_held_out(self, trees: Iterable[Tree]) -> dict[Tokens, int]:
        """Return how many rows each sentence can give to train, valid or TEST, if it can give any."""
        rows_of = {}
        for tree in trees:
            if self._is_usable(tree.words, self.pool):
                held_out = Reading(self.task, tree).held_out
                rows_of[tree.words] = len(self.forms) - 1 if held_out else len(self.forms)
        return {sentence: rows for sentence, rows in rows_of.items() if rows}

    def _fill_main_splits(self) -> None:
        """Fill train, valid, TEST and gen from one stream of sentences."""
        rng = self._rng("main")
        if self.pool.listed:
            self._deal_each_once(shuffled(self.pool.listed, rng))
        main_splits = [self.splits[name] for name in DEFAULT_SIZES]
        for parse in self.pool.draw_while_open(main_splits, rng):
            transformed = rng.random() < 0.5 if self.task.identity_marker else True
            self._offer(parse, transformed)
        for name in DEFAULT_SIZES:
            self._check_size(name)

    def _deal_each_once(self, trees: Iterable[Tree]) -> None:
        """Offer every row of a small language, after which the main splits can gain no more.

        A train that may repeat sentences is left to be drawn, to keep the grammar's frequencies.
        """
        for tree in trees:
            for transformed in self.forms:
                self._offer(tree, transformed, skip_train=self.task.repeats)
        for name in ("valid", "test", "gen"):
            self.splits[name].exhausted = True
        self.splits["train"].exhausted = not self.task.repeats

    def _offer(self, parse: Parse, transformed: bool, skip_train: bool = False) -> None:
        """Add the sentence's row to the split where it belongs, if that split can take it."""
        key = parse.words, transformed
        if key in self.repeatable:
            train = self.splits["train"]
            if train.is_open:
                train.rows.append(self.repeatable[key])
            return
        reading = Reading(self.task, parse)
        if transformed and reading.held_out:
            self._offer_held_out(reading)
            return

        name = self.split_of(parse.words)
        split = self.splits[name]
        if name == "train" and skip_train:
            return
        if not split.is_open or key in self.used or not self._is_usable(parse.words, self.pool):
            return
        if transformed:
            self._require_rivals_to_agree(reading)
        row = self._add(split, reading, transformed)
        if name == "train" and self.task.repeats:
            self.repeatable[key] = row
        else:
            self.used.add(key)

    def _offer_held_out(self, reading: Reading) -> None:
        """Add a held-out sentence to gen, or else to gen-controlled, whose sentences are rare."""
        gen = self.splits["gen"]
        if gen.is_open and reading.meets(self.task.narrow):
            self._add_held_out(gen, reading, self.pool)
            return
        controlled = self.splits["gen-controlled"]
        takes_any = self.controlled_pool is self.pool and self.training is None
        if controlled.is_open and takes_any and self._is_controlled(reading):
            self._add_held_out(controlled, reading, self.pool)

    def _require_rivals_to_agree(self, reading: Reading) -> None:
        """Refuse a task whose rival misses the gold output of a sentence that is not held out."""
        rival = reading.disagreeing_rival
        if rival is None:
            return
        cause = (
            f"must agree with {name_of(self.task.target)} on all that is not held out, but gives\n"
            f'  "{" ".join(reading.output(rival))}" for "{" ".join(reading.gold)}"'
        )
        raise blame(rival, cause, reading.tree)

    def _add_held_out(self, split: GrowingSplit, reading: Reading, pool: SentencePool) -> None:
        """Add the sentence's transformed row, if it is new and tells the rules apart."""
        if self._is_new_and_decisive(reading, pool):
            self.used.add((reading.words, True))
            self._add(split, reading, transformed=True)

    def _is_new_and_decisive(self, reading: Reading, pool: SentencePool) -> bool:
        sentence = reading.words
        is_new = (sentence, True) not in self.used
        return is_new and reading.decisive and self._is_usable(sentence, pool)

    def _add(self, split: GrowingSplit, reading: Reading, transformed: bool) -> Row:
        """Make the sentence's row, add it to the split and to its counts, and return it."""
        source = reading.words
        target = reading.gold if transformed else source
        if not source or not target:
            raise blame(self.task.target, "would make a row with an empty side", source)
        row = Row(source, target, transformed)
        split.rows.append(row)
        if split.counts.split in IN_DISTRIBUTION:
            split.counts.add_sound(row, reading)
        else:
            split.counts.add(row, reading)
        return row

    def _is_usable(self, sentence: Tokens, pool: SentencePool) -> bool:
        """Whether the sentence has words, and they alone fix its row. If not, it is left out."""
        if self._is_ambiguous(sentence, pool):
            self.ambiguous[sentence] = None
            return False
        return bool(sentence)

    def _is_ambiguous(self, sentence: Tokens, pool: SentencePool) -> bool:
        """Whether the sentence has parses that lead to different rows, or too many to tell."""
        try:
            if pool.parser.count(sentence) == 1:
                return False
            parses = pool.parser.filled_frames(sentence)
        except TooManyParses:
            return True
        return not all_agree([Reading(self.task, parse) for parse in parses])

    def _fill_control_splits(self) -> None:
        """Fill gen-controlled and gen-deep, as far as the task and its grammar allow."""
        is_recursive = bool(self.pool.sampler.slots)
        controlled = self.splits["gen-controlled"]
        if self.training and controlled.is_open:
            self._add_rows_against_shortcuts(controlled, self.training)
        self._fill_held_out(controlled, self.controlled_pool, self._is_controlled)
        if self.sizes["gen-deep"] and is_recursive and self.max_depth < MAX_DEPTH:
            self._fill_gen_deep()
        if self.task.has_gen_controlled or self.options.size.get("gen-controlled"):
            self._check_size("gen-controlled")
        if is_recursive or self.options.size.get("gen-deep"):
            self._check_size("gen-deep")

    def _add_rows_against_shortcuts(self, split: GrowingSplit, training: TrainingSample) -> None:
        """Let the search choose the rows of gen-controlled, from the sentences that suit it."""

        def is_suitable(reading: Reading, pool: SentencePool) -> bool:
            is_held_out = bool(reading.words) and reading.held_out
            return (
                is_held_out
                and self._is_controlled(reading)
                and self._is_new_and_decisive(reading, pool)
            )

        pool = self.controlled_pool
        deeper = None
        if pool.sampler.slots and self.max_depth < MAX_DEPTH:
            deeper = SentencePool(pool.grammar, self.max_depth + 1)
        rows = ControlledRows(self.task, training, split.wanted, is_suitable, self._rng("search"))
        for reading in rows.choose(pool, deeper):
            self._add_held_out(split, reading, pool)

    def _is_controlled(self, reading: Reading) -> bool:
        """Whether a held-out sentence suits gen-controlled, where every diagnostic must be wrong."""
        return reading.meets(self.task.controlled) and reading.refutes_diagnostics

    def _fill_gen_deep(self) -> None:
        """Fill gen-deep with sentences that nest one level deeper than any in training."""
        deeper = SentencePool(self.grammar, self.max_depth + 1)

        def is_deeper(reading: Reading) -> bool:
            return reading.of_frame("depth", deeper.sampler.depth) > self.max_depth

        self._fill_held_out(self.splits["gen-deep"], deeper, is_deeper)

    def _fill_held_out(
        self,
        split: GrowingSplit,
        pool: SentencePool,
        condition: Callable[[Reading], bool] | None = None,
    ) -> None:
        """Fill a split with held-out sentences of the pool that meet the condition, if any."""
        name = split.counts.split
        rng = self._rng(name)
        parses: Iterable[Parse]
        if pool.listed:
            parses = shuffled(pool.listed, rng)
        elif name == "dose" or name in self.options.size:
            parses = pool.draw_while_open([split], rng)
        else:  # nobody asked for this size, so the search gives up sooner
            parses = pool.draw_while_open([split], rng, WINDOW // 8)
        for parse in parses:
            if not split.is_open:
                break
            reading = Reading(self.task, parse)
            if reading.held_out and (condition is None or condition(reading)):
                self._add_held_out(split, reading, pool)

    def _finish_train(self) -> None:
        """Replace `--dose` rows of train, at random places, by rows that rule out the rivals."""
        if not self.options.dose:
            return
        train = self.splits["train"].rows
        dose = self._draw_dose(self.options.dose, len(train))
        places = shuffled(range(len(train)), self._rng("dose places"))[: len(dose)]
        for place, row in zip(places, dose, strict=True):
            train[place] = row
        self.dose_lines = sorted(place + 1 for place in places)

    def _let_the_dose_refute_shortcuts(self) -> None:
        train = self.splits["train"]
        for line in self.dose_lines:
            train.counts.choices.add_training(self._first_reading(train.rows[line - 1].source))

    def _first_reading(self, sentence: Tokens) -> Reading:
        """Of several parses, the first is the one by which the audit and the scorer go."""
        return Reading(self.task, self.pool.parser.filled_frames(sentence)[0])

    def _draw_dose(self, size: int, train_size: int) -> list[Row]:
        """Return so many held-out rows that no GEN split has."""
        dose = self._new_split("dose", min(size, train_size))
        self._fill_held_out(dose, self.pool)
        found = len(dose.rows)
        if found == size:
            return dose.rows
        too_large = f"a dose of {size:,} is too large: the maximum is {found:,}"
        if found == train_size:
            raise InputError(f"{too_large}, all the rows that train has")
        raise InputError(f"{too_large}, all the rows that disambiguate and are not in GEN")

    def _warn_of_ambiguous_sentences(self) -> None:
        if not self.ambiguous:
            return
        shortest = min((" ".join(sentence) for sentence in self.ambiguous), key=len)
        log.warning(
            "%s: left out %d ambiguous sentences, whose parses are too many or lead to "
            'different outputs, such as "%s"',
            self.grammar.name,
            len(self.ambiguous),
            shortest,
        )

    def _count_phrasal_rules(self, split: GrowingSplit) -> None:
        """Count the phrasal rules in rows that are spread evenly over the split, for the audit."""
        step = max(1, math.ceil(len(split.rows) / ROWS_COMPARED))
        for row in split.rows[::step]:
            split.counts.phrasal_rules.add(self._first_reading(row.source))

    def _check_size(self, name: str) -> None:
        """Warn of a split that is short. Refuse it if `--size` names it, or it is needed and empty."""
        found = len(self.splits[name].rows)
        wanted = self.sizes[name]
        if found == wanted:
            return
        if name == "gen" and not found:
            raise InputError(
                "GEN would be empty: no sentence was found that meets the holdout "
                f"({holdout_name(self.task)}) and on which the probe tells the target from every rival",
                self.grammar.productions[0].file,
            )
        is_needed = name not in CONTROL_SPLITS
        if name in self.options.size or (is_needed and not found):
            raise self._too_small(f"it gave only {found:,} rows for {name}, not {wanted:,}")
        log.warning(
            "%s gave only %d rows for %s, not the usual %d", self.grammar.name, found, name, wanted
        )

    def _too_small(self, cause: str) -> InputError:
        """Return the error for a grammar that has too few sentences, with an example of them."""
        rng = self._rng("example")
        trees = [self.pool.sampler.sample(rng) for _ in range(DRAWS_FOR_ADVICE)]
        is_all_held_out = all(Reading(self.task, tree).held_out for tree in trees)
        if is_all_held_out and not self.task.identity_marker and not self.task.pairs_only:
            return self.grammar.productions[0].error(
                f"every sentence is held out ({holdout_name(self.task)}), which leaves none for "
                f"training. {FOR_PAIRS_ONLY}"
            )
        example = trees[0].text
        return self.grammar.productions[0].error(
            f'the grammar is too small: {cause}. Its sentences are like "{example}". '
            "Ask for fewer rows with --size, or add words"
        )
