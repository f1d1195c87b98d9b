"""The shares that `--mix` names, and how many rows of each kind meet them all at once."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from math import fsum  # unlike sum, it rounds alike in every version of Python
from typing import NamedTuple, Self

from hiergen.errors import InputError, require_choice
from hiergen.grammars.reading import Reading
from hiergen.grammars.task import Condition, Task, name_of

FORMS = {"identity": False, "transformed": True}  # each form's value of `Row.transformed`
FITTING_ROUNDS = 2_000
TOLERANCE = 0.002  # fitting nears a share of zero only as 1 / rounds
LEAST_IMPROVEMENT = 1e-6  # a smaller one may be a rounding error


@dataclass(frozen=True)
class Share:
    """One item of `--mix`.

    `identity=0.1` is a form's share of all rows, and `subject-rc=0.2` is a subset's.
    `identity/subject-rc=0` is a subset's share of the rows of one form.
    """

    name: str
    value: float
    transformed: bool | None  # the form that the name has, if it has one
    subset: Condition | None = None

    @classmethod
    def parse(cls, task: Task, name: str, value: float) -> Self:
        """Return the share of this name, or refuse a name that the task does not have."""
        if name in FORMS:
            form_name = name
            subset_name = ""
        else:
            form_name, _, subset_name = name.rpartition("/")
        if form_name == "identity" and not task.identity_marker:
            raise InputError(f"--mix {name}: {task.name} has no identity rows")
        subsets = {name_of(subset): subset for subset in task.subsets}
        forms = list(FORMS) if task.identity_marker else ["transformed"]
        combined = [f"{form}/{subset}" for form in forms for subset in subsets]
        require_choice(f"--mix name for {task.name}", name, [*forms, *subsets, *combined])
        return cls(name, value, FORMS.get(form_name), subsets.get(subset_name))

    def __str__(self) -> str:
        return f"{self.name}={self.value:g}"

    @property
    def is_of_all_rows(self) -> bool:
        """Whether it is a share of all of train, and not of the rows of one form."""
        return self.transformed is None or self.subset is None

    def includes(self, reading: Reading, transformed: bool) -> bool | None:
        """Return whether a row is in the share, or None if the share is of the other form's rows."""
        if self.subset is None:
            return transformed == self.transformed
        if self.transformed is None or self.transformed == transformed:
            return reading.meets(self.subset)
        return None


class RowKind(NamedTuple):
    """All that a mix knows of a row. Rows of one kind can stand in for each other."""

    in_shares: tuple[bool | None, ...]  # for each share, what `Share.includes` says of the row
    transformed: bool


class Excess(NamedTuple):
    """How far some rows are from meeting a share."""

    rows: float  # how many more are in the share than should be; negative if too few are
    among: float  # how many rows it is a share of


@dataclass(frozen=True)
class Quotas:
    """Works out how many rows of each kind train needs to meet the shares.

    Train has `free` rows that may be chosen. The `fixed` rows, which are the dose, count too.
    """

    shares: Sequence[Share]
    free: int
    fixed: Counter[RowKind]

    def excesses(self, rows: Mapping[RowKind, float]) -> list[Excess]:
        """Return how far these rows, together with the fixed ones, are from each share."""
        excesses = []
        for index, share in enumerate(self.shares):
            free_inside, free_outside = _inside_and_outside(rows, index)
            fixed_inside, fixed_outside = _inside_and_outside(self.fixed, index)
            inside = free_inside + fixed_inside
            outside = free_outside + fixed_outside
            among = inside + outside
            excesses.append(Excess(inside - share.value * among, among))
        return excesses

    def fit(self, weights: Mapping[RowKind, float]) -> dict[RowKind, float] | None:
        """Return numbers of rows, not yet whole, that meet every share, or None if there are none."""
        rows = self.nearest(weights)
        if not self._meets_shares(rows):
            return None
        return {kind: count for kind, count in rows.items() if count}

    def nearest(self, weights: Mapping[RowKind, float]) -> dict[RowKind, float]:
        """Return numbers of rows that come as near to the shares as these kinds allow.

        This is iterative proportional fitting, which starts from the `weights` of the kinds and
        keeps those of their proportions that no share names.
        """
        scale = self.free / fsum(weights.values())
        rows = {kind: weight * scale for kind, weight in weights.items()}
        for _ in range(FITTING_ROUNDS):
            for index in range(len(self.shares)):
                self._scale_to_share(rows, index)
        return rows

    def _scale_to_share(self, rows: dict[RowKind, float], index: int) -> None:
        """Scale the rows inside one share and those outside it to meet it, keeping their sum."""
        inside, outside = _inside_and_outside(rows, index)
        if not inside or not outside:
            return
        fixed_inside, fixed_outside = _inside_and_outside(self.fixed, index)
        free = inside + outside
        wanted = self.shares[index].value * (free + fixed_inside + fixed_outside) - fixed_inside
        wanted = min(max(wanted, 0), free)
        for kind in rows:
            if kind.in_shares[index] is True:
                rows[kind] *= wanted / inside
            elif kind.in_shares[index] is False:
                rows[kind] *= (free - wanted) / outside

    def _meets_shares(self, rows: Mapping[RowKind, float]) -> bool:
        for share, excess in zip(self.shares, self.excesses(rows), strict=True):
            if abs(excess.rows) > TOLERANCE * excess.among:
                return False
            if share.value and excess.among < 0.5:  # there is not one row for it to be a share of
                return False
        return True

    def round(self, fitted: Mapping[RowKind, float]) -> Counter[RowKind]:
        """Return whole numbers of rows that come as near to the shares as moving one row can.

        They are rounded by largest remainder. Then single rows move for as long as that helps.
        """
        rows = Counter({kind: int(count) for kind, count in fitted.items()})
        remainders = {kind: fitted[kind] - rows[kind] for kind in rows}
        largest_first = sorted(rows, key=lambda kind: remainders[kind], reverse=True)
        rows.update(largest_first[: self.free - rows.total()])
        while True:
            moves = _with_one_row_moved(rows, list(fitted))
            best = min(moves, key=self._squared_error, default=rows)
            if self._squared_error(best) > self._squared_error(rows) - LEAST_IMPROVEMENT:
                return rows
            rows = best

    def _squared_error(self, rows: Counter[RowKind]) -> float:
        return fsum(excess.rows * excess.rows for excess in self.excesses(rows))


def _inside_and_outside(rows: Mapping[RowKind, float], index: int) -> tuple[float, float]:
    """Return how many rows are in the share of this index, and how many count against it."""
    inside = fsum(count for kind, count in rows.items() if kind.in_shares[index] is True)
    outside = fsum(count for kind, count in rows.items() if kind.in_shares[index] is False)
    return inside, outside


def _with_one_row_moved(
    rows: Counter[RowKind], kinds: Sequence[RowKind]
) -> Iterator[Counter[RowKind]]:
    """Yield the counts that result from each way of changing one row to another kind."""
    for old_kind, new_kind in permutations(kinds, 2):
        if rows[old_kind]:
            yield rows + Counter([new_kind]) - Counter([old_kind])
