"""Whole-number division that rounds up."""


def ceil_div(total: int, size: int) -> int:
    """How many parts of `size` it takes to hold `total`."""
    return (total + size - 1) // size


def round_up(number: int, multiple: int) -> int:
    """The least multiple that is not below `number`."""
    return ceil_div(number, multiple) * multiple
