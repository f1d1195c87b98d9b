"""Score TEST on the kinds of row that a `--mix` kept in train.

A mix shapes train alone, so TEST also asks for what the mix left out. Those rows say how the model
generalises, and not whether it has learned what it was shown.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

from hiergen.preprocess.sentences.quotas import FORMS, Quotas, RowKind, Share
from hiergen.records import Json

RARER = 10  # a kind that the mix makes so many times rarer than it is in TEST counts as left out


def match_under_mix(scored_rows: Sequence[Json], mix: Mapping[str, float]) -> float | None:
    """Return exact match without the kinds that the mix left out, or None if that parts no rows."""
    kinds = [_kind_of(row, mix) for row in scored_rows]
    left_out = _left_out(Counter(kinds), mix)
    rows = zip(scored_rows, kinds, strict=True)
    kept = [row["correct"] for row, kind in rows if kind not in left_out]
    if not left_out or not kept:
        return None
    return sum(kept) / len(kept)


def _left_out(counts: Counter[RowKind], mix: Mapping[str, float]) -> set[RowKind]:
    """Find the kinds that a share of 0 or 1 excludes, or that the shares together squeeze out."""
    shares = [Share(name, value, transformed=None) for name, value in mix.items()]
    mixed = Quotas(shares, counts.total(), Counter()).nearest(counts)
    left_out = {kind for kind, count in counts.items() if mixed[kind] * RARER < count}
    for kind in counts:
        for share, is_inside in zip(shares, kind.in_shares, strict=True):
            if (is_inside, share.value) in ((True, 0), (False, 1)):
                left_out.add(kind)
    return left_out


def _kind_of(scored_row: Json, mix: Mapping[str, float]) -> RowKind:
    transformed = scored_row["category"] != "identity"
    subsets = scored_row["subsets"].split()
    return RowKind(tuple(_includes(name, transformed, subsets) for name in mix), transformed)


def _includes(name: str, transformed: bool, subsets: list[str]) -> bool | None:
    """Answer as `Share.includes` does, for a row that is known by the names of its subsets."""
    if name in FORMS:
        return FORMS[name] == transformed
    form, _, subset = name.rpartition("/")
    if form and FORMS[form] != transformed:
        return None
    return subset in subsets
