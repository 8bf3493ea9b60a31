"""SubRip and WebVTT. A sentence that runs across cues is translated whole, and then dealt out to them again."""

import html
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise

import regex
import srt
import webvtt

from nmt.runtime.errors import UserError
from nmt.text.marks import MARK, in_order, with_each_once
from nmt.translation.documents.inline import Inline, Translate

_TAG = r"</?[\w.:#-][^<>\n]*>|\{\\[^{}\n]*\}"  # <i>, <v Name>, a time stamp, or {\an8}
_LINE = regex.compile(rf"(?P<before>(?:{_TAG}|\s|[-–—](?!\d)|♪)*+)(?P<text>.*?)(?P<after>(?:{_TAG}|\s|♪)*+)")
_SENTENCE_END = regex.compile(r"""(?r)(?:\p{Sentence_Terminal}(?<!\.\.)|[\])])[\p{Pe}\p{Pf}"']*\s*$""")
_NEW_SPEAKER = regex.compile(r"[-–—♪]|<v[ .]")
_LONGEST_PAUSE = 3.0  # seconds between two cues of one sentence
_LONGEST_PASSAGE = 400  # characters; automatic captions may have no punctuation at all
_LONGEST_LINE = 2000
_NO_SPACES = r"[\p{Han}\p{Hiragana}\p{Katakana}]"


@dataclass
class _Cue:
    start: float
    end: float
    lines: list[str]


@dataclass
class _Slot:
    """A line of a cue. What stands `before` and `after` its text stays where it is."""

    cue: _Cue
    before: str
    text: str
    after: str
    written: str = ""  # the translation, as it goes into the file


def translate_srt(text: str, translate: Translate) -> str:
    """The subtitles, with every number and time as it was."""
    try:
        subtitles = list(srt.parse(text))
    except (srt.SRTParseError, srt.TimestampParseError) as error:
        raise UserError(f"not valid SubRip: {str(error)[:200]}") from error
    _require_every_cue(text, len(subtitles))
    cues = [_Cue(one.start.total_seconds(), one.end.total_seconds(), one.content.split("\n")) for one in subtitles]
    _translate_cues(cues, translate, unescape=str, escape=_escape_srt)
    for subtitle, cue in zip(subtitles, cues, strict=True):
        subtitle.content = "\n".join(cue.lines)
    return srt.compose(subtitles, reindex=False, strict=False)


def translate_vtt(text: str, translate: Translate) -> str:
    """The subtitles, with their times, settings, styles and comments as they were."""
    try:
        file = webvtt.from_string(regex.sub(r"(?m)^STYLE[ \t]+$", "STYLE", text))  # or it drops that block
    except (webvtt.errors.MalformedFileError, webvtt.errors.MalformedCaptionError) as error:
        raise UserError(f"not valid WebVTT: {str(error)[:200]}") from error
    _require_every_cue(text, len(file.captions))
    cues = [_Cue(one.start_in_seconds, one.end_in_seconds, list(one.lines)) for one in file.captions]
    _translate_cues(cues, translate, html.unescape, _escape_vtt)
    for caption, cue in zip(file.captions, cues, strict=True):
        caption.lines = cue.lines
    return file.content


def _require_every_cue(text: str, cues: int) -> None:
    """The libraries pass over a damaged cue, or take it for text."""
    timings = len(regex.findall(r"(?m)^ *\d[\d:.,]* *-+ *> *\d", text))
    if timings != cues:
        raise UserError(f"it has {timings} lines of times, but only {cues} cues can be read. Mend the damaged ones")


def _escape_vtt(text: str) -> str:
    return html.escape(text, quote=False).replace("{\\", "&#123;\\")  # some players obey SubRip's {\an8} here too


def _escape_srt(text: str) -> str:
    """SubRip has no escapes, so what a player would obey is written with look-alikes."""
    return regex.sub(r"<(?=[/\w])", "‹", text).replace("-->", "→").replace("{\\", "{∖")


def _translate_cues(
    cues: list[_Cue], translate: Translate, unescape: Callable[[str], str], escape: Callable[[str], str]
) -> None:
    by_cue = [[_slot(cue, line) for line in cue.lines] for cue in cues]
    passages = list(_passages([slot for slots in by_cue for slot in slots if slot.text]))
    inlines = [_inline(passage, unescape) for passage in passages]
    for passage, inline, translation in zip(passages, inlines, translate([one.text for one in inlines]), strict=True):
        sources = inline.text.split("\n")
        for slot, source, share in zip(passage, sources, _deal(translation, sources), strict=True):
            marks = MARK.findall(source)
            if MARK.findall(share) != marks:  # a tag belongs to its own line, and time stamps to their order
                share = in_order(with_each_once(share, source)[0], marks)
            slot.written = slot.text if share == source else inline.render(share, escape)

    shown = ""
    for cue, slots in zip(cues, by_cue, strict=True):
        with_text = [slot for slot in slots if slot.text]
        if with_text and not any(slot.written for slot in with_text):  # too few words: the last ones stay on screen
            with_text[0].written = regex.sub(_TAG, "", shown) or "…"
        shown = next((slot.written for slot in reversed(with_text) if slot.written), shown)
        lines = [slot.before + slot.written + slot.after for slot in slots]
        cue.lines = [line for line in lines if line.strip()]


def _slot(cue: _Cue, line: str) -> _Slot:
    if len(line) > _LONGEST_LINE:
        raise UserError(f"a cue has a line of over {_LONGEST_LINE:,} characters. Break it")
    before, text, after = _LINE.fullmatch(line).group("before", "text", "after")
    if regex.search(r"</?[A-Za-z]", text):  # the tags at its edges may belong with those within it
        before = regex.match(r"(?:<v[ .][^<>]*>|\{\\[^{}]*\}|[\s♪–—-])*", before)[0]
        text, after = line[len(before) :], ""
    return _Slot(cue, before, text, after)


def _passages(slots: list[_Slot]) -> Iterator[list[_Slot]]:
    """Runs of lines that hold whole sentences."""
    passage = slots[:1]
    for last, slot in pairwise(slots):
        if (
            _SENTENCE_END.search(regex.sub(_TAG, "", last.text))
            or (last.text.endswith(("...", "…")) and slot.text[0].isupper())
            or _NEW_SPEAKER.search(slot.before)
            or slot.cue.start - last.cue.end > _LONGEST_PAUSE
            or sum(len(one.text) for one in passage) > _LONGEST_PASSAGE
        ):
            yield passage
            passage = []
        passage.append(slot)
    if passage:
        yield passage


def _inline(passage: list[_Slot], unescape: Callable[[str], str]) -> Inline:
    """The passage's text, with a line break between its lines."""
    inline = Inline()
    for index, part in enumerate(regex.split(f"({_TAG})", "\n".join(slot.text for slot in passage))):
        if index % 2:
            inline.add_markup(part)
        else:
            inline.add_text("\n".join(unescape(line).replace("\n", " ") for line in part.split("\n")))
    return inline


def _deal(translation: str, sources: list[str]) -> list[str]:
    """Cut a translation between words, into shares that are in proportion to the source's lines."""
    breaks = regex.finditer(rf"\s|(?<={_NO_SPACES}|\p{{Han}}\p{{P}})(?={_NO_SPACES})", translation)
    places = [*(match.start() for match in breaks), len(translation)]
    total = len("\n".join(sources))
    cuts = [0]
    for end in accumulate(len(source) + 1 for source in sources[:-1]):
        ideal = (end - 1) * len(translation) / total
        later = [place for place in places if place > cuts[-1]]
        cuts.append(min(later, key=lambda place: abs(place - ideal), default=len(translation)))
    return [translation[start:end].strip() for start, end in pairwise([*cuts, len(translation)])]
