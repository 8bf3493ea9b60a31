"""Where a cool-down ends, and making a run with one longer."""

import signal
from functools import partial

import faults
import pytest
from runs import column, summary, train_on

pytestmark = pytest.mark.slow

LINEAR = "schedule.kind=linear", "schedule.warmup=2", "schedule.peak=0.004"


def line(end, first):
    return pytest.approx([0.004 * (end + 1 - step) / (end - 1) for step in range(first, end + 1)])


def test_a_new_run_cools_down_to_the_earlier_limit(nmt, tiny, tmp_path):
    nmt("train", *tiny(*LINEAR, "train.max_epochs=30"))
    assert column(tmp_path / "run", "train/lr")[2:] == line(12, 3)


def test_a_trial_within_the_warm_up_of_a_longer_run_is_allowed(nmt, tiny, tmp_path):
    nmt("train", *tiny("schedule.kind=linear", "train.max_epochs=30", "train.max_updates=2"))
    assert column(tmp_path / "run", "train/lr") == pytest.approx([0.0004, 0.0008])


@pytest.mark.parametrize("by_folder", [False, True])
@pytest.mark.parametrize(
    ("first", "then"),
    [
        ([], ["train.max_updates=20"]),
        (["schedule.end=12", "train.max_updates=null"], ["schedule.end=20"]),
        (["schedule.end=12", "train.max_updates=null"], ["train.max_updates=20"]),
        (["schedule.budget=30h"], ["train.max_updates=20"]),
    ],
)
def test_a_finished_run_is_made_longer_once(first, then, by_folder, nmt, tiny, tmp_path):
    run = tmp_path / "run"
    nmt("train", *tiny(*LINEAR, *first))
    command = ["train", *([run] if by_folder else tiny(*LINEAR, *first)), *then]
    messages = nmt(*command).err
    assert "ends at update 20, not 12" in messages and "from 0.000364 to 0.00168" in messages
    assert column(run, "train/lr")[12:] == line(20, 13) and summary(run)["finished"]
    assert "left as it is" in nmt(*command).err


def test_more_epochs_make_a_run_longer(nmt, tiny, tmp_path):
    nmt("train", *tiny(*LINEAR, "train.max_updates=null", "train.max_epochs=1"))
    epoch = summary(tmp_path / "run")["step"]
    nmt("train", tmp_path / "run", "train.max_epochs=2")
    assert column(tmp_path / "run", "train/lr")[epoch:] == line(2 * epoch, epoch + 1)


def test_an_unfinished_run_is_made_longer_and_its_first_command_does_not_undo_that(nmt, tiny, tmp_path):
    first = tiny(*LINEAR, "schedule.end=12", "train.max_updates=null")
    train_on(2, first, tmp_path, partial(faults.signal_at, 0, 5, signal.SIGTERM))
    train_on(2, [*first, "schedule.end=20"], tmp_path, partial(faults.signal_at, 0, 9, signal.SIGTERM))
    assert "still ends at update 20" in nmt("train", *first).err
    assert column(tmp_path / "run", "train/lr")[5:] == line(20, 6)


def test_a_higher_limit_before_the_end_moves_nothing(nmt, tiny, tmp_path):
    for limit in (4, 8):
        nmt("train", *tiny(*LINEAR, "schedule.end=12", f"train.max_updates={limit}"))
    assert column(tmp_path / "run", "train/lr")[2:] == pytest.approx([0.004 * n / 11 for n in range(10, 4, -1)])


def test_a_larger_budget_is_spent_at_the_measured_speed(tiny, tmp_path):
    settings, clock = ("schedule.kind=linear", "train.max_updates=null"), partial(faults.steady_clock, None)
    train_on(1, tiny(*settings, "schedule.budget=39s"), tmp_path, clock)
    assert summary(tmp_path / "run")["step"] == 33  # in 37 seconds
    train_on(1, tiny(*settings, "schedule.budget=57s"), tmp_path, clock)
    assert summary(tmp_path / "run")["step"] == 33 + int(0.95 * 20 / (37 / 33))


def test_a_budget_that_a_limit_keeps_from_counting_says_so(nmt, tiny):
    nmt("train", *tiny(*LINEAR, "schedule.budget=1h"))
    assert "train.max_updates and train.max_epochs allow" in nmt("train", *tiny(*LINEAR, "schedule.budget=2h")).err
