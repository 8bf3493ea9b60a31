"""Protected spans, numbers, case and terms, without a model."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import tokenizer

from nmt.text.casing import truecase
from nmt.text.glossary import Glossary
from nmt.text.marks import MARK, with_each_once
from nmt.text.normalize import normalize
from nmt.text.spans import protect

FAMILY = "👨\u200d👩\u200d👧"


@pytest.mark.parametrize(
    ("line", "spans"),
    [
        ("See https://a.org/x_(y)?q=1&r=2.", ["https://a.org/x_(y)?q=1&r=2"]),
        ("(At www.a.in/b, or example.gov.in)", ["www.a.in/b", "example.gov.in"]),
        ("Write to a.b+c@d-e.co.uk.", ["a.b+c@d-e.co.uk"]),
        (
            "%s, %(n)d, %1$s, %.2f, {name}, {{ user }}, {} and %1",
            ["%s", "%(n)d", "%1$s", "%.2f", "{name}", "{{ user }}", "{}", "%1"],
        ),
        ('Go <a href="x>y">here</a><br/> &amp; run `ls -l`', ['<a href="x>y">', "</a>", "<br/>", "&amp;", "`ls -l`"]),
        (f"Hi {FAMILY} 🇮🇳 👍🏽 1\ufe0f\u20e3", [FAMILY, "🇮🇳", "👍🏽", "1\ufe0f\u20e3"]),
        ("At 10:30, −2.5 or १,००,०००; COVID-19; 10-20; 1½", ["10:30", "−2.5", "१,००,०००", "19", "10", "20", "1½"]),
        ("%'d, %jd, %<PRIu64>, %<count>d, %L1", ["%'d", "%jd", "%<PRIu64>", "%<count>d", "%L1"]),
        ("Use --read=FILE, (--dry-run) or --tag[=X]. Well--no -- no", ["--read=FILE", "--dry-run", "--tag[=X]"]),
        ("50% sure, a < b and c > d, e.g. this.Then", ["50"]),
    ],
)
def test_spans_are_found_whole(line, spans):
    found = protect(line)
    assert [found.spans[mark].source for mark in MARK.findall(found.text)] == spans


@given(
    st.lists(
        st.sampled_from(["a", "क", " ", "<b>", "</b>", "%s", "1", ".", "(", "🎉", "\ufdd0", "\U000f0000", "\U00100001"])
    )
)
def test_restoring_an_unchanged_line_gives_it_back(parts):
    line = normalize("".join(parts))
    assert protect(line).restore(protect(line).text) == line


def test_markup_closes_up_to_its_words_and_never_crosses():
    found = protect("a <b>bold</b> and <i>thin</i>.")
    b, end_b, i, end_i = found.spans
    assert found.restore(f"{i} x {end_i} y {b} z {end_b} .") == "<i>x</i> y <b>z</b> ."
    assert found.restore(f"{end_b} x {i} y {b} z {end_i}") == "<b>x</b> y <i>z</i>"


@given(st.lists(st.sampled_from(["word", *"\U000f0000\U000f0001\U000f0002"])))
def test_a_repair_leaves_each_mark_once_and_every_word(output):
    text, repaired = with_each_once(" ".join(output), "one \U000f0000 two three \U000f0001")
    assert sorted(MARK.findall(text)) == [*"\U000f0000\U000f0001"] and text.count("word") == output.count("word")
    assert set(repaired) == {mark for mark in "\U000f0000\U000f0001" if output.count(mark) != 1}


@pytest.mark.parametrize(
    ("given_text", "expected"),
    [
        ("THE BOY READS THE BOOK.", "The boy reads the book."),
        ("The Boy Reads the Book.", "The boy reads the book."),
        ("Look: THE BOY READS now.", "Look: the boy reads now."),
        ("The UN thanks New Delhi.", "The UN thanks New Delhi."),
        ("UN", "UN"),
        ("लड़का 12", "लड़का 12"),
    ],
)
def test_capitals_and_title_case_become_ordinary_case(given_text, expected):
    assert truecase(given_text, tokenizer(450)) == expected


def test_terms_match_whole_words_the_longest_first_whatever_their_case():
    glossary = Glossary(
        [("bank", "1"), ("river bank", "2"), ("bank of India", "3"), ("COVID-19", "4"), ("क", "5"), ("東京", "6")]
    )
    text = "Banks, a BANK, the River Bank of India, covid-19, की क, 在東京。"
    found = [(text[start:end], translation) for start, end, translation in glossary.find(text)]
    assert found == [("BANK", "1"), ("Bank of India", "3"), ("covid-19", "4"), ("क", "5"), ("東京", "6")]
    assert [span.kind for span in protect("https://bank.org COVID-19", glossary).spans.values()] == ["code", "term"]


def test_a_term_with_two_senses_is_left_to_the_model():
    glossary = Glossary([("bank", "1"), ("Bank", "2"), ("bank", "1"), ("river", "3"), ("River", "3")])
    assert glossary.ambiguous == ["Bank"] and [match.translation for match in glossary.find("river bank")] == ["3"]
