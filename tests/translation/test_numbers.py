"""A number keeps its value, and a lost span is put back. The model's answers are scripted, and Babel reads them."""

import re
from dataclasses import replace
from decimal import Decimal
from functools import cache

import pytest
from babel.numbers import NumberFormatError, format_decimal, get_group_symbol, parse_decimal
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import ROOT

from nmt.checkpoints.info import read_info
from nmt.decoding.hypothesis import Hypothesis
from nmt.text.tokenizer import Tokenizers
from nmt.translation.documents.formats import parse_document
from nmt.translation.engine import Engine
from nmt.translation.warnings import compare_numbers

LANGUAGES = st.sampled_from(["en", "hi", "ne", "de", "fr"])
DEVANAGARI = str.maketrans("0123456789", "०१२३४५६७८९")
ASCII = {digit: ascii for ascii, digit in DEVANAGARI.items()}
either_model = pytest.mark.parametrize("placeholders", [True, False], ids=["placeholders", "none"])


class Scripted(Engine):
    def search(self, sources, options, check):
        texts = (self.answer(self.tokenizers.source.decode(source)) for source in sources)
        return [[Hypothesis(self.tokenizers.target.encode_one(text), -1)] for text in texts]


@cache
def engine_for(languages, placeholders):
    folder = ROOT / f"tests/stored/format-{1 + placeholders}/model"
    info = replace(read_info(folder), source_lang=languages[0], target_lang=languages[1], max_source_length=200)
    return Scripted(info, Tokenizers.load(folder, info.source_bos))


def translate(line, languages=("en", "de"), placeholders=True, answer=str):
    """`answer` is the model's translation, or makes it from what the model reads. By default it is a copy."""
    engine = engine_for(languages, placeholders)
    engine.answer = answer if callable(answer) else lambda _: answer
    return engine.translate([line])[0]


@st.composite
def amounts(draw, language):
    """A value, and one way in which people write it."""
    value = Decimal(draw(st.integers(-(10**4), 10**4) | st.integers(0, 10**10))).scaleb(-draw(st.integers(0, 4)))
    text = format_decimal(value, locale=language, decimal_quantization=False, group_separator=draw(st.booleans()))
    if language in ("hi", "ne") and draw(st.booleans()):
        text = text.translate(DEVANAGARI)
    return value, text.replace("\u202f", draw(st.sampled_from(" \xa0\u202f")))


def values_in(text, language):
    """Of what stands between the words. Nobody reads a comma before a number, or a stop after it, as its part."""
    values = []
    for written in re.findall(r"[^a-z ,][^a-z]*(?<=\d)", text.translate(ASCII)):
        try:
            values.append(parse_decimal(re.sub(r" (?=\d{3}\b)", "", written), locale=language))
        except NumberFormatError:
            values.append(None)
    return values


@either_model
@settings(max_examples=100)
@given(st.data(), LANGUAGES, LANGUAGES)
def test_a_copied_number_keeps_its_value(placeholders, data, source, target):
    values, texts = zip(*data.draw(st.lists(amounts(source), min_size=1, max_size=3)), strict=True)
    found = translate(f"take {' plus '.join(texts)} bags", (source, target), placeholders)
    assert values_in(found.text, target) == list(values) and found.warnings == []


@settings(max_examples=200)
@given(st.data(), LANGUAGES, LANGUAGES)
def test_whatever_the_model_writes_the_value_never_changes_unflagged(data, source, target):
    value, text = data.draw(amounts(source))
    place, slip = data.draw(st.integers(0, len(text))), data.draw(st.sampled_from(["", *".,0 7-"]))
    slipped = text[:place] + slip + text[place + data.draw(st.integers(0, 2)) :]
    written = data.draw(st.sampled_from([slipped, text.translate(str.maketrans(".,", ",.")), "", f"{text} or {text}"]))
    found = translate(f"take {text} bags", (source, target), False, f"take {written} bags")
    assert found.warnings or values_in(found.text, target) == [value]


@either_model
@pytest.mark.parametrize(
    ("languages", "line", "expected"),
    [
        (("en", "de"), "take 1,500 kg", "take 1.500 kg"),
        (("en", "de"), "Add 2.50 cups, or .5 l", "Add 2,50 cups, or 0,5 l"),
        (("en", "de"), "pay USD 1,250.75 or Rs. 1.250", "pay USD 1.250,75 or Rs. 1,250"),
        (("en", "de"), "by −1.5e-3, or 1.5-2.5%", "by −1,5e-3, or 1,5-2,5%"),
        (("en", "de"), "1.500 is not 1,500", "1,500 is not 1.500"),
        (("en", "de"), "1,500", "1.500"),
        (("en", "de"), "take 10 000.5 kg", "take 10 000,5 kg"),
        (("en", "fr"), "take 1,500.5 kg", "take 1\u202f500,5 kg"),
        (("en", "pt-BR"), "take 1,500.5 kg", "take 1.500,5 kg"),
        (("en", "es-MX"), "take 1,500.5 kg", "take 1,500.5 kg"),
        (("fr", "en"), "en 2020 1 500,5 kg", "en 2020 1,500.5 kg"),
        (("de", "en"), "nimm 1.500 oder 1'500,5 kg", "nimm 1,500 oder 1,500.5 kg"),
        (("fr", "en"), "prenez 1.500 kg", "prenez 1,500 kg"),
        (("en", "de-CH"), "take 1,500.5 kg", f"take 1{get_group_symbol('de_CH')}500.5 kg"),
        (("hi", "de"), "take १,२३,४५६.५ at १०:३०", "take 123.456,5 at 10:30"),
        (("ne", "hi"), "take १,२३४ kg", "take १,२३४ kg"),
    ],
)
def test_a_number_is_written_as_the_target_language_writes_it(languages, line, expected, placeholders):
    found = translate(line, languages, placeholders)
    assert (found.text, found.warnings) == (expected, [])


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        ("html", '<table><tr><td>{}</td><td>10:30</td></tr></table><input type="number" value="1.5">'),
        ("srt", "1\n00:00:01,000 --> 00:00:02,000\n{}!\n"),
        ("po", 'msgid "1,500"\nmsgstr "{}"\n'),
    ],
)
def test_a_number_that_stands_alone_in_a_document_keeps_its_value(kind, form):
    document = parse_document(form.format("" if kind == "po" else "1,500"), kind, ("en", "de"))
    assert form.format("1.500") in document.translated([*map(translate, document.texts)]).text


def test_india_groups_digits_in_its_own_way():
    assert translate("take 1,500,000 kg", ("en", "hi")).text == "take 15,00,000 kg"
    assert translate("take १५,००,००० kg", ("ne", "en")).text == "take 1,500,000 kg"


@either_model
@pytest.mark.parametrize(
    ("languages", "line"),
    [
        (("en", "de"), "Python 3.11 is out"),
        (("en", "de"), "use versions 3.10, 3.11 or 3.12"),
        (("en", "de"), "get v2.0, GPT-3.5, iOS 17.2, 2.0.x or 3.1.4"),
        (("en", "de"), "see section 4.2 and § 1.250"),
        (("en", "de"), "2.1 Results"),
        (("en", "de"), "meet at 10.30 or 9.15 pm or 10:30 on 12.05.2020, or 05.12"),
        (("en", "de"), "rooms 1,2,3 in 2020, and 5 100-metre races"),
        (("de", "en"), "nimm Python 3.11 auf 192.168.100.200"),
        (("fr", "en"), "appelez le +33 612 345 678 ou le 0 800 123 456"),
        (("de", "xx"), "nimm 1.500,5 kg"),
    ],
)
def test_versions_dates_times_and_the_like_are_left_alone(languages, line, placeholders):
    found = translate(line, languages, placeholders)
    assert (found.text, found.warnings) == (line, [])


@pytest.mark.parametrize(
    ("target", "line", "answer", "expected"),
    [
        ("hi", "about 5 million people", "{} लाख लोग", "50 लाख लोग"),
        ("hi", "about 2.5 billion people", "{} करोड़ लोग", "250 करोड़ लोग"),
        ("hi", "about 5 million people", "{} मिलियन लोग", "5 मिलियन लोग"),
        ("hi", "about 5 to 6 million people", "{} से {} लाख लोग", "50 से 60 लाख लोग"),
        ("ne", "about 3 million people", "{} करोडभन्दा बढी", "0.3 करोडभन्दा बढी"),
        ("de", "about 2.5 billion people", "{} Millionen Leute", "2.500 Millionen Leute"),
        ("de", "about 2.5 billion people", "{} Mrd. Leute", "2,5 Mrd. Leute"),
    ],
)
def test_a_number_is_fitted_to_the_word_for_its_scale(target, line, answer, expected):
    found = translate(line, ("en", target), answer=answer.format("\ufdd0", "\ufdd1"))
    assert (found.text, found.warnings) == (expected, [])


def test_a_lost_scale_is_flagged():
    found = translate("about 5 million people", answer="\ufdd0 Leute")
    assert found.warnings == ["the translation lacks the number 5 million", "the translation adds the number 5"]


@pytest.mark.parametrize(
    ("line", "answer", "expected", "guess"),
    [
        ("He has 4817 books.", "Er hat 4,7 Bücher.", "Er hat 4817 Bücher.", "4817"),
        ("He has 42 books.", "Er hat Bücher.", "Er hat 42 Bücher.", "42"),
        ("Two boys have 42 books.", "2 Jungen haben Bücher.", "2 Jungen haben 42 Bücher.", "42"),
        ("He has 12 of 4817 books.", "Er hat von 481 Büchern.", "Er hat 12 von 4817 Büchern.", "“12” and “4817”"),
        ("It is 2.5 kg.", "Es sind 2. 5 kg.", "Es sind 2,5 kg.", None),
        ("It is 2.5 kg, or 1,500.", "Es sind 1.500, oder 2.5 kg.", "Es sind 1.500, oder 2,5 kg.", None),
        ("It runs on 3.1.4 now.", "Es läuft auf 3.14 jetzt.", "Es läuft auf 3.1.4 jetzt.", "3.1.4"),
        ("See https://a.org/1 now.", "Siehe https://a.org/7 jetzt.", "Siehe https://a.org/1 jetzt.", "https://a.org/1"),
        ("See https://a.org/1 now.", "Siehe https: // a. org / 1 jetzt.", "Siehe https://a.org/1 jetzt.", None),
        ("SEE https://a.org/b NOW.", "Siehe https://a.org/b jetzt.", "SIEHE https://a.org/b JETZT.", None),
        ("Write to a@b.in now.", "Schreib an jetzt.", "Schreib an a@b.in jetzt.", "a@b.in"),
        ("It is -0.2 now.", "Es ist - 0.2 jetzt.", "Es ist -0,2 jetzt.", "-0.2"),
        ("He has 42.", "Er hat.", "Er hat 42.", "42"),
        ("It is 1,000 kg.", "Es sind 1.00 kg.", "Es sind 1.000 kg.", "1,000"),
        ("The %s has gone.", "Der ist weg.", "Der %s ist weg.", "%s"),
        ("A <b>big</b> dog.", "Ein b>großer</b> Hund.", "Ein <b>großer</b> Hund.", None),
    ],
)
def test_a_model_without_placeholders_gets_what_it_lost_put_back(line, answer, expected, guess):
    found = translate(line, placeholders=False, answer=answer)
    guesses = re.findall("check the position of (.*): the model lost", "\n".join(found.warnings))
    assert found.text == expected and guesses == [guess] * bool(guess)


@pytest.mark.parametrize(
    ("target", "line", "answer"),
    [
        ("de", "He has 2 books.", "Er hat zwei Bücher."),
        ("hi", "He has 20 books.", "उसके पास बीस किताबें हैं।"),
        ("es", "He has 2 books.", "Tiene dos libros."),
        ("hi", "In the 20th century.", "बीसवीं सदी में।"),
        ("hi", "He has 250,000 books.", "उसके पास 250,000 किताबें हैं।"),
        ("hi", "It is the 3rd book.", "यह तीसरी किताब है।"),
        ("hi", "He has 5 million books.", "उसके पास ५० लाख किताबें हैं।"),
        ("hi", "He has 120,000 books.", "उसके पास 1 लाख 20 हज़ार किताबें हैं।"),
        ("de", "He comes at 3 pm.", "Er kommt um 15 Uhr."),
        ("fr", "He comes at 10:30.", "Il vient à 10 h 30."),
        ("de", "He came on 05/13/2020.", "Er kam am 13.05.2020."),
        ("de", "He ran 5 miles.", "Er lief 8 km."),
        ("de", "He read pages 10-20.", "Er las die Seiten 10 –20."),
        ("de", "the man &apos;s dog", "der hund des mannes"),
    ],
)
def test_what_may_be_right_in_another_form_is_not_changed(target, line, answer):
    assert translate(line, ("en", target), False, answer).text == answer


def test_three_lost_numbers_do_not_read_as_one():
    found = translate("He has 1, 200 and 300 books.", answer="Er hat Bücher.")
    assert found.warnings[0].startswith("check the position of “1”, “200” and “300”:")
    found = translate("He has books.", answer="Er hat 1, 200 und 300 Bücher.")
    assert found.warnings == ["the translation adds the numbers “1”, “200” and “300”"]


@pytest.mark.parametrize(
    ("target", "source", "translation", "lacking", "added"),
    [
        ("hi", "2.5 mg", "२५", ["2.5"], ["२५"]),
        ("hi", "1.25", "12.5", ["1.25"], ["12.5"]),
        ("hi", "1.250", "1250", ["1.250"], ["1250"]),
        ("hi", "at −20", "20", ["−20"], ["20"]),
        ("hi", "2 and 2", "2 और 8", ["2"], ["8"]),
        ("hi", "½ cup", "2", ["½"], ["2"]),
        ("hi", "by .5", "5", [".5"], ["5"]),
        ("hi", "none", "7", [], ["7"]),
        ("hi", "1,00,000 at 10:30", "१०:३० 100,000", [], []),
        ("hi", "-20, ½, 1½ and 2.50", "−२० 1/2 1.5 2.5", [], []),
        ("hi", "1/0 and 10-20", "1/0 10 से 20", [], []),
        ("hi", "500 in 12", "12 500", [], []),
        ("fr", "500 in 12", "12 500", ["500", "12"], ["12 500"]),
        ("de", "2.5 and 1,250.75", "1.250,75 und 2,5", [], []),
        ("de", "1,500 kg", "1,500 kg", ["1,500"], ["1,500"]),
    ],
)
def test_numbers_are_compared_by_value_and_by_count(target, source, translation, lacking, added):
    assert compare_numbers(source, translation, ("en", target)) == (lacking, added)


@either_model
@given(*[st.lists(st.sampled_from([*"015.,:-½/e१ ", " 000", " million", " लाख", "a ", "%s", "<b>", "a.org"]))] * 2)
def test_no_text_and_no_answer_gives_an_error_or_leaves_a_mark(placeholders, line, answer):
    found = translate("go " + "".join(line), ("en", "hi"), placeholders, "go " + "".join(answer))
    assert max(map(ord, found.text)) < 0xF000
