"""Numbers, addresses, capitals, quotes and terms, through a model with placeholders and through one without."""

import json
from dataclasses import replace

import pytest
import tables
from runs import ROOT, STORED_RUN, column, steps

from nmt import Translator
from nmt.checkpoints.info import read_info
from nmt.decoding.hypothesis import Hypothesis
from nmt.translation.loading import load_engine

PROTECTING = ROOT / "tests/stored/format-2"
BOY, GIRL = "The boy reads the book.", "The girl eats the mango."
either_model = pytest.mark.parametrize("model", [STORED_RUN, PROTECTING], ids=["format 1", "format 2"])


def translate(model, *lines):
    return load_engine(model).translate(lines)


def test_a_format_2_run_translates_and_resumes(nmt, tmp_path):
    assert Translator.load(PROTECTING).translate([BOY]) == ["लड़का किताब पढ़ता है।"]
    assert {
        json.loads((PROTECTING / name).read_bytes())["format_version"] for name in ("run.json", "model/config.json")
    } == {2}
    last = steps(PROTECTING)[-1]
    nmt(
        "train",
        PROTECTING,
        f"run.resume_from={PROTECTING}",
        f"run.dir={tmp_path}",
        f"train.max_updates={last + 2}",
        "log.every=1",
    )
    assert column(tmp_path, "train/tokens")[-2:] == [476, 504]  # an epoch's text must stay what it was


@pytest.mark.parametrize("span", ["https://a.org/b?c=1", "a@b.in", "%(name)s", "{0}", "−2.50", "१,२३४", "🎉", "`x`"])
def test_a_span_comes_back_exactly_and_in_its_place(span):
    (found,) = translate(PROTECTING, f"The boy reads the {span}.")
    assert found.text.startswith(f"लड़का {span} ") and found.warnings == []


def test_markup_stays_around_its_word():
    assert translate(PROTECTING, "The boy reads the <b>book</b>.")[0].text == "लड़का <b>किताब</b> पढ़ता है।"


def test_more_spans_than_placeholders_all_come_back():
    numbers = [str(number) for number in range(100, 130)]
    (found,) = translate(PROTECTING, f"The boy reads {' and '.join(numbers)}.")
    assert all(found.text.count(number) == 1 for number in numbers) and "in parts" in found.warnings[0]


def test_another_beam_is_taken_and_failing_that_the_span_is_put_back(monkeypatch):
    engine = load_engine(PROTECTING)
    without, twice, once = (
        Hypothesis(engine.tokenizers.target.encode_one(text), score)
        for text, score in (("लड़का है।", -1), ("\ufdd0 लड़का \ufdd0 \ufdd5 है।", -2), ("लड़का \ufdd0 है।", -3))
    )
    for ranked, text in ([without, twice, once], "लड़का 7 है।"), ([without], "लड़का 7 है।"), ([twice], "7 लड़का है।"):
        monkeypatch.setattr(engine, "search", lambda *_, ranked=ranked: [ranked])
        (found,) = engine.translate(["The boy has 7 books."])
        assert found.text == text and any("position of 7:" in one for one in found.warnings) == (len(ranked) == 1)


def test_a_model_without_placeholders_gets_every_lost_span_back_with_a_warning():
    (found,) = translate(STORED_RUN, "The boy %s reads https://a.org/1 the 🎉 book 7.")
    assert all(found.text.count(span) == 1 for span in ("%s", "https://a.org/1", "🎉", "7"))
    assert found.warnings[-1].startswith("check the position of “%s”, “https://a.org/1”, “🎉” and “7”:")


@either_model
def test_a_line_with_no_words_is_copied(model):
    lines = ["🎉🎉", "* * *", "https://example.org/a", "12.50 - 13", "<br/>", "%s: %d", "  ---"]
    assert [(found.text, found.warnings) for found in translate(model, *lines)] == [(line, []) for line in lines]


@either_model
@pytest.mark.parametrize(
    "frame",
    ['"{} {}"', "({} {})", "“{} {}”", "<p>{} {}</p>", "    {} {}", "\t- {} 🎉 {} 🎉", "[{}] ({})", "'{}' \"{}\""],
)
def test_what_surrounds_sentences_is_kept_and_hides_none(model, frame):
    boy, girl, found = translate(model, BOY, GIRL, frame.format(BOY, GIRL))
    assert (found.text, found.warnings) == (frame.format(boy.text, girl.text), [])


@either_model
def test_capitals_and_invisible_characters_change_nothing(model):
    forms = BOY, BOY.upper(), BOY.title(), "\u200eThe boy reads the bo\xadok.\u200b"
    *found, blank = (one.text for one in translate(model, *forms, "\u200b"))
    assert len(set(found)) == 1 and blank == ""


def test_pipes_for_dandas_split_and_chinese_sentences_are_joined_without_a_space(monkeypatch):
    engine = load_engine(STORED_RUN)
    first, second = (found.text for found in engine.translate([BOY, GIRL]))
    engine.info = replace(engine.info, target_lang="zh-Hans")
    assert engine.translate([f"{BOY} {GIRL}"])[0].text == first + second
    with_pipes, with_dandas = engine.translate(["वह आया | वह गया |", "वह आया। वह गया।"])
    assert with_pipes.text == with_dandas.text


def test_a_sentence_is_cut_by_the_lengths_trained_on_and_a_far_shorter_translation_is_flagged():
    long = "The boy" + " and the girl" * 24 + " read the book."
    assert read_info(PROTECTING / "model").max_source_length == 24
    assert "a long sentence was translated in parts" in translate(PROTECTING, long)[0].warnings
    assert "the translation is far shorter than its source" in translate(STORED_RUN, long)[0].warnings


TERMS = [("book", "पुस्तक"), ("mango", "Alphonso 2")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("terms.csv", tables.delimited([("Term", "Translation"), *TERMS])),
        ("terms.tsv", tables.tabs([("hi", "en"), *(term[::-1] for term in TERMS)])),
        ("terms.xlsx", tables.workbook(Terms=[("English", "Hindi"), *TERMS, ("unfinished", None)])),
        ("terms.tmx", tables.tmx(TERMS)),
    ],
    ids=["csv", "tsv", "xlsx", "tmx"],
)
def test_a_glossary_in_any_table_is_used(name, content, nmt, tmp_path):
    (tmp_path / "in").write_text(f"{BOY.upper()}\n{GIRL}\nBook\n")
    options = "-i", tmp_path / "in", "--glossary", tables.saved(tmp_path / name, content)
    outcome = nmt("translate", PROTECTING, *options)
    first, second, third = outcome.out.splitlines()
    assert first.startswith("लड़का पुस्तक ") and " Alphonso 2 " in second and third == "पुस्तक"
    assert "warning" not in outcome.err
    assert "line 1: the translation lacks पुस्तक" in nmt("translate", STORED_RUN, *options).err


def test_a_bad_glossary_is_explained(nmt, tmp_path):
    (tmp_path / "in").write_text(BOY)
    for name in ("absent.csv", tables.saved(tmp_path / "german.csv", "en,de\nbook,Buch\n")):
        messages = nmt("translate", PROTECTING, "-i", tmp_path / "in", "--glossary", name, expect=2).err
        assert "columns are headed en and hi" in messages and "data." not in messages
