"""The real launchers, each of which takes some seconds to start."""

import json
import os
import shlex
import signal
import subprocess
import sys

import psutil
import pytest
from runs import ROOT, assert_identical, assert_same_updates, column, launch, steps, train_on, wait_until

from nmt.runtime.spawning import free_port

pytestmark = pytest.mark.release

TRAIN = ROOT / "launch/train.py"


def finished(process):
    output = process.communicate(timeout=280)[0]
    assert process.returncode == 0, output
    return output


def test_the_one_config_file_starts_a_process_for_each_core_and_sigterm_saves(tiny, tmp_path):
    cores = sorted(os.sched_getaffinity(0))[:2]
    count = [] if os.cpu_count() == len(cores) else ["--num_processes", len(cores)]  # not dozens on a large machine
    arguments = tiny("train.max_updates=null", "checkpoint.every=100000")
    launcher = launch("--config_file", ROOT / "accelerate_config.yaml", *count, TRAIN, *arguments)
    try:
        wait_until(lambda: column(tmp_path / "run", "step"))
    finally:
        launcher.terminate()
    assert f"Training on {len(cores)} x" in launcher.communicate(timeout=100)[0]
    assert steps(tmp_path / "run") == column(tmp_path / "run", "step")[-1:]


def test_two_launchers_as_two_machines_match_one_process(nmt, tiny, tmp_path):
    nmt("train", *tiny(name="one"))
    group = "--multi_gpu", "--num_machines", 2, "--num_processes", 2, "--main_process_ip", "127.0.0.1"
    port = "--main_process_port", free_port()
    machines = [launch(*group, *port, "--machine_rank", rank, TRAIN, *tiny()) for rank in (0, 1)]
    assert "Training on 2 x" in "".join(map(finished, machines))
    assert_same_updates(tmp_path / "run", tmp_path / "one")


def test_after_a_rank_is_killed_max_restarts_carries_on(tiny, tmp_path):
    settings = "train.max_updates=150", "checkpoint.every=10", "model.dropout=0.1"
    train_on(2, tiny(*settings, name="straight"), tmp_path)
    launcher = launch("--multi_gpu", "--num_processes", 2, "--max_restarts", 1, TRAIN, *tiny(*settings))
    try:
        wait_until(lambda: steps(tmp_path / "run"))
        psutil.Process(launcher.pid).children()[-1].send_signal(signal.SIGKILL)
        assert "Resuming" in finished(launcher)
    finally:
        launcher.terminate()
    assert_identical(tmp_path / "run", tmp_path / "straight")


def test_the_slurm_script_requeues_until_the_run_is_finished(tiny, tmp_path):
    """Slurm's two commands are stood in for; torchrun is real."""
    stand_ins = {"srun": 'exec "$@"', "python": f'exec {shlex.quote(sys.executable)} "$@"'}
    stand_ins["scontrol"] = f'if [ "$1" = show ]; then echo 127.0.0.1; else echo "$@" >> {tmp_path}/asked; fi'
    for name, body in stand_ins.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    job = {"SLURM_JOB_ID": "7", "SLURM_JOB_NODELIST": "here", "SLURM_JOB_NUM_NODES": "1", "PORT": str(free_port())}
    environment = os.environ | job | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    for end, time, done in (("null", "30s", False), (1, "10m", True)):
        command = ["bash", "launch/slurm.sbatch", *tiny(f"train.max_updates={end}", "checkpoint.every=1000")]
        subprocess.run(command, cwd=ROOT, env=environment | {"MAX_TIME": time}, check=True, timeout=280)
        assert json.loads((tmp_path / "run/summary.json").read_bytes())["finished"] == done
        assert (tmp_path / "asked").read_text() == "requeue 7\n"


def test_accelerate_on_a_cpu_without_our_config_file_gets_the_processes_that_it_asks_for(nmt, tiny, tmp_path):
    nmt("train", *tiny(name="one"))
    assert "Training on 2 x" in finished(launch("--num_processes", 2, TRAIN, *tiny()))
    assert_same_updates(tmp_path / "run", tmp_path / "one")


def test_the_command_starts_fresh_processes_that_match_one_and_stop_on_ctrl_c(nmt, tiny, tmp_path):
    command = [sys.executable, "-m", "nmt", "train", *tiny("train.max_updates=null"), "--processes", "2"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            wait_until(lambda: steps(tmp_path / "run"))
        finally:
            os.killpg(process.pid, signal.SIGINT)  # as a terminal does
        messages = process.communicate(timeout=100)[1]
    assert process.returncode == 130 and "Training on 2 x" in messages and "Traceback" not in messages
    end = column(tmp_path / "run", "step")[-1]
    assert steps(tmp_path / "run")[-1] == end
    for name in ("run", "one"):
        nmt("train", *tiny(f"train.max_updates={end + 1}", name=name))
    assert_same_updates(tmp_path / "run", tmp_path / "one")
