"""What each value of `data.cleaning` means.

A run keeps the value that it began with, and must find the same text whenever it continues. So a row never changes
once it is released: a change to what is read, removed or held out is a new row.
"""

from dataclasses import dataclass

from nmt.config import DataSettings


@dataclass(frozen=True)
class Rules:
    """One version of the rules for reading and cleaning a corpus."""

    removes_invisible: bool  # soft hyphens, zero-width spaces and marks of direction
    compares_rows: bool  # to tell a table's header and columns: a value that every row repeats is no label and no text
    splits_references: bool  # at the tabs in a dev or test set's targets
    holds_out_real_only: bool  # never a pair that a model wrote
    matches_sentences: bool  # a pair goes if either side is like a dev or test sentence, and not only if it is a copy
    holds_out_unseen_only: bool  # never a sentence that the parent model was trained on
    mends_or_refuses: bool  # drift, swapped sides, segmented text and a tokenizer that lacks letters; or else it warns
    reads_hub_tables: bool  # CSV and TSV on the Hub are read as local ones are, and not by the datasets library


# In the order of the fields.
RULES = {
    1: Rules(False, False, False, False, False, False, False, False),
    2: Rules(True, True, True, True, False, False, False, False),
    3: Rules(True, True, True, True, True, True, True, False),
    4: Rules(True, True, True, True, True, True, True, True),
}


def rules_of(data: DataSettings) -> Rules:
    """The rules that these settings ask for."""
    return RULES[data.cleaning]
