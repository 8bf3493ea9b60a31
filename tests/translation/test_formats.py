"""What holds for every format: choosing it, refusing others, encodings, and that no input gives a traceback."""

import codecs
import io
import json
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from documents import HOSTILE, check_with_msgfmt, cues_of, elements_of, scrambler, translated
from hypothesis import given
from hypothesis import strategies as st
from runs import ROOT, STORED_RUN

from nmt.runtime.errors import UserError
from nmt.translation.documents.encodings import decode_document
from nmt.translation.documents.formats import BY_SUFFIX, parse_document, texts_of
from nmt.translation.translator import Translation, Translator

PROTECTING = ROOT / "tests/stored/format-2"
# Model-written.
SRT = """\
1
00:00:01,000 --> 00:00:02,000
<i>The boy</i>

2
00:00:02,000 --> 00:00:03,500
<i>reads the</i>
book.

7
00:00:04,000 --> 00:00:05,000
{\\an8}- The girl eats the <b>mango</b>.
- The boy & the girl.

"""
VTT = """\
WEBVTT - A title

STYLE
::cue { color: red }

NOTE A comment.

first
00:00:01.000 --> 00:00:02.000 line:0 align:start
<v Ravi>The boy <00:00:01.500>reads

00:00:02.000 --> 00:00:03.000
the <c.red>book</c> &amp; the <00:00:02.500>letter.

00:00:09.000 --> 00:00:10.000
♪
"""
PO = r"""# A comment.
msgid ""
msgstr ""
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#: main.c:1
#, c-format
msgid "The boy reads %s in %d%% of the <b>books</b>.\n"
msgstr ""

msgctxt "fruit"
msgid "The mango"
msgstr "मेरा आम"

#, python-format
msgid "%(count)d book"
msgid_plural "%(count)d books"
msgstr[0] ""
msgstr[1] ""

#, python-brace-format
msgid "\nThe girl: {name} "
msgstr ""

#~ msgid "Gone"
#~ msgstr ""
"""
HTML = """\
<!DOCTYPE html>
<html lang=en><head><meta charset=utf-8><title>The book</title>
<style>p > a { color: red }</style><script>if (a < b) say("The boy <b>reads</b>.")</script></head>
<body><!-- The boy. -->
<p class='x'>The boy reads the <a href="/a?b=1&amp;c" title="The book">good <em>book</em></a>.<br>The girl &amp;
   the <code>mango <b>x</b></code> eat.
<p translate=no>The mango.<p>The <img src=a.png alt=mango> girl.
<ul><li>The boy<li>12&nbsp;%</ul><pre>The
  book</pre></body></html>
"""
DOCUMENTS = {"srt": SRT, "vtt": VTT, "po": PO, "html": HTML}


def assert_whole(kind, source, translation):
    if kind == "po":
        check_with_msgfmt(translation)
        assert translation.count("msgid") == source.count("msgid")
    elif kind == "html":
        assert elements_of(translation) == elements_of(source)
    else:
        assert cues_of(kind, translation) == cues_of(kind, source)


@pytest.mark.parametrize("kind", ["srt", "vtt", "html"])
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_translator_that_changes_nothing_changes_nothing(kind, saved):
    text = saved(DOCUMENTS[kind].replace("lang=en", "lang=hi"))
    assert translated(kind, text, str).text == text


@pytest.mark.parametrize("kind", DOCUMENTS)
@given(st.randoms(use_true_random=False), st.sampled_from([[], HOSTILE]))
def test_no_translation_can_change_the_structure(kind, rng, words):
    assert_whole(kind, DOCUMENTS[kind], translated(kind, DOCUMENTS[kind], scrambler(rng, words)).text)


@pytest.mark.parametrize("kind", DOCUMENTS)
@pytest.mark.parametrize("model", [STORED_RUN, PROTECTING], ids=["format 1", "format 2"])
def test_the_command_chooses_by_extension_or_by_option(kind, model, nmt, tmp_path):
    for name in (f"in.{kind.upper()}", "in"):
        (tmp_path / name).write_text(DOCUMENTS[kind])
    translation = nmt("translate", model, "-i", tmp_path / f"in.{kind.upper()}").out
    assert "लड़क" in translation
    assert_whole(kind, DOCUMENTS[kind], translation)
    assert nmt("translate", model, "-i", tmp_path / "in", "--format", kind).out == translation
    assert f"Give --format {kind}." in nmt("translate", model, "-i", tmp_path / "in", expect=2).err


def real_documents(real_data):
    for path in sorted((real_data / "documents").glob("*.*")):
        if kind := BY_SUFFIX.get(path.suffix):
            with path.open("rb") as file:
                yield kind, decode_document(file, path.name, kind), "ne" if path.stem.endswith("_ne") else "hi"


def test_real_files_come_back_whole_from_any_model(real_data):
    documents = list(real_documents(real_data))
    assert {kind for kind, _, _ in documents} == set(DOCUMENTS)
    for kind, text, language in documents:
        assert_whole(kind, text, translated(kind, text, scrambler(random.Random(1), HOSTILE), ("en", language)).text)


@pytest.mark.release
@pytest.mark.parametrize("model", [STORED_RUN, PROTECTING], ids=["format 1", "format 2"])
def test_real_files_come_back_whole_from_a_real_model(model, real_data):
    translator = Translator.load(model).using(beam=1)
    for kind, text, language in real_documents(real_data):
        document = parse_document(text, kind, ("en", language))
        assert_whole(kind, text, document.translated(list(translator.ranked(document.texts))).text)


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        ("srt", "cue 7 at 00:00:04,000"),
        ("vtt", "cue first at"),
        ("po", "entry '%(count)d book' at line 16"),
        ("html", "line 7"),
    ],
)
def test_a_warning_names_its_place(kind, place):
    document = parse_document(DOCUMENTS[kind], kind, ("en", "hi"))
    warnings = document.translated([Translation(text, [], ["odd"]) for text in document.texts]).warnings
    assert any(warning.startswith(place) and warning.endswith(": odd") for warning in warnings)


def test_a_text_for_which_the_model_writes_nothing_stays():
    result = translated("srt", SRT, lambda text: "")
    assert result.text == SRT and "cue 1 at 00:00:01,000: the model wrote nothing" in result.warnings[0]


def test_the_running_text_has_no_markup():
    assert texts_of(SRT, "srt", "en") == ["The boy reads the book.", "The girl eats the mango.", "The boy & the girl."]
    assert texts_of(HTML, "html", "en")[:3] == ["The book", "The boy reads the good book.", "The girl & the eat."]
    assert texts_of(PO, "po", "hi") == ["मेरा आम"]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.srt", "The boy.\n", "not valid SubRip"),
        ("a.vtt", SRT, "line 2: the times cannot be read"),
        ("a.po", "msgid The boy", "not a valid gettext"),
        ("a.docx", "", "pandoc"),
        ("a.xlsx", "", "a workbook"),
        ("a.md", "", "pandoc a.md -o page.html"),
        ("a.CSV", "", "Save the column"),
        ("a.json", "", "json2po -P a.json"),
        ("a.toml", "", "toml2po"),
        ("a.xliff", "", "xliff2po a.xliff"),
        ("a.jsonl.gz", "", "nmt.Translator"),
        ("a.txt", '[\n  {"title": "The boy."}\n]', "begins as JSON"),
        ("a.ts", '<?xml version="1.0"?>\n<TS/>', "begins as XML"),
    ],
    ids=range(13),
)
def test_a_damaged_or_unsuitable_file_is_refused(name, text, words, nmt, trained, tmp_path):
    (tmp_path / name).write_text(text)
    messages = nmt("translate", trained, "-i", tmp_path / name, "-o", tmp_path / "out", expect=2).err
    assert words in messages and name in messages and not (tmp_path / "out").exists()


@pytest.mark.parametrize("text", ['{"a": "The boy."}', "[The boy] reads.", '["The boy" reads]', "# The boy", "1\n2"])
def test_lines_are_translated_if_they_are_plain_or_said_to_be(text, nmt, trained, tmp_path):
    name, more = ("a.json", ["--format", "text"]) if text[0] == "{" else ("a.txt", [])
    (tmp_path / name).write_text(text)
    assert nmt("translate", trained, "-i", tmp_path / name, *more).out.count("\n") == len(text.splitlines())


@pytest.mark.release
@pytest.mark.parametrize("name", ["a.json", "a.toml", "a.xlf"])
def test_the_way_that_a_refusal_gives_works(name, nmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    sources = {
        "a.json": json.dumps({"a": {"b": "The boy reads."}}),
        "a.toml": '[a]\nb = "The boy reads."\n',
        "a.xlf": '<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file original="a" datatype="po" '
        'source-language="en"><body><trans-unit id="b"><source>The boy reads.</source></trans-unit></body></file>'
        "</xliff>",
    }
    Path(name).write_text(sources[name])
    advice = nmt("translate", PROTECTING, "-i", name, expect=2).err.replace("OUTPUT", "done.xlf")
    there, between, back = advice.partition("Toolkit: ")[2].partition(". ")[0].split(", ")
    subprocess.run(there.split(), check=True)
    nmt("translate", PROTECTING, "-i", between.split()[1], "-o", "done.po")
    subprocess.run(back.split()[1:], check=True)
    done = Path("done.xlf").read_text()
    assert "लड़का" in done and ("<source>The boy reads." in done) == (name == "a.xlf")


CAFE = "The café “reads”."
CUE = f"1\n00:00:01,000 --> 00:00:02,000\n{CAFE}\n"
ENTRY = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; "\n"charset=%s\\n"\n\nmsgid "' + CAFE + '"\nmsgstr ""\n'
META = '<meta http-equiv="Content-Type" content="text/html; charset=%s">'


@pytest.mark.parametrize(
    ("kind", "content", "named"),
    [
        ("srt", CUE.encode("utf-16"), None),
        ("srt", codecs.BOM_UTF16_BE + CUE.encode("utf-16-be"), "cp1252"),
        ("srt", CUE.encode("utf-32"), None),
        ("srt", CUE.encode("cp1252"), "cp1252"),
        ("po", (ENTRY % "CP1252").encode("cp1252"), None),
        ("po", (ENTRY % "CHARSET").encode(), None),
        ("html", (META % "ISO-8859-1" + META % "utf-8" + CAFE).encode("cp1252"), None),
        ("html", f"<!-- <meta charset=koi8-r> --><meta charset=' gb18030'>{CAFE}".encode("gb18030"), None),
        ("html", f'<?xml version="1.0" encoding="windows-1252"?><p>{CAFE}'.encode("cp1252"), None),
        ("html", f"<meta charset=utf-16>{CAFE}".encode(), None),
        ("html", f"<meta charset=latin1>{CAFE}".encode(), "utf-8"),
    ],
    ids=range(11),
)
def test_a_declared_or_named_encoding_is_honoured(kind, content, named):
    text = decode_document(io.BytesIO(content), "a", kind, named)
    assert texts_of(text, kind, "en") == [CAFE]
    again = decode_document(io.BytesIO(translated(kind, text).text.encode()), "a", kind)
    assert CAFE.upper() in again


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CAFE.encode("cp1252"), "line 1: not UTF-8 text.*--encoding"),
        (f"<meta charset=latin1>{CAFE}".encode(), "also valid UTF-8"),
        (b"<meta charset=klingon>", "'klingon', which is unknown"),
        (b"<meta charset=base64>", "'base64', which is unknown"),
    ],
)
def test_an_encoding_is_never_guessed(content, words):
    with pytest.raises(UserError, match=words):
        decode_document(io.BytesIO(content), "a", "html")


def test_a_page_that_declares_no_encoding_gets_a_byte_order_mark():
    pages = [b"<!doctype html><p>A", b"<p>A part of a page", b"<!doctype html><meta charset=utf-8>"]
    assert [decode_document(io.BytesIO(page), "a", "html")[0] for page in pages] == ["\ufeff", "<", "<"]


@pytest.mark.parametrize(("name", "text"), [("a.txt", CAFE), ("a.srt", CUE)])
def test_the_command_takes_an_encoding(name, text, nmt, tmp_path):
    def run(encoding, *more, expect=0):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return nmt("translate", PROTECTING, "-i", tmp_path / name, *more, expect=expect)

    assert run("utf-8").out == run("cp1252", "--encoding", "cp1252").out == run("utf-16").out.removeprefix("\ufeff")
    assert "--encoding" in run("cp1252", expect=2).err
    assert "'rot13' is not an encoding" in run("utf-8", "--encoding", "rot13", expect=2).err


DEBRIS = [
    *"<>&\"'%{}\\\n\r\t\0 _-\ufeff\u2028\x0c\ufdee\ufdef\U000f0000\U00100000",
    *(
        "<![x ",
        "<!--",
        "</",
        "<?",
        "<a ",
        "</a>",
        "<br>",
        "<option>",
        "<svg>",
        "<script>",
        "&#x110000;",
        "&#" + "9" * 5000,
    ),
    *("-->", "\n\n", "00:00:01.000", "<00:00:01.000>", "NOTE ", "\n7\n", "9" * 5000, "charset=idna", "charset=utf-7"),
    *(
        "msgid ",
        '\nmsgid_plural ""',
        '\nmsgstr[9] "x"',
        "\n#, java-format\n",
        "\n#~ ",
        "\n#| ",
        "%(",
        "%1$",
        "\\n",
        "\\0",
    ),
    '\n"Plural-Forms: nplurals=3; plural=1/(n-5);\\n"\n"Language: @-_\\n"\n',
]


def damaged(text, rng):
    for _ in range(rng.randint(1, 6)):
        start = rng.randrange(len(text) + 1)
        copied = text[rng.randrange(len(text) + 1) :][:40]
        text = (
            text[:start] + rng.choice(["", copied, *rng.sample(DEBRIS, 4)]) + text[start + rng.choice([0, 0, 1, 30]) :]
        )
    return text.encode(rng.choice(["utf-8"] * 18 + ["utf-16", "cp1252"]), "replace")


@pytest.mark.parametrize("kind", DOCUMENTS)
@pytest.mark.parametrize("count", [200, pytest.param(5000, marks=pytest.mark.release)])
def test_a_damaged_file_is_translated_or_refused_and_never_crashes(kind, count):
    rng, done = random.Random(1), 0
    for _ in range(count):
        with suppress(UserError):
            text = decode_document(io.BytesIO(damaged(DOCUMENTS[kind], rng)), "a", kind)
            translated(kind, text, scrambler(rng, HOSTILE)).text.encode()
            done += 1
    assert done > count / 10


def test_a_glossary_with_two_senses_of_a_term_is_used_for_its_other_terms(nmt, tmp_path):
    (tmp_path / "in").write_text("The girl reads the letter in the garden.")
    (tmp_path / "terms.csv").write_text("en,hi\nletter,पत्र\nletter,अक्षर\ngarden,वाटिका\nbank,तट\nbank,बैंक\n")
    outcome = nmt("translate", PROTECTING, "-i", tmp_path / "in", "--glossary", tmp_path / "terms.csv")
    assert "वाटिका" in outcome.out and "अक्षर" not in outcome.out
    assert outcome.err.count("warning") == 1 and "'letter', 'bank'" in outcome.err
