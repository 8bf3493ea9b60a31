"""An epoch that is made a shard at a time."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from runs import AUGMENTED, assert_identical, column, summary

from nmt import load_config, migrations
from nmt.data import epoch_shards
from nmt.data.epoch_shards import draw_shard
from nmt.data.links import _bisect
from nmt.data.loader import TrainLoader
from nmt.data.prepare import prepare
from nmt.data.store import TokenStore


@given(
    st.lists(st.tuples(st.integers(0, 9000), st.sampled_from([0.3, 1, 2.5, 40])), min_size=1, max_size=3),
    st.integers(1, 7),
    st.integers(0, 3),
)
def test_an_epochs_shards_hold_each_pair_at_its_weight_and_are_about_equal(corpora, count, epoch):
    sizes, weights = zip(*corpora, strict=True)
    shards = [draw_shard(sizes, weights, 1, epoch * count + place, count) for place in range(count)]
    seen = np.zeros(sum(sizes))
    for shard in shards:
        for pairs, weight, (size, wanted) in zip(shard.pairs, shard.weights, corpora, strict=True):
            seen[pairs] += weight
            assert len(pairs) * weight == pytest.approx(size * wanted / count, rel=0.15, abs=wanted)
    assert seen == pytest.approx(np.repeat(weights, sizes))


def test_a_shard_comes_from_all_over_a_sorted_corpus_and_changes_with_the_epoch():
    (first,), (second,) = (draw_shard([10**6], [1], 1, number, 4).pairs for number in (0, 4))
    assert np.histogram(first, 10, (0, 10**6))[0] == pytest.approx([25_000] * 10, rel=0.2)
    assert len(np.intersect1d(first, second)) / len(first) == pytest.approx(1 / 4, abs=0.05)


@given(st.lists(st.integers(0, 20)), st.lists(st.integers(-1, 22), min_size=1))
def test_the_search_in_a_mapped_column_is_numpys(column, values):
    column, values = np.sort(np.array(column, dtype=np.int32)), np.array(values)
    assert _bisect(column, values).tolist() == np.searchsorted(column, values).tolist()


def test_the_loader_hands_out_every_pair_once_an_epoch_and_a_stored_run_keeps_its_whole_epochs(tiny, monkeypatch):
    def sources(state):
        loader, found = TrainLoader(config, data, torch.device("cpu"), state), []
        while not loader.epoch:
            batch = loader.collate(loader.next_update().rows).source
            found += [tuple(row[real > 0].tolist()) for row, real in zip(batch.tokens, batch.segments, strict=True)]
        loader.close()
        return found

    config = load_config("demo", tiny("train.sampler=bucketed")[1:])
    data = prepare(config)
    whole = sources(None)
    monkeypatch.setattr(epoch_shards, "SHARD_PAIRS", 100)
    assert sources(None) != whole and Counter(sources(None)) == Counter(whole) and len(whole) == len(data.train)
    stored = {"step": 0, "position": {"epoch": 0, "index": 0}, "schedule": {}}
    assert sources(migrations.trainer_state(stored, None)) == whole


@pytest.mark.parametrize("sampler", ["bucketed", "packed"])
def test_a_run_of_several_shards_resumes_exactly_and_ends_with_its_epochs(sampler, nmt, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(epoch_shards, "SHARD_PAIRS", 100)
    schedule = "schedule.kind=constant", "schedule.warmup=6", "train.max_epochs=2", "train.max_updates=null"
    settings = *AUGMENTED, *schedule, f"train.sampler={sampler}", "checkpoint.every=99"
    nmt("train", *tiny(*settings, name="straight"))
    nmt("train", *tiny(*settings, "train.max_updates=6"))
    nmt("train", *tiny(*settings))
    assert_identical(tmp_path / "run", tmp_path / "straight")
    epochs = column(tmp_path / "run", "train/epoch")
    assert epochs == sorted(epochs) and epochs[-1] == summary(tmp_path / "run")["epochs"] == 2


@pytest.mark.parametrize(("size", "most"), [(5, 9), (3001, 3001), (3001, 500), (200_001, 200_001), (200_001, 50_000)])
def test_a_sample_has_distinct_pairs_from_all_over_the_store(size, most):
    lengths = torch.ones(size, dtype=torch.int32)
    pairs = TokenStore.of([lengths] * 4, ()).shuffled(most)
    assert len(set(pairs.tolist())) == len(pairs) == min(size, most) and pairs.max() < size
    assert pairs.mean() == pytest.approx((size - 1) / 2, rel=0.15)
