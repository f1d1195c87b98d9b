"""The shares that `--mix` names, and how many rows of each kind meet them all at once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from math import fsum  # unlike sum, it rounds alike in every version of Python
from typing import Self

from hiergen.errors import InputError, require_choice
from hiergen.grammars.reading import Reading
from hiergen.grammars.task import Condition, Task, name_of

FORMS = {"identity": False, "transformed": True}
ROUNDS, TOLERANCE = 2_000, 0.002  # scaling nears a share of zero only as 1 / rounds

# A kind of row: for each share, whether it counts for it, against it, or (None) not at all;
# and last, whether it is transformed.
Kind = tuple[bool | None, ...]


@dataclass(frozen=True)
class Share:
    name: str
    value: float
    form: bool | None  # whether its rows are transformed; None for either
    subset: Condition | None = None

    @classmethod
    def named(cls, task: Task, name: str, value: float) -> Self:
        subsets = {name_of(subset): subset for subset in task.subsets}
        forms = list(FORMS) if task.identity_marker else ["transformed"]
        form, _, subset = name.rpartition("/") if name not in FORMS else (name, "", "")
        if form == "identity" and not task.identity_marker:
            raise InputError(f"--mix {name}: {task.name} has no identity rows")
        among = [f"{form}/{subset}" for form in forms for subset in subsets]
        require_choice(f"--mix name for {task.name}", name, [*forms, *subsets, *among])
        return cls(name, value, FORMS.get(form), subsets.get(subset))

    def __str__(self) -> str:
        return f"{self.name}={self.value:g}"

    @property
    def is_of_all_rows(self) -> bool:
        return self.form is None or self.subset is None

    def counts(self, reading: Reading, transformed: bool) -> bool | None:
        if self.subset is None:
            return transformed == self.form
        return reading.meets(self.subset) if self.form in (None, transformed) else None


@dataclass(frozen=True)
class Quotas:
    """Train is `free` rows to choose, and those that are `fixed`."""

    shares: Sequence[Share]
    free: int
    fixed: Counter[Kind]

    def _sum(self, rows: Mapping[Kind, float], at: int, counts: bool) -> float:
        return fsum(n for kind, n in rows.items() if kind[at] is counts)

    def misses(self, rows: Mapping[Kind, float]) -> list[tuple[float, float]]:
        """For each share: by how many rows it is overshot, and of how many rows it is."""
        found = []
        for at, share in enumerate(self.shares):
            has, lacks = (
                self._sum(rows, at, c) + self._sum(self.fixed, at, c) for c in (True, False)
            )
            found.append((has - share.value * (has + lacks), has + lacks))
        return found

    def fitted(self, usual: Mapping[Kind, float]) -> dict[Kind, float] | None:
        """By iterative proportional fitting, which keeps the proportions that no share names."""
        scale = self.free / fsum(usual.values())
        rows = {kind: n * scale for kind, n in usual.items()}
        for _ in range(ROUNDS):
            for at, share in enumerate(self.shares):
                now = {c: self._sum(rows, at, c) for c in (True, False)}
                fixed, free = self._sum(self.fixed, at, True), now[True] + now[False]
                wanted = share.value * (free + fixed + self._sum(self.fixed, at, False)) - fixed
                wanted = min(max(wanted, 0), free)
                if now[True] and now[False]:
                    factors = {True: wanted / now[True], False: (free - wanted) / now[False]}
                    for kind in rows:
                        rows[kind] *= 1 if (counts := kind[at]) is None else factors[counts]
        met = (
            abs(miss) <= TOLERANCE * among and (among >= 0.5 or not share.value)
            for share, (miss, among) in zip(self.shares, self.misses(rows), strict=True)
        )
        return {kind: n for kind, n in rows.items() if n} if all(met) else None

    def rounded(self, fitted: Mapping[Kind, float]) -> Counter[Kind]:
        """By largest remainder; then single rows move for as long as that meets the shares better."""
        rows = Counter({kind: int(n) for kind, n in fitted.items()})
        by_remainder = sorted(rows, key=lambda kind: rows[kind] - fitted[kind])
        rows.update(by_remainder[: self.free - rows.total()])

        def error(rows: Counter[Kind]) -> float:
            return fsum(miss * miss for miss, _ in self.misses(rows))

        while True:
            pairs = (pair for pair in permutations(fitted, 2) if rows[pair[0]])
            moved = (rows + Counter([more]) - Counter([fewer]) for fewer, more in pairs)
            if error(best := min(moved, key=error, default=rows)) > error(rows) - 1e-6:
                return rows
            rows = best
