"""Scoring documents, JSON lines and segmented text. The oracle is sacreBLEU, on the plain sentences."""

import json
import random

import pytest
from runs import write_parallel
from sacrebleu.metrics import CHRF

import nmt as package
from nmt.corpus.demo import demo_corpus
from nmt.runtime.errors import UserError
from nmt.translation.evaluating import read_test_files

SOURCES, REFERENCES = map(list, zip(*demo_corpus()["test"][:8], strict=True))
OUTPUTS = [" ".join(line.split()[1:]).removesuffix("।") for line in REFERENCES]  # and without their full stops
HEADER = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\n'


def cues(timed, mark=","):
    def clock(seconds):
        return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", mark)

    return "".join(f"{n}\n{clock(start)} --> {clock(end)}\n{text}\n\n" for n, (start, end, text) in enumerate(timed, 1))


def halves(lines):
    """Each sentence runs over two cues."""
    for n, words in enumerate(map(str.split, lines)):
        yield 5 * n, 5 * n + 2, f"<i>{words[0]}</i>"
        yield 5 * n + 2, 5 * n + 4, "\n".join([words[1], " ".join(words[2:])]).strip()


def catalog(lines, flags="c-format"):
    entries = [
        f'#: a.c:1\n#, {flags}\nmsgid "%s {s}"\nmsgstr "%s {t}"\n\n' for s, t in zip(SOURCES, lines, strict=True)
    ]
    random.Random(lines[0]).shuffle(entries)
    return HEADER + "".join(entries)


def web_page(lines):
    blocks = "".join(f"<p class=a><b>{line.replace(' ', '</b> ', 1)}\n<td>12<pre>the same code</pre>" for line in lines)
    return f"<!doctype html><html lang=hi><script>var same = 1</script>{blocks}"


def records(lines):
    pairs = enumerate(zip(SOURCES, lines, strict=True), 1)
    return "".join(json.dumps({"source": s, "translation": t, "line": n}) + "\n" for n, (s, t) in pairs)


FORMATS = {
    "srt": lambda lines: cues(halves(lines)),
    "vtt": lambda lines: "WEBVTT\n\nNOTE the same words\n\n" + cues(halves(lines), "."),
    "po": catalog,
    "html": web_page,
    "jsonl": records,
}


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


def matched(output, reference):
    return list(read_test_files(None, [reference]).with_output(output).pairs())


@pytest.mark.parametrize("kind", FORMATS)
def test_a_document_scores_as_its_sentences_do_whatever_its_name(kind, nmt, written):
    reference = written(f"reference.{kind}", FORMATS[kind](REFERENCES))
    found = json.loads(
        nmt("evaluate", written(f"output.{kind}", FORMATS[kind](OUTPUTS)), "--reference", reference, "--json").out
    )
    assert found["chrf"] == pytest.approx(CHRF(word_order=2).corpus_score(OUTPUTS, [REFERENCES]).score)
    from_windows = written("output.hi", "\ufeff" + FORMATS[kind](OUTPUTS).replace("\n", "\r\n"))
    assert sorted(matched(from_windows, reference)) == sorted(zip(OUTPUTS, REFERENCES, strict=True))
    sources = read_test_files(written(f"source.{kind}", FORMATS[kind](SOURCES)), [reference])
    assert sorted(sources.pairs()) == sorted(zip(SOURCES, REFERENCES, strict=True))


def test_what_nmt_translate_writes_scores_as_the_model_does(nmt, trained, written):
    def scored(system, *files):
        return json.loads(nmt("evaluate", system, *files, "--json").out)["chrf"]

    write_parallel("test", list(zip(SOURCES, REFERENCES, strict=True)))
    expected = scored(trained, "--source", "test.en", "--reference", "test.hi")
    nmt("translate", trained, "-i", "test.en", "--n-best", 2, "-o", "output.jsonl")
    assert scored("output.jsonl", "--reference", "test.hi") == expected > 50
    source, reference = (
        written(name, FORMATS["vtt"](lines)) for name, lines in [("a.vtt", SOURCES), ("b.vtt", REFERENCES)]
    )
    assert scored(trained, "--source", source, "--reference", reference) == expected
    nmt(
        "translate",
        trained,
        "-i",
        written("a.srt", cues((5 * n, 5 * n + 2, s) for n, s in enumerate(SOURCES))),
        "-o",
        "output.srt",
    )
    assert scored("output.srt", "--reference", reference) == expected


def test_subtitles_that_are_cut_otherwise_are_matched_by_time(nmt, written):
    reference = written("reference.srt", cues([(0, 2, "One two."), (2, 4, "Three four."), (9, 10, "Five.")]))
    output = written("output.srt", cues([(0.1, 3.9, "a b c d"), (8.8, 9.4, "e"), (9.4, 10.1, "f")]))
    assert [line for line, _ in matched(output, reference)] == ["a b", "c d", "e f"]
    assert "3 of its cues have other times" in nmt("evaluate", output, "--reference", reference).err


def test_an_outputs_fuzzy_entries_count_and_the_references_do_not(nmt, written):
    plural = 'msgid "file"\nmsgid_plural "files"\nmsgstr[0] "{}"\nmsgstr[1] "{}"\n\n'
    own = 'msgctxt "verb"\nmsgid "file"\nmsgstr "भरो"\n\n#, fuzzy\nmsgid "guess"\nmsgstr "अनुमान"\n'
    reference = written("reference.po", HEADER + plural.format("एक", "कई") + own)
    output = written("output.po", HEADER + "#, fuzzy\n" + plural.format("पहला", "दूसरा"))
    assert matched(output, reference) == [("पहला", "एक"), ("दूसरा", "कई"), ("", "भरो")]
    assert "no text for 1 of the reference's 3" in nmt("evaluate", output, "--reference", reference).err


LINES = "\n".join(REFERENCES) + "\n"


@pytest.mark.parametrize(
    ("name", "output", "reference", "words"),
    [
        ("a.srt", cues([(900, 902, "Late.")]), FORMATS["srt"](REFERENCES), "same timing"),
        ("a.srt", "", FORMATS["srt"](REFERENCES), "no cue with text"),
        ("a.srt", FORMATS["srt"](OUTPUTS), LINES, "--reference in the same format"),
        ("a.po", catalog(OUTPUTS), FORMATS["srt"](REFERENCES), "--reference in the same format"),
        ("a.po", catalog(OUTPUTS), catalog(REFERENCES, "fuzzy"), "fuzzy ones aside"),
        ("a.po", HEADER, catalog(REFERENCES), "none of the reference's messages"),
        ("a.html", web_page(OUTPUTS[1:]), web_page(REFERENCES), "14 blocks of text but the reference has 16"),
        ("a.jsonl", records(OUTPUTS)[:-9], LINES, "line 8: is not a JSON object"),
        ("a.hi", '{"en": "a", "hi": "b"}\n' * 8, LINES, "is JSON, which cannot be scored"),
        ("a.tsv", LINES, LINES, "is a table"),
        ("a.xlf", LINES, LINES, "is XLIFF"),
        ("a.hi", LINES.replace(" ", "@@ "), LINES, "a.hi, line 1: the text is still cut into subwords by @@"),
        (
            "a.hi",
            LINES,
            "a\n" * 2100 + "▁a b ▁c\n" * 50,
            "reference, line 2101: the text is still cut into subwords by ▁",
        ),
    ],
    ids=lambda value: value[:20] if value.isascii() else "",
)
def test_what_would_get_a_senseless_score_is_refused(name, output, reference, words, nmt, written):
    assert words in nmt("evaluate", written(name, output), "--reference", written("reference", reference), expect=2).err


def test_segmented_text_is_refused_by_every_way_in(nmt, trained, written):
    cut = [line.replace("e", "e@@ ") for line in SOURCES]
    write_parallel("test", list(zip(cut, REFERENCES, strict=True)))
    for command in (
        ("evaluate", trained, "--corpus", "test"),
        ("compare", trained, trained, "--source", "test.en", "--reference", "test.hi"),
        ("score", trained, "--source", "test.en", "--target", "test.hi"),
    ):
        assert "cut into subwords" in nmt(*command, expect=2).err
    with pytest.raises(UserError, match="the translations, line 1"):
        package.evaluate(cut, references=[SOURCES])


def test_tokenized_output_is_warned_of_unless_the_references_are_so_too(nmt, written):
    plain, spaced = (
        written(name, "".join(f"{line[:-1]}{end}\n" for line in SOURCES)) for name, end in [("a", "."), ("b", " .")]
    )
    assert "looks tokenized" in nmt("evaluate", spaced, "--reference", plain).err
    assert not nmt("evaluate", spaced, "--reference", spaced).err
