"""A document's text, for scoring. The reference says what the segments are, and other files are matched to those.

Subtitles are matched by time, catalogs by their source messages, and pages by the order of their blocks. Numbers of
cues, times, tags and format codes are left out, since every system would get them right.
"""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby, pairwise

import polib
import regex

from nmt.corpus.readers.catalog import parse_catalog, plural_rule, singular_form
from nmt.runtime.errors import UserError
from nmt.text.marks import MARK
from nmt.translation.documents.access_keys import has_menus
from nmt.translation.documents.cues import Cue
from nmt.translation.documents.html_pieces import cut_page
from nmt.translation.documents.inline import has_words
from nmt.translation.documents.messages import Message
from nmt.translation.documents.subtitles import spoken_sentences

_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]\s*|[^\s\p{Han}\p{Hiragana}\p{Katakana}]+\s*")
_LEAST_IN_TIME = 0.5  # of a file's words; with fewer, it is for another video or another cut of it

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Subtitles:
    """A segment is a run of cues that holds whole sentences."""

    segments: list[list[tuple[Cue, str]]]  # the lines of each, in the order of time

    @classmethod
    def read(cls, text: str, kind: str) -> "Subtitles":
        """`kind` is srt or vtt."""
        segments: list[list[tuple[Cue, str]]] = []
        for lines in spoken_sentences(text, kind):
            if segments and _times(segments[-1][-1][0]) == _times(lines[0][0]):
                segments[-1] += lines
            else:
                segments.append(lines)
        return cls(sorted(segments, key=lambda lines: lines[0][0].start))

    def texts(self) -> list[str]:
        """As a reference."""
        return [" ".join(words for _, words in lines) for lines in self.segments]

    def match(self, other: "Subtitles", is_source: bool, warn: Warn) -> list[str]:
        """A cue goes to the segment that has one with its times. Failing that, each word goes by when it is shown."""
        by_times = {_times(cue): index for index, lines in enumerate(self.segments) for cue, _ in lines}
        spans = [(lines[0][0].start, lines[-1][0].end) for lines in self.segments]
        borders = [(min(end, start) + start) / 2 for (_, end), (start, _) in pairwise(spans)]
        texts: list[list[str]] = [[] for _ in spans]
        in_time, retimed = [], 0
        for cue, lines in groupby(chain.from_iterable(other.segments), key=lambda line: line[0]):
            words = _WORD.findall("".join(f"{text} " for _, text in lines))
            retimed += _times(cue) not in by_times
            for position, word in enumerate(words):
                time = cue.start + (cue.end - cue.start) * (position + 0.5) / len(words)
                index = by_times.get(_times(cue), bisect_right(borders, time))
                texts[index].append(word)
                in_time.append(_times(cue) in by_times or spans[index][0] <= time <= spans[index][1])
        if not in_time:
            raise UserError("it has no cue with text. Check the file")
        if sum(in_time) < _LEAST_IN_TIME * len(in_time):
            raise UserError("most of its words are shown when the reference shows none. Give both the same timing")
        if retimed:
            warn(f"{retimed:,} of its cues have other times than the reference's, so a shift would lower the score")
        return ["".join(words).strip() for words in texts]


def _times(cue: Cue) -> tuple[float, float]:
    return cue.start, cue.end


@dataclass(frozen=True)
class Catalog:
    """A segment is a translation, or one plural form of it. A reference's fuzzy entries are left out."""

    catalog: polib.POFile

    def texts(self) -> list[str]:
        """As a reference."""
        return [self._bare(text, entry) for entry, _, text in self._checked()]

    def match(self, other: "Catalog", is_source: bool, warn: Warn) -> list[str]:
        """The other's translation of each message, fuzzy or not, or else the message itself."""
        entries = {(entry.msgctxt, entry.msgid): entry for entry in other.catalog if not entry.obsolete}
        singular, texts = singular_form(*plural_rule(self.catalog) or (2, "n != 1")), []
        for entry, form, _ in self._checked():
            theirs = entries.get((entry.msgctxt, entry.msgid), polib.POEntry())
            if is_source:
                text = theirs.msgid if form in (None, singular) else theirs.msgid_plural
            else:
                text = theirs.msgstr if form is None else theirs.msgstr_plural.get(form, "")
            texts.append(self._bare(text, entry))
        if not any(texts):
            raise UserError("it has text for none of the reference's messages. Check the files")
        if missing := texts.count(""):
            warn(f"it has no text for {missing:,} of the reference's {len(texts):,} messages, which count as empty")
        return texts

    def _checked(self) -> list[tuple[polib.POEntry, int | None, str]]:
        """Each translation with words, with its entry and its plural form."""
        return [
            (entry, form, text)
            for entry in self.catalog
            if not entry.obsolete and not entry.fuzzy
            for form, text in sorted(entry.msgstr_plural.items()) or [(None, entry.msgstr)]
            if self._bare(text, entry)
        ]

    @cached_property
    def _in_menus(self) -> bool:
        return has_menus(entry.msgid for entry in self.catalog)

    def _bare(self, text: str, entry: polib.POEntry) -> str:
        texts = Message(text, entry.flags, self._in_menus).texts
        return " ".join(MARK.sub("", " ".join(texts)).split())


@dataclass(frozen=True)
class WebPage:
    """A segment is a block, such as a paragraph or a cell. One without words in the reference is left out."""

    blocks: list[str]

    @classmethod
    def read(cls, text: str) -> "WebPage":
        """Code, and whatever else would not be translated, is no part of it."""
        blocks = []
        for _, run in groupby(cut_page(text, "")[0], key=lambda piece: piece.is_inline):
            words = "".join(" " if piece.tag == "br" else piece.text for piece in run if not piece.frozen).split()
            blocks += [" ".join(words)] if words else []
        return cls(blocks)

    def texts(self) -> list[str]:
        """As a reference."""
        return [*filter(has_words, self.blocks)]

    def match(self, other: "WebPage", is_source: bool, warn: Warn) -> list[str]:
        """Block for block."""
        if len(other.blocks) != len(self.blocks):
            raise UserError(
                f"it has {len(other.blocks):,} blocks of text but the reference has {len(self.blocks):,}. "
                "Give both the same paragraphs, or pair their sentences with nmt align"
            )
        return [theirs for theirs, own in zip(other.blocks, self.blocks, strict=True) if has_words(own)]


Segments = Subtitles | Catalog | WebPage


def read_segments(text: str, kind: str) -> Segments:
    """A document, from text whose lines end in line feeds."""
    if kind == "po":
        return Catalog(parse_catalog(text))
    return WebPage.read(text) if kind == "html" else Subtitles.read(text, kind)
