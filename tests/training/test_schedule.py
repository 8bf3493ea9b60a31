"""The learning rate, where a run ends, and making it longer."""

import json
import logging
from dataclasses import dataclass, fields
from typing import get_args

import pytest
from runs import AUGMENTED, assert_identical, column, summary

from nmt.config import Config, OptimizerSettings, ScheduleSettings, TrainSettings, chosen
from nmt.config.loading import parse_overrides
from nmt.data.samplers import SAMPLERS
from nmt.runtime.errors import UserError
from nmt.training.optim.optimizers import OPTIMIZERS
from nmt.training.optim.schedule import SCHEDULES, Schedule, has_ended

LINEAR = "schedule.kind=linear", "schedule.warmup=2", "schedule.peak=0.004"


def line(end, first):
    return pytest.approx([0.004 * (end + 1 - step) / (end - 1) for step in range(first, end + 1)])


def config(settings):
    return Config().updated(parse_overrides([*LINEAR, *settings.split()]))


class EpochsOfTen:
    def updates_to_finish(self, epochs):
        return 10 * epochs


@dataclass
class Run:
    """Follows a schedule as the trainer does, with no model. Each launch goes on from the last one's state."""

    step: int = 0
    seconds: float = 0
    state: dict = None

    def launch(self, settings, stop=None, pace=1):
        """Returns the learning rates. The run's first update takes 5 seconds, and the others `pace`."""
        schedule, rates = Schedule(config(settings), EpochsOfTen(), self.state), []
        while not (reason := schedule.reason_to_end(self.step)) and self.step != stop:
            if schedule.timing_is_due(self.step):
                schedule.fit_to_budget(self.step, self.seconds, self.seconds)
            self.seconds += pace if self.step else 5
            self.step += 1
            rates.append(schedule.lr(self.step))
        self.state = json.loads(json.dumps(schedule.state_dict()))
        self.state |= {"step": self.step, "seconds": {"updates": self.seconds}}
        self.summary = {"step": self.step, "epochs": self.step / 10, "stopped_by": reason}
        return rates


@pytest.mark.parametrize(
    ("section", "name", "choices"),
    [
        (ScheduleSettings, "kind", SCHEDULES),
        (OptimizerSettings, "kind", OPTIMIZERS),
        (TrainSettings, "sampler", SAMPLERS),
    ],
)
def test_the_schema_allows_the_names_that_the_code_knows_and_no_other_runs_as_one_of_them(section, name, choices):
    (allowed,) = (get_args(field.type) for field in fields(section) if field.name == name)
    assert set(allowed) - {"auto"} == set(choices)
    with pytest.raises(UserError, match=f"new is allowed by the schema, but the code knows only {next(iter(choices))}"):
        chosen(choices, name, "new")


@pytest.mark.parametrize("update", [1, 100, 4000, 4001, 10**6])
def test_noam_is_the_papers_formula(update):
    expected = 256**-0.5 * min(update**-0.5, update * 4000**-1.5)
    assert Schedule(Config(), EpochsOfTen()).lr(update) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "end", "reason"),
    [
        ("schedule.end=5 train.max_updates=12", 5, "schedule.end"),
        ("train.max_updates=12 train.max_epochs=30", 12, "train.max_updates"),
        ("train.max_updates=99 train.max_epochs=3", 30, "train.max_epochs"),
        ("train.max_updates=12 schedule.budget=30h", 12, "train.max_updates"),
        ("train.max_updates=99 schedule.budget=26s", 21, "schedule.end"),  # 95% of the 20 seconds after the warm-up
    ],
)
def test_a_new_run_decays_to_its_earliest_limit(settings, end, reason):
    rates = (run := Run()).launch(settings)
    assert rates[:2] == [0.002, 0.004] and rates[2:] == line(end, 3) and run.summary["stopped_by"] == reason


@pytest.mark.parametrize(
    ("settings", "error"),
    [("", "needs an end"), ("schedule.end=2", "must come after"), ("train.max_updates=2", "within schedule.warmup=2")],
)
def test_a_decay_without_room_or_without_an_end_is_refused(settings, error):
    with pytest.raises(UserError, match=error):
        Run().launch(settings)


@pytest.mark.parametrize("more", ["", "schedule.budget=10h"])
def test_a_run_of_few_epochs_reaches_its_peak_and_decays_and_keeps_that_warm_up(more):
    run, settings = Run(), f"schedule.warmup=100 train.max_epochs=1 {more}"
    rates = run.launch(settings, stop=3) + run.launch(settings)
    assert rates == pytest.approx(
        [0.004 * share for share in (0.2, 0.4, 0.6, 0.8, 1, 5 / 6, 4 / 6, 3 / 6, 2 / 6, 1 / 6)]
    )
    assert run.launch(f"{settings} train.max_epochs=2") == pytest.approx([0.004 * n / 16 for n in range(10, 0, -1)])


def test_a_trial_within_the_warm_up_of_a_longer_run_is_allowed():
    assert (run := Run()).launch("train.max_epochs=3 train.max_updates=1") == [0.002]
    assert run.launch("train.max_epochs=3")[1:] == line(30, 3)


@pytest.mark.parametrize("stop", [3, 7, 10, 15])  # before, within and after the part of the warm-up that is timed
def test_a_budget_sets_the_end_once_from_the_measured_speed(stop):
    run, settings = Run(), "schedule.warmup=10 schedule.budget=39s"
    rates = run.launch(settings, stop) + run.launch(settings, pace=3 if stop > 10 else 1)
    # The warm-up takes 14 seconds, and then each update takes one: 95% of the other 25 are 23 updates.
    assert rates[9:] == pytest.approx([0.004 * n / 24 for n in range(24, 0, -1)])


def test_noam_keeps_its_rates_under_a_budget_and_ignores_schedule_end():
    run, settings = Run(), "schedule.kind=noam schedule.end=5 schedule.budget="
    rates = run.launch(settings + "26s")
    assert (run.step, run.summary["stopped_by"]) == (21, "schedule.budget")
    rates += run.launch(settings + "52s")
    assert run.step > 40 and rates[1:] == pytest.approx([0.004 * (2 / n) ** 0.5 for n in range(2, run.step + 1)])


@pytest.mark.parametrize(
    ("first", "then", "end"),
    [
        ("train.max_updates=12", "train.max_updates=20", 20),
        ("schedule.end=12", "schedule.end=20", 20),
        ("schedule.end=12", "schedule.end=12 train.max_updates=20", 20),
        ("train.max_updates=12 schedule.budget=30h", "train.max_updates=20 schedule.budget=30h", 20),
        ("train.max_epochs=1", "train.max_epochs=2", 20),
        ("train.max_updates=12 train.max_epochs=3", "train.max_epochs=3", 30),
        ("schedule.budget=26s", "schedule.budget=45s", 21 + int(0.95 * 20 / (25 / 21))),
        ("train.max_epochs=1 schedule.budget=28s", "train.max_epochs=9 schedule.budget=28s", 10 + int(0.95 * 14 / 1.4)),
    ],
)
def test_a_finished_run_is_made_longer_once(first, then, end, caplog):
    old_end = len((run := Run()).launch(first))
    assert has_ended(run.summary, config(first), config(first))
    assert not has_ended(run.summary, config(first), config(then))
    with caplog.at_level(logging.INFO, "nmt"):
        assert run.launch(then) == line(end, old_end + 1)
    assert f"ends at update {end}, not {old_end}" in caplog.text
    assert has_ended(run.summary, config(then), config(then)) and not run.launch(then)


def test_an_unfinished_run_is_made_longer_and_its_first_command_does_not_undo_that(caplog):
    (run := Run()).launch("schedule.end=12", stop=5)
    assert run.launch("schedule.end=20", stop=9) + run.launch("schedule.end=12") == line(20, 6)
    assert "still ends at update 20" in caplog.text


def test_a_higher_limit_before_the_end_moves_nothing():
    run = Run()
    rates = run.launch("schedule.end=12 train.max_updates=4") + run.launch("schedule.end=12 train.max_updates=8")
    assert rates[2:] == pytest.approx([0.004 * n / 11 for n in range(10, 4, -1)])


def test_a_budget_that_a_limit_keeps_from_counting_says_so(caplog):
    (run := Run()).launch("train.max_updates=12 schedule.budget=1h", stop=5)
    assert run.launch("train.max_updates=12 schedule.budget=2h") == line(12, 6)
    assert "train.max_updates and train.max_epochs allow" in caplog.text


def test_a_real_run_is_made_longer_by_its_folder(nmt, tiny, tmp_path):
    nmt("train", *tiny(*LINEAR))
    command = "train", tmp_path / "run", "train.max_updates=20"
    assert "from 0.000364 to 0.00168" in nmt(*command).err
    assert column(tmp_path / "run", "train/lr")[12:] == line(20, 13) and "left as it is" in nmt(*command).err


@pytest.mark.slow
@pytest.mark.parametrize("more", ["train.sampler=packed", "schedule.budget=30h"])
def test_four_epochs_are_four_though_augmentation_makes_them_longer(more, nmt, tiny, tmp_path):
    settings = *LINEAR, *AUGMENTED, more, "train.max_epochs=4", "train.max_updates=null", "checkpoint.every=99"
    nmt("train", *tiny(*settings, name="straight"))
    found = summary(tmp_path / "straight")
    assert (found["epochs"], found["stopped_by"]) == (4, "train.max_epochs")
    assert column(tmp_path / "straight", "train/lr")[-1] == pytest.approx(0.004 / (found["step"] - 1))
    nmt("train", *tiny(*settings, "run.max_time=1h", "train.max_updates=1"))
    nmt("train", *tiny(*settings))
    assert_identical(tmp_path / "run", tmp_path / "straight")
