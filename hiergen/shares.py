"""Write a share of rows, or a number of them, for a person to read."""


def percent(share: float) -> str:
    """Write a share from 0 to 1 as a percentage, usually with one decimal: "82.5%".

    Only exactly 0 and exactly 1 read as "0.0%" and "100.0%", since "never" and "always" are
    claims of their own. Any other share gets the decimals that set it apart: "0.04%", "99.96%".
    """
    decimals = 1
    if 0 < share < 1:
        while round(100 * share, decimals) in (0, 100):
            decimals += 1
    return f"{share:.{decimals}%}"


def counted(count: int, one: str, several: str) -> str:
    """Write a count before the words that agree with it: "1 row is", or "2,000 rows are"."""
    return f"{count:,} {one if count == 1 else several}"
