"""gettext catalogs. Only empty translations are filled in, and each is marked fuzzy, for a person to check."""

from collections.abc import Iterator

import polib
import regex
from babel import localedata
from babel.messages.plurals import get_plural

from nmt.corpus.readers.catalog import parse_catalog, plural_rule, singular_form
from nmt.runtime.logging import log
from nmt.text.languages import base_code
from nmt.text.marks import in_order
from nmt.text.spans import FORMAT_CODE, TAG
from nmt.translation.documents.inline import Inline, Translate, with_edges_of

_KEPT = regex.compile(rf"({TAG}|{FORMAT_CODE}|&#?\w{{1,10}};)")
# In a format string, every per cent sign starts a code, even where a word follows.
_KEPT_IN_FORMAT = regex.compile(rf"({TAG}|{FORMAT_CODE}|%[-+#0 ]*\d*\.?\d*[A-Za-z]|&#?\w{{1,10}};)")
_BY_POSITION = regex.compile(r"%(?![(%{]|\d+\$|\d$)|\{(?:[:!].*)?\}")  # %s and {} take their values in order


def translate_po(text: str, translate: Translate, languages: tuple[str, str]) -> str:
    """The catalog, with its contexts, comments, plurals and existing translations."""
    catalog = parse_catalog(text)
    plural_count, singular = _set_header(catalog, languages)

    wanted: list[tuple[polib.POEntry, int | None, str]] = []  # an entry, which of its plural forms, and the source
    for entry in catalog:
        if entry.obsolete:
            continue
        if not entry.msgid_plural:
            wanted += [] if entry.msgstr else [(entry, None, entry.msgid)]
            continue
        if not any(entry.msgstr_plural.values()):
            entry.msgstr_plural = {}
        for form in range(plural_count):
            if not entry.msgstr_plural.get(form):
                wanted.append((entry, form, entry.msgid if form == singular else entry.msgid_plural))

    lines = [[_inline(line, entry) for line in source.split("\n")] for entry, _, source in wanted]
    translations = iter(translate([line.text for message in lines for line in message if line.has_words]))
    for (entry, plural_form, _), message in zip(wanted, lines, strict=True):
        translation = "\n".join(_written(line, translations, entry) for line in message)
        if plural_form is None:
            entry.msgstr = translation
        else:
            entry.msgstr_plural[plural_form] = translation
        if not entry.fuzzy:
            entry.flags.insert(0, "fuzzy")
    return str(catalog)


def _set_header(catalog: polib.POFile, languages: tuple[str, str]) -> tuple[int, int | None]:
    """Make a template's header that of the target language. Returns its number of plural forms, and the one for 1."""
    header, (source, target) = catalog.metadata, languages
    language = base_code(header.get("Language", ""))
    is_template = language in ("", base_code(source))
    if is_template:
        header["Language"] = target
    elif language != base_code(target):
        log.warning(f"the catalog is for {header['Language']}, but its empty entries are being filled in {target}")
    rule = plural_rule(catalog)
    has_plurals = any(any(entry.msgstr_plural.values()) for entry in catalog)
    if not rule or (is_template and not has_plurals):
        forms = get_plural(base_code(target) if localedata.exists(base_code(target)) else "en")
        header["Plural-Forms"] = str(forms)
        count, expression = forms.num_plurals, forms.plural_expr
    else:
        count, expression = rule
    header["Content-Type"] = "text/plain; charset=UTF-8"
    return count, singular_form(count, expression)


def _is_printf(entry: polib.POEntry) -> bool:
    return any(regex.fullmatch(r"(?!no-|.*brace|qt|csharp|java-|sh-).+-format", flag) for flag in entry.flags)


def _inline(line: str, entry: polib.POEntry) -> Inline:
    inline = Inline()
    for index, part in enumerate((_KEPT_IN_FORMAT if _is_printf(entry) else _KEPT).split(line)):
        if index % 2:
            inline.add_markup(part)
        else:
            inline.add_text(part)
    return inline


def _written(line: Inline, translations: Iterator[str], entry: polib.POEntry) -> str:
    """A line's translation, in which nothing that the model wrote can be taken for a code or a tag."""
    translation = with_edges_of(line.text, next(translations)) if line.has_words else line.text
    if translation == line.text:
        return line.render(translation, str)

    def escape(text: str) -> str:
        if _is_printf(entry):
            text = text.replace("%", "%%")
        if "python-brace-format" in entry.flags:
            text = text.replace("{", "{{").replace("}", "}}")
        return regex.sub(r"<(?=[/!A-Za-z])", "&lt;", text)

    by_position = [mark for mark, written in line.markup.items() if _BY_POSITION.match(written)]
    return line.render(in_order(line.nested(translation), by_position), escape)
