"""Finding the cues of a SubRip or WebVTT file. All but their text is written back exactly as it was.

The libraries for these formats write a file anew, and leave out what they do not know: regions, headers, stray lines.
"""

from dataclasses import dataclass
from itertools import pairwise

import regex

from nmt.runtime.errors import UserError

_SRT_TIME = r"([0-9]{1,4})[:.]([0-9]{1,2})[:.]([0-9]{1,2}(?:[,.:][0-9]{0,4})?)"  # as players read it
_VTT_TIME = r"(?:([0-9]{1,4}):)?([0-5][0-9]):([0-5][0-9]\.[0-9]{3})"
_TIMES = {
    "srt": regex.compile(rf"\s*{_SRT_TIME} *-[ -]? *> *{_SRT_TIME}(?:\s.*)?"),
    "vtt": regex.compile(rf"\s*{_VTT_TIME}\s*-->\s*{_VTT_TIME}(?:\s.*)?"),
}
_EXAMPLE = {"srt": "00:01:02,500 --> 00:01:04,000", "vtt": "00:01:02.500 --> 00:01:04.000"}
_MEANT_AS_TIMES = regex.compile(r"\W*+\w{1,4}:[\w:.,]++ *+[-–—]*+ *+[>→]|\s*\d+:\d+[:.,]\d[\d:.,]*+\W*+\d+:\d")
_NUMBER = regex.compile(r"[\s\ufeff]*\d+\s*")
_OTHER_BLOCK = regex.compile(r"NOTE(?:\s|$)|(?:STYLE|REGION)\s*$")
_LONGEST_LINE = 2000


@dataclass(frozen=True)
class Cue:
    """`before` has its line of times, and `after` all up to the next such line."""

    place: str
    start: float
    end: float
    before: list[str]
    lines: list[str]
    after: list[str]


def read_cues(text: str, kind: str) -> tuple[list[str], list[Cue], list[str]]:
    """The lines before the first line of times, the cues, and warnings."""
    lines = text.split("\n")
    times = {index: match for index, line in enumerate(lines) if (match := _times_in(line, index, kind))}
    head = lines[: min(times, default=len(lines))]
    warnings = _check_head(head, kind)
    cues, name = [], _name_in(head)
    for count, (first, following) in enumerate(pairwise([*times, len(lines)]), 1):
        place = f"cue {name or count} at {lines[first].split('-')[0].strip()}"
        body = lines[first + 1 : following]
        end = _end_of_text(body, kind, is_last=following == len(lines))
        shown = [line for line in body[:end] if (line if kind == "vtt" else line.strip())]
        if len(shown) < end:
            _require_times(body[:end], first + 2)
            warnings.append(f"{place}: an empty line would hide the text after it, and is taken out")
        if any(len(line) > _LONGEST_LINE for line in shown):
            raise UserError(f"{place} has a line of over {_LONGEST_LINE:,} characters. Break it")
        warnings += _stray_text(body[end:], first + end + 2) if kind == "vtt" else []
        start, stop = _seconds(*times[first].groups()[:3]), _seconds(*times[first].groups()[3:])
        cues.append(Cue(place, start, stop, [lines[first]], shown, body[end:]))
        name = _name_in(body[end:])
    return head, cues, warnings


def _times_in(line: str, index: int, kind: str) -> regex.Match | None:
    match = _TIMES[kind].fullmatch(line)
    if not match and _MEANT_AS_TIMES.match(line):
        raise UserError(f"line {index + 1}: the times cannot be read. Write them as in {_EXAMPLE[kind]}")
    return match


def _seconds(hours: str | None, minutes: str, seconds: str) -> float:
    return 3600 * int(hours or 0) + 60 * int(minutes) + float(regex.sub("[,:]", ".", seconds))


def _check_head(head: list[str], kind: str) -> list[str]:
    if kind == "vtt":
        if not regex.match(r"WEBVTT(?:\s|$)", "\n".join(head).lstrip()):
            raise UserError("not valid WebVTT: it must begin with WEBVTT. If it is SubRip, give --format srt")
        return _stray_text(head, 1)
    for number, line in enumerate(head, 1):
        if line.strip() and not _NUMBER.fullmatch(line):
            raise UserError(f"not valid SubRip: line {number} has text before any times. Take it out")
    return []


def _name_in(lines: list[str]) -> str:
    """The number or the name of the cue that follows these lines."""
    return lines[-1].strip()[:40] if lines and not lines[-1].lstrip().startswith("WEBVTT") else ""


def _end_of_text(body: list[str], kind: str, is_last: bool) -> int:
    """Where a cue's text ends, among the lines up to the next times: before any comment, and the next cue's name."""
    end = len(body)
    if kind == "vtt":
        blocks = (index for index in range(1, end) if not body[index - 1].strip() and _OTHER_BLOCK.match(body[index]))
        end = next(blocks, end)
        if not is_last and end == len(body) > 1 and not body[-2].strip():
            end -= 1
    while end and not body[end - 1].strip():
        end -= 1
    # A number is the next cue's, even if an empty line is missing before it or has strayed after it.
    is_number = not is_last and end and _NUMBER.fullmatch(body[end - 1])
    if is_number and (end == len(body) or (end > 1 and not body[end - 2].strip())):
        end -= 1
    while end and not body[end - 1].strip():
        end -= 1
    return end


def _require_times(lines: list[str], first_number: int) -> None:
    """A number after an empty line begins a cue, whose text must not be shown with this one's."""
    for number, (last, line) in enumerate(pairwise(lines[:-1]), first_number + 1):
        if not last.strip() and _NUMBER.fullmatch(line):
            raise UserError(f"line {number}: cue {line.strip()} has no times. Add them, or take the cue out")


def _stray_text(lines: list[str], first_number: int) -> list[str]:
    """Warnings for the blocks that are neither a header, a comment, a style nor a cue's name."""
    return [
        f"line {number}: this text belongs to no cue, and stays as it is"
        for number, (last, line) in enumerate(pairwise(lines[:-1]), first_number + 1)
        if not last and line.strip() and not _OTHER_BLOCK.match(line) and not line.startswith("WEBVTT")
    ]
