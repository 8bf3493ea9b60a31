"""What preparation found in a corpus, and what it removed."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from nmt.corpus.corpus import Corpus
from nmt.corpus.rules import Rules
from nmt.runtime.errors import UserError
from nmt.runtime.storage import read_json

# Each filter's name in the JSON report, its name in a sentence, and the setting that governs it.
FILTERS = {
    "malformed": ("malformed", "data.skip_bad_rows"),
    "empty": ("empty", None),
    "misaligned": ("out of line", None),
    "swapped": ("swapped", None),
    "too_long": ("over-long", "data.max_length"),
    "untranslated": ("untranslated", "data.drop_untranslated"),
    "wrong_script": ("in the wrong script", "data.drop_wrong_script"),
    "length_ratio": ("badly proportioned", "data.max_ratio"),
    "in_dev_or_test": ("also in dev or test", None),
    "duplicate": ("duplicate", "data.dedupe"),
    "dissimilar": ("unlike in meaning", "data.min_similarity"),
}
_LIKELY_CAUSES = {
    "malformed": "The delimiter or the quotes may not be what they seem",
    "empty": "A wrong column may have been chosen: see data.source_column and data.target_column",
    "misaligned": "One side may lack a sentence",
    "swapped": "Its columns may be swapped in some rows",
    "too_long": (
        "Lines may hold whole paragraphs, data.max_length may be too low, or the tokenizer may be made for another "
        "language, as with run.init_from"
    ),
    "untranslated": "Both sides may be the same text, or a wrong column may have been chosen",
    "wrong_script": "data.source_lang or data.target_lang may be wrong, or the text may be romanized",
    "length_ratio": "The two sides may be out of alignment",
    "in_dev_or_test": "data.dev or data.test may overlap data.train",
    "duplicate": "It may repeat itself or an earlier corpus: see data.dedupe",
    "dissimilar": "The two sides may be out of alignment, or data.min_similarity too high for these languages",
}
_MOST_LOST = 0.2  # of a corpus, without a warning
_ALWAYS_SHOWN = ("empty", "too_long", "duplicate")
REPORT_FILE = "data_report.json"
SIMILARITIES_FILE = "similarities.bin"  # beside it, every pair's score
PARENT_SEEN_FILE = "parent_seen.bin"  # and the sentences that a parent model was trained on
KEPT_WITH_RUN = SIMILARITIES_FILE, PARENT_SEEN_FILE  # by which it finds the same pairs without either model
EXAMPLES = 3
_SHOWN = 200  # characters of an example


@dataclass(frozen=True)
class Example:
    """A pair that was removed, and where it stands."""

    corpus: str
    unit: str
    line: int
    source: str
    target: str


@dataclass(frozen=True)
class Borderline:
    """A pair whose similarity is close to `data.min_similarity`."""

    similarity: float
    kept: bool
    source: str
    target: str


@dataclass(frozen=True)
class SideFigures:
    """How well the tokenizer suits the text of one language."""

    language: str
    vocabulary: int
    pieces_per_word: float
    lengths: dict[str, int]  # in tokens, by percentile


@dataclass
class Report:
    """What cleaning and tokenizing did to the training data."""

    read: int = 0
    kept: int = 0
    kept_by_corpus: list[int] = field(default_factory=list)
    held_out: int = 0  # for dev
    held_out_for_test: int = 0
    removed: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FILTERS, 0))
    examples: dict[str, list[Example]] = field(default_factory=dict)
    sides: list[SideFigures] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    test_sizes: list[int] = field(default_factory=list)  # of each test set
    digests: dict[str, str] = field(default_factory=dict)  # of the dev and the test set, to tell if runs share them
    seen_in_training: dict[str, int] = field(default_factory=dict)  # dev and test sentences with a training source
    similarity: dict[str, float] = field(default_factory=dict)  # by percentile
    borderline: list[Borderline] = field(default_factory=list)

    def note_borderline(self, scores: list[float], pairs: list[tuple[int, str, str]], threshold: float) -> None:
        """Keep the few pairs that come closest to the threshold, from below and from above."""
        found = self.borderline + [
            Borderline(round(score, 4), score >= threshold, source[:_SHOWN], target[:_SHOWN])
            for score, (_, source, target) in zip(scores, pairs, strict=True)
        ]
        found.sort(key=lambda one: one.similarity)
        below, above = ([one for one in found if one.kept == kept] for kept in (False, True))
        self.borderline = below[-EXAMPLES:] + above[:EXAMPLES]

    def overlap(self) -> str:
        """A sentence on the dev and test sentences that training has seen, if there are any."""
        counts = [f"{count:,} {role}" for role, count in self.seen_in_training.items() if count]
        have = "sentence has" if sum(self.seen_in_training.values()) == 1 else "sentences have"
        return f"{' and '.join(counts)} {have} a source that also occurs in training" if counts else ""

    def remove(self, reason: str, corpus: Corpus, line: int, source: str, target: str) -> None:
        """Count a removed pair, and keep the first few as examples."""
        self.removed[reason] += 1
        if self.removed[reason] <= EXAMPLES:
            example = Example(corpus.name, corpus.unit, line, source[:_SHOWN], target[:_SHOWN])
            self.examples.setdefault(reason, []).append(example)

    def refuse(self, message: str, rules: Rules) -> None:
        """Stop at data that cannot give a sound model. A run from before that rule goes on, with a warning."""
        if rules.mends_or_refuses:
            raise UserError(message)
        self.warnings.append(message)

    def headline(self) -> str:
        """The counts, in one line."""
        reasons = [reason for reason, count in self.removed.items() if count or reason in _ALWAYS_SHOWN]
        removed = ", ".join(f"{self.removed[reason]:,} {FILTERS[reason][0]}" for reason in reasons)
        held_out = f"; {self.held_out:,} held out for dev" if self.held_out else ""
        held_out += f"; {self.held_out_for_test:,} held out for test" if self.held_out_for_test else ""
        return f"{self.kept:,} of {self.read:,} pairs kept; dropped {removed}{held_out}"

    def __str__(self) -> str:
        lines = [*self.notes, self.headline()]
        if len(self.kept_by_corpus) > 1:
            lines.append(f"Kept from each corpus: {'; '.join(f'{count:,}' for count in self.kept_by_corpus)}")
        for reason, (name, setting) in FILTERS.items():
            if (reason == "dissimilar" and not self.similarity) or reason not in self.removed:
                continue
            lines.append(f"{self.removed[reason]:>11,} {name}" + (f" ({setting})" if setting else ""))
            for one in self.examples.get(reason, []):
                source, target = (printable(text) for text in (one.source, one.target))
                lines.append(f"{'':14}{one.corpus}, {one.unit} {one.line}: {source} | {target}")
        if self.similarity:
            lines.append(f"Similarity: {', '.join(f'{name} {score:.2f}' for name, score in self.similarity.items())}")
        for near in self.borderline:
            verdict = f"{near.similarity:.3f}, {'kept' if near.kept else 'dropped'}"
            lines.append(f"{'':14}{verdict}: {printable(near.source)} | {printable(near.target)}")
        lines += filter(None, [self.overlap()])
        for side in self.sides:
            lengths = ", ".join(f"{name} {length}" for name, length in side.lengths.items())
            lines.append(
                f"{side.language}: vocabulary of {side.vocabulary:,}, {side.pieces_per_word:.2f} tokens per word; "
                f"tokens per sentence: {lengths}"
            )
        return "\n".join(lines)


def loss_warning(name: str, read: int, removed: Counter[str]) -> str | None:
    """The warning for a corpus that has lost much, with the likely cause."""
    if removed.total() <= _MOST_LOST * read:
        return None
    ((reason, count),) = removed.most_common(1)
    return (
        f"{removed.total():,} of the {read:,} pairs of {name} were dropped, {count:,} of them as "
        f"{FILTERS[reason][0]}. {_LIKELY_CAUSES[reason]}."
    )


def read_report(folder: Path) -> Report:
    """The report in a run's folder, or in that of prepared data."""
    try:
        return TypeAdapter(Report).validate_python(read_json(folder / REPORT_FILE))
    except ValueError as error:
        raise UserError(f"{folder / REPORT_FILE} is damaged. Delete it: the next launch writes it again.") from error


def printable(text: str) -> str:
    """Shortened, and without control characters, which a terminal would obey."""
    return "".join("?" if c < " " or "\x7f" <= c <= "\x9f" else c for c in text[:60]) + "…" * (len(text) > 60)
