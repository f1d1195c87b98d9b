"""`--mix`: give train the shares that are asked for, once every split has been dealt as usual."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from hiergen.errors import InputError
from hiergen.grammars.frames import Parse
from hiergen.grammars.reading import Reading
from hiergen.grammars.shortcuts.search import TrainingSample
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import Tree
from hiergen.options.data import DataOptions
from hiergen.preprocess.rows import Row
from hiergen.preprocess.sentences.drawing import WINDOW, shuffled
from hiergen.preprocess.sentences.quotas import Quotas, RowKind, Share
from hiergen.preprocess.sentences.splits import SplitSampler, holdout_name

log = logging.getLogger(__name__)

# Draws, to find the kinds of row that the unmixed train happens to lack. The second survey is made
# only if the shares cannot be met after the first.
SURVEYS = (1_000, WINDOW)
NEAR_ENOUGH = 0.01  # a share that whole rows miss by more than this is warned of


class MixingSampler(SplitSampler):
    """Fills the splits as without `--mix`, and then exchanges rows of train to meet the shares.

    Rows stay as far as they fit, so a mix of the identity rows keeps all the transformed ones.
    """

    def __init__(
        self, task: Task, grammar: Grammar, options: DataOptions, training: TrainingSample | None
    ) -> None:
        super().__init__(task, grammar, options, training)
        self.asked = [Share.parse(task, name, value) for name, value in options.mix.items()]
        self.shares = list(self.asked)  # `_keep_share_of_forms` may add one

    def _finish_train(self) -> None:
        """Give the dose, and then mix the other rows of train. The dose keeps its lines."""
        super()._finish_train()
        rows = self.splits["train"].rows
        self._keep_share_of_forms(rows)
        dose_places = {line - 1 for line in self.dose_lines}
        free_places = [place for place in range(len(rows)) if place not in dose_places]
        mixed = self._mixed(
            free_rows=[rows[place] for place in free_places],
            dose=[rows[place] for place in sorted(dose_places)],
        )
        for place, row in zip(free_places, shuffled(mixed, self._rng("mix places")), strict=True):
            rows[place] = row
        self.splits["train"].rows = rows

    def _keep_share_of_forms(self, rows: Sequence[Row]) -> None:
        """If each share is within one form, hold the share of transformed rows at what it is."""
        if not any(share.is_of_all_rows for share in self.asked):
            value = sum(row.transformed for row in rows) / len(rows)
            self.shares.append(Share("transformed", value, transformed=True))

    def _mixed(self, free_rows: Sequence[Row], dose: Sequence[Row]) -> list[Row]:
        """Fill train anew with as many rows as `free_rows`, which meet the shares with the dose."""
        kinds = [self._kind_of_row(row) for row in free_rows]
        quotas = Quotas(self.shares, len(free_rows), Counter(map(self._kind_of_row, dose)))
        missing = self._rows_wanted(quotas, Counter(kinds))
        train = self._new_split("train", len(free_rows))
        self.splits["train"] = train
        for row, kind in zip(free_rows, kinds, strict=True):
            if missing[kind]:
                missing[kind] -= 1
                self._add(train, self._first_reading(row.source), row.transformed)
        self._draw_missing(missing)
        self._refuse_shortfall(missing)
        return train.rows

    def _kind(self, reading: Reading, transformed: bool) -> RowKind:
        in_shares = tuple([share.includes(reading, transformed) for share in self.shares])
        return RowKind(in_shares, transformed)

    def _kind_of_row(self, row: Row) -> RowKind:
        return self._kind(self._first_reading(row.source), row.transformed)

    def _rows_wanted(self, quotas: Quotas, unmixed: Counter[RowKind]) -> Counter[RowKind]:
        """Return how many rows of each kind train should have, beside the dose."""
        wanted = quotas.round(self._fit(quotas, unmixed))
        if not any(kind.transformed for kind in wanted + quotas.fixed):
            raise self._refusal("leaves no transformed row, so train would not show the task")
        for share, excess in zip(self.asked, quotas.excesses(wanted), strict=False):
            if abs(excess.rows) > NEAR_ENOUGH * excess.among:
                nearest = share.value + excess.rows / excess.among
                log.warning(
                    "--mix %s: its %d rows come no nearer than %.3f", share, excess.among, nearest
                )
        return wanted

    def _fit(self, quotas: Quotas, unmixed: Counter[RowKind]) -> dict[RowKind, float]:
        """Fit the quotas, starting from the kinds of the unmixed train, or say why they cannot be."""
        for draws in SURVEYS:
            allowed, held_out = self._survey(draws)
            # A kind that train lacks starts at less than one row, and grows only if it is needed.
            weights = {kind: count / allowed.total() for kind, count in allowed.items()}
            weights.update(unmixed)
            fitted = quotas.fit(weights)
            if fitted is not None:
                return fitted
        raise self._refusal(self._why_impossible(quotas, weights, held_out))

    def _survey(self, draws: int) -> tuple[Counter[RowKind], Counter[RowKind]]:
        """Count the kinds in a sample of the grammar: of rows that train may hold, and of the rest."""
        allowed: Counter[RowKind] = Counter()
        held_out: Counter[RowKind] = Counter()
        for tree in self._trees_to_survey(draws):
            reading = Reading(self.task, tree)
            for transformed in self.forms:
                if transformed and reading.held_out:
                    held_out[self._kind(reading, transformed)] += 1
                else:
                    allowed[self._kind(reading, transformed)] += 1
        return allowed, held_out

    def _trees_to_survey(self, draws: int) -> Iterable[Tree]:
        """Return all the trees of a small language, or so many random trees of a large one."""
        if self.pool.listed:
            return self.pool.listed
        rng = self._rng("mix survey")
        return (self.pool.sampler.sample(rng) for _ in range(draws))

    def _why_impossible(
        self, quotas: Quotas, weights: dict[RowKind, float], held_out: Counter[RowKind]
    ) -> str:
        """Say why the shares cannot be met, by trying them without the dose and the holdout."""
        without_dose = Quotas(self.shares, quotas.free, Counter())
        if quotas.fixed and without_dose.fit(weights) is not None:
            return f"cannot be met beside the dose, whose {quotas.fixed.total():,} rows count too"
        if without_dose.fit(Counter(weights) + held_out) is not None:
            return (
                "would make training unambiguous: it needs transformed rows that are held out "
                f"({holdout_name(self.task)}). --dose adds a number of those"
            )
        kinds = [*weights, *held_out]
        for index, share in enumerate(self.asked):
            has_rows_inside = any(kind.in_shares[index] is True for kind in kinds)
            has_rows_outside = any(kind.in_shares[index] is False for kind in kinds)
            lacks_inside = share.value > 0 and not has_rows_inside
            lacks_outside = share.value < 1 and not has_rows_outside
            if not lacks_inside and not lacks_outside:
                continue
            if has_rows_inside:
                return f"cannot be filled: {self.grammar.name} gave only {share.name} rows"
            return f"cannot be filled: {self.grammar.name} gave no {share.name} rows"
        return f"contradicts itself: no rows of {self.grammar.name} have these shares all at once"

    def _draw_missing(self, missing: Counter[RowKind]) -> None:
        """Add rows of the missing kinds to train, and count `missing` down as they are found."""
        rng = self._rng("mix")
        if self.pool.listed and not self.task.repeats:
            for tree in shuffled(self.pool.listed, rng):
                for transformed in self.forms:
                    self._offer_if_missing(tree, transformed, missing)
            return
        missing_forms = {kind.transformed for kind, count in missing.items() if count}
        forms = [form for form in self.forms if form in missing_forms]
        for parse in self.pool.draw_while_open([self.splits["train"]], rng):
            transformed = forms[int(rng.random() * len(forms))]
            self._offer_if_missing(parse, transformed, missing)

    def _offer_if_missing(self, parse: Parse, transformed: bool, missing: Counter[RowKind]) -> None:
        """Add the sentence's row to train, if it belongs there and is of a missing kind."""
        reading = Reading(self.task, parse)
        kind = self._kind(reading, transformed)
        if not missing[kind] or (transformed and reading.held_out):
            return
        if self.split_of(parse.words) != "train" or not self._is_usable(parse.words, self.pool):
            return
        first, *others = self.pool.parser.filled_frames(parse.words)
        if others:  # the parse that counts is the first, which may be of another kind
            parse = first
            kind = self._kind(Reading(self.task, parse), transformed)
            if not missing[kind]:
                return
        train = self.splits["train"]
        size_before = len(train.rows)
        self._offer(parse, transformed)
        missing[kind] -= len(train.rows) - size_before

    def _refuse_shortfall(self, missing: Counter[RowKind]) -> None:
        """Refuse the mix if rows are still missing, and name the kind that is shortest."""
        if not missing.total():
            return
        kind, count = missing.most_common(1)[0]
        raise self._refusal(
            f"cannot be filled: {self.grammar.name} is {count:,} rows short of the kind "
            f"({self._describe(kind)}). Ask for fewer rows with --size, or add words"
        )

    def _describe(self, kind: RowKind) -> str:
        """Put a kind of row in words, such as "identity, subject-rc, not object-rc"."""
        traits = ["transformed" if kind.transformed else "identity"]
        for share, is_inside in zip(self.asked, kind.in_shares, strict=False):
            if share.subset is None or is_inside is None:
                continue
            subset = name_of(share.subset)
            trait = subset if is_inside else f"not {subset}"
            if trait not in traits:
                traits.append(trait)
        return ", ".join(traits)

    def _refusal(self, cause: str) -> InputError:
        mix = ",".join(str(share) for share in self.asked)
        return InputError(f"--mix {mix} {cause}")
