import json
import signal
from functools import partial

import fault_drill
import faults
import pytest
from ranks import Ranks
from runs import (
    assert_identical,
    assert_same_updates,
    column,
    contents,
    steps,
    summary,
    train_on,
    wait_until,
    write_parallel,
)

from nmt.config import ValidateSettings
from nmt.corpus.demo import demo_corpus
from nmt.runs.resume import copy_run
from nmt.training.early_stopping import EarlyStopping, Validation


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.release
def test_the_short_fault_drill(processes, tmp_path):
    landed = fault_drill.drill(tmp_path, processes, kills=6, seed=processes)
    assert set(+landed) == {*fault_drill.PHASES, fault_drill.ANY_MOMENT}


@pytest.mark.release
def test_the_fault_drill_fails_if_a_phase_is_never_hit(tmp_path, monkeypatch):
    monkeypatch.setattr(fault_drill, "PHASES", {"never": (copy_run, 1)})
    monkeypatch.setattr(fault_drill, "MOST_RUNS_WITHOUT_A_HIT", 1)
    with pytest.raises(SystemExit, match="no kill landed in: never"):
        fault_drill.drill(tmp_path, 1, kills=0, seed=0)


@pytest.mark.parametrize(("processes", "number"), [(1, signal.SIGINT), (2, signal.SIGTERM)])
@pytest.mark.slow
def test_stopped_twice_by_a_signal_a_run_ends_as_a_straight_one(processes, number, tiny, tmp_path):
    settings = "model.dropout=0.2", "train.max_updates=30", "log.every=4", "validate.every=6", "validate.patience=9"
    train_on(processes, tiny(*settings, name="straight"), tmp_path)
    for update in (13, 18):  # in the second epoch: between two rows of the log, and just before a validation
        stop = partial(faults.signal_at, processes - 1, update, number)
        train_on(processes, tiny(*settings), tmp_path, stop, expect=130 if number == signal.SIGINT else 0)
        assert steps(tmp_path / "run")[-1] == update and summary(tmp_path / "run")["stopped_by"] == "signal"
    train_on(processes, tiny(*settings), tmp_path)
    assert 1 < column(tmp_path / "run", "train/epoch")[4] < 2
    assert_identical(tmp_path / "run", tmp_path / "straight")
    states = (tmp_path / name / "checkpoints/step-00000030/training.json" for name in ("run", "straight"))
    own, straight = (json.loads(state.read_bytes())["history"] for state in states)
    assert own == straight and len(own["validations"]) == 5


@pytest.mark.parametrize("sampler", ["bucketed", "packed"])
@pytest.mark.slow
def test_two_processes_then_one_then_three_match_a_straight_run(sampler, nmt, tiny, tmp_path):
    nmt("train", *tiny(f"train.sampler={sampler}", "train.max_updates=15", name="straight"))
    for processes, end in ((2, 5), (1, 10), (3, 15)):
        train_on(processes, tiny(f"train.sampler={sampler}", f"train.max_updates={end}"), tmp_path)
    assert_same_updates(tmp_path / "run", tmp_path / "straight")


@pytest.mark.slow
def test_the_time_limit_saves_every_update_and_exits_0(nmt, tiny, tmp_path):
    settings = "train.max_updates=null", "checkpoint.every=100000", "validate.every=100000"
    train_on(1, tiny(*settings, "run.max_time=9s"), tmp_path)
    reached = column(tmp_path / "run", "step")[-1]
    assert steps(tmp_path / "run") == [reached] and summary(tmp_path / "run")["stopped_by"] == "run.max_time"
    assert f"from update {reached}" in nmt("train", *tiny(*settings, f"train.max_updates={reached + 1}")).err


def test_the_time_limit_covers_preparation(tiny, tmp_path):
    messages = train_on(
        1, tiny("run.max_time=6s", f"data.cache_dir={tmp_path / 'cache'}"), tmp_path, faults.slow_preparation
    )
    assert "Cleaning" in messages and "before the data was ready" in messages


def test_the_clock_also_saves(nmt, tiny, tmp_path):
    nmt("train", *tiny("checkpoint.every=1000", "checkpoint.every_time=0.000001s", "checkpoint.keep=3"))
    assert steps(tmp_path / "run") == [10, 11, 12]


def test_other_settings_or_other_text_are_refused_and_nothing_changes(nmt, tiny, tmp_path):
    nmt("train", *tiny())
    before, other = contents(tmp_path / "run"), write_parallel(tmp_path / "other", demo_corpus()["train"][1:300])
    for setting, words in (
        ("model.width=32", "model.width was 16 and is now 32"),
        ("run.seed=2", "run.seed was 1 and is now 2"),
        (f"data.train={other}", f"run.init_from={tmp_path}/run"),
    ):
        outcome = nmt("train", *tiny(setting), expect=2)
        assert words in outcome.err and contents(tmp_path / "run") == before
    moved = write_parallel(tmp_path / "moved", demo_corpus()["train"][:300])
    nmt("train", *tiny(f"data.train={moved}", "train.max_updates=13"))


def test_a_run_whose_recipe_was_edited_continues_from_the_file_that_the_message_names(nmt, tiny, tmp_path):
    nmt("train", *tiny("train.max_updates=6"))
    stored = tmp_path / "run/config.yaml"
    assert f"give {stored} as the recipe" in nmt("train", *tiny("optimizer.kind=muon"), expect=2).err
    nmt("train", stored, "train.max_updates=12")
    nmt("train", *tiny(name="straight"))
    assert_identical(tmp_path / "run", tmp_path / "straight")


def test_a_second_run_in_the_folder_is_refused_but_a_dead_one_blocks_nothing(nmt, tiny, tmp_path):
    first = Ranks(["train", *tiny("train.max_updates=null")], 1, tmp_path / "log")
    try:
        wait_until(lambda: steps(tmp_path / "run"))
        outcome = nmt("train", *tiny(), expect=2)
    finally:
        assert first.finish(0) == [-signal.SIGKILL]
    assert "another run is using" in outcome.err
    nmt("train", *tiny())


@pytest.mark.slow
def test_a_read_only_run_continues_in_another_folder(nmt, tiny, tmp_path):
    nmt("train", *tiny("model.dropout=0.1", name="straight"))
    nmt("train", *tiny("model.dropout=0.1", "train.max_updates=6", name="old"))
    for path in [tmp_path / "old", *(tmp_path / "old").rglob("*")]:
        path.chmod(0o555)
    train = partial(train_on, 1, folder=tmp_path, prelude=faults.obey_permissions)
    assert "run.resume_from" in train(tiny("model.dropout=0.1", name="old"), expect=2)
    train(tiny("model.dropout=0.1", f"run.resume_from={tmp_path / 'old'}"))
    assert_identical(tmp_path / "run", tmp_path / "straight")


@pytest.mark.slow
def test_fine_tuning_counts_its_own_updates(nmt, tiny, tmp_path):
    nmt("train", *tiny("train.max_updates=100", "checkpoint.every=100", name="parent"))
    nmt("train", *tiny("train.max_updates=10", f"run.init_from={tmp_path / 'parent'}"))
    assert column(tmp_path / "run", "step") == list(range(1, 11))
    assert column(tmp_path / "run", "train/loss")[0] < column(tmp_path / "parent", "train/loss")[0] - 1
    refused = nmt("train", *tiny("model.width=32", f"run.init_from={tmp_path / 'parent'}", name="wide"), expect=2)
    assert "model.width=16, not 32" in refused.err


def test_overfitting_is_announced_and_patience_stops_on_the_best_checkpoint(nmt, tiny, tmp_path):
    few, run = write_parallel(tmp_path / "few", demo_corpus()["train"][:6]), tmp_path / "run"
    settings = "validate.every=10", "validate.metric=loss", "validate.patience=3", "checkpoint.every=10"
    outcome = nmt(
        "train",
        *tiny(f"data.train={few}", *settings, "checkpoint.keep=2", "schedule.peak=0.02", "train.max_updates=900"),
    )
    losses = column(run, "dev/loss")
    best = 10 * (losses.index(min(losses)) + 1)
    assert f"overfitting: the dev loss has risen since update {best}" in outcome.err
    assert steps(run) == [best, best + 20, best + 30]
    assert summary(run)["stopped_by"] == "validate.patience"
    assert summary(run)["model"] == {"kind": "best", "steps": [best], "length_penalty": 1}


@pytest.mark.parametrize("losses", [[5, 4, 4.5], [5, 4, 4.001, 4.002]])
def test_one_bad_validation_or_a_level_loss_is_not_overfitting(losses):
    stopping = EarlyStopping(ValidateSettings())
    stopping.validations = [Validation(n, True, -loss, loss, 9 - n) for n, loss in enumerate(losses)]
    assert stopping.overfitting_since() is None
