"""Catalogs, XLIFF, WMT's files, and tables that could be misread. The files are model-written."""

import json
import subprocess
import sys
import zipfile
from xml.sax.saxutils import escape

import pytest
from babel.messages.pofile import read_po
from runs import write_parallel
from tables import PAIRS, read, saved, tabs

from nmt.corpus.references import references_of
from nmt.runtime.errors import UserError
from nmt.text.normalize import normalize

PLAIN = [PAIRS[0], *PAIRS[-2:]]
CATALOG = r"""msgid ""
msgstr "Language: hi_IN\nPlural-Forms: nplurals=2; plural=(n > 1);\n"

msgctxt "verb"
msgid "Open"
msgstr "खोलें"

msgctxt "adjective"
msgid "Open"
msgstr "खुला"

msgid "%d room"
msgid_plural "%d rooms"
msgstr[0] "%d कमरा"
msgstr[1] "%d कमरे"

#, fuzzy
msgid "Close"
msgstr "पास"

msgid "Save"
msgstr ""

#~ msgid "Old"
#~ msgstr "पुराना"
"""
MESSAGES = [("Open", "खोलें"), ("Open", "खुला"), ("%d room", "%d कमरा"), ("%d rooms", "%d कमरे")]


def xliff_1(pairs, extra=""):
    units = "".join(
        f"<trans-unit><source>{escape(s)}</source><target>{escape(t)}</target></trans-unit>" for s, t in pairs
    )
    return f'<xliff><file source-language="en-US" target-language="hi"><body>{units}{extra}</body></file></xliff>'


def xliff_2(pairs, extra=""):
    units = "".join(
        f"<unit><segment><source>{escape(s)}</source><target>{escape(t)}</target></segment></unit>" for s, t in pairs
    )
    return f'<xliff version="2.0" srcLang="en" trgLang="hi"><file>{units}{extra}</file></xliff>'


def wmt(pairs, extra=""):
    src, ref = ("".join(f'<seg id="{n}">{escape(pair[side])}</seg>' for n, pair in enumerate(pairs)) for side in (0, 1))
    return f'<dataset><doc><src lang="en"><p>{src}</p></src><ref lang="hi"><p>{ref}</p></ref>{extra}</doc></dataset>'


XML = {"a.xlf": xliff_1, "a.xliff": xliff_2, "a.xml": wmt}


@pytest.mark.parametrize("form", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_catalog_gives_contexts_and_plurals_but_no_fuzzy_empty_or_obsolete_entries(form, tmp_path):
    path = saved(tmp_path / "app.po", form(CATALOG))
    assert read(path) == MESSAGES
    assert read(path, "data.source_lang=hi", "data.target_lang=en") == [pair[::-1] for pair in MESSAGES]
    with pytest.raises(UserError, match="translates into hi_IN, not between en and ne"):
        read(path, "data.target_lang=ne")


@pytest.mark.parametrize("name", XML)
def test_xml_is_read_in_either_direction_and_within_the_limits(name, tmp_path):
    write = XML[name]
    path = saved(tmp_path / name, write(PAIRS))
    assert read(path) == [tuple(map(normalize, pair)) for pair in PAIRS]
    assert read(path, "data.source_lang=hi", "data.target_lang=en") == [pair[::-1] for pair in read(path)]
    for text, settings, words in (
        (write(PAIRS), ["data.target_lang=ne"], "not between en and ne"),
        (write(PAIRS, "<a>" * 70), [], "nested deeper"),
        (write([("a" * 1_000_001, "क")]), [], "over the limit"),
        (write([("a" * 9_000_000, "क")]), [], "over the limit"),
        ('<!DOCTYPE a [<!ENTITY word "x">]>' + write(PAIRS), [], "not expanded"),
    ):
        with pytest.raises(UserError, match=words):
            read(saved(path, text), *settings)


def test_xliff_leaves_out_suggestions_codes_and_what_is_not_translated(tmp_path):
    extra = (
        "<trans-unit><source><bpt>&lt;b&gt;</bpt>Hi <ph>{name}</ph></source>"
        "<target><g>नमस्ते</g> <ph>{name}</ph></target>"
        "<alt-trans><source>Hey</source><target>अरे</target></alt-trans></trans-unit>"
        '<trans-unit><source>New</source><target state="needs-translation">New</target></trans-unit>'
        '<group translate="no"><trans-unit><source>Brand</source><target>Brand</target></trans-unit></group>'
        "<trans-unit><source>Alone</source></trans-unit>"
    )
    assert read(saved(tmp_path / "a.xlf", xliff_1([], extra))) == [("Hi {name}", "नमस्ते {name}")]


def test_wmts_xml_gives_every_reference_and_no_systems_output(tmp_path):
    extra = '<ref lang="hi"><seg id="1">दूसरा</seg></ref><hyp lang="hi"><seg id="0">मशीन</seg></hyp>'
    path = saved(tmp_path / "a.xml", wmt(PLAIN, extra))
    found = [references_of(target)[1:] for _, target in read(path)]
    assert read(path) == PLAIN and found == [(), ("दूसरा",), ()]


def test_sgml_gives_its_segments_as_they_are_written(tmp_path):
    for side, code in enumerate(("en", "hi")):
        segments = "".join(f'<seg id="{n}">{pair[side]}</seg>\n' for n, pair in enumerate(PAIRS))
        saved(tmp_path / f"news.{code}.sgm", f"<srcset setid=a>\n<doc><p>\n{segments}</p></doc>\n</srcset>\n")
    assert read(tmp_path / "news") == [tuple(map(normalize, pair)) for pair in PAIRS]
    saved(tmp_path / "news.hi.sgm", "<seg>a\n<seg>b</seg>")
    with pytest.raises(UserError, match="line 2: a <seg>"):
        read(tmp_path / "news")


@pytest.mark.parametrize(("name", "language"), [("django_admin_hi.po", "hi"), ("django_humanize_ne.po", "ne")])
def test_a_real_catalog_gives_what_babel_finds(name, language, real_data):
    with (path := real_data / "documents" / name).open("rb") as file:
        messages = [message for message in read_po(file) if message.id and not message.fuzzy]
    forms = [zip(m.id, m.string, strict=True) if m.pluralizable else [(m.id, m.string)] for m in messages]
    expected = [tuple(map(normalize, pair)) for pairs in forms for pair in pairs if pair[1]]
    assert len(expected) > 20 and read(path, f"data.target_lang={language}") == expected


@pytest.mark.parametrize(
    ("name", "language"),
    [("v12_focus_hi-IN.xliff", "hi"), ("v12_inline.xliff", "de"), ("v20_reordered_codes.xlf", "fr")],
)
def test_a_real_xliff_file_gives_what_the_translate_toolkit_finds(name, language, real_data):
    path = real_data / "documents" / name
    reader = "xliff2.Xliff2File" if name.startswith("v20") else "xliff.xlifffile"
    script = (  # in a process of its own, since tools/translate.py hides its package here
        "import json, sys; from translate.storage import xliff, xliff2; "
        f"print(json.dumps([(unit.source, unit.target or '') for unit in {reader}.parsefile(sys.argv[1]).units]))"
    )
    units = json.loads(subprocess.check_output([sys.executable, "-c", script, path]))
    expected = [tuple(map(normalize, unit)) for unit in units]
    assert read(path, f"data.target_lang={language}") == [pair for pair in expected if pair[1]]


@pytest.mark.parametrize("header", [[], [("sourceLang", "targetLang", "sourceString", "targetString")]])
def test_columns_of_language_codes_are_not_text(header, tmp_path):
    rows = [*header, *(("eng", "hin", *pair) for pair in PLAIN)]
    assert read(saved(tmp_path / "a.txt", tabs(rows))) == PLAIN


@pytest.mark.parametrize(
    "header", [("en_utterance", "mix_utterance"), ("inputText", "outputText"), ("English", "Hinglish")]
)
def test_an_unusual_header_is_no_pair(header, tmp_path):
    columns = "data.source_column=1", "data.target_column=2"
    assert read(saved(tmp_path / "a.tsv", tabs([header, *PLAIN])), *columns) == PLAIN
    assert read(saved(tmp_path / "b.tsv", tabs([("Hello", "Namaste"), *PLAIN])), *columns)[0] == ("Hello", "Namaste")


@pytest.mark.parametrize(
    ("endings", "code"), [(("eng", "npi"), "ne"), (("en", "zh"), "zh-CN"), (("eng_Latn", "hin_Deva"), "hi")]
)
def test_any_code_for_a_language_names_its_file(endings, code, tmp_path):
    prefix = write_parallel(tmp_path / "news", PLAIN, endings)
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for ending in endings:
            archive.write(f"{prefix}.{ending}", f"news.{ending}")
    assert read(prefix, f"data.target_lang={code}") == read(tmp_path / "all.zip", f"data.target_lang={code}") == PLAIN


def test_two_files_of_any_names_are_read_and_the_message_shows_how(tmp_path):
    english, hindi = (saved(tmp_path / f"{n}.txt", tabs([pair[n : n + 1] for pair in PLAIN])) for n in (0, 1))
    assert read(f"{{source: {english}, target: {hindi}}}") == PLAIN
    for mistaken in f"[{english}, {hindi}]", tmp_path / "absent":
        with pytest.raises(UserError, match=r"\{source: FILE, target: FILE\}"):
            read(mistaken)


def test_documents_that_hold_lists_of_pairs_are_read(tmp_path):
    turns = [{"n": n, "en_text": source, "hi_text": target} for n, (source, target) in enumerate(PLAIN)]
    documents = [{"topic": "Small talk", "turns": turns[:1]}, {"topic": "More talk", "turns": turns[1:]}]
    assert read(saved(tmp_path / "a.json", json.dumps(documents))) == PLAIN
    assert read(saved(tmp_path / "b.json", json.dumps({"books": [{"pages": documents}]}))) == PLAIN


@pytest.mark.parametrize(("code", "expected"), [("zh-TW", "買"), ("zh_cn", "买"), ("zh-Hant", "買")])
def test_the_exact_variant_of_a_language_wins(code, expected, tmp_path):
    assert read(saved(tmp_path / "a.csv", "en,zh-CN,zh-TW\nbuy,买,買\n"), f"data.target_lang={code}") == [
        ("buy", expected)
    ]


@pytest.mark.parametrize("padding", range(3))
def test_a_json_error_is_readable_wherever_it_cuts_the_text(padding, tmp_path):
    with pytest.raises(UserError, match=r"not valid JSON \(parse error[ a-z:()]*\)"):
        read(saved(tmp_path / "a.jsonl", f'{{"en": "a", "hi": "{"क" * 30}{"." * padding}",}}'))
