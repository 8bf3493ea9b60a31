"""A run that starts from another model is scored on sentences that the parent never saw."""

import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import write_parallel

from nmt import UserError, load_config
from nmt.corpus.demo import demo_corpus
from nmt.corpus.report import read_report
from nmt.corpus.seen import SEEN_FILE, SeenSentences
from nmt.data.history import ParentData
from nmt.data.prepare import prepare

PAIRS = demo_corpus()["train"]
OLD, NEW = PAIRS[:600], PAIRS[600:800]


@pytest.fixture
def prepared(tmp_path):
    for name, pairs in {"old": OLD, "new": NEW, "grown": OLD + NEW, "copy": OLD[:50]}.items():
        write_parallel(tmp_path / name, pairs)

    def run(train, *settings, parent=None):
        given = [f"data.train={train}", "data.dev=null", "data.test=null", "tokenizer.vocab_size=500", *settings]
        return prepare(load_config("demo", [one.replace("~", str(tmp_path)) for one in given]), history=parent)

    return run


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=3))
def test_the_record_misses_no_sentence_and_claims_few_others(sizes):
    rng, seen, groups = np.random.default_rng(0), SeenSentences(), []
    for size in sizes:
        groups.append(rng.integers(2**64, size=size, dtype=np.uint64))
        seen = seen.with_more(groups[-1])
    assert seen.holds(np.concatenate(groups)).all() and len(seen.bitmap) <= max(128, 2 * max(sizes))
    claimed = seen.holds(rng.integers(2**64, size=20_000, dtype=np.uint64)).mean()
    assert claimed == pytest.approx(seen.chance, abs=0.01) and seen.chance <= len(sizes) / 8


@pytest.mark.parametrize("train", ["[~/new, {path: ~/old, weight: 0.1}]", "[~/old, ~/new]", "~/grown"])
def test_held_out_sets_come_from_the_new_pairs_however_they_are_listed(train, prepared):
    parent = ParentData(prepared("~/old", "data.dev=demo:").seen, ())
    data = prepared(train, "data.test_size=20", parent=parent)
    assert len(data.dev_pairs) >= 15 and len(data.test_pairs) == 20 and {*data.dev_pairs, *data.test_pairs} <= set(NEW)


def test_with_no_new_corpus_only_what_the_parent_held_out_is_left(prepared):
    first = prepared("~/old")
    parent = ParentData(first.seen, ())
    assert set(prepared("~/old", parent=parent).dev_pairs) < set(first.dev_pairs)
    assert set(prepared("[~/old, ~/new]", parent=parent).dev_pairs) < set(NEW)
    with pytest.raises(UserError, match="nothing that is held out of it would be new"):
        prepared("~/old", parent=ParentData(prepared("~/old", "data.dev=demo:").seen, ()))


@pytest.mark.parametrize(("old", "names"), [("~/old", ("old",)), ("{path: ~/old, weight: 0.1}", ())])
def test_a_parent_without_a_record_is_known_by_its_corpora_or_their_weight(old, names, prepared):
    data = prepared(f"[{old}, ~/grown]", "data.dedupe=none", parent=ParentData(None, names))
    assert set(data.dev_pairs) < set(NEW) and any("no record" in warning for warning in data.report.warnings)


def test_a_given_set_that_the_parent_was_trained_on_is_refused(prepared):
    parent = ParentData(prepared("~/old", "data.dev=demo:").seen, ())
    assert not prepared("~/new", "data.dev=demo:", "data.test=demo:", parent=parent).report.warnings
    with pytest.raises(UserError, match=r"about 50 of the 50 pairs of data\.test"):
        prepared("~/new", "data.test=~/copy", parent=parent)


@pytest.mark.slow
def test_a_model_carries_the_record_down_and_a_run_resumes_without_its_parent(nmt, tiny, tmp_path):
    old, new = write_parallel(tmp_path / "old", OLD), write_parallel(tmp_path / "new", NEW)
    short = "train.max_updates=2", "checkpoint.every=1", f"data.cache_dir={tmp_path / 'cache'}"
    nmt("train", *tiny(f"data.train={old}", *short, name="parent"))
    assert len((tmp_path / "parent/model" / SEEN_FILE).read_bytes()) <= 4 * len(OLD)
    tuning = f"run.init_from={tmp_path}/parent", f"data.train=[{new}, {{path: {old}, weight: 0.1}}]", "data.dev=null"
    folder = nmt("prepare", *tiny(*tuning, *short)).out.partition("Prepared data: ")[2].partition("\n")[0]
    with open(f"{folder}/dev.tsv") as file:
        assert {tuple(line.strip().split("\t")) for line in file} < set(NEW)
    nmt("train", *tiny(*tuning, *short))
    sets = read_report(tmp_path / "run").digests
    assert sets == read_report(tmp_path / folder).digests
    for gone in ("parent", "cache"):
        shutil.rmtree(tmp_path / gone)
    nmt("train", *tiny(*tuning, *short, "train.max_updates=3", f"run.resume_from={tmp_path}/run", name="moved"))
    assert read_report(tmp_path / "moved").digests == sets
    again = f"run.init_from={tmp_path}/moved", f"data.train={old}", "data.dev=null"
    assert "would be new" in nmt("prepare", *tiny(*again, name="third"), expect=2).err
