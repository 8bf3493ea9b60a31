"""An update is the same however it is dealt to ranks and micro-batches."""

import faults
import pytest
from runs import METHODS, assert_same_updates, column, train_on, write_parallel

from nmt import load_config
from nmt.corpus.demo import demo_corpus
from nmt.data.prepare import prepare

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("sampler", ["bucketed", "packed"])
def test_one_process_two_and_smaller_micro_batches_agree(sampler, nmt, tiny, tmp_path):
    setting = f"train.sampler={sampler}"
    nmt("train", *tiny(setting))
    nmt("train", *tiny(setting, "train.micro_tokens=130", "data.on_device=true", name="micro"))
    assert "Training on 2 x" in train_on(2, tiny(setting, name="two"), tmp_path)
    assert column(tmp_path / "run", "step") == list(range(1, 13))
    assert column(tmp_path / "two", "train/lr") == pytest.approx(
        [0.004 * min(n / 10, (10 / n) ** 0.5) for n in range(1, 13)]
    )
    assert_same_updates(tmp_path / "micro", tmp_path / "run")
    assert_same_updates(tmp_path / "two", tmp_path / "run")
    assert column(tmp_path / "two", "dev/chrf") == column(tmp_path / "run", "dev/chrf")


@pytest.mark.parametrize("settings", [("train.sampler=bucketed",), ("train.sampler=packed", *METHODS)])
def test_the_plain_step_equals_the_fast_one_on_one_process_and_on_two(settings, nmt, tiny, tmp_path):
    plain = *settings, "train.step=plain", "train.micro_tokens=130"
    assert "Using the fast step" in nmt("train", *tiny(*settings)).err
    assert "Using the plain step, since train.step=plain" in nmt("train", *tiny(*plain, name="one")).err
    train_on(2, tiny(*plain, name="two"), tmp_path, faults.no_exchange_of_our_own)
    train_on(2, tiny(*settings, "train.step=fast", name="fast"), tmp_path)
    for name in ("one", "two", "fast"):
        assert_same_updates(tmp_path / name, tmp_path / "run")


def test_a_run_changes_between_the_steps_at_a_checkpoint(nmt, tiny, tmp_path):
    settings = "model.dropout=0.1", "optimizer.kind=muon"
    nmt("train", *tiny(*settings, name="straight"))
    for step, end in ("plain", 4), ("fast", 8), ("plain", 12):
        nmt("train", *tiny(*settings, f"train.step={step}", f"train.max_updates={end}"))
    assert_same_updates(tmp_path / "run", tmp_path / "straight")


def test_ranks_that_share_muons_work_may_outnumber_a_shapes_matrices(nmt, tiny, tmp_path):
    settings = "optimizer.kind=muon", "model.feed_forward=24", "train.max_updates=4"  # one matrix is (32, 16)
    nmt("train", *tiny(*settings))
    train_on(3, tiny(*settings, name="three"), tmp_path)
    assert_same_updates(tmp_path / "three", tmp_path / "run")


def test_targets_of_2_and_50_tokens_weigh_the_same_in_any_layout(nmt, tiny, tmp_path):
    prefix = write_parallel(tmp_path / "uneven", [("Yes.", "है"), ("Many.", " ".join(["है"] * 49))])
    settings = f"data.train={prefix}", "data.max_ratio=null", "train.max_updates=3"
    nmt("train", *tiny(*settings))
    nmt("train", *tiny(*settings, "train.micro_tokens=50", name="micro"))
    train_on(2, tiny(*settings, name="two"), tmp_path)
    assert column(tmp_path / "run", "train/tokens") == [52] * 3
    assert_same_updates(tmp_path / "micro", tmp_path / "run", 1e-5)
    assert_same_updates(tmp_path / "two", tmp_path / "run", 1e-5)


@pytest.mark.parametrize(("pairs", "step"), [(1, "fast"), (5, "fast"), (5, "plain")])
def test_with_idle_ranks_every_pair_still_counts_once(pairs, step, nmt, tiny, tmp_path):
    train, dev = (write_parallel(tmp_path / split, demo_corpus()[split][:pairs]) for split in ("train", "dev"))
    settings = f"data.train={train}", f"data.dev={dev}", "train.update_sentences=1", "train.max_epochs=1"
    nmt("train", *tiny(*settings))
    train_on(2, tiny(*settings, f"train.step={step}", name="two"), tmp_path)
    lengths = prepare(load_config("demo", tiny(*settings)[1:])).train.target.lengths
    assert sorted(column(tmp_path / "two", "train/tokens")) == sorted(lengths.tolist())
    assert_same_updates(tmp_path / "two", tmp_path / "run")


@pytest.mark.parametrize("half", [False, True])
def test_a_half_precision_exchange_stays_close(half, nmt, tiny, tmp_path):
    nmt("train", *tiny())
    train_on(2, tiny("train.half_exchange=true", name="two"), tmp_path, faults.half_precision if half else None)
    assert_same_updates(tmp_path / "two", tmp_path / "run", 2e-2)
    assert column(tmp_path / "two", "train/loss") != column(tmp_path / "run", "train/loss")
