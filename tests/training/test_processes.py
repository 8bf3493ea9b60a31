"""`nmt train` starts its own processes. tests/launch has the other launchers."""

import signal
from functools import partial

import faults
import pytest
import torch
from ranks import Ranks
from runs import assert_same_updates, steps, summary

import nmt as package
from nmt.runtime.errors import UserError
from nmt.runtime.spawning import processes_to_start
from nmt.training.updater import Updater


@pytest.mark.parametrize(
    ("gpus", "asked", "environment", "expected"),
    [
        (0, None, {}, 1),
        (0, 3, {}, 3),
        (1, None, {}, 1),
        (4, None, {}, 4),
        (4, 2, {}, 2),
        (4, None, {"ACCELERATE_USE_CPU": "true"}, 1),
        (4, None, {"WORLD_SIZE": "2"}, 1),
        (4, None, {"ACCELERATE_MIXED_PRECISION": "no"}, 1),
        (2, 3, {}, "more than the 2 GPUs"),
        (4, 3, {"WORLD_SIZE": "2"}, "has started 2"),
    ],
)
def test_there_is_a_process_for_each_gpu_unless_a_launcher_decides(gpus, asked, environment, expected, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.delenv("ACCELERATE_USE_CPU")
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            processes_to_start(asked)
    else:
        assert processes_to_start(asked) == expected


@pytest.mark.slow
def test_two_processes_outlive_a_kill_and_ctrl_c_and_give_one_processs_losses(nmt, tiny, tmp_path):
    def launch(prelude=None, *more):
        recipe, *settings = tiny(*more)
        return Ranks(["train", recipe, "--processes", "2", *settings], 1, tmp_path / "log", prelude).finish(100)

    assert launch(partial(faults.signal_at, 1, 6, signal.SIGKILL)) == [137] and steps(tmp_path / "run") == [4]
    assert launch(partial(faults.signal_the_command_at, 7, signal.SIGINT)) == [130]
    assert summary(tmp_path / "run")["stopped_by"] == "signal"
    assert launch(None, "model.width=32") == [2] and launch() == [0]
    assert summary(tmp_path / "run")["hardware"]["processes"] == 2
    nmt("train", *tiny(name="one"))
    assert_same_updates(tmp_path / "run", tmp_path / "one")


def test_ctrl_c_saves_and_then_stops_a_loop_over_seeds_and_the_result_says_whether_it_finished(
    tiny, tmp_path, monkeypatch
):
    run, signals = Updater.run, {5: signal.SIGINT, 7: signal.SIGTERM}

    def signaled(updater, update, step, lr):
        if step in signals:
            signal.raise_signal(signals.pop(step))
        return run(updater, update, step, lr)

    monkeypatch.setattr(Updater, "run", signaled)
    configs = [package.load_config("demo", tiny(f"run.seed={seed}", name=str(seed))[1:]) for seed in (1, 2)]
    with pytest.raises(KeyboardInterrupt):
        for config in configs:
            package.train(config)
    assert steps(tmp_path / "1")[-1] == 5 and not (tmp_path / "2").exists()
    results = [package.train(configs[0]) for _ in range(3)]
    assert [result.finished for result in results] == [False, True, True] and results == [tmp_path / "1"] * 3
