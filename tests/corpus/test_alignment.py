"""Aligning documents, and filtering by meaning. Quick tests use an embedder that knows the right pairs."""

import json
import re
import shutil
import textwrap
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import assert_identical, write_parallel
from tables import read

from nmt.corpus.alignment.documents import page_numbers, paragraphs_in
from nmt.corpus.alignment.path import best_path
from nmt.corpus.alignment.sentences import align
from nmt.corpus.demo import demo_corpus
from nmt.corpus.embeddings import Embedder
from nmt.corpus.report import read_report

PAIRS = list({target: (source, target) for source, target in dict(demo_corpus()["train"][:900]).items()}.values())
MEANINGS = {text: number for number, pair in enumerate(PAIRS) for text in pair}
VECTORS = np.random.RandomState(0).randn(len(PAIRS), 200).astype(np.float32)
LANGUAGES = "--source-lang", "en", "--target-lang", "hi"
SMALL_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def by_meaning(texts):
    vectors = np.stack([sum(VECTORS[MEANINGS[part]] for part in text.split(" + ")) for text in texts])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.fixture
def embedded(monkeypatch):
    texts = []
    monkeypatch.setattr(Embedder, "digest", lambda _: "first")
    monkeypatch.setattr(Embedder, "__call__", lambda _, some: texts.extend(some) or by_meaning(some))
    return texts


def side(index, pairs):
    return [pair[index] for pair in pairs]


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 10**6))
def test_the_path_is_as_good_as_any(rows, columns, seed):
    shapes = [(1, 1), (2, 1), (1, 2), (2, 2)]
    gains = np.random.RandomState(seed).randn(rows + 1, len(shapes), columns + 1)

    @cache
    def best(i, j):
        ways = [best(i - a, j - b) + gains[i, k, j] for k, (a, b) in enumerate(shapes) if a <= i and b <= j]
        return max([*ways, best(i - 1, j), best(i, j - 1)]) if i and j else 0

    links = best_path([range(columns + 1)] * (rows + 1), shapes, lambda row, some: gains[row][:, some])
    assert sum(gains[a.stop, shapes.index((len(a), len(b))), b.stop] for a, b in links) == pytest.approx(
        best(rows, columns)
    )


def test_long_omissions_on_both_sides_and_merges_are_found():
    source = side(0, PAIRS[:300] + PAIRS[420:800])
    target = [*side(1, PAIRS[150:600]), " + ".join(side(1, PAIRS[600:603])), *side(1, PAIRS[603:700])]
    found = [
        ([MEANINGS[source[n]] for n in one.link.source], [target[n] for n in one.link.target])
        for one in align(source, target, by_meaning)
    ]
    expected = [([n], [PAIRS[n][1]]) for n in (*range(150, 300), *range(420, 600), *range(603, 700))]
    assert sorted(found) == sorted([*expected, ([600, 601, 602], [target[450]])])


def test_folders_of_mixed_formats_become_a_corpus_and_strangers_give_no_pairs(embedded, nmt, tmp_path):
    cues = (
        f"{n}\n00:00:{n:02},000 --> 00:00:{n:02},900\n<i>{text}</i>\n\n"
        for n, text in enumerate(side(1, PAIRS[20:30]), 1)
    )
    for name, text in {
        "a.en.txt": textwrap.fill(" ".join(side(0, PAIRS[:20])), 72),
        "a_Hindi.html": "".join(f"<p title=x><b>{text}</b></p>" for text in side(1, PAIRS[:15])).replace("।", "|"),
        "b.en": "\n".join(side(0, PAIRS[20:30])),
        "b.hin.srt": "".join(cues),
        "c.en.txt": "\n".join(side(0, PAIRS[30:40])),
        "c.hi.txt": "\n".join(side(1, PAIRS[40:50])),
        "d.en.txt": "Alone.",
    }.items():
        (tmp_path / name).write_text(text)
    said = nmt("align", tmp_path, tmp_path, *LANGUAGES, "-o", tmp_path / "out/pairs.jsonl").err
    assert read(tmp_path / "out/pairs.jsonl") == PAIRS[:15] + PAIRS[20:30]
    assert re.search(r"from 75% of \S+a.en.txt and 100%", said) and "d.en.txt has no matching document" in said
    assert "c.hi.txt do not seem to translate each other" in said
    last = json.loads((tmp_path / "out/pairs.jsonl").read_text().splitlines()[-1])
    assert (last["similarity"], last["sentences"], last["files"][0]) == (1, [[10], [10]], f"{tmp_path}/b.en")


def test_a_corpus_is_not_replaced_by_that_of_other_documents_or_by_no_pairs(embedded, nmt, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, lines in {
        "a.en": side(0, PAIRS[:10]),
        "a.hi": side(1, PAIRS[:10]),
        "b.hi": side(1, PAIRS[20:30]),
    }.items():
        (tmp_path / name).write_text("\n".join(lines))
    options = *LANGUAGES, "-o", "pairs.jsonl"
    nmt("align", "a.en", "a.hi", *options)
    nmt("align", "a.en", "a.hi", *options, "--lines")
    assert "give --overwrite" in nmt("align", "a.en", "b.hi", *options, expect=2).err
    assert "no pairs were found" in nmt("align", "a.en", "b.hi", *options, "--overwrite", expect=2).err
    assert read(tmp_path / "pairs.jsonl") == PAIRS[:10]


def test_lines_without_full_stops_are_joined_only_if_they_were_wrapped():
    assert paragraphs_in("A heading\n\nThe first sentence is here.\nThe second one is here too.", "en")[1:] == [
        "The first sentence is here.",
        "The second one is here too.",
    ]
    text = " ".join(side(0, PAIRS[:9]))
    assert paragraphs_in(f"Title\n{textwrap.fill(text, 70)}\n\n{textwrap.fill(text, 70)}", "en") == [
        "Title",
        text,
        text,
    ]


@pytest.mark.parametrize("form", ["{}", "- {} -", "\n\f{}\n", "Page {} of 40", "Annual report 2019 | {}", "पृष्ठ {}"])
@pytest.mark.parametrize("layout", ["wrapped", "paragraphs", "lines", "html"])
def test_page_numbers_join_no_sentence(form, layout, embedded, nmt, tmp_path):
    lines = side(0, PAIRS[:30])
    if layout == "wrapped":  # so that pages end in the middle of sentences
        lines = textwrap.wrap(" ".join(lines), 60)
    for page in range(4, 0, -1):
        lines.insert(5 * page, form.format(8 + page))
    source = tmp_path / ("a.html" if layout == "html" else "a.txt")
    source.write_text("\n".join(f"<p>{line}</p>" if layout == "html" else line for line in lines))
    (tmp_path / "b.txt").write_text("\n".join(side(1, PAIRS[:30])))
    nmt("align", source, tmp_path / "b.txt", *LANGUAGES, "-o", tmp_path / "o.jsonl", *["--lines"] * (layout == "lines"))
    assert read(tmp_path / "o.jsonl") == PAIRS[:30]


def test_numbers_that_are_text_are_no_page_numbers():
    lines = ["1948", "11.", "Step 1", "Mix.", "Step 2", "Bake.", "Wait.", "Room 12", "Eat.", "Rest.", "Room 40"]
    assert not any(page_numbers(lines))


def noisy(tmp_path):
    pairs = [(source, PAIRS[n + 1][1] if n % 10 == 0 else target) for n, (source, target) in enumerate(PAIRS[:200])]
    return f"data.train={write_parallel(tmp_path / 'noisy', pairs)}", f"data.cache_dir={tmp_path}/cache"


def test_a_second_threshold_embeds_nothing_and_a_stopped_pass_goes_on(embedded, nmt, tmp_path, monkeypatch):
    def until_tired(_, texts):
        if len(embedded) >= 100:
            raise KeyboardInterrupt
        return working(None, texts)

    working, command = Embedder.__call__, ("prepare", "demo", *noisy(tmp_path), "tokenizer.vocab_size=500")
    monkeypatch.setattr("nmt.corpus.similarity._SAVE_EVERY", 50)
    monkeypatch.setattr(Embedder, "__call__", until_tired)
    nmt(*command, "data.min_similarity=0.6", expect=130)
    monkeypatch.setattr(Embedder, "__call__", working)
    for threshold in 0.6, 0.9:
        report = nmt(*command, f"data.min_similarity={threshold}").out
        assert "20 unlike in meaning" in report and "50% 1.00" in report and report.count(", dropped: ") == 3
    assert len(embedded) == 400


def test_a_replaced_model_scores_the_pairs_again(nmt, tmp_path, monkeypatch):
    (model := tmp_path / "model").mkdir()
    settings = *noisy(tmp_path), "data.min_similarity=0.6", f"data.similarity_model={model}", "tokenizer.vocab_size=500"
    for weights, embed, dropped in ("old", by_meaning, 20), ("new", lambda texts: np.ones((len(texts), 1)), 0):
        (model / "model.safetensors").write_text(weights)
        monkeypatch.setattr(Embedder, "__call__", staticmethod(embed))
        assert re.search(rf" {dropped} unlike in meaning \(", nmt("prepare", "demo", *settings).out)


@pytest.mark.slow
def test_a_run_resumes_on_the_same_pairs_without_the_cache_or_the_model(embedded, nmt, tiny, tmp_path):
    settings = *noisy(tmp_path), "data.min_similarity=0.6"
    nmt("train", *tiny(*settings, name="straight"))
    nmt("train", *tiny(*settings, "train.max_updates=4", name="first"))
    shutil.rmtree(tmp_path / "cache")
    nmt("train", *tiny(*settings, f"run.resume_from={tmp_path}/first"))
    assert_identical(tmp_path / "run", tmp_path / "straight")
    assert len(embedded) == 400 and read_report(tmp_path / "run").removed["dissimilar"] == 20


def test_a_language_that_labse_lacks_is_warned_of(embedded, nmt, tmp_path):
    prefix = write_parallel(tmp_path / "a", PAIRS[:5])
    command = (
        "align",
        f"{prefix}.en",
        f"{prefix}.hi",
        "--source-lang",
        "en",
        "-o",
        tmp_path / "a.jsonl",
        "--target-lang",
    )
    assert "not trained on Maithili" in nmt(*command, "mai").err and "not trained" not in nmt(*command, "npi").err


@pytest.mark.release
def test_a_real_model_aligns_and_filters(from_hub, nmt, tmp_path):
    pairs = [
        ("The train is late again.", "ट्रेन फिर से देर से है।"),
        ("We drink tea every morning.", "हम हर सुबह चाय पीते हैं।"),
        ("Where is the market?", "बाज़ार कहाँ है?"),
        ("My brother is a doctor.", "मेरा भाई डॉक्टर है।"),
    ]
    model = from_hub(SMALL_MODEL)
    (tmp_path / "a").write_text(" ".join(side(0, pairs)))
    (tmp_path / "b").write_text(" ".join(side(1, pairs[:1] + pairs[2:])))
    nmt("align", tmp_path / "a", tmp_path / "b", *LANGUAGES, "--model", model, "-o", tmp_path / "a.jsonl")
    assert read(tmp_path / "a.jsonl") == pairs[:1] + pairs[2:]
    corpus = write_parallel(tmp_path / "c", [*pairs, (pairs[0][0], pairs[1][1])])
    kept = nmt(
        "pairs", "laptop", f"data.train={corpus}", "data.min_similarity=0.6", f"data.similarity_model={model}"
    ).out
    assert [tuple(json.loads(line).values()) for line in kept.splitlines()] == pairs
