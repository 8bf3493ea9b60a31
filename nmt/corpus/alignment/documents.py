"""Finding which documents belong together, and cutting a document's text into sentences."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from nmt.runtime.errors import UserError
from nmt.runtime.files import COMPRESSED
from nmt.runtime.logging import log
from nmt.text.languages import base_code, language_name
from nmt.text.normalize import normalize
from nmt.text.sentences import ends_sentence, sentence_separator, split_sentences, with_dandas

_WIDEST_WRAP = 130  # characters
_DIGITS = re.compile(r"\d+")
_BARE_NUMBER = re.compile(r"[-–—\[(|] ?\d{1,4} ?[-–—\])|]|\d{1,3}(?: ?/ ?\d{1,3})?")  # four digits alone are a year
_LONGEST_HEADER, _SHORTEST_PAGE = 80, 3  # characters; lines
_FULL = 0.7  # of the width; a shorter line ends its paragraph


def match_documents(source: Path, target: Path, languages: tuple[str, str]) -> list[tuple[Path, Path]]:
    """Two files, or those of two folders that have one name, apart from its extension and the language's name."""
    if source.is_dir() != target.is_dir():
        raise UserError(f"one of {source} and {target} is a folder. Give two files, or two folders.")
    if not source.is_dir():
        return [(source, target)]
    shared = source.samefile(target)
    sources, targets = _by_name(source, languages, shared), _by_name(target, languages[::-1], shared)
    if not sources.keys() & targets.keys():
        raise UserError(
            f"no document in {source} has the name of one in {target}. Give a document and its translation the same "
            "name, or names such as "
            f"report.{languages[0]}.txt and report.{languages[1]}.txt."
        )
    for name in sorted(sources.keys() ^ targets.keys()):
        log.warning(
            f"{sources.get(name) or targets[name]} has no matching document in the other language, and is left out"
        )
    return [(path, targets[name]) for name, path in sources.items() if name in targets]


def _by_name(folder: Path, languages: tuple[str, str], shared: bool) -> dict[tuple[str, ...], Path]:
    """The documents in the first language. In a folder that both languages share, the name must say so."""
    found: dict[tuple[str, ...], Path] = {}
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if not path.is_file() or any(part.startswith(".") for part in relative.parts):
            continue
        relative = relative.with_suffix("") if relative.suffix.lower() in COMPRESSED else relative
        is_code = any(_names(relative.suffix[1:], language) for language in languages)
        words = re.split(r"[\s./_-]+", (relative if is_code else relative.with_suffix("")).as_posix().casefold())
        if shared and _last_named(words, languages) != languages[0]:
            continue
        name = tuple(word for word in words if not any(_names(word, language) for language in languages))
        if name in found:
            raise UserError(
                f"{found[name]} and {path} could both match the same document. Rename one, or move it away."
            )
        found[name] = path
    return found


def _last_named(words: list[str], languages: tuple[str, str]) -> str | None:
    return next((language for word in reversed(words) for language in languages if _names(word, language)), None)


def _names(word: str, language: str) -> bool:
    return bool(word) and (base_code(word) == base_code(language) or word == language_name(language).casefold())


def paragraphs_in(text: str, language: str) -> list[str]:
    """Plain text has a paragraph on each line, unless its lines were broken at a fixed width."""
    lines = _without_page_breaks([normalize(line) for line in text.splitlines()])
    lengths = sorted(len(line) for line in lines if line)
    width = lengths[len(lengths) * 9 // 10] if lengths else 0
    full = [line for line in lines if line and len(line) >= _FULL * width]
    if width > _WIDEST_WRAP or 2 * sum(ends_sentence(line) for line in full) >= len(full):
        return [line for line in lines if line]
    return [sentence_separator(language).join(group) for group in _unwrapped(lines, width) if group]


def _without_page_breaks(lines: list[str]) -> list[str]:
    """Leave out page numbers with the blank lines around them, since a page may end in the middle of a sentence."""
    kept: list[str] = []
    at_break = False
    for line, is_number in zip(lines, page_numbers(lines), strict=True):
        at_break = is_number or (at_break and not line)
        if not at_break:
            kept.append(line)
        while at_break and kept and not kept[-1]:
            kept.pop()
    return kept


def page_numbers(lines: Sequence[str]) -> list[bool]:
    """For each normalized line, whether it is a page's number: "11", "- 11 -", or "Page 11 of 40" among its like."""
    places = defaultdict[str, list[tuple[int, str]]](list)
    for index, line in enumerate(filter(None, lines)):
        if len(line) <= _LONGEST_HEADER and _DIGITS.search(line) and not ends_sentence(line):
            places[_DIGITS.sub("0", line)].append((index, line))

    def counts_pages(alike: list[tuple[int, str]]) -> bool:
        numbers = [(index, [*map(int, _DIGITS.findall(line))]) for index, line in alike]
        return len(alike) > 1 and all(
            later - index >= _SHORTEST_PAGE and sum(after) - sum(before) in (1, 2)  # left and right pages may differ
            for (index, before), (later, after) in pairwise(numbers)
        )

    headers = {line for alike in places.values() if counts_pages(alike) for _, line in alike}
    return [line in headers or bool(_BARE_NUMBER.fullmatch(line)) for line in lines]


def _unwrapped(lines: list[str], width: int) -> Iterator[list[str]]:
    paragraph: list[str] = []
    for line in lines:
        paragraph += filter(None, [line])
        if len(line) < _FULL * width:
            yield paragraph
            paragraph = []
    yield paragraph


def sentences_in(paragraphs: list[str], language: str) -> list[str]:
    """The normalized sentences, without page numbers, and with a danda for each | that stands for one."""
    texts = map(with_dandas, _without_page_breaks([normalize(paragraph) for paragraph in paragraphs]))
    return [sentence for text in texts for sentence in split_sentences(text, base_code(language))]
