"""Several corpora with weights and tags, the reverse direction, and back-translation."""

import json
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models import random_store, sampler_for
from runs import assert_identical, column, write_parallel

from nmt import Translator, load_config
from nmt.checkpoints.folder import SavedModel
from nmt.corpus.demo import demo_corpus
from nmt.data.prepare import prepare

PAIRS = demo_corpus()["train"]


def printed_pairs(outcome):
    return [tuple(json.loads(line).values()) for line in outcome.out.splitlines()]


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(1, 30)), min_size=1, max_size=4), st.sampled_from([None, 64]))
def test_an_epoch_holds_each_corpus_by_its_weight_and_evenly(corpora, row_length):
    sizes, weights = [size for size, _ in corpora], [tenths / 10 for _, tenths in corpora]
    store = replace(random_store([(3, 4)] * sum(sizes)), corpora=tuple(sizes))
    seen, first = Counter(sampler_for(store, 128, 1, row_length, weights).plan(0).order.tolist()), 0
    for size, weight in zip(sizes, weights, strict=True):
        counts = [seen[index] for index in range(first, first + size)]
        assert sum(counts) == max(1, round(size * weight)) and max(counts) - min(counts) <= 1
        first += size


def test_a_light_corpus_gives_other_pairs_in_each_epoch():
    sampler = sampler_for(replace(random_store([(3, 4)] * 40), corpora=(40,)), 128, 1, weights=[0.5])
    assert {index for epoch in range(20) for index in sampler.plan(epoch).order.tolist()} == set(range(40))


@pytest.mark.slow
def test_weights_apply_after_cleaning_and_are_fixed_for_a_run(nmt, tiny, tmp_path):
    first = write_parallel(tmp_path / "first", [("", ""), *PAIRS[:20], (" ".join(["boy"] * 70), " ".join(["है"] * 70))])
    second = write_parallel(tmp_path / "second", PAIRS[15:30])
    mixed = f"data.train=[{first}, {{path: {second}, weight: 3}}]", "model.dropout=0.1", "train.max_epochs=4"
    data = prepare(load_config("demo", tiny(*mixed)[1:]))
    assert data.report.kept_by_corpus == [20, 10]
    nmt("train", *tiny(*mixed, "train.max_updates=null", name="straight"))
    lengths = data.train.target.lengths
    assert sum(column(tmp_path / "straight", "train/tokens")) == 4 * (lengths[:20].sum() + 3 * lengths[20:].sum())
    nmt("train", *tiny(*mixed, "train.max_updates=3"))
    refused = nmt("train", *tiny(*mixed, mixed[0].replace("weight: 3", "weight: 2")), expect=2)
    assert "weights differ" in refused.err
    nmt("train", tmp_path / "run/config.yaml", "train.max_updates=null")
    assert_identical(tmp_path / "run", tmp_path / "straight")


@pytest.mark.slow
def test_one_model_writes_the_language_that_its_tag_asks_for(nmt, tiny, tmp_path):
    sources = [source for source, _ in PAIRS[:100]]
    for language, word in (("hi", "नमस्ते दोस्त"), ("de", "guten Tag")):
        write_parallel(tmp_path / "train", [(source, word) for source in sources], ("en", language))
        write_parallel(tmp_path / "dev", [(source, word) for source, _ in PAIRS[100:110]], ("en", language))

    def both(name):  # every target is a dev sentence too
        options = f"path: {tmp_path / name}, keep_overlap: true"
        return f"data.{name}=[{{{options}, tag: hi}}, {{{options}, tag: de, target_lang: de}}]"

    settings = (
        both("train"),
        both("dev"),
        "data.dedupe=source",
        "train.max_updates=100",
        "schedule.peak=0.01",
    )
    outcome, run = nmt("train", *tiny(*settings, "checkpoint.every=100")), tmp_path / "run"
    assert "dev chrF++ 100" in outcome.out, outcome.err
    saved = SavedModel.read(run / "model")
    assert saved.info.tags == {"hi": "hi", "de": "de"} and len(saved.tokenizers.source.encode(["<de>"])[0]) == 1
    (tmp_path / "in").write_text(f"{sources[0]} {sources[1]}\n\n<hi> {sources[0]}\n")
    assert nmt("translate", run, "-i", tmp_path / "in", "--tag", "de").out == "guten Tag guten Tag\n\nनमस्ते दोस्त\n"
    assert Translator.load(run).translate([f"<de> {sources[0]}"]) == ["guten Tag"]
    for wrong in ([], ["--tag", "ne"]):
        refused = nmt("translate", run, "-i", tmp_path / "in", *wrong, expect=2)
        assert "one of: hi, de" in refused.err


def test_a_listed_corpus_keeps_its_own_dev_split_until_it_is_replaced(tmp_path):
    (tmp_path / "r.yaml").write_text("data:\n  train: [{path: a, weight: 2}, b]\n  dev: [{path: a, weight: 2}, b]\n")
    given = [], ["data.train=[a,b,c]"], ["data.train=c"]
    assert [bool(load_config(tmp_path / "r.yaml", own).data.dev) for own in given] == [True, True, False]


def test_a_tag_does_not_hide_a_dev_pair(nmt, tmp_path):
    train, dev = write_parallel(tmp_path / "train", PAIRS[:3]), write_parallel(tmp_path / "dev", PAIRS[:1])
    outcome = nmt("pairs", f"data.train={{path: {train}, tag: bt}}", f"data.dev={{path: {dev}, tag: bt}}")
    assert printed_pairs(outcome) == [(f"<bt> {source}", target) for source, target in PAIRS[1:3]]


@pytest.mark.parametrize("header", ["english,hindi", "source,target"])
def test_one_setting_reverses_the_direction(header, nmt, tmp_path):
    (tmp_path / "pairs.csv").write_text("\n".join([header, *(f'"{s}","{t}"' for s, t in PAIRS[:30])]))
    outcome = nmt("pairs", f"data.train={tmp_path}/pairs.csv", "data.reverse=true")
    assert printed_pairs(outcome) == [pair[::-1] for pair in PAIRS[:30]] and "warning" not in outcome.err


def test_a_reversed_run_has_its_own_folder_and_each_language_keeps_its_vocabulary(tiny):
    assert load_config("demo", ["data.reverse=true"]).run.dir == "runs/demo_reverse"
    separate = tiny("tokenizer.shared=false", "tokenizer.target_vocab_size=400", "model.tie=none")[1:]
    forward, back = (prepare(load_config("demo", [*separate, f"data.reverse={own}"])) for own in (False, True))
    assert back.tokenizers.source.subwords() == forward.tokenizers.target.subwords()
    assert [side.language for side in back.report.sides] == ["hi", "en"] and back.dev_pairs[0][
        ::-1
    ] == forward.dev_pairs[0]


@pytest.mark.parametrize(
    ("corpora", "words"),
    [
        ("[{path: a, weight: 0}]", "weight: 0. It should be greater than 0"),
        ("[{path: a, weight: -1}]", "weight: -1"),
        ("[{path: a, weight: nan}]", "weight: nan"),
        ("[{path: a, wieght: 2}]", "The options are path, weight"),
        ("[{path:a}]", "a space after each colon"),
        ("[{weight: 2}]", "path: null"),
        ("[{path: a, tag: <bt>}]", "the tag '<bt>' is not allowed"),
        ("[a, {path: b, target_lang: ne}]", "already stands for hi"),
        ("[{path: 'demo:', tag: x}]", "data.dev: demo: has no tag"),
    ],
)
def test_a_bad_list_of_corpora_is_refused(corpora, words, nmt):
    outcome = nmt("pairs", f"data.train={corpora}", expect=2)
    assert words in outcome.err
