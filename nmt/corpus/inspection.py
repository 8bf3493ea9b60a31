"""Deciding what becomes of a broken corpus: it is mended where that is certain, and otherwise refused."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from nmt.corpus.corpus import Corpus, Entry, Pair
from nmt.corpus.drift import find_drift
from nmt.corpus.readers.parallel import UnequalFiles
from nmt.corpus.references import references_of
from nmt.corpus.report import Report, printable
from nmt.corpus.rules import Rules
from nmt.corpus.stretches import Stretch
from nmt.corpus.swaps import OneScript, TwoScripts
from nmt.runtime.errors import UserError
from nmt.text.languages import language_name
from nmt.text.segmented import find_segmented

_BLOCK_PAIRS, _BLOCK_CHARACTERS = 100_000, 20_000_000  # that are held in memory, and looked at together
_STRAYS = 2  # pairs; an official test set may have so many swapped, and must still be scored whole
_MOST_DROPPED = 0.1  # of a corpus; with more of it broken, it is better repaired than trimmed


@dataclass(frozen=True)
class _Finding:
    """A stretch, counted from the corpus's start, with its first entry and its last line."""

    stretch: Stretch
    first: Entry
    last_line: int


class Inspector:
    """Looks for drift, swapped sides and segmented text. Under older cleaning rules, it only warns."""

    def __init__(self, rules: Rules, report: Report) -> None:
        self._rules, self._report = rules, report
        self._one_script: dict[Pair, OneScript] = {}  # what one corpus teaches of two languages holds for the next

    def entries(self, corpus: Corpus, entries: Iterator[Entry], may_drop: bool) -> Iterator[tuple[Entry, str | None]]:
        """Each normalized entry, with why it must be dropped, if it must. A refusal may come after the last."""
        swaps = self._one_script.setdefault(corpus.languages, OneScript(corpus.languages))
        findings, read = list[_Finding](), 0
        try:
            for block in in_blocks(self._turned(corpus, entries), _BLOCK_PAIRS, _BLOCK_CHARACTERS):
                pairs = [(source, target or "") for _, source, target in block]
                self._refuse_segmented(corpus, block, pairs)
                problems: dict[int, str] = {}
                for stretch in [*swaps.find_swaps(pairs), *find_drift(pairs)]:
                    placed = replace(stretch, start=read + stretch.start, end=read + stretch.end)
                    findings.append(_Finding(placed, block[stretch.start], block[stretch.end - 1][0]))
                    if may_drop and self._rules.mends_or_refuses:
                        problems |= dict.fromkeys(range(stretch.start, stretch.end), stretch.kind)
                read += len(block)
                yield from ((entry, problems.get(index)) for index, entry in enumerate(block))
        except UnequalFiles as error:
            if drifts := [one for one in _joined(findings) if one.stretch.kind == "misaligned"]:
                raise UserError(f"{error.counts}. {_describe(corpus, _longest(drifts), quoted=True)}") from error
            raise
        if findings:
            self._judge(corpus, _joined(findings), read, may_drop)

    def _turned(self, corpus: Corpus, entries: Iterator[Entry]) -> Iterator[Entry]:
        """Put right each pair whose scripts show that its sides have changed places."""
        if not self._rules.mends_or_refuses:
            yield from entries
            return
        scripts, count, first = TwoScripts(corpus.languages), 0, 0
        for line, source, target in entries:
            if target and scripts.are_swapped(source, target) and len(references_of(target)) == 1:
                count, first = count + 1, first or line
                source, target = target, source
            yield line, source, target
        if count:
            direction = " to ".join(map(language_name, corpus.languages))
            self._report.warnings.append(
                f"the two sides of {corpus.name} are swapped in {count:,} of its pairs, first at {corpus.unit} "
                f"{first}. Their scripts show it, so they were swapped back, to {direction}."
            )

    def _refuse_segmented(self, corpus: Corpus, block: list[Entry], pairs: list[Pair]) -> None:
        for side in (0, 1):
            if found := find_segmented([pair[side] for pair in pairs]):
                place = f"{corpus.name} ({corpus.languages[side]}), {corpus.unit} {block[found.index][0]}"
                self._report.refuse(found.message(place), self._rules)

    def _judge(self, corpus: Corpus, findings: list[_Finding], read: int, may_drop: bool) -> None:
        """A few stretches that end by themselves are dropped, since a large public corpus often has some."""
        longest, broken = _longest(findings), sum(len(one.stretch) for one in findings)
        others = f" It is the longest of {len(findings):,} broken stretches." if len(findings) > 1 else ""
        never_recovers = longest.stretch.end == read and len(longest.stretch) > 1
        if may_drop and self._rules.mends_or_refuses and broken <= _MOST_DROPPED * read and not never_recovers:
            self._report.warnings.append(f"{_describe(corpus, longest)}{others} {broken:,} pairs were left out.")
        elif not may_drop and broken <= _STRAYS:
            self._report.warnings.append(f"{_describe(corpus, longest)}{others}")
        else:
            described = _describe(corpus, longest, quoted=self._rules.mends_or_refuses)
            self._report.refuse(f"{described}{others} {_remedy(longest, read)}", self._rules)


def in_blocks(entries: Iterable[Entry], most_pairs: int, most_characters: int) -> Iterator[list[Entry]]:
    """If two files turn out to differ in length, what was read comes first, since it shows where they part."""
    block, characters = list[Entry](), 0
    try:
        for entry in entries:
            if len(block) == most_pairs or characters > most_characters:
                yield block
                block, characters = [], 0
            block.append(entry)
            characters += len(entry[1]) + len(entry[2] or "")
    except UnequalFiles:
        yield block
        raise
    yield block


def _joined(findings: list[_Finding]) -> list[_Finding]:
    """A stretch that runs on into the next block is one stretch."""
    by_kind = defaultdict[str, list[_Finding]](list)
    for finding in findings:
        earlier = by_kind[finding.stretch.kind]
        if earlier and earlier[-1].stretch.end == finding.stretch.start:
            whole = replace(earlier[-1].stretch, end=finding.stretch.end)
            earlier[-1] = _Finding(whole, earlier[-1].first, finding.last_line)
        else:
            earlier.append(finding)
    return [finding for group in by_kind.values() for finding in group]


def _longest(findings: list[_Finding]) -> _Finding:
    return max(findings, key=lambda finding: len(finding.stretch))


def _describe(corpus: Corpus, finding: _Finding, quoted: bool = False) -> str:
    """Only an error may quote the first pair: a warning goes into the report, which is shared."""
    (line, source, target), offset, unit = finding.first, finding.stretch.offset, corpus.unit
    if finding.stretch.kind == "swapped":
        problem = f"the {' and '.join(map(language_name, corpus.languages))} sides are swapped"
    elif offset:
        distance = f"{abs(offset):,} {unit}{'s' * (abs(offset) > 1)} {'below' if offset > 0 else 'above'}"
        problem = f"the two sides drift out of line, with a translation at first {distance} its source"
    else:
        problem = "the two sides do not translate each other"
    shown = f" ({printable(source)} | {printable(target or '')})" if quoted else ""
    return f"{corpus.name}, {unit} {line}: from here to {unit} {finding.last_line}, {problem}{shown}."


def _remedy(finding: _Finding, read: int) -> str:
    if finding.stretch.kind == "misaligned":
        return "Look there for a sentence that one side lacks, or has split in two. Fix it, or use nmt align."
    if len(finding.stretch) == read:
        return "Check the files' names or the header, and data.source_lang and data.target_lang."
    return "Swap those back, or remove them."
