import json
import os
import pty
import select
import subprocess
import sys

import pytest
import torch
from models import random_saved, save

from nmt import Translator, UserError
from nmt.corpus.demo import demo_corpus
from nmt.decoding.beam_search import BeamSearch
from nmt.translation.engine import Engine
from nmt.translation.warnings import translation_errors

SENTENCES = [source for source, _ in demo_corpus()["test"][:5]]
TRANSLATE = [sys.executable, "-m", "nmt", "translate"]


@pytest.fixture
def translate(nmt, trained, tmp_path):
    def run(text, *options, model=trained, expect=0):
        (tmp_path / "in").write_bytes(text if isinstance(text, bytes) else text.encode())
        return nmt("translate", model, "-i", tmp_path / "in", *options, expect=expect)

    return run


def test_line_n_out_answers_line_n_in(translate, trained):
    first, last = Translator.load(trained).translate(SENTENCES[:2])
    assert first and translate(f"\ufeff{SENTENCES[0]}\r\n\n \n{SENTENCES[1]}").out == f"{first}\n\n\n{last}\n"
    assert translate("a\u2028b\x85c\fd\re\n\u200b\n...\n😀\n").out.count("\n") == 4
    assert translate("") == ("", "")


def test_five_sentences_on_one_line_are_all_translated(trained):
    translator = Translator.load(trained)
    assert translator.translate([" ".join(SENTENCES)]) == [" ".join(translator.translate(SENTENCES))]


@pytest.mark.slow
def test_a_line_of_5000_tokens_is_translated_in_parts_with_nothing_lost(translate, monkeypatch):
    search, seen = BeamSearch.__call__, []
    monkeypatch.setattr(
        BeamSearch, "__call__", lambda own, sources, *rest: seen.extend(sources) or search(own, sources, *rest)
    )
    outcome = translate("the boy " * 2500 + "\n")
    assert outcome.out.count("\n") == 1 and "line 1: a long sentence was translated in parts" in outcome.err
    assert sum(len(source) - 1 for source in seen) == 5000 and max(map(len, seen)) <= 101


def test_a_looping_model_is_bounded_and_flagged(translate, tmp_path):
    saved = random_saved(tie="none")
    saved.weights["decoder_norm.bias"] += 1
    saved.weights["projection"][saved.tokenizers.target.encode(["है"])[0][0]] += 5
    outcome = translate("The boy.\n", "--jsonl", model=save(saved, tmp_path / "m"))
    row = json.loads(outcome.out)
    assert row["translation"].split() == ["है"] * 12 and row["score"] < 0
    assert (
        "the translation repeats itself" in row["warnings"] and "line 1: the translation repeats itself" in outcome.err
    )


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("Walk slowly.", "धीरे धीरे चलो।", []),
        ("It costs 1,00,000 or 25.", "यह २५ या 100000 का है।", []),
        ("No no no no.", "नहीं नहीं नहीं नहीं।", []),
        (
            "Room 12 and 7.",
            "कमरा ७ और 112।",
            ["the translation lacks the number 12", "the translation adds the number 112"],
        ),
        ("Go.", "वह घर गया " * 5, ["the translation repeats itself"]),
    ],
)
def test_faults_are_flagged_and_real_doubling_is_not(source, translation, expected):
    assert translation_errors(source, translation) == expected


def test_a_missing_number_is_flagged_with_its_line(translate):
    outcome = translate(f"{SENTENCES[0]}\nThe boy reads 42 books.\n", "--jsonl")
    rows = [json.loads(line) for line in outcome.out.splitlines()]
    assert [(row["line"], bool(row["warnings"])) for row in rows] == [(1, False), (2, True)]
    assert "line 2: check the position of 42" in outcome.err


def test_after_a_hundred_flagged_lines_the_rest_are_counted(translate):
    outcome = translate(f"{SENTENCES[0]}\n" + "The boy reads 42 books.\n" * 103, "--jsonl")
    assert [bool(json.loads(line)["warnings"]) for line in outcome.out.splitlines()] == [False] + [True] * 103
    assert "line 101:" in outcome.err and "line 102:" not in outcome.err
    assert "103 of 104 lines were flagged" in outcome.err


def test_an_output_appears_only_when_complete_and_is_never_the_input(translate, tmp_path, monkeypatch):
    monkeypatch.setattr(Engine, "lines_at_once", 500)
    (tmp_path / "out").write_text("earlier")
    outcome = translate(b"The boy.\n" * 1500 + b"\xff\n", "-o", tmp_path / "out", "--overwrite", expect=2)
    assert "line 1501" in outcome.err and (tmp_path / "out").read_text() == "earlier"
    assert sorted(os.listdir(tmp_path)) == ["in", "out"]
    (tmp_path / "link").symlink_to(tmp_path / "in")
    translate("The boy.\n", "-o", tmp_path / "link", expect=2)
    assert (tmp_path / "in").read_text() == "The boy.\n"
    translate("The boy.\n", "-o", tmp_path / "out", "--overwrite")
    assert (tmp_path / "out").read_text() == translate("The boy.\n").out


@pytest.mark.slow
def test_a_terminal_is_answered_a_line_at_a_time(trained):
    keyboard, terminal = pty.openpty()
    with subprocess.Popen([*TRANSLATE, trained], stdin=terminal, stdout=subprocess.PIPE) as process:
        try:
            for sentence, expected in zip(SENTENCES, Translator.load(trained).translate(SENTENCES), strict=True):
                os.write(keyboard, f"{sentence}\n".encode())
                assert select.select([process.stdout], [], [], 120)[0]
                assert process.stdout.readline().decode() == f"{expected}\n"
        finally:
            os.write(keyboard, b"\x04")
    assert process.returncode == 0


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly(trained):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*TRANSLATE, trained], input=SENTENCES[0].encode(), stdout=writer, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (0, b"")


def test_batches_shrink_when_memory_runs_out(trained, monkeypatch):
    expected, search = Translator.load(trained).translate(SENTENCES), BeamSearch.__call__

    def cramped(own, sources, *rest):
        if len(sources) > 2:
            raise torch.OutOfMemoryError
        return search(own, sources, *rest)

    monkeypatch.setattr(BeamSearch, "__call__", cramped)
    assert Translator.load(trained).translate(SENTENCES) == expected


def test_batches_spread_over_threads_keep_their_order(translate):
    text = "".join(f"{source}\n" for source, _ in demo_corpus()["test"][:100])
    alone = translate(text).out
    torch.set_num_threads(3)
    try:
        assert translate(text, "--batch-tokens", 50).out == alone and torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)


def test_one_string_is_not_taken_for_a_list_of_letters(trained):
    with pytest.raises(UserError, match="list of lines"):
        Translator.load(trained).translate("The boy.")


def test_long_lines_are_read_fewer_at_a_time(translate, monkeypatch):
    sizes = []
    monkeypatch.setattr(Engine, "translate", lambda engine, lines, *_: sizes.append(len(lines)) or [])
    translate(("x" * 10_000 + "\n") * 120)
    assert sizes == [50, 50, 20]
