"""The learning rate, where a run ends, and making it longer."""

import json
import logging
from dataclasses import dataclass, fields
from typing import get_args

import pytest
from runs import AUGMENTED, assert_identical, column, contents, steps, summary

from nmt import load_config
from nmt.config import Config, OptimizerSettings, ScheduleSettings, TrainSettings, chosen
from nmt.config.loading import parse_overrides
from nmt.config.recipes import shipped_recipes
from nmt.data.samplers import SAMPLERS
from nmt.runtime.errors import UserError
from nmt.training.optim.optimizers import OPTIMIZERS
from nmt.training.optim.schedule import SCHEDULES, Schedule, has_ended, limits_of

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
    before_decay: dict = None

    def launch(self, settings, stop=None, pace=1):
        """Returns the learning rates. The run's first update takes 5 seconds, and the others `pace`."""
        schedule, rates = Schedule(config(settings), EpochsOfTen(), self.state), []
        if schedule.go_back_to:
            assert self.before_decay["step"] == schedule.go_back_to
            self.step, self.seconds = schedule.go_back_to, self.before_decay["seconds"]["updates"]
            schedule = Schedule(config(settings), EpochsOfTen(), self.before_decay)
        schedule.announce(self.step)
        while not (reason := schedule.reason_to_end(self.step)) and self.step != stop:
            if schedule.timing_is_due(self.step):
                schedule.fit_to_budget(self.step, self.seconds, self.seconds)
            self.seconds += pace if self.step else 5
            self.step += 1
            rates.append(schedule.lr(self.step))
            schedule.note_update(self.step)
            if self.step == schedule.last_step_at_peak:
                self.before_decay = self.saved(schedule)
        self.state = self.saved(schedule)
        self.summary = {"step": self.step, "epochs": self.step / 10, "stopped_by": reason}
        return rates

    def saved(self, schedule):
        return json.loads(json.dumps(schedule.state_dict())) | {"step": self.step, "seconds": {"updates": self.seconds}}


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


def test_a_decay_without_an_end_is_refused():
    with pytest.raises(UserError, match="needs an end"):
        Run().launch("")


@pytest.mark.parametrize("kind", ["linear", "constant"])
@pytest.mark.parametrize(
    ("limit", "updates"),
    [
        ("schedule.end=1", 1),
        ("schedule.end=30", 30),
        ("schedule.end=300", 300),
        ("train.max_updates=30", 30),
        ("train.max_epochs=3", 30),
        ("schedule.budget=100s", 92),
        ("schedule.budget=100s train.max_epochs=3", 30),
    ],
)
def test_any_short_run_reaches_its_peak_within_half_of_it_and_decays(kind, limit, updates):
    rates = Run().launch(f"schedule.kind={kind} schedule.warmup=250 {limit}")
    assert len(rates) == updates and rates.index(0.004) < max(1, updates / 2)
    assert updates == 1 or rates[-1] < 0.004 / 6


def test_the_constant_schedule_holds_its_peak_and_then_falls_in_a_line():
    rates = Run().launch("schedule.kind=constant schedule.end=21")
    assert rates == pytest.approx([0.002, *[0.004] * 13, *(0.004 * n / 8 for n in range(7, 0, -1))])


@pytest.mark.parametrize("stop", [9, 14, 17, None])  # at the peak, at its last update, in the decay, and at the end
@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("schedule.end=21", "schedule.end=42"),
        ("train.max_epochs=2", "train.max_epochs=4"),
        ("schedule.end=21", "schedule.end=22"),
    ],
)
def test_a_constant_run_that_is_made_longer_has_the_rates_of_one_planned_so(first, then, stop):
    planned = Run().launch(f"schedule.kind=constant {then}")
    before = (run := Run()).launch(f"schedule.kind=constant {first}", stop)
    after = run.launch(f"schedule.kind=constant {then}")
    assert run.step == len(planned) and before[: -len(after) + run.step] + after == planned


def test_twice_the_budget_is_about_twice_the_updates_and_no_jump():
    (run := Run()).launch("schedule.kind=constant schedule.budget=200s")
    rates = run.launch("schedule.kind=constant schedule.budget=400s")
    assert run.step == pytest.approx(len(Run().launch("schedule.kind=constant schedule.budget=400s")), rel=0.02)
    assert rates[0] == 0.004 and rates == sorted(rates, reverse=True)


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
    assert "from update 12, with the learning rate of a run of that length: 0.00168" in nmt(*command).err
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


CONSTANT = *LINEAR, "schedule.kind=constant", "checkpoint.keep=2", "checkpoint.every=3", "validate.metric=loss"


def test_a_real_constant_run_that_is_made_longer_is_the_one_planned_so(nmt, tiny, tmp_path):
    run = tmp_path / "run"
    nmt("train", *tiny(*CONSTANT, "train.max_updates=24", name="planned"))
    nmt("train", *tiny(*CONSTANT))
    assert steps(run) == [8, 9, 12]
    (run / "checkpoints/step-00000012/notes.txt").write_text("mine")
    assert "Going back to update 8" in nmt("train", run, "train.max_updates=24").err
    assert_identical(run, tmp_path / "planned")
    assert steps(run) == steps(tmp_path / "planned")
    assert (run / "checkpoints/step-00000012.earlier-1/notes.txt").read_text() == "mine"


def test_a_finished_model_stays_until_the_longer_run_has_a_better_one(nmt, tiny, tmp_path):
    def weights():
        return [data for name, data in contents(tmp_path / "run/model").items() if name.suffix == ".safetensors"]

    nmt("train", *tiny(*CONSTANT))
    finished = weights()
    nmt("train", *tiny(*CONSTANT, "train.max_updates=16", "schedule.peak=1e-9"))
    nmt("train", tmp_path / "run", "decode.beam=2")
    assert summary(tmp_path / "run")["model"]["kind"] == "earlier" and weights() == finished


def test_without_its_checkpoint_from_before_the_decay_a_run_still_goes_on(nmt, tiny, tmp_path):
    nmt("train", *tiny(*CONSTANT))
    (tmp_path / "run/checkpoints/step-00000008/training.json").write_text("")
    assert "learning rate will jump" in nmt("train", tmp_path / "run", "train.max_updates=16").err
    assert column(tmp_path / "run", "step") == list(range(1, 17))


@pytest.mark.parametrize(
    ("recipe", "given", "limits"),
    [
        ("en_hi", "", {"train.max_epochs", "schedule.budget"}),
        ("en_hi", "schedule.budget=30h", {"schedule.budget"}),
        ("en_hi", "schedule.budget=30h train.max_epochs=5", {"train.max_epochs", "schedule.budget"}),
        ("en_hi", "schedule.budget=null", {"train.max_epochs"}),
        ("en_hi", "train.max_epochs=200", {"train.max_epochs"}),
        ("en_hi", "train.max_updates=50", {"train.max_updates", "train.max_epochs", "schedule.budget"}),
        ("finetune", "train.max_updates=2000 run.init_from=x", {"train.max_updates"}),
        ("laptop", "schedule.budget=45m", {"schedule.budget"}),
        ("laptop", "train.max_updates=1000", {"train.max_updates", "schedule.end"}),
        ("laptop", "train.max_updates=99000", {"train.max_updates"}),
        ("demo", "schedule.budget=1m", {"schedule.budget"}),
    ],
)
def test_a_length_that_the_user_gives_wins_over_the_recipes(recipe, given, limits, tmp_path):
    assert set(limits_of(load_config(recipe, ["data.train=x", f"run.dir={tmp_path}", *given.split()]))) == limits


@pytest.mark.parametrize("recipe", shipped_recipes())
def test_schedule_end_is_the_length_of_any_recipe(recipe, tmp_path):
    config = load_config(recipe, ["data.train=x", "run.init_from=x", f"run.dir={tmp_path}", "schedule.end=40"])
    assert Schedule(config, EpochsOfTen()).last_step == 40
