"""The examples on an export's card, run as they are written."""

import contextlib
import io
import re
from dataclasses import replace
from functools import cache

import pytest
from models import random_saved, save
from runs import ROOT

import nmt
from nmt.checkpoints.folder import SavedModel
from nmt.config import TokenizerSettings
from nmt.corpus.demo import demo_corpus
from nmt.text.tokenizer import Tokenizer, Tokenizers

PLAIN, PROTECTING = (ROOT / f"tests/stored/format-{version}/model" for version in (1, 2))
EXPORTS = ["transformers", "ctranslate2", "ctranslate2 int8"]
SPANS = ["4817", "-2.50", "3.1.4", "https://a.org/b?c=1", "www.a.in/2", "a.b@c.in"]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @cache
    def export(model, kind, **languages):
        folder = tmp_path_factory.mktemp("export")
        if languages:
            saved = SavedModel.read(model)
            model = save(replace(saved, info=replace(saved.info, **languages)), folder / "own")
        return nmt.export(model, folder / "out", format=kind.split()[0], int8="int8" in kind)

    return export


@pytest.fixture
def run(monkeypatch):
    def run(folder, example, line):
        code = re.findall("```python\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[example]
        assert ("import nmt" in code) == (example == 0)
        monkeypatch.chdir(folder)
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{line}\n"))
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, {})
        return printed.getvalue().removesuffix("\n")

    return run


@pytest.mark.parametrize("example", [0, 1], ids=["with nmt", "alone"])
@pytest.mark.parametrize("kind", EXPORTS)
def test_numbers_and_links_come_through_as_placeholders(kind, example, exported, run):
    folder = exported(PROTECTING, kind)
    assert run(folder, example, "The  boy reads\tthe book. ") == "लड़का किताब पढ़ता है।"
    for span in SPANS:
        assert re.fullmatch(rf"लड़का {re.escape(span)} \D+", run(folder, example, f"The boy reads the {span}."))
    crowded = run(folder, example, f"The boy {' reads the '.join(SPANS)}.")
    assert all(span in crowded for span in SPANS) and not re.search("[\ufdd0-\ufdef]", crowded)


@pytest.mark.parametrize("kind", EXPORTS[:2])
def test_without_placeholders_a_lost_number_is_put_back_or_refused(kind, exported, run):
    folder, line = exported(PLAIN, kind), "The boy reads 4817 books."
    assert run(folder, 1, "The boy reads the book.") == "लड़का किताब पढ़ता है।"
    translation, warning = run(folder, 0, line).split("\n")
    assert " 4817 " in translation and "4817: the model lost" in warning
    with pytest.raises(SystemExit, match=r"lost or changed .'4817'"):
        run(folder, 1, line)


@pytest.mark.parametrize(
    ("source", "target", "number", "with_nmt", "alone"),
    [
        ("en", "de", "1,500.25", "1.500,25", "1500,25"),
        ("en", "de", "1.250", "1,250", "1,250"),
        ("fr", "en", "1 500,5", "1,500.5", "1 500.5"),
        ("de", "en", "1.500", "1,500", "1500"),
    ],
)
def test_a_number_keeps_its_value_between_languages(source, target, number, with_nmt, alone, exported, run):
    folder = exported(PROTECTING, "ctranslate2", source_lang=source, target_lang=target)
    for example, expected in enumerate([with_nmt, alone]):
        assert run(folder, example, f"The boy reads the {number}.").startswith(f"लड़का {expected} ")


@pytest.mark.parametrize("source_bos", [False, True], ids=["two vocabularies", "a start token"])
def test_each_tokenizer_class_carries_placeholders_and_a_needed_tag_is_given(source_bos, tmp_path, run):
    text = [side for pair in demo_corpus()["dev"] for side in pair]
    source, target = (
        Tokenizer.train(text, 400, TokenizerSettings(), words, placeholders=True) for words in (["<a>"], [])
    )
    saved = random_saved(source_bos=source_bos, tie="none")
    tokenizers = Tokenizers(target if source_bos else source, target, source_bos)
    saved = replace(saved, tokenizers=tokenizers, info=replace(saved.info, tags={} if source_bos else {"a": "hi"}))
    folder = nmt.export(save(saved, tmp_path / "own"), tmp_path / "out", format="transformers")
    theirs = nmt.Translator.load(folder).engine.tokenizers
    assert theirs.source.placeholders == tokenizers.source.placeholders
    assert theirs.target.placeholders == target.placeholders
    assert all("4817" in run(folder, example, "The boy reads 4817 books.") for example in (0, 1))
