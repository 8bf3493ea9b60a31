"""A sentence that is wrapped over several lines is translated whole, and then broken again."""

from bisect import bisect_left
from itertools import accumulate, pairwise

import regex

from nmt.text.marks import MARK
from nmt.text.sentences import ends_sentence

_NO_SPACES = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_BETWEEN_WORDS = regex.compile(rf" +|(?<={_NO_SPACES}|\p{{Han}}\p{{P}})(?={_NO_SPACES})")
_ITEM = regex.compile(r"[-–—*•·>#]|\(?\w{1,2}[.)] |\w+(?: \w+)?: ")  # a bullet, a number, or a label
_FULL_LINE = 50  # characters; a line so long was probably broken for its length


def runs_on(line: str, following: str) -> bool:
    """Whether a sentence goes on in the following line. The lines of an address or of a list do not."""
    line, following = line.strip(), following.strip()
    words, first_letter = MARK.sub("", line).strip(), regex.search(r"\p{L}", following)
    if not first_letter or not regex.search(r"\p{L}", words) or ends_sentence(words) or words.endswith(":"):
        return False
    if _ITEM.match(following) and (_ITEM.match(line) or len(line) < _FULL_LINE or not following[0].isalpha()):
        return False
    finishes = ends_sentence(MARK.sub("", following))
    if first_letter[0].islower():
        return finishes or len(line.split()) >= 3
    return len(line) >= _FULL_LINE or (finishes and not first_letter[0].isupper())  # a script may have no capitals


def deal(translation: str, lines: list[str]) -> list[str]:
    """Cut a translation between words, into shares that are in proportion to the source's lines."""
    places = [match.start() for match in _BETWEEN_WORDS.finditer(translation)]
    *ends, total = accumulate(len(line) + 1 for line in lines)
    cuts, first = [], 0
    for done, end in enumerate(ends, 1):
        last = max(first, len(places) - 1 - (len(ends) - done))  # leave a word for each later line
        index = min(max(_nearest(places, (end - 1) * len(translation) / (total - 1)), first), last)
        cuts.append(places[index] if index < len(places) else len(translation))
        first = index + 1
    return [translation[start:end].strip() for start, end in pairwise([0, *cuts, len(translation)])]


def with_marks_of(source: str, text: str) -> str:
    """The text, which has no marks, with the source's marks between its words, in order and about as far along."""
    gaps = [(0, 0), *(match.span() for match in _BETWEEN_WORDS.finditer(text)), (len(text), len(text))]
    starts = [start for start, _ in gaps]
    length = max(1, len(MARK.sub("", source)))
    parts, position = [], 0
    for count, mark in enumerate(MARK.finditer(source)):
        start, end = gaps[_nearest(starts, (mark.start() - count) * len(text) / length)]
        place = max(position, end if source[: mark.start()].endswith(" ") else start)
        parts += [text[position:place], mark[0]]
        position = place
    return "".join([*parts, text[position:]])


def _nearest(places: list[int], ideal: float) -> int:
    """The index of the nearest of these sorted places."""
    after = bisect_left(places, ideal)
    if after == len(places) or (after and ideal - places[after - 1] <= places[after] - ideal):
        return after - 1
    return after
