"""gettext catalogs. Only empty translations are filled in, and each is marked fuzzy, for a person to check."""

import gettext
from dataclasses import dataclass

import polib
import regex
from babel import localedata
from babel.messages.plurals import get_plural

from nmt.corpus.readers.catalog import parse_catalog, plural_rule, singular_form
from nmt.runtime.errors import UserError
from nmt.text.languages import any_language, base_code, full_name, language_name, matching_codes
from nmt.translation.documents.access_keys import has_menus
from nmt.translation.documents.document import Document, TranslatedDocument, Translations, Unit
from nmt.translation.documents.format_codes import goes_by_position
from nmt.translation.documents.messages import HIDDEN_BACKSLASH, Message

_UNKNOWN_ESCAPE = regex.compile(r"(?m)^#(?![~|]).*(*SKIP)(*FAIL)|\\\\(*SKIP)(*FAIL)|\\(?=[0-7ax])")
_MAKE_TEMPLATE = (
    "Translate the program's template, or make one with "
    "`xgettext FILE.po -o - | msgfilter --keep-header -o FILE.pot sed d`"
)


@dataclass(frozen=True)
class _Gap:
    """An empty translation."""

    entry: polib.POEntry
    plural_form: int | None
    source: Message

    @property
    def place(self) -> str:
        return f"entry {self.entry.msgid.strip()[:40]!r} at line {self.entry.linenum}"


def parse_po(text: str, languages: tuple[str, str]) -> Document:
    """The catalog, with its contexts, comments, plurals and existing translations."""
    catalog = parse_catalog(_hidden_from_polib(text))
    plural_count, expression = _set_header(catalog, languages)
    entries = [entry for entry in catalog if not entry.obsolete]
    in_menus = has_menus(entry.msgid for entry in entries)
    singular = singular_form(plural_count, expression)
    only_for_one = singular is not None and _numbers_with_form(singular, expression) == [1]
    gaps = []
    for entry in entries:
        one = Message(entry.msgid, entry.flags, in_menus)
        if not entry.msgid_plural:
            gaps += [] if entry.msgstr else [_Gap(entry, None, one)]
            continue
        if not any(entry.msgstr_plural.values()):
            entry.msgstr_plural = {}
        many = Message(entry.msgid_plural, entry.flags, in_menus)
        for form in range(plural_count):
            if not entry.msgstr_plural.get(form):
                is_singular = form == singular and _can_stand_for(one, many, only_for_one, entry.flags)
                gaps.append(_Gap(entry, form, one if is_singular else many))

    def write(translations: Translations) -> TranslatedDocument:
        warnings = []
        for gap in gaps:
            translation, problems = gap.source.written(translations)
            warnings += [f"{gap.place}: {problem}" for problem in problems]
            if gap.plural_form is None:
                gap.entry.msgstr = translation
            else:
                gap.entry.msgstr_plural[gap.plural_form] = translation
            if not gap.entry.fuzzy:
                gap.entry.flags.insert(0, "fuzzy")
        return TranslatedDocument(_revealed(str(catalog)), warnings)

    return Document([Unit(text, gap.place) for gap in gaps for text in gap.source.texts], write)


def messages_of(text: str) -> list[str]:
    """A catalog's checked translations or, if it has none, its source messages."""
    entries = [entry for entry in parse_catalog(text) if not entry.obsolete]
    translations = [text for one in entries if not one.fuzzy for text in (one.msgstr, *one.msgstr_plural.values())]
    sources = [text for one in entries for text in (one.msgid, one.msgid_plural)]
    return [*filter(None, translations)] or [*filter(None, sources)]


def _hidden_from_polib(text: str) -> str:
    """It would double the backslash of an escape that it does not know, and end a line at U+2028."""
    text = _UNKNOWN_ESCAPE.sub(HIDDEN_BACKSLASH, text)
    return regex.sub("[\x1c-\x1e\x85\u2028\u2029]", lambda sign: f"{HIDDEN_BACKSLASH}u{ord(sign[0]):04x}", text)


def _revealed(text: str) -> str:
    text = regex.sub(f"{HIDDEN_BACKSLASH}u(00[18][5cde]|202[89])", lambda code: chr(int(code[1], 16)), text)
    return text.replace(HIDDEN_BACKSLASH, "\\")


def _numbers_with_form(form: int, expression: str) -> list[int]:
    choose = gettext.c2py(expression)
    try:
        return [number for number in range(200) if choose(number) == form]
    except ArithmeticError as error:
        raise UserError(f"its Plural-Forms cannot be read: {error}") from error


def _can_stand_for(one: Message, many: Message, only_for_one: bool, flags: list[str]) -> bool:
    """'One file' cannot, where the same form serves for 0, as in Hindi, or for 21, as in Russian."""
    in_turn, all_in_turn = ([*filter(goes_by_position, message.codes)] for message in (one, many))
    if in_turn == all_in_turn and set(one.codes) == set(many.codes):
        return True
    may_leave_out = in_turn == all_in_turn or (not in_turn and "c-format" in flags)
    return only_for_one and may_leave_out and set(one.codes) <= set(many.codes) and "$" not in "".join(one.codes)


def _set_header(catalog: polib.POFile, languages: tuple[str, str]) -> tuple[int, str]:
    """Make a template's header that of the target language. Returns its number of plural forms, and their rule."""
    header, (source, target) = catalog.metadata, languages
    if damaged := [name for name in header if not name.isascii() or len(name) > 200]:
        raise UserError(f"its header has a field with the name {damaged[0][:40]!r}. Fix it, or remove it")
    language = _language_in(header, target)
    is_template = not language or not matching_codes(language, [target])
    if language and is_template:
        if base_code(language) != base_code(source):
            raise UserError(
                f"its header says that it is for {full_name(language)}, and this model writes {full_name(target)}. "
                + _MAKE_TEMPLATE
            )
        if any(entry.msgstr or any(entry.msgstr_plural.values()) for entry in catalog if not entry.obsolete):
            raise UserError(f"its header says that its translations are {full_name(language)}. {_MAKE_TEMPLATE}")
    if is_template or not header.get("Language"):
        header["Language"] = target.replace("-", "_")
    if language and is_template and "Language-Team" in header:
        header["Language-Team"] = "none"  # as msginit writes
    header["Content-Type"] = "text/plain; charset=UTF-8"
    rule = plural_rule(catalog)
    if rule and (not is_template or any(any(entry.msgstr_plural.values()) for entry in catalog)):
        return rule
    forms = get_plural(base_code(target) if localedata.exists(base_code(target)) else "en")
    header["Plural-Forms"] = str(forms)
    return forms.num_plurals, forms.plural_expr


def _language_in(header: dict[str, str], target: str) -> str:
    """The code of the language that a header names, or "". Older ones name only a team."""
    given = regex.sub(r"\.[\w-]+", "", header.get("Language", "").strip())  # as in de_DE.UTF-8
    code = given.replace("@latin", "_Latn").replace("@cyrillic", "_Cyrl").replace("@devanagari", "_Deva").split("@")[0]
    if code and (language_name(code) != code or base_code(code) == base_code(target) or len(base_code(code)) <= 3):
        return code
    names = (given, header.get("X-Poedit-Language", ""), header.get("Language-Team", ""))
    words = [word for name in names for word in regex.findall(r"^\p{L}{4,}", name.casefold())]
    return next(filter(None, map(any_language, words)), "")
