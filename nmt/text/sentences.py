"""Splitting a line into sentences: a model trained on single sentences drops the rest of a paragraph."""

import re

_ENDING = re.compile(r"[.!?।॥؟۔][\"'”’»)\]]* (?=[\"'“‘«(\[¿¡]*(\w))|[。！？][”’」』]* ?(?=(\w))")
_ABBREVIATIONS = re.compile(
    r"mrs?|ms|dr|prof|st|mt|jr|sr|gen|col|lt|capt|sgt|gov|sen|rep|rev|hon|smt|shri|pt|rs|no|nr|vs|vol|fig|co|ltd|inc"
    r"|corp|dept|approx|bzw|ca|jan|feb|aug|sept?|oct|nov|dec",
    re.IGNORECASE,
)


def split_sentences(line: str) -> list[str]:
    """Split normalised text. In doubt it does not split, since half a sentence translates worse than two."""
    sentences, start = [], 0
    for match in _ENDING.finditer(line):
        following = match[1] or match[2]
        word = line[max(start, match.start() - 20) : match.start()].rpartition(" ")[2].lstrip("\"'“‘«([")
        if not following.islower() and (match[0][0] != "." or _full_stop_ends(word, following)):
            sentences.append(line[start : match.end()].strip())
            start = match.end()
    return [*sentences, line[start:]] if line else []


def _full_stop_ends(word: str, following: str) -> bool:
    """Not after an initial, an ordinal or an abbreviation, nor before a number."""
    short = len(word) <= (1 if word.isascii() and not word.isdigit() else 2)
    return not (short or "." in word or following.isdigit() or _ABBREVIATIONS.fullmatch(word))
