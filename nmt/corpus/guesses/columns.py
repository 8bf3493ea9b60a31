"""Finding a table's header, and its source and target columns."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest

from nmt.config import DataSettings
from nmt.corpus.corpus import Log
from nmt.corpus.rules import rules_of
from nmt.runtime.errors import UserError
from nmt.text.languages import any_language, matching_codes, named_in, script_of, words_of
from nmt.text.normalize import normalize

_SIDES = {
    "source": {"source", "src", "input", "original"},
    "target": {"target", "tgt", "trg", "output", "translation", "translated", "reference"},
}
_PLAIN = {"text", "sentence", "sentences", "sent", "segment", "column", "col", "lang", "language"}
_BOOKKEEPING = {"id", "index", "idx", "no", "unnamed", "url", "note", "notes", "comment", "comments", "attribution"}
_GENERIC = _SIDES["source"] | _SIDES["target"] | _PLAIN | _BOOKKEEPING
_NOT_A_SENTENCE = re.compile(r"^[\W\d_]*$|^\S*[\d_]\S*$|^\s*https?://\S+$|CC[- ]BY|Attribution:|©")
_TITLE_ROWS = 20


class MissingColumn(UserError):
    """A table has nothing in one of the two languages."""


@dataclass(frozen=True)
class _Column:
    index: int
    label: str
    cells: list[str]  # those of the sample that are not empty

    def __str__(self) -> str:
        return f"column {self.index + 1}" + (f" ({self.label})" if self.label else "")

    def mostly(self, test: Callable[[str], object]) -> bool:
        return 2 * sum(bool(test(cell)) for cell in self.cells) > len(self.cells)

    @property
    def holds_sentences(self) -> bool:
        return self.mostly(lambda cell: not _NOT_A_SENTENCE.search(cell[:200]))

    @property
    def repeats_one_value(self) -> bool:
        return len(self.cells) > 1 and len(set(self.cells)) == 1

    def has_code(self, code: str) -> bool:
        """Whether the label has this very code, so that zh-TW is not zh-CN, and zh neither."""
        pattern = "[-_]".join(map(re.escape, re.split("[-_]", code)))
        return bool(re.search(rf"(?<![a-z]){pattern}(?![-_]?[a-z])", self.label, re.IGNORECASE))

    def fits_script(self, language: str) -> bool:
        script = script_of(language)
        return not script or (script.share(" ".join(cell[:200] for cell in self.cells)) or 0) > 0.5


def find_header(rows: list[list[str]], data: DataSettings) -> int:
    """How many rows come before the data: the header and any titles above it, or none."""
    chosen = {name.casefold() for name in (data.source_column, data.target_column) if name and not name.isdecimal()}
    headers = []
    for number, cells in enumerate(rows[:_TITLE_ROWS], 1):
        repeated = _repeated(cells, rows[number:] + rows[: number - 1][::-1]) if rules_of(data).compares_rows else set()
        labels = [normalize(cell) for cell in cells if len(cell) < 200 and cell not in repeated]
        meanings = {meaning: label for label in labels if (meaning := _meaning(label, data))}
        numbered = (
            len(cells) > 1 and number == 1 and [*filter(None, cells)] == [*map(str, range(sum(map(bool, cells))))]
        )
        if len(meanings) > 1 or numbered or (chosen and chosen <= {label.casefold() for label in labels}):
            # A title such as "English, Hindi sentences" can look like a header, but is wordier than the real one.
            wordiness = sum(len(words_of(label)) for label in meanings.values()) / max(1, len(meanings))
            headers.append((wordiness, number))
        elif headers and sum(map(bool, cells)) > 1:
            break
    if headers:
        return min(headers)[1]
    return int(rules_of(data).compares_rows and _names_the_columns(rows[0], rows[1:], data))


def _repeated(cells: list[str], others: list[list[str]]) -> set[str]:
    """The cells that the nearest other row has too, such as language codes. They are values, not labels."""
    nearest = next((row for row in others if row != cells), [])
    return {cell for cell, other in zip(cells, nearest, strict=False) if cell == other}


def _names_the_columns(first: list[str], below: list[list[str]], data: DataSettings) -> bool:
    """Whether a row of single words, one of them a language or written like a variable, stands above sentences."""
    labels = [cell.strip() for cell in first if cell.strip()]
    if len(labels) < 2 or not all(re.fullmatch(r"[A-Za-z][\w.-]*(?<!\.)", label) for label in labels):
        return False
    is_telling = any(re.search(r"_|[a-z][A-Z]", label) or _meaning(label, data) for label in labels)
    return is_telling and 2 * sum(any(" " in cell.strip() for cell in row) for row in below) > len(below)


def _meaning(label: str, data: DataSettings) -> str | None:
    """What a cell says if it is a label: a language, or words such as `source text`."""
    words = words_of(label)
    if not 0 < len(words) <= 6 or label.endswith(("?", "!", ".", "।")):
        return None
    if languages := _languages(label, data):
        return " ".join(sorted(languages))
    return " ".join(words) + label[-1] if set(words) <= _GENERIC else None


def _languages(label: str, data: DataSettings) -> set[str]:
    words = [word for word in words_of(label) if word not in _GENERIC]
    other = len(words) == 1 and any_language(words[0])
    return named_in(label, data.languages) or ({other} if other else set())


def choose_columns(
    name: str, labels: list[str] | None, sample: list[list[str]], data: DataSettings, log: Log
) -> tuple[int, int]:
    """By the settings, else by the labels, else by the script of the text. It never guesses between two."""
    columns = [
        _Column(index, normalize(label), [cell for cell in cells if cell.strip()])
        for index, (label, *cells) in enumerate(zip_longest(labels or [], *sample, fillvalue=""))
    ]
    source, target = (_candidates(name, side, columns, data) for side in _SIDES)
    if len(source) == 1:
        target = [column for column in target if column is not source[0]]
    elif len(target) == 1:
        source = [column for column in source if column is not target[0]]
    for side, language, found in zip(_SIDES, data.languages, (source, target), strict=True):
        if len(found) != 1:
            problem = "several columns could be" if found else "no column looks like"
            raise (UserError if source and target else MissingColumn)(
                f"{name}: {problem} the {side} language, {language}. {_listed(found or columns)}\n"
                f"Check data.{side}_lang, or set data.{side}_column to a column's name or number."
            )
    log(f"{name}: {data.source_lang} from {source[0]}, {data.target_lang} from {target[0]}")
    return source[0].index, target[0].index


def score_column(name: str, labels: list[str] | None, width: int, wanted: str) -> int:
    """The index of a column that `at_least` gives by its name, or by its number from 1."""
    names = [normalize(label).casefold() for label in labels or []]
    if (key := normalize(wanted).casefold()) in names:
        return names.index(key)
    if wanted.isdecimal() and 1 <= int(wanted) <= width:
        return int(wanted) - 1
    known = ", ".join(labels) if labels else f"the numbers 1 to {width}"
    raise UserError(f"{name} has no column {wanted}. In at_least, give one of {known:.500}.")


def _candidates(name: str, side: str, columns: list[_Column], data: DataSettings) -> list[_Column]:
    language, wanted = getattr(data, f"{side}_lang"), getattr(data, f"{side}_column")
    if wanted:
        key = normalize(wanted).casefold()
        by_label = [c for c in columns if key in (c.label.casefold(), c.label.casefold().rpartition(".")[2])]
        if found := [c for c in columns if key == str(c.index + 1)] or by_label:
            return found
        raise MissingColumn(f"{name} has no column {wanted}. {_listed(columns)}\nSet data.{side}_column to one.")
    named = [_languages(column.label, data) for column in columns]
    if rules_of(data).compares_rows and any(len(set(column.cells)) > 1 for column in columns):
        columns = [column for column in columns if named[column.index] or not column.repeats_one_value]
    found = [column for column in columns if language in named[column.index]] or [
        column
        for column in columns
        if not named[column.index] and column.holds_sentences and column.fits_script(language)
    ]
    preferences: list[Callable[[_Column], object]] = [
        lambda column: column.holds_sentences,
        lambda column: column.fits_script(language),
        lambda column: not set(words_of(column.label)) & _BOOKKEEPING,
        lambda column: len(named[column.index]) == 1,  # English, rather than "Hindi for the English"
        lambda column: len(set(column.cells)) > max(1, len(column.cells) // 10),  # not a category
        lambda column: set(words_of(column.label)) & _SIDES[side],
        lambda column: column.has_code(language),
        lambda column: column.label in matching_codes(language, [other.label for other in found]),
    ]
    for preferred in preferences:
        found = [column for column in found if preferred(column)] or found
    return found


def _listed(columns: list[_Column]) -> str:
    return "The candidates:" + "".join(
        f"\n  {column}: {next(iter(column.cells), '')[:60]!r}" for column in columns[:20]
    )
