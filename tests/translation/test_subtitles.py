"""SubRip and WebVTT. The captions are model-written."""

import re

import pysubs2
import pytest
from documents import seen_by_model, translated
from hypothesis import given
from hypothesis import strategies as st

from nmt.runtime.errors import UserError


def vtt(*cues, pause=0):
    times = (f"00:00:{2 * index:02}.{pause}00 --> 00:00:{2 * index + 2:02}.000" for index in range(len(cues)))
    return "WEBVTT\n" + "".join(f"\n{time}\n{cue}\n" for time, cue in zip(times, cues, strict=True))


def srt(*cues):
    return "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n},950\n{cue}\n\n" for n, cue in enumerate(cues, 1))


def shown(text):
    """The lines of each cue, as another library reads them."""
    cues = pysubs2.SSAFile.from_string(re.sub(r"<[\d:.]+>", "", text))
    return [[line.strip() for line in cue.plaintext.split("\n") if line.strip()] for cue in cues]


def backwards(text):
    return " ".join(reversed(text.upper().split()))


def test_a_sentence_across_cues_is_translated_whole_and_dealt_out():
    text = srt(
        "<i>A crow</i>", "<i>sits on</i>\nthe roof.", "- Who <b>saw</b> it\n- I did", "[wind]", ">> no\nRAVI: Yes"
    )
    assert seen_by_model("srt", text) == [
        "A crow sits on the roof.",
        "Who ◊saw◊ it",
        "I did",
        "[wind]",
        "no",
        "RAVI: Yes",
    ]
    assert translated("srt", text).text.startswith(srt("<i>A CROW</i>", "<i>SITS ON</i>\nTHE ROOF."))


def test_rolling_captions_are_translated_once_and_repeat_their_translation():
    text = vtt(
        " \na<00:00:00.400><c> crow</c><00:00:00.800><c> sits</c>",
        "a crow sits\n ",
        "a crow sits\non<00:00:04.400><c> my</c><00:00:04.800><c> roof</c>",
        "on my roof\n ",
    )
    result = translated("vtt", text, backwards).text
    assert seen_by_model("vtt", text) == ["a crow sits on my roof"]
    assert shown(result) == [["ROOF MY ON"], ["ROOF MY ON"], ["ROOF MY ON", "SITS CROW A"], ["SITS CROW A"]]
    assert re.findall("<.*?>", result) == re.findall("<.*?>", text)


def test_captions_that_grow_word_by_word_grow_in_translation():
    text = srt("a crow", "a crow sits here", "a crow sits here\nall day")
    assert seen_by_model("srt", text) == ["a crow sits here all day"]
    assert shown(translated("srt", text).text) == [["A CROW"], ["A CROW SITS HERE"], ["A CROW SITS HERE", "ALL DAY"]]


def test_words_that_are_said_again_after_a_pause_are_not_a_repeat():
    assert seen_by_model("vtt", vtt("go", "go", "go home", pause=5)) == ["go go go home"]


@pytest.mark.parametrize(("kind", "make"), [("srt", srt), ("vtt", vtt)])
@pytest.mark.parametrize("cue", ["One.\n\nTwo.", "\nOne.\nTwo.", "One.\n\n\nTwo."])
def test_text_after_a_stray_empty_line_is_shown(kind, make, cue):
    result = translated(kind, make(cue, "Three."))
    assert result.text == make("ONE.\nTWO.", "THREE.") and result.warnings[0].startswith("cue 1 at 00:00:0")


def test_all_but_the_text_stays_as_it_was_written():
    text = (
        "WEBVTT\nX-TIMESTAMP-MAP=LOCAL:00:00:00.000,MPEGTS:0\nLanguage: {}\n\nREGION\nid:low\n\nSTYLE \n::cue {{}}\n\n"
        "first one\n00:01.000  -->  00:02.000 region:low\n{}\n \nsecond\n00:03.000 --> 00:04.000\n42\n\n\n"
        "NOTE Keep\nthis.\n\n00:05.000 --> 00:06.000\n\n00:07.000 --> 00:08.000\n{}\n\nNOTE the end"
    )
    result = translated("vtt", text.format("en", "One.", "Two."))
    assert result.text == text.format("hi", "ONE.", "TWO.") and not result.warnings


@pytest.mark.parametrize(
    "saved", [("\n\n", "\n"), ("\n", "\r"), ("\n", "\r\r\n"), ("\n\n", "\n \n"), (",", "."), ("\n", "\n\n")]
)
def test_subrip_as_people_save_it(saved):
    assert seen_by_model("srt", srt("One.", "Two", "2001", "years.").replace(*saved)) == ["One.", "Two 2001 years."]


def test_text_that_belongs_to_no_cue_is_named():
    result = translated("vtt", vtt("One.").replace("\n\n", "\n\nLost words.\n\n"))
    assert "Lost words." in result.text and result.warnings == [
        "line 3: this text belongs to no cue, and stays as it is"
    ]


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ("00:00:02,000 --> 00:0x", "line 6: the times"),
        ("00:00:02,000 00:00:02,950", "line 6: the times"),
        ("00:00:02,000 → 00:00:02,950", "line 6: the times"),
        ("Or words.", "line 5: cue 2 has no times"),
    ],
)
def test_a_damaged_cue_is_refused_by_its_line(times, words):
    with pytest.raises(UserError, match=words):
        translated("srt", srt("One.", "Two.").replace("00:00:02,000 --> 00:00:02,950", times))


@given(st.lists(st.lists(st.integers(1, 5), min_size=1, max_size=3), min_size=1, max_size=6), st.integers(1, 40))
def test_every_word_of_a_translation_is_shown_in_order_and_no_cue_is_empty(lengths, count):
    numbers = iter(range(1000))
    cues = ["\n".join(" ".join(f"s{next(numbers)}" for _ in range(length)) for length in cue) for cue in lengths]
    words = [f"t{number}" for number in range(count)]
    result = shown(translated("srt", srt(*cues), lambda text: " ".join(words)).text)
    assert len(result) == len(cues) and all(result)
    assert list(dict.fromkeys(word for cue in result for line in cue for word in line.split())) == words
    assert count < sum(map(len, lengths)) or [*map(len, result)] == [*map(len, lengths)]
