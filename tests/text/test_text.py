import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import tokenizer

from nmt.runtime.errors import UserError
from nmt.runtime.lines import stream_lines
from nmt.text.languages import named_in, script_of
from nmt.text.normalize import normalize
from nmt.text.sentences import split_sentences, with_dandas

# SentencePiece reads its own word mark as a space, and no reader lets a NUL through.
TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="▁\0"))


@given(TEXT)
def test_normalizing_gives_one_nfc_line_and_is_idempotent(text):
    once = normalize(text)
    assert normalize(once) == once and len(once.splitlines()) <= 1 and unicodedata.is_normalized("NFC", once)


def test_both_spellings_of_a_nukta_letter_become_one():
    assert normalize("\u095b") == normalize("\u091c\u093c")


@given(TEXT)
def test_any_text_survives_the_tokenizer(text):
    assert tokenizer(400).decode(tokenizer(400).encode([normalize(text)])[0]) == normalize(text)


@pytest.mark.parametrize("text", ["गर्\u200dयो", "क्\u200cष", "₹ ॐ 😀 ळ ø", "½… ।॥ १२"])
def test_joiners_and_unseen_characters_survive(text):
    assert tokenizer(400).decode(tokenizer(400).encode([normalize(text)])[0]) == text


@pytest.mark.parametrize("inside", ["\r", "\u2028", "\x85", "\f"])
def test_only_a_line_feed_ends_a_line(inside):
    assert list(stream_lines(io.BytesIO(f"\ufeffa{inside}b\r\n\nc".encode()), "f")) == [f"a{inside}b", "", "c"]


@pytest.mark.parametrize("line", [1, 2, 5000])
def test_a_bad_byte_is_placed_on_its_line(line):
    with pytest.raises(UserError, match=f"f, line {line}: not UTF-8"):
        list(stream_lines(io.BytesIO("नमस्ते\n".encode() * (line - 1) + b"caf\xe9\nmore\n"), "f"))


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Dr. Rao paid $3.50 on Jan. 5.", "Did he?", "Yes!"]),
        ("hi", ["कल डॉ. शर्मा आए।", "क्या तुम आओगे?"]),
        ("ne", ["वि.सं. २०८० मा वडा नं. ५ मा घर बन्यो।", "ठीक छ।"]),
        ("hi", ["वह 5 कि.मी. पैदल चला.", "एम. एस. धोनी आए.", "ठीक है."]),
        (
            "en",
            ['"The boy reads.', 'The girl eats."', "(It's late.", "Go [now.", "Yes].)", 'He asked "why?" and left.'],
        ),
        ("xx", ["One here.", "Two here."]),
    ],
)
def test_sentences_are_split_but_not_at_abbreviations(language, sentences):
    assert split_sentences(" ".join(sentences), language) == sentences


@given(st.text("aB1 .?!।\"'()क“”") | TEXT)
def test_splitting_loses_nothing(text):
    assert "".join(split_sentences(normalize(text), "en")).replace(" ", "") == normalize(text).replace(" ", "")


@pytest.mark.parametrize("label", ["hi", "HIN", "hi-IN", "hin_Deva", "hindiSentence", "Text (Hindi)", "हिंदी", "हिन्दी"])
def test_a_language_is_known_by_its_codes_and_names(label):
    assert named_in(label, ("en", "hi")) == {"hi"}


def test_a_pipe_after_an_indic_word_is_a_danda():
    assert with_dandas("वह आया | वह गया|| a | b") == "वह आया। वह गया॥ a | b"


def test_invisible_characters_go_but_not_for_a_run_that_began_with_them():
    text = "\u200ebo\xadok\u200b क्\u200dष\u202c"
    assert normalize(text) == "book क्\u200dष" and normalize(text, remove_invisible=False) == text


def test_a_code_inside_a_word_names_nothing():
    assert named_in("this sentence length", ("en", "hi")) == set()


def test_a_script_follows_the_code():
    assert [script_of(code).share("नमस्ते") for code in ("ne", "hi-Latn", "en")] == [1, 0, 0]
    assert script_of("ja").share("日本のテスト") == 1 and script_of("madeup") is None
