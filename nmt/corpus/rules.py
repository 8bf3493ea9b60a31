"""What each value of `data.cleaning` means.

A run keeps the value that it began with, and must find the same text whenever it continues. So a row never changes
once it is released: a change to what is read, removed or held out is a new row.
"""

from dataclasses import dataclass

from nmt.config import DataSettings


@dataclass(frozen=True)
class Rules:
    """One edition of the rules for reading and cleaning a corpus."""

    removes_invisible: bool  # soft hyphens, zero-width spaces and marks of direction
    compares_rows: bool  # to tell a table's header and columns: a value that every row repeats is no label and no text
    splits_references: bool  # at the tabs in a dev or test set's targets
    holds_out_real_only: bool  # never a pair that a model wrote


RULES = {
    1: Rules(removes_invisible=False, compares_rows=False, splits_references=False, holds_out_real_only=False),
    2: Rules(removes_invisible=True, compares_rows=True, splits_references=True, holds_out_real_only=True),
}


def rules_of(data: DataSettings) -> Rules:
    """The rules that these settings ask for."""
    return RULES[data.cleaning]
