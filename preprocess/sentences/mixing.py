"""`--mix`: give train the shares that are asked for, once every split has been dealt as usual."""

import logging
from collections import Counter

from hiergen.errors import InputError
from hiergen.grammars.reading import Reading
from hiergen.grammars.syntax.grammar import Grammar
from hiergen.grammars.task import Task, name_of
from hiergen.grammars.trees import Tokens, Tree
from hiergen.options.data import DataOptions
from hiergen.preprocess.sentences.quotas import Kind, Quotas, Share
from hiergen.preprocess.sentences.rule_counts import RuleCounts
from hiergen.preprocess.sentences.splits import WINDOW, GrowingSplit, SplitSampler

log = logging.getLogger(__name__)
SURVEYS = 1_000, WINDOW  # draws, to find the kinds of row that the usual train happens to lack
WITHIN = 0.01


class MixingSampler(SplitSampler):
    """The usual rows stay as far as they fit, so a mix of the copies leaves the others as they are."""

    def __init__(self, task: Task, grammar: Grammar, options: DataOptions) -> None:
        super().__init__(task, grammar, options)
        self.asked = [Share.named(task, name, value) for name, value in options.mix.items()]
        self.shares = list(self.asked)

    def _finish_train(self) -> None:
        super()._finish_train()
        usual, dosed = self.splits["train"].rows, {line - 1 for line in self.dose_lines}
        transformed = sum(row.transformed for row in usual) / len(usual)
        if not any(share.is_of_all_rows for share in self.asked):
            self.shares.append(Share("transformed", transformed, True))
        kinds = [self._kind(self._parse(row.source), row.transformed) for row in usual]
        free = [at for at in range(len(usual)) if at not in dosed]
        quotas = Quotas(self.shares, len(free), Counter(kinds[at] for at in sorted(dosed)))
        missing = self._quotas(quotas, Counter(kinds[at] for at in free))
        train = self.splits["train"] = GrowingSplit(
            len(free), RuleCounts(self.task, "train", False)
        )
        for at in free:
            if missing[kinds[at]]:
                missing[kinds[at]] -= 1
                self._add(train, self._parse(usual[at].source), usual[at].transformed)
        self._draw_missing(train, missing)
        rng = self._rng("mix places")
        for at, row in zip(free, sorted(train.rows, key=lambda _: rng.random()), strict=True):
            usual[at] = row
        train.rows = usual

    def _parse(self, words: Tokens) -> Reading:
        """Of several parses, the one by which the audit and the scorer go."""
        return Reading(self.task, self.source.parser.parses(words)[0])

    def _kind(self, reading: Reading, transformed: bool) -> Kind:
        return *(share.counts(reading, transformed) for share in self.shares), transformed

    def _survey(self, draws: int) -> tuple[Counter[Kind], Counter[Kind]]:
        """The kinds of row that train may hold, and those of the rows that are held out."""
        rng, allowed, held_out = self._rng("mix survey"), Counter[Kind](), Counter[Kind]()
        for tree in self.source.listed or (self.source.sampler.sample(rng) for _ in range(draws)):
            reading = Reading(self.task, tree)
            for form in self.forms:
                (held_out if form and reading.held_out else allowed)[self._kind(reading, form)] += 1
        return allowed, held_out

    def _quotas(self, quotas: Quotas, usual: Counter[Kind]) -> Counter[Kind]:
        for draws in SURVEYS:
            allowed, held_out = self._survey(draws)
            weights = {kind: n / allowed.total() for kind, n in allowed.items()} | usual
            if (fitted := quotas.fitted(weights)) is not None:
                break
        else:
            raise self._refusal(self._why_not(quotas, weights, held_out))
        rows = quotas.rounded(fitted)
        if not any(kind[-1] for kind in +rows + quotas.fixed):
            raise self._refusal("leaves no transformed row, so train would not show the task")
        for share, (miss, among) in zip(self.asked, quotas.misses(rows), strict=False):
            if abs(miss) > WITHIN * among:
                nearest = share.value + miss / among
                log.warning("--mix %s: its %d rows come no nearer than %.3f", share, among, nearest)
        return rows

    def _why_not(self, quotas: Quotas, weights: dict[Kind, float], held_out: Counter[Kind]) -> str:
        undosed = Quotas(self.shares, quotas.free, Counter())
        if quotas.fixed and undosed.fitted(weights) is not None:
            return f"cannot be met beside the dose, whose {quotas.fixed.total():,} rows count too"
        if undosed.fitted(Counter(weights) + held_out) is not None:
            holdout = name_of(self.task.holdout) if self.task.holdout else "a rival disagrees"
            return (
                f"would make training unambiguous: it needs transformed rows that are held out "
                f"({holdout}). --dose adds a number of those"
            )
        for at, share in enumerate(self.asked):
            found = {kind[at] for kind in (*weights, *held_out)}
            if (share.value and True not in found) or (share.value < 1 and False not in found):
                rows = "no" if True not in found else "only"
                return f"cannot be filled: {self.grammar.name} gave {rows} {share.name} rows"
        return f"contradicts itself: no rows of {self.grammar.name} have these shares all at once"

    def _draw_missing(self, train: GrowingSplit, missing: Counter[Kind]) -> None:
        rng, source = self._rng("mix"), self.source
        if source.listed and not self.task.repeats:
            for tree in source.each_once(rng):
                for transformed in self.forms:
                    self._offer_missing(tree, transformed, missing)
        else:
            forms = [form for form in self.forms if any(kind[-1] == form for kind in +missing)]
            for tree in source.drawn(rng, [train]):
                self._offer_missing(tree, forms[int(rng.random() * len(forms))], missing)
        for kind, count in (+missing).most_common(1):
            named = zip(self.asked, kind, strict=False)
            traits = [
                f"{'' if counts else 'not '}{name_of(share.subset)}"
                for share, counts in named
                if share.subset and counts is not None
            ]
            rows = ", ".join(dict.fromkeys(["transformed" if kind[-1] else "identity", *traits]))
            raise self._refusal(
                f"cannot be filled: {self.grammar.name} is {count:,} rows short of the kind "
                f"({rows}). Ask for fewer rows with --size, or add words"
            )

    def _offer_missing(self, tree: Tree, transformed: bool, missing: Counter[Kind]) -> None:
        reading, rows = Reading(self.task, tree), self.splits["train"].rows
        if not missing[self._kind(reading, transformed)] or (transformed and reading.held_out):
            return
        if self.split_of(tree.words) != "train" or not self._is_clear(tree.words, self.source):
            return
        if self.source.parser.count(tree.words) > 1:
            reading = self._parse(tree.words)
        if missing[kind := self._kind(reading, transformed)]:
            before = len(rows)
            self._offer(reading.tree, transformed)
            missing[kind] -= len(rows) - before

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"--mix {','.join(map(str, self.asked))} {cause}")
