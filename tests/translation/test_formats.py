"""Subtitles, catalogs and pages, read back by other libraries than those that wrote them."""

import io
import re
import shutil
import subprocess

import html5lib
import pysubs2
import pytest
from babel.messages.pofile import read_po
from hypothesis import given
from hypothesis import strategies as st
from runs import ROOT, STORED_RUN

from nmt.text.marks import MARK
from nmt.translation.documents.formats import translate_document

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
HOSTILE = '<script>x</script> & --> " %s {0} {\\an1}'


def through(kind, translate, text=None):
    return translate_document(text or DOCUMENTS[kind], kind, lambda texts: [*map(translate, texts)], ("en", "hi"))


def structure(kind, text, tmp_path):
    if kind == "html":
        elements = html5lib.parse(text, namespaceHTMLElements=False).iter()
        shown = [
            (one, {key: value for key, value in one.items() if key not in ("alt", "title", "lang")}) for one in elements
        ]
        frozen = [one.text for one, _ in shown if one.tag in ("script", "style", "pre", "code") or one.get("translate")]
        return sorted(repr((one.tag, kept, sorted(str(child.tag) for child in one))) for one, kept in shown), frozen
    if kind == "po":
        if shutil.which("msgfmt") and "CHARSET" not in text:
            (tmp_path / "checked.po").write_text(text)
            subprocess.run(["msgfmt", "--check", "--use-fuzzy", "-o", "/dev/null", tmp_path / "checked.po"], check=True)
        messages = [*read_po(io.StringIO(re.sub("CHARSET", "utf-8", re.sub('"Plural-Forms.*\n', "", text))))][1:]
        return [(one.id, one.context, one.locations) for one in messages]
    blocks = [block for block in text.split("\n\n") if "-->" in block]
    tags = [re.findall(r"<[^>]*>|\{\\.*?\}", block.partition("-->")[2]) for block in blocks]
    return [(cue.start, cue.end) for cue in pysubs2.SSAFile.from_string(text, kind)], tags


@pytest.mark.parametrize("kind", ["srt", "vtt", "html"])
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_translator_that_changes_nothing_changes_nothing(kind, saved):
    text = saved(DOCUMENTS[kind].replace("lang=en", "lang=hi"))
    assert through(kind, str, text) == text


@pytest.mark.parametrize("kind", DOCUMENTS)
@given(st.randoms(use_true_random=False), st.sampled_from([[], HOSTILE.split()]))
def test_no_translation_can_change_the_structure(kind, tmp_path, rng, words):
    def scramble(text):
        parts = [*MARK.findall(text), "शब्द", *words]
        return " ".join(rng.sample(parts, len(parts)))

    assert structure(kind, through(kind, scramble), tmp_path) == structure(kind, DOCUMENTS[kind], tmp_path)


@pytest.mark.parametrize("kind", DOCUMENTS)
@pytest.mark.parametrize("model", [STORED_RUN, ROOT / "tests/stored/format-2"], ids=["format 1", "format 2"])
def test_the_command_chooses_by_extension_or_by_option(kind, model, nmt, tmp_path):
    for name in (f"in.{kind.upper()}", "in"):
        (tmp_path / name).write_text(DOCUMENTS[kind])
    translated = nmt("translate", model, "-i", tmp_path / f"in.{kind.upper()}").out
    assert "लड़क" in translated and structure(kind, translated, tmp_path) == structure(kind, DOCUMENTS[kind], tmp_path)
    assert nmt("translate", model, "-i", tmp_path / "in", "--format", kind).out == translated


def test_spaces_after_style_and_carriage_returns_alone_lose_nothing():
    assert through("vtt", str, VTT.replace("STYLE", "STYLE ").replace("\n", "\r")) == VTT


def test_a_sentence_across_cues_is_translated_whole_and_dealt_out():
    seen = []
    translated = through("srt", lambda text: seen.append(MARK.sub("", text).split()) or text.upper())
    assert [" ".join(words) for words in seen] == [
        "The boy reads the book.",
        "The girl eats the mango.",
        "The boy & the girl.",
    ]
    assert "<i>THE BOY</i>\n\n2\n00:00:02,000 --> 00:00:03,500\n<i>READS THE</i>\nBOOK.\n" in translated


def test_a_catalog_keeps_what_is_translated_and_marks_the_rest_fuzzy():
    catalog = read_po(io.StringIO(through("po", str.upper)))
    assert [(one.string, one.fuzzy) for one in catalog][1:] == [
        ("THE BOY READS %s IN %d%% OF THE <b>BOOKS</b>.\n", True),
        ("मेरा आम", False),
        (("%(count)d BOOK", "%(count)d BOOKS"), True),
        ("\nTHE GIRL: {name} ", True),
    ]
    assert str(catalog.locale) == "hi" and list(catalog.obsolete) == ["Gone"]


def test_a_catalog_for_a_third_language_is_warned_of(nmt, trained, tmp_path):
    (tmp_path / "a.po").write_text('msgid ""\nmsgstr "Language: ne\\n"\n')
    outcome = nmt("translate", trained, "-i", tmp_path / "a.po")
    assert "the catalog is for ne" in outcome.err and "Language: ne" in outcome.out


def test_a_pages_visible_attributes_and_its_language_change_too():
    translated = through("html", str.upper, HTML.replace("utf-8", "iso-8859-1"))
    assert all(
        part in translated
        for part in ('lang="hi"', "charset=utf-8", 'title="THE BOOK"', 'alt="MANGO"', "<li>THE BOY<li>")
    )


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.srt", "The boy.\n", "not valid SubRip"),
        ("a.vtt", VTT.replace("00:00:09.000", "00:09"), "only 2 cues"),
        ("a.vtt", SRT, "not valid WebVTT"),
        ("a.po", "msgid The boy", "not a valid gettext"),
        ("a.docx", "", "pandoc"),
        ("a.xlsx", "", "a workbook"),
    ],
    ids=range(6),
)
def test_a_damaged_or_unsuitable_file_is_refused(name, text, words, nmt, trained, tmp_path):
    (tmp_path / name).write_text(text)
    messages = nmt("translate", trained, "-i", tmp_path / name, "-o", tmp_path / "out", expect=2).err
    assert words in messages and name in messages and not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["a.md", "a.xliff", "a.csv"])
def test_other_structured_text_is_read_as_lines_with_a_warning(name, nmt, trained, tmp_path):
    (tmp_path / name).write_text("The boy reads the book.\n")
    warned, quiet = (nmt("translate", trained, "-i", tmp_path / name, *more) for more in ([], ["--format", "text"]))
    assert "read as plain lines" in warned.err and not quiet.err and warned.out == quiet.out
