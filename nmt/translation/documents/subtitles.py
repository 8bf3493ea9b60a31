"""SubRip and WebVTT. A sentence that runs across cues is translated whole, and then dealt out to them again."""

import html
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import regex
import turbohtml

from nmt.text.marks import MARK
from nmt.translation.documents.cues import Cue, read_cues
from nmt.translation.documents.document import Document, TranslatedDocument, Translations, Unit
from nmt.translation.documents.inline import Inline, joined, needs_translating
from nmt.translation.documents.wrapping import deal, with_marks_of

_TAG = r"</?[\w.:#-][^<>\n]*>|\{(?:\\|[A-Za-z]:)[^{}\n]*\}"  # <i>, <v Name>, a time stamp, {\an8} or {y:i}
_SPEAKER = r"[-–—](?!\d)|♪|>>|&gt;&gt;"
_LINE = regex.compile(rf"(?P<before>(?:{_TAG}|\s|{_SPEAKER})*+)(?P<text>.*?)(?P<after>(?:{_TAG}|\s|♪)*+)")
_SENTENCE_END = regex.compile(r"""(?r)(?:\p{Sentence_Terminal}(?<!\.\.)|[\])])[\p{Pe}\p{Pf}"']*\s*$""")
_NEW_SPEAKER = regex.compile(rf"{_SPEAKER}|<v[ .]")
_NAME_OR_SOUND = regex.compile(r"\p{Lu}[\p{Lu} .]+: |[\[(][^\])]*[\])]$")  # RAVI: or [music]
_TIME_STAMP = regex.compile(r"<\d[\d:.]+>")
_LONGEST_PAUSE = 3.0  # seconds between two cues of one sentence
_LONGEST_FLICKER = 0.1  # seconds between two cues that keep a line on the screen
_LONGEST_PASSAGE = 400  # characters; automatic captions may have no punctuation at all
_MOST_ROLLING = 4  # lines on the screen at once


@dataclass(eq=False)
class _Line:
    """A line of a cue. What stands `before` and `after` its text stays where it is."""

    cue: Cue
    before: str
    text: str
    after: str
    repeats: "_Line | None" = None  # the line of another cue that has these words, and perhaps more

    @cached_property
    def words(self) -> str:
        return joined([regex.sub(_TAG, "", self.text)])


class _Passage:
    """Lines that hold whole sentences."""

    def __init__(self, lines: list[_Line], unescape: Callable[[str], str]) -> None:
        self.lines, self.inline = lines, Inline()
        for index, line in enumerate(lines):
            if index:
                self.inline.add_markup("", "wrap")
            for position, part in enumerate(regex.split(f"({_TAG})", line.text)):
                if position % 2:
                    self.inline.add_markup(part)
                else:
                    self.inline.add_text(unescape(part))
        self.sources = [joined([source]) for source in self.inline.lines()[0]]
        # A stamp on each word would hide the sentence from the model.
        timed = any(_TIME_STAMP.search(line.text) for line in lines)
        self.text = joined([MARK.sub("", source) for source in self.sources] if timed else self.sources)

    def shares(self, translations: Translations) -> list[str]:
        """Each line's part of the translation, which has that line's own tags in their order."""
        if translations.get(self.text, self.text) == self.text:
            return self.sources
        shares = deal(translations[self.text], [MARK.sub("", source) for source in self.sources])
        return [
            share if MARK.findall(share) == MARK.findall(source) else with_marks_of(source, _words_in(share))
            for source, share in zip(self.sources, shares, strict=True)
        ]


def parse_subtitles(text: str, kind: str, language: str) -> Document:
    """The subtitles, in which only the cues' text changes, and the language in a header."""
    head, cues, warnings = read_cues(text, kind)
    head = [regex.sub(r"^Language: *[\w-]+$", lambda _: f"Language: {language}", line) for line in head]
    unescape, escape = (turbohtml.unescape, _escape_vtt) if kind == "vtt" else (str, _escape_srt)
    by_cue = [[_line(cue, line) for line in cue.lines] for cue in cues]
    spoken = _find_repeats([[line for line in lines if line.words] for lines in by_cue])
    passages = [_Passage(lines, unescape) for lines in _sentences(spoken)]

    def write(translations: Translations) -> TranslatedDocument:
        written: dict[_Line, str] = {}
        words: dict[_Line | None, str] = {}  # without tags or escapes
        for passage in passages:
            for line, source, share in zip(passage.lines, passage.sources, passage.shares(translations), strict=True):
                if share != source:
                    written[line], words[line] = passage.inline.render(share, escape), _words_in(share)
        for line in (line for lines in by_cue for line in lines if line.repeats in words):
            again = _Passage([line], unescape)
            shown = _shown_again(line, words[line.repeats])
            written[line] = again.inline.render(with_marks_of(again.sources[0], shown), escape)
        return TranslatedDocument("\n".join([*head, *_cue_lines(cues, by_cue, written)]), [])

    units = [Unit(one.text, one.lines[0].cue.place) for one in passages if needs_translating(one.text)]
    return Document(units, write, warnings)


def spoken_sentences(text: str, kind: str) -> list[list[tuple[Cue, str]]]:
    """Runs of lines that hold whole sentences. Each line is its cue, and its words without markup."""
    by_cue = [[_line(cue, line) for line in cue.lines] for cue in read_cues(text, kind)[1]]
    spoken = _find_repeats([[line for line in lines if line.words] for lines in by_cue])
    unescape = turbohtml.unescape if kind == "vtt" else str
    return [[(line.cue, unescape(line.words)) for line in lines] for lines in _sentences(spoken)]


def _escape_vtt(text: str) -> str:
    return regex.sub(r"\{(?=\\|[A-Za-z]:)", "&#123;", html.escape(text, quote=False))  # some players obey {\an8} here


def _escape_srt(text: str) -> str:
    """SubRip has no escapes, so what a player would obey is written with look-alikes."""
    return regex.sub(r"\{(?=\\|[A-Za-z]:)", "❴", regex.sub(r"<(?=[/\w])", "‹", text)).replace("-->", "→")


def _words_in(text: str) -> str:
    return joined([MARK.sub("", text)])


def _line(cue: Cue, line: str) -> _Line:
    before, text, after = _LINE.fullmatch(line).group("before", "text", "after")
    if regex.search(r"</?[A-Za-z]", text):  # the tags at its edges may belong with those within it
        before = regex.match(rf"(?:<v[ .][^<>]*>|\{{\\[^{{}}]*\}}|\s|{_SPEAKER})*", before)[0]
        text, after = line[len(before) :], ""
    return _Line(cue, before, text, after)


def _find_repeats(by_cue: list[list[_Line]]) -> list[_Line]:
    """Returns the lines that are spoken. Rolling captions show each in several cues, and may add to it word by word."""
    showings: list[list[_Line]] = []  # of each spoken line
    last: list[_Line] = []
    for lines in filter(None, by_cue):
        count = _overlap(last, lines)
        for earlier, line in zip(showings[len(showings) - count :], lines, strict=False):
            earlier.append(line)
        showings += [[line] for line in lines[count:]]
        last = lines
    spoken = [max(lines, key=lambda line: len(line.words)) for lines in showings]
    for fullest, lines in zip(spoken, showings, strict=True):
        for line in lines:
            line.repeats = None if line is fullest else fullest
    return spoken


def _overlap(last: list[_Line], lines: list[_Line]) -> int:
    """How many of a cue's first lines are the last lines of the cue before it."""
    if not last or lines[0].cue.start - last[0].cue.end > _LONGEST_FLICKER:
        return 0
    for count in range(min(len(last), len(lines), _MOST_ROLLING), 0, -1):
        old, new = [line.words for line in last[-count:]], [line.words for line in lines[:count]]
        grows = new[-1].startswith(old[-1] + " ") and not _SENTENCE_END.search(old[-1])
        if old[:-1] == new[:-1] and (old[-1] == new[-1] or grows):
            return count
    return 0


def _shown_again(line: _Line, translation: str) -> str:
    """As much of the repeated line's translation as this line has of its words."""
    rest = (line.repeats or line).words.removeprefix(line.words)
    return deal(translation, [line.words, rest])[0] if rest else translation


def _sentences(lines: list[_Line]) -> Iterator[list[_Line]]:
    """Runs of lines that hold whole sentences."""
    passage = lines[:1]
    for last, line in pairwise(lines):
        if (
            _SENTENCE_END.search(last.words)
            or (last.words.endswith(("...", "…")) and line.words[0].isupper())
            or _NEW_SPEAKER.search(regex.sub(r"<(?!v[ .])[^<>]*>", "", line.before))
            or _NAME_OR_SOUND.match(line.words)
            or line.cue.start - last.cue.end > _LONGEST_PAUSE
            or sum(len(one.words) for one in passage) > _LONGEST_PASSAGE
        ):
            yield passage
            passage = []
        passage.append(line)
    if passage:
        yield passage


def _cue_lines(cues: list[Cue], by_cue: list[list[_Line]], written: dict[_Line, str]) -> Iterator[str]:
    """If the translation has too few words for every cue, the last ones stay on the screen."""
    shown = "…"
    for cue, lines in zip(cues, by_cue, strict=True):
        texts = {line: written.get(line, line.text) for line in lines}
        words = {line: regex.sub(_TAG, "", texts[line]).strip() for line in lines if line.words}
        if words and not any(words.values()):
            texts[next(iter(words))] += shown
        shown = next(filter(None, reversed(words.values())), shown)
        whole = [(line, line.before + text + line.after) for line, text in texts.items()]
        yield from (*cue.before, *(text for line, text in whole if text.strip() or not line.words), *cue.after)
