"""A library call leaves the program that made it as it was."""

import json
import subprocess
import sys
import threading

import pytest
import torch
from runs import assert_identical

from nmt import UserError, load_config, train
from nmt.runtime.process import use_threads
from nmt.training.updater import Updater

# In a process of its own, since other tests run the command in this one, which may tune it.
HOST = """
import ctypes, json, logging, os, random, signal, sys
import numpy, torch, nmt

def state():
    logger = logging.getLogger("nmt")
    return {
        "threads": torch.get_num_threads(),
        "torch's random state": hash(torch.get_rng_state().numpy().tobytes()),
        "other random states": [hash(random.getstate()), hash(numpy.random.get_state()[1].tobytes())],
        "denormals": torch.tensor(1e-40).mul(1).item() > 0,
        "cuDNN": torch.backends.cuda.cudnn_sdp_enabled(),
        "logging": repr((logger.handlers, logger.level, logger.propagate, logging.root.handlers)),
        "signals": repr([signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]),
        "malloc": opened[:],
    }

opened = []  # malloc is tuned through ctypes
sys.addaudithook(lambda event, what: event == "ctypes.dlsym" and what[1] == "mallopt" and opened.append(what[1]))
torch.set_num_threads(3)
states = [state()]
run = nmt.train(nmt.load_config("demo", sys.argv[1:]))
states.append(state())
nmt.Translator.load(run).translate(["The boy reads.", "The girl sings."])
states.append(state())
from nmt.runtime.process import tune_process
tune_process()
print(json.dumps([*states, state()]))
"""


@pytest.mark.slow
def test_training_and_translating_change_no_setting_of_the_process(tiny):
    done = subprocess.run([sys.executable, "-c", HOST, *tiny("model.dropout=0.1")[1:]], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    before, trained, translated, tuned = json.loads(done.stdout)
    assert before == trained == translated
    assert {"denormals", "cuDNN"} <= {name for name in before if tuned[name] != before[name]}


@pytest.mark.slow
def test_a_second_training_at_the_same_time_is_refused_and_harms_nothing(tiny, tmp_path, monkeypatch):
    first, second, straight = (load_config("demo", tiny("model.dropout=0.1", name=name)[1:]) for name in "abc")
    train(straight)
    run, refusals = Updater.run, []

    def start_the_second():
        with pytest.raises(UserError, match="already training") as refusal:
            train(second)
        refusals.append(refusal)

    def interrupted(*arguments):
        thread = threading.Thread(target=start_the_second)
        thread.start()
        thread.join()
        return run(*arguments)

    monkeypatch.setattr(Updater, "run", interrupted)
    train(first)
    assert len(refusals) == 12 and not (tmp_path / "b").exists()
    assert_identical(tmp_path / "a", tmp_path / "c")


@pytest.mark.parametrize(
    ("environment", "threads"), [({}, 1), ({"ACCELERATE_MIXED_PRECISION": "no"}, 8), ({"LOCAL_WORLD_SIZE": "2"}, 4)]
)
def test_a_launchers_processes_share_out_the_cores(environment, threads, monkeypatch):
    asked = [1]
    monkeypatch.setattr(torch, "set_num_threads", asked.append)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8))
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    use_threads(None)
    assert asked[-1] == threads
