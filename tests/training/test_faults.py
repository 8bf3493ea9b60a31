import shutil
import signal
import time
from functools import partial

import faults
import pytest
import torch
from ranks import Ranks
from runs import STORED_RUN, assert_identical, assert_same_updates, column, contents, steps, train_on

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.retention import checkpoint_path
from nmt.runs.folder import RunFolder
from nmt.training.interrupts import InterruptWatcher

pytestmark = pytest.mark.slow


def weights(run, step):
    return SavedModel.read(checkpoint_path(run, step)).weights


def test_a_write_that_fails_halfway_leaves_the_only_checkpoint_whole(nmt, tiny, tmp_path):
    run = tmp_path / "run"
    nmt("train", *tiny(name="straight"))
    nmt("train", *tiny("checkpoint.keep=1", "train.max_updates=4"))
    before = contents(run / "checkpoints")
    messages = train_on(2, tiny("checkpoint.keep=1"), tmp_path, partial(faults.file_size_limit, 50_000), expect=2)
    assert "step-00000008" in messages and "Free at least" in messages and contents(run / "checkpoints") == before
    nmt("train", *tiny("checkpoint.keep=1"))
    assert_identical(run, tmp_path / "straight")


def test_a_run_that_cannot_fit_its_disk_is_refused_at_the_start(nmt, tiny, tmp_path, monkeypatch):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: nearly_full)
    outcome = nmt("train", *tiny("checkpoint.keep=9"), expect=2)
    assert "checkpoint.keep" in outcome.err and not column(tmp_path / "run", "step")
    nmt("train", *tiny("checkpoint.keep=2"))


@pytest.mark.parametrize("file", ["model-*", "training-*1-of-*", "training.json", "config.json"])
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]])
def test_any_damage_makes_a_checkpoint_not_whole(file, damage, tmp_path):
    run = shutil.copytree(STORED_RUN, tmp_path / "run")
    newer = shutil.copytree(checkpoint_path(run, 1500), checkpoint_path(run, 1600))
    assert RunFolder(run).newest_complete_checkpoint() == newer
    (victim,) = newer.glob(file)
    victim.write_bytes(damage(victim.read_bytes()))
    assert RunFolder(run).newest_complete_checkpoint() == checkpoint_path(run, 1500)


def test_a_damaged_checkpoint_is_reported_kept_and_passed_over(nmt, tiny, tmp_path):
    nmt("train", *tiny("model.dropout=0.1", name="straight"))
    nmt("train", *tiny("model.dropout=0.1", "train.max_updates=8"))
    (victim,) = checkpoint_path(tmp_path / "run", 8).glob("training-*")
    victim.write_bytes(victim.read_bytes()[:-9])
    damaged, outcome = contents(victim.parent), nmt("train", *tiny("model.dropout=0.1"))
    assert "step-00000008 is damaged" in outcome.err and "from update 4" in outcome.err
    assert contents(victim.parent.with_name("step-00000008.damaged-1")) == damaged
    assert_identical(tmp_path / "run", tmp_path / "straight")


def test_with_no_whole_checkpoint_nothing_is_touched(nmt, tiny, tmp_path):
    nmt("train", *tiny("train.max_updates=4"))
    (checkpoint_path(tmp_path / "run", 4) / "source.model").unlink()
    before, outcome = contents(tmp_path / "run"), nmt("train", *tiny(), expect=2)
    assert "source.model" in outcome.err and contents(tmp_path / "run") == before


@pytest.mark.parametrize("sampler", ["bucketed", "packed"])
def test_out_of_memory_on_rank_1_alone_loses_no_pair(sampler, nmt, tiny, tmp_path):
    nmt("train", *tiny(f"train.sampler={sampler}", name="straight"))
    messages = train_on(2, tiny(f"train.sampler={sampler}"), tmp_path, partial(faults.out_of_memory, 1, 3, 100))
    assert "out of memory on rank 1" in messages and "on rank 0" not in messages
    assert_same_updates(tmp_path / "run", tmp_path / "straight")


def test_out_of_memory_on_a_single_row_is_explained(tiny, tmp_path):
    assert "data.max_length" in train_on(1, tiny(), tmp_path, partial(faults.out_of_memory, 0, 1, 0), expect=2)


@pytest.mark.parametrize("half", [False, True])
def test_all_ranks_skip_one_non_finite_gradient(half, tiny, tmp_path):
    run, fault = tmp_path / "run", partial(faults.infinite_gradient, 1, [3], half)
    train_on(2, tiny("checkpoint.every=1", "train.max_updates=5"), tmp_path, fault)
    assert column(run, "train/skipped") == [0, 0, 1, 0, 0]
    assert column(run, "train/loss_scale") == ([65536] * 2 + [32768] * 3 if half else [1] * 5)
    torch.testing.assert_close(weights(run, 3), weights(run, 2), atol=0, rtol=0)
    assert not torch.equal(weights(run, 4)["embedding"], weights(run, 3)["embedding"])


@pytest.mark.parametrize("half", [False, True])
def test_many_in_a_row_stop_the_run_with_its_last_good_checkpoint(half, nmt, tiny, tmp_path):
    arguments = tiny("train.max_updates=60", "checkpoint.keep=1")
    messages = train_on(2, arguments, tmp_path, partial(faults.infinite_gradient, 1, range(6, 99), half), expect=2)
    assert "gradients were not finite" in messages and "schedule.peak" in messages and 4 in steps(tmp_path / "run")
    assert all(
        weight.isfinite().all()
        for step in steps(tmp_path / "run")
        for weight in weights(tmp_path / "run", step).values()
    )
    nmt("train", *arguments)


def test_a_collapsing_loss_scale_stops_the_run(tiny, tmp_path):
    fault = partial(faults.infinite_gradient, 0, range(1, 99, 2), True)
    assert "loss scale has collapsed" in train_on(1, tiny("train.max_updates=90"), tmp_path, fault, expect=2)


def test_fp16_follows_fp32_and_its_scaler_resumes(nmt, tiny, tmp_path):
    nmt("train", *tiny(name="fp32"))
    train_on(1, tiny(name="fp16"), tmp_path, faults.half_precision)
    assert_same_updates(tmp_path / "fp16", tmp_path / "fp32", 1e-2)
    overflow = partial(faults.infinite_gradient, 0, [2], True)
    train_on(1, tiny(name="straight"), tmp_path, overflow)
    for end in (6, 12):
        train_on(1, tiny(f"train.max_updates={end}"), tmp_path, overflow)
    assert column(tmp_path / "run", "train/loss_scale")[-1] == 32768
    assert_identical(tmp_path / "run", tmp_path / "straight")


def test_a_killed_rank_ends_the_other_even_without_a_launcher(tiny, tmp_path):
    ranks = Ranks(["train", *tiny()], 2, tmp_path / "log", partial(faults.signal_at, 1, 6, signal.SIGKILL))
    assert ranks.finish(60) == [1, -signal.SIGKILL] and steps(tmp_path / "run") == [4]


def test_a_bug_on_one_rank_ends_both_and_is_shown_though_leaving_the_group_would_block(tiny, tmp_path):
    assert "ZeroDivisionError: a planted bug" in train_on(2, tiny(), tmp_path, partial(faults.crash, 1, 6), expect=1)
    assert steps(tmp_path / "run") == [4]


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_whose_time_runs_out_in_preparation_leaves_none_waiting(rank, tiny, tmp_path):
    ranks = Ranks(["train", *tiny("run.max_time=1h")], 2, tmp_path / "log", partial(faults.late, rank))
    assert ranks.finish(60) == [0, 0] and not (tmp_path / "run").exists()
    assert "run.max_time ran out before the data was ready" in (tmp_path / "log").read_text()


def test_the_plain_step_survives_out_of_memory_unless_ddp_is_exchanging(nmt, tiny, tmp_path):
    nmt("train", *tiny(name="straight"))
    messages = train_on(2, tiny("train.step=plain"), tmp_path, partial(faults.out_of_memory_in_a_layer, 1, 100))
    assert "out of memory on rank 1; continuing" in messages
    assert_same_updates(tmp_path / "run", tmp_path / "straight")
    in_backward = partial(faults.out_of_memory_in_a_layer, 1, 100, backward=True)
    assert Ranks(["train", *tiny("train.step=plain", name="lost")], 2, tmp_path / "log", in_backward).finish(60) == [
        1,
        2,
    ]
    assert "Run the same command with train.micro_tokens=" in (tmp_path / "log").read_text()


def test_work_under_a_time_limit_can_use_torchs_threads_after_this_process_has(tmp_path):
    def work():
        assert torch.ones(10**6).sum() == 10**6
        return tmp_path

    torch.set_num_threads(2)
    try:
        work()
        assert InterruptWatcher("60s", time.monotonic()).within_time(work) == tmp_path
    finally:
        torch.set_num_threads(1)
