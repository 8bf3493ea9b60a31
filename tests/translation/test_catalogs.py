"""gettext catalogs, checked by gettext's own tools and read back by Babel. The messages are model-written."""

import io
import json
import random

import pytest
from babel.messages.pofile import read_po
from documents import HOSTILE, check_with_msgfmt, gettext_tool, scrambler, seen_by_model, translated

from nmt.runtime.errors import UserError


def catalog(*messages, flag="", header=""):
    """A message may be a singular and a plural."""
    text = f'msgid ""\nmsgstr {json.dumps(f"Content-Type: text/plain; charset=UTF-8{chr(10)}{header}")}\n'
    for message in messages:
        one, *many = (
            json.dumps(form, ensure_ascii=False) for form in ([message] if isinstance(message, str) else message)
        )
        forms = f'msgid_plural {many[0]}\nmsgstr[0] ""\nmsgstr[1] ""' if many else 'msgstr ""'
        text += "\n" + f"#, {flag}-format\n" * bool(flag) + f"msgid {one}\n{forms}\n"
    return text


def strings(text, model=str.upper, target="hi"):
    return [message.string for message in read_po(io.StringIO(translated("po", text, model, ("en", target)).text))][1:]


def backwards(text):
    return " ".join(reversed(text.split()))


CODES = {
    "c": ["%'d %jd %<PRIu64> %-8.3Lf %% %#x %zu", "%2$s %1$'d", "%*d %.*s % d", "%s %m %n"],
    "objc": ["%@ %lld"],
    "python": ["%(a b)s %(n)05.1f", "%s %r %d"],
    "python-brace": ["{name} {0.a[1]:>{width}} {{ }}"],
    "java": ["{0} {1,number,#.#} '{'"],
    "java-printf": ["%,d %tY %s"],
    "csharp": ["{0} {1,-8:N2}"],
    "javascript": ["%s %j %d"],
    "ruby": ["%<count>d %{name}", "%s %d"],
    "php": ["%s %'*9d"],
    "perl": ["%s %vd"],
    "perl-brace": ["{name} {other}"],
    "sh": ["$OWNER ${group} $x"],
    "qt": ["%L1 %2"],
    "qt-plural": ["%n %Ln"],
    "kde": ["%1 %2"],
    "boost": ["%1% %|2$+5|"],
    "lisp": ["~A ~5,'0D ~%"],
    "scheme": ["~a ~d"],
    "lua": ["%q %5.2f"],
    "tcl": ["%s %d"],
    "gcc-internal": ["%qs %<auto%> %+D"],
    "object-pascal": ["%0:s %1:d"],
    "smalltalk": ["%1 %2"],
}


@pytest.mark.parametrize("flag", CODES)
def test_every_code_that_a_flag_declares_is_hidden_from_the_model_and_passes_msgfmt(flag):
    messages = [f"Send {codes} away" for codes in CODES[flag]]
    text = catalog(*messages, flag=flag)
    assert {one.replace("◊", "").replace(" ", "") for one in seen_by_model("po", text)} == {"Sendaway"}
    assert strings(text, lambda one: one.replace("Send", "Put")) == [one.replace("Send", "Put") for one in messages]
    for seed in range(5):
        check_with_msgfmt(translated("po", text, scrambler(random.Random(seed), ["x", *HOSTILE])).text)


def test_msgfmt_does_notice_a_lost_code():
    with pytest.raises(AssertionError, match="format specifications"):
        check_with_msgfmt(translated("po", catalog("Send %d", flag="c")).text.replace("SEND %d", "SEND"))


def test_codes_that_change_places_are_numbered_where_the_language_allows():
    message = 'Copy %s to <a href="%s"> %d </a>'
    assert strings(catalog("%s has %d", flag="c"), backwards) == ["%2$d has %1$s"]
    assert strings(catalog(message, flag="c"), lambda text: text[10:] + " x " + text[5]) == [
        '<a href="%2$s"> %3$d </a> x %1$s'
    ]
    result = translated("po", catalog("%s has %d", flag="python"), lambda text: backwards(text).upper())
    assert 'msgstr "%s HAS %d"' in result.text and "entry '%s has %d' at line 4: the model moved" in result.warnings[0]


def test_javas_apostrophes_and_choices():
    assert strings(catalog("It''s {0}", flag="java")) == ["IT''S {0}"]
    choice = "{n, plural, one {a crow} other {# crows}}"
    result = translated("po", catalog(f"See {choice}"))
    assert f"SEE {choice}" in result.text and "stay as they are" in result.warnings[0]


@pytest.mark.parametrize(
    ("source", "seen", "in_hindi", "in_german"),
    [
        ("_Open", "Open", "खोलें (_O)", "Datei _offen"),
        ("E&xit", "Exit", "खोलें (&X)", "Datei offen (&X)"),
        ("Save _As", "Save As", "खोलें (_A)", "D_atei offen"),
        ("Fi_nd it", "Find it", "खोलें (_N)", "Datei offe_n"),
        ("R&D, this & that", "R&D, this & that", "खोलें", "Datei offen"),
    ],
)
def test_an_access_key_is_taken_out_of_its_word_and_put_back(source, seen, in_hindi, in_german):
    text = catalog(source)
    assert seen_by_model("po", text) == [seen]
    assert strings(text, lambda _: "खोलें") + strings(text, lambda _: "Datei offen") == [in_hindi, in_german]


def test_a_key_stands_before_an_ellipsis_and_the_models_own_sign_is_doubled():
    assert strings(catalog("&Print..."), lambda _: "क & ख...") == ["क && ख (&P)..."]


def test_a_catalog_shows_whether_an_underscore_is_a_key_or_in_a_name():
    assert seen_by_model("po", catalog("_File", "_Edit", "Find ne_xt"))[-1] == "Find next"
    assert seen_by_model("po", catalog("Bad max_size", "Set user_id", "No %s for __init__")) == [
        "Bad ◊",
        "Set ◊",
        "No ◊ for ◊",
    ]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("  -o, --out=file     write here\n", "  -o, --out=file     WRITE HERE\n"),
        ("  -q, --quiet say less\n  -v level\tsay more", "  -q, --quiet SAY LESS\n  -v level\tSAY MORE"),
        ("  sync   send it all\n  undo   go back", "  sync   SEND IT ALL\n  undo   GO BACK"),
        ("Usage: tool [-h] <file>\nTry it.", "USAGE: tool [-h] <file>\nTRY IT."),
        ("Use --tag[=name] or -t on /etc/tool.d.", "USE --tag[=name] OR -t ON /etc/tool.d."),
        ("See https://a.org/b_c?d=%s now", "SEE https://a.org/b_c?d=%s NOW"),
    ],
)
def test_a_commands_options_and_columns_stay(source, expected):
    assert strings(catalog(source)) == [expected]


@pytest.mark.parametrize(
    ("source", "seen"),
    [
        ("A crow sits\non the roof.\n", ["A crow sits on the roof."]),
        ("  -a   take all that there\n       is to take\n  -b   rest", ["take all that there is to take", "rest"]),
        ("When the rain had stopped, all of them went on to see\nRavi.", [...]),
        ("Cannot save the file\nTry again.", ["Cannot save the file", "Try again."]),
        ("It ends.\nand begins\n\nanew", ["It ends.", "and begins", "anew"]),
        ("name: the first one\nsize: large", ["name: the first one", "size: large"]),
        ("Take these with you\n- bread\n- salt", ["Take these with you", "- bread", "- salt"]),
    ],
)
def test_a_wrapped_sentence_is_translated_whole_and_broken_again(source, seen):
    assert seen_by_model("po", catalog(source)) == ([source.replace("\n", " ")] if seen == [...] else seen)
    assert strings(catalog(source))[0].lower() == source.lower()


def test_a_short_translation_takes_fewer_lines():
    assert strings(catalog("A crow sits\non the roof."), lambda _: "Caw.") == ["Caw."]


@pytest.mark.parametrize(
    ("target", "forms"),
    [("de", ("ONE CROW", "%d CROWS")), ("hi", ("%d CROWS",) * 2), ("ru", ("%d CROWS",) * 3), ("ja", ("%d CROWS",))],
)
def test_one_is_written_out_only_in_a_form_that_serves_for_one_alone(target, forms):
    text = catalog(("One crow", "%d crows"), flag="c")
    assert tuple(strings(text, target=target)[0]) == forms or strings(text, target=target) == list(forms)
    check_with_msgfmt(translated("po", text, languages=("en", target)).text)


def test_what_is_translated_stays_and_the_rest_is_marked_fuzzy():
    text = catalog("\nNew: {name} ") + '\nmsgctxt "bird"\nmsgid "Crow"\nmsgstr "कौआ"\n\n#~ msgid "Gone"\n#~ msgstr ""\n'
    result = read_po(io.StringIO(translated("po", text).text))
    assert [(one.string, one.fuzzy) for one in result][1:] == [("\nNEW: {name} ", True), ("कौआ", False)]
    assert str(result.locale) == "hi" and list(result.obsolete) == ["Gone"]


def test_every_escape_of_cs_comes_back():
    text = catalog() + '\nmsgid "Ring\\a \\033[0m \\\\a \\x07 now\u2028or\x85never"\nmsgstr ""\n'
    compiled = gettext_tool("msgfmt", "--use-fuzzy", "-o", "-", text=translated("po", text).text)
    assert "Ring\a \033[0m \\a \a now\u2028or\x85never\0".encode() in compiled and b"RING\a \033" in compiled


@pytest.mark.parametrize(
    ("header", "target", "named"),
    [
        ("Language: ne\n", "hi", "for Nepali"),
        ("Language: Nepali\n", "hi", "for Nepali"),
        ("Language: \nLanguage-Team: Nepali <ne@example.org>\n", "hi", "for Nepali"),
        ("Language: zh_TW\n", "zh", "for Chinese .Taiwan"),
        ("Language: sr@latin\n", "sr", "for Serbian .Latin"),
    ],
)
def test_a_catalog_for_another_language_is_refused(header, target, named):
    with pytest.raises(UserError, match=named):
        translated("po", catalog("A crow", header=header), languages=("en", target))


@pytest.mark.parametrize(
    "header", ["hi_IN", "hi_IN.UTF-8", "Hindi", "en_US", "LANGUAGE", "\nLanguage-Team: LANGUAGE <LL@li.org>"]
)
def test_a_template_or_a_catalog_for_the_target_is_filled(header):
    assert 'msgstr "A CROW"' in translated("po", catalog("A crow", header=f"Language: {header}\n")).text


@pytest.mark.parametrize("language", ["ne", "en"])
def test_the_template_that_a_refusal_advises_can_be_translated(language):
    text = catalog(header=f"Language: {language}\n") + '\nmsgid "A café"\nmsgstr "काग"\n'
    with pytest.raises(UserError, match=r"xgettext FILE.po -o - \| msgfilter --keep-header -o FILE.pot sed d"):
        translated("po", text)
    text = gettext_tool("xgettext", "--language=PO", "-o", "-", text=text).decode()
    text = gettext_tool("msgfilter", "--keep-header", "sed", "-e", "d", text=text).decode()
    assert strings(text) == ["A CAFÉ"]
