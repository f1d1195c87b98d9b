"""Shares, as people read them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hiergen.shares import percent


@pytest.mark.parametrize(
    ("share", "written"),
    [
        (0, "0.0%"),
        (1, "100.0%"),
        (0.825, "82.5%"),
        (2 / 3, "66.7%"),
        (0.999, "99.9%"),
        (0.9994, "99.9%"),
        (0.9996, "99.96%"),
        (0.99996, "99.996%"),
        (0.0006, "0.1%"),
        (0.0004, "0.04%"),
        (1 / 10_000_000, "0.00001%"),
    ],
)
def test_a_share_has_one_decimal_or_as_many_as_set_it_apart_from_none_and_all(share, written):
    assert percent(share) == written


@given(st.floats(1e-30, 1.0, exclude_max=True))
def test_no_share_between_0_and_1_reads_as_either(share):
    assert 0 < float(percent(share).removesuffix("%")) < 100
