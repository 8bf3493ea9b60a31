"""Splitting a line into sentences: a model trained on single sentences drops the rest of a paragraph."""

from itertools import pairwise

import regex
from sentencex import segment

from nmt.text.languages import base_code

# Quotes and brackets, but not an apostrophe within a word.
_ENCLOSING = regex.compile(r"""[\p{Ps}\p{Pe}"“”«»]|(?<!\p{L})['‘’]|['‘’](?!\p{L})""")
_CLOSING = regex.compile(r"""[\p{Pe}\p{Pf}"']""")
_INDIC = r"[\p{Devanagari}\p{Bengali}\p{Gurmukhi}\p{Oriya}]"
_PIPE_FOR_DANDA = regex.compile(rf"(?<={_INDIC}) ?(\|\|?)(?!\|)")
_DOTTED_INDIC_WORD = regex.compile(rf"(?r)((?:{_INDIC}|\.)*{_INDIC})\.$")
# Titles, units and the like in Hindi and Nepali, and those names of Latin letters that are not also common words.
_ABBREVIATIONS = regex.compile(
    "डॉ|डा|प्रो|प्रा|श्री|पं|स्व|कु|मो|रु|नं|सं|वि|कि|मी|ग्रा|लि|ई|पू|पृ|क्र|उदा|"
    "ए|बी|सी|डी|एफ|जी|एच|जे|के|एल|एम|एन|ओ|क्यू|आर|एस|टी|यू|वी|डब्ल्यू|एक्स|वाई|जेड"
)
_SENTENCE_END = regex.compile(r"""(?r)\p{Sentence_Terminal}[\s\p{Pe}\p{Pf}"']*$""")
_WITHOUT_SPACES = {"zh", "ja", "yue"}


def split_sentences(line: str, language: str, markup: frozenset[str] = frozenset()) -> list[str]:
    """Split normalized text, within quotes too. Nothing is lost but the spaces between sentences.

    `markup` has characters that stand for markup, which like quotes do not hide the end of a sentence.
    """
    # sentencex never splits within quotes, so it is also shown the line with spaces in their place.
    bare = _ENCLOSING.sub(" ", line).translate(dict.fromkeys(map(ord, markup), " "))
    ends_with_quotes = {end for end, _ in _gaps(line, language)}
    has_danda = "।" in line
    cuts = [0]
    for end, next_start in _gaps(bare, language):
        gap = line[end:next_start]
        cut = end + (gap.index(" ") if " " in gap else _after_closers(gap))
        # As in: he asked "why?" and left.
        within_sentence = _CLOSING.match(gap) and cut not in ends_with_quotes and not _starts_anew(line[cut:][:3])
        if not within_sentence and not _is_abbreviation(line[max(0, end - 30) : end], gap, has_danda):
            cuts.append(cut)
    sentences = (line[start:end].strip() for start, end in pairwise([*cuts, len(line)]))
    return [sentence for sentence in sentences if sentence]


def ends_sentence(text: str) -> bool:
    """Whether the text ends as a sentence does, perhaps within quotes or brackets."""
    return bool(_SENTENCE_END.search(text))


def with_dandas(line: str) -> str:
    """Many keyboards have no danda, so people type | for it."""
    return _PIPE_FOR_DANDA.sub(lambda match: "।" if match[1] == "|" else "॥", line)


def sentence_separator(language: str) -> str:
    """What stands between two sentences."""
    return "" if base_code(language) in _WITHOUT_SPACES else " "


def _gaps(line: str, language: str) -> list[tuple[int, int]]:
    """Where each sentence but the last ends, and where the next begins."""
    places, position = [], 0
    for sentence in filter(None, map(str.strip, segment(language, line))):
        start = line.index(sentence, position)
        position = start + len(sentence)
        places.append((start, position))
    return [(end, start) for (_, end), (start, _) in pairwise(places)]


def _after_closers(gap: str) -> int:
    opener = regex.search(r"[\p{Ps}\p{Pi}]", gap)
    return opener.start() if opener else len(gap)


def _starts_anew(text: str) -> bool:
    return bool(regex.match(r"""\s?[\p{Lu}\p{Ps}\p{Pi}"]""", text))


def _is_abbreviation(before: str, gap: str, has_danda: bool) -> bool:
    """Whether a full stop after an Indic word ends an abbreviation. It does if the line has a danda."""
    match = _DOTTED_INDIC_WORD.search(before)
    return bool(match and (has_danda or not gap or "." in match[1] or _ABBREVIATIONS.fullmatch(match[1])))
