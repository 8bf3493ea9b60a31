"""One message of a catalog: its codes, its access key, its wrapped lines, and the columns of a command's help."""

from itertools import count

import regex

from nmt.text.marks import DOCUMENT_MARKS, MARK, in_order
from nmt.text.spans import FORMAT_CODE, LONG_OPTION, TAG, URL
from nmt.translation.documents.access_keys import take_access_key
from nmt.translation.documents.document import Translations
from nmt.translation.documents.format_codes import CHOICE, can_be_numbered, formats_in, goes_by_position, syntax_of
from nmt.translation.documents.inline import Inline
from nmt.translation.documents.wrapping import runs_on

HIDDEN_BACKSLASH = "\ufdef"  # of an escape that polib does not know, such as \a or \033
_CODE = "\ufdee"  # stands for each format code while the rest is read, since a tag or an option may hold one

_OPTION = r"--?[^\s-][^\s,]*+"
_COMMAND = (
    rf"(?<=^[ \t]*){_OPTION},?(?: \S++){{0,5}}?(?=\t|  )"  # -r, --read FILE, as a column
    rf"|(?<=^[ \t]+){_OPTION}(?:,? {_OPTION})*+(?: (?:[<\[]|[A-Z]{{2}})\S*)?"  # or before text
    r"|(?<=^[ \t]+)(?:[a-z][\w-]*+|[A-Z][A-Z\d_]++)(?=\t|  )"  # a command or a variable, as a column
    r"|(?<=^[ \t]*(?i:usage|or): +)\S[^\n\[<]*+[\[<].*"
)
_NAME = (
    rf"{URL}|{LONG_OPTION}"
    r"|(?<![^\s(\[|'\"`‘“])-[A-Za-z](?![\w-])"  # -r
    r"|\[[A-Z][A-Z_.-]*+\](?:\.\.\.)?"  # [FILE]...
    r"|(?<![\w@.-])[A-Za-z\d]*+(?:_++[A-Za-z\d]++)++_*+(?![\w@]|[\w.-]{0,64}@)"  # max_size
    r"|(?<![^\s(\['\"`‘“])(?:~|\.\.?)?(?:/[\w.*-]*[\w*])++/?"  # /etc/hosts
    r"|\$[A-Z][A-Z_\d]+\b"  # $HOME
)
_GAP = r"[ \t]*+\n[ \t\n]*+| *+\t[ \t]*+| {3,}+|(?<![.!?)\"]) {2}"  # two spaces after a sentence are a typist's habit
_CONTROL = rf"{HIDDEN_BACKSLASH}(?:[0-7]{{1,3}}|x\p{{AHex}}+|u\w{{4}}|.)|[\x00-\x08\x0b-\x1f]"
_NOT_TEXT = regex.compile(
    rf"(?m)(?P<stop>{_COMMAND}|{_GAP}|{_CONTROL})"
    rf"|(?P<tag>{TAG})|{_NAME}|{FORMAT_CODE}|{_CODE}|&#?\w{{1,10}};|&&"
)
_RUNS_TOGETHER = regex.compile(r"(?<!%\d+)\$[A-Za-z_]\w*\0[A-Za-z\d_]|%L?\d+\0\d")  # $NAME or %1, and what follows


class Message:
    """A source message, from an entry with these flags."""

    def __init__(self, source: str, flags: list[str], in_menus: bool = False) -> None:
        self._source, self._formats = source, formats_in(flags)
        self._inline = Inline()
        syntaxes = [syntax_of(name).codes for name in self._formats] or [FORMAT_CODE]
        codes = regex.compile("|".join([CHOICE, *syntaxes, _CODE]))
        self.codes = [match[0] for match in codes.finditer(source)]
        text, self._key = take_access_key(codes.sub(_CODE, source), in_menus)
        self._add(text.replace("''", "'") if self._formats == ["java"] else text)

    @property
    def texts(self) -> list[str]:
        """What there is to translate."""
        return self._inline.texts

    def written(self, translations: Translations) -> tuple[str, list[str]]:
        """The translation, and warnings."""
        choices = [code for code in self.codes if regex.match(CHOICE, code)]
        warnings = [f"the texts within {code[:30]}… stay as they are" for code in choices]
        if not self._inline.is_changed_by(translations):
            return self._source, warnings
        translation, codes = self._inline.translated(translations), self.codes
        in_turn = [mark for mark, held in self._codes_by_mark(codes).items() if any(map(goes_by_position, held))]
        if (ordered := in_order(translation, in_turn)) != translation:
            if can_be_numbered(codes, self._formats):
                numbers = count(1)
                codes = [f"%{next(numbers)}${code[1:]}" if goes_by_position(code) else code for code in codes]
            else:
                translation = ordered
                warnings.append("the model moved the codes, but they must keep their order. Check the position of each")
        return self._rendered(self._key.added_to(translation) if self._key else translation, codes), warnings

    def _add(self, text: str) -> None:
        matches = list(_NOT_TEXT.finditer(text))
        wraps = _wraps(text, [match for match in matches if match["stop"]])
        position = 0
        for match in matches:
            self._inline.add_text(text[position : match.start()])
            if match["stop"]:
                self._inline.add_markup(match[0], "wrap" if match.start() in wraps else "stop")
            else:
                self._inline.add_markup(match[0], tag=match["tag"] or "")
            position = match.end()
        self._inline.add_text(text[position:])

    def _codes_by_mark(self, codes: list[str]) -> dict[str, list[str]]:
        following = iter(codes)
        return {mark: [next(following) for _ in range(text.count(_CODE))] for mark, text in self._inline.markup.items()}

    def _rendered(self, translation: str, codes: list[str]) -> str:
        """Nothing that the model wrote may be taken for a code or a tag, or for the rest of one."""
        for syntax in dict.fromkeys(map(syntax_of, self._formats)):
            translation = syntax.escape(translation)
        if self._formats == ["java"]:
            translation = translation.replace("'", "''")
        translation = regex.sub(r"<(?=[/!A-Za-z])", "&lt;", translation)
        by_mark = self._codes_by_mark(codes)

        def restored(match: regex.Match) -> str:
            held = iter(by_mark[match[1]])
            written = regex.sub(_CODE, lambda _: next(held), self._inline.markup[match[1]])
            return written + " " * bool(_RUNS_TOGETHER.search(f"{written}\0{match[2]}"))

        return regex.sub(rf"({MARK.pattern})(?=(.?))", restored, translation)


def _wraps(text: str, stops: list[regex.Match]) -> set[int]:
    """Where those line breaks begin that are within a sentence."""
    starts, ends = [0, *(stop.end() for stop in stops)], [*(stop.start() for stop in stops), len(text)]
    cells = [text[start:end].replace(_CODE, chr(DOCUMENT_MARKS)) for start, end in zip(starts, ends, strict=True)]
    ends_line = [*("\n" in stop[0] for stop in stops), True]
    return {
        stop.start()
        for index, stop in enumerate(stops)
        if stop[0].count("\n") == 1 and ends_line[index + 1] and runs_on(cells[index], cells[index + 1])
    }
