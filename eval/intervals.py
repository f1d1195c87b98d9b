"""How far a share of one model's rows may lie from its share of all such rows."""

from math import sqrt
from statistics import NormalDist

Z = NormalDist().inv_cdf(0.975)


def wilson(hits: int, rows: int) -> list[float]:
    """The 95% score interval (Wilson 1927), which keeps a width at 0% and at 100%.

    SciPy has it, and takes longer to import than a split takes to score.
    """
    centre, spread = hits + Z**2 / 2, Z * sqrt(hits * (rows - hits) / rows + Z**2 / 4)
    low, high = ((centre + side * spread) / (rows + Z**2) for side in (-1, 1))
    return [low if hits else 0.0, high if hits < rows else 1.0]
