import io
import json
import os
import pty
import shutil
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from runs import ROOT, column

from nmt.runs.logs import read_metrics
from nmt.training.logs.wandb import wandb_modes


def wandb_records(file):
    """An offline run is a log in LevelDB's format: blocks of 32 KiB, holding fragments of protobuf records."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, message = file.read_bytes(), b""
    for start in range(0, len(content), 2**15):
        block = io.BytesIO(content[start or 7 : start + 2**15])
        while len(header := block.read(7)) == 7:
            message += block.read(int.from_bytes(header[4:6], "little"))
            if header[6] in (1, 4):  # a whole record, or its end
                yield Record.FromString(message)
                message = b""


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def wandb_rows(file):
    return [as_dict(record.history.item) for record in wandb_records(file) if record.history.item]


@pytest.mark.slow
def test_offline_starts_have_their_own_ids_in_one_group_and_hold_every_number(nmt, tiny, tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    assert wandb_modes("auto") == ["offline"]
    run, settings, written = tmp_path / "run", ("log.wandb=auto", "checkpoint.every=10"), []
    assert "wandb sync" in nmt("train", *tiny(*settings, "train.max_updates=15")).err
    written.append(read_metrics(run))
    first = (run / "wandb").rename(tmp_path / "first")  # a second start within the same second would share its name
    shutil.rmtree(run / "checkpoints/step-00000015")
    nmt("train", *tiny(*settings, "train.max_updates=18"))
    written.append(read_metrics(run)[10:])
    assert column(run, "step") == list(range(1, 19))

    files = [file for folder in (first, run / "wandb") for file in folder.glob("offline-run-*/*.wandb")]
    assert len(files) == 2 and files[0].name != files[1].name
    groups = {record.run.run_group for file in files for record in wandb_records(file) if record.run.run_id}
    assert groups == {json.loads((run / "run.json").read_bytes())["id"]}
    for file, rows in zip(files, written, strict=True):
        logged = wandb_rows(file)
        assert [
            {key: one[key.replace("step", "train/step")] for key in rows[i]} for i, one in enumerate(logged)
        ] == rows
        assert len(logged) == len(rows) and any(key.startswith("dev/examples") for key in logged[-1])


def test_wandb_gets_summaries_the_final_scores_and_the_model_but_no_absolute_path(nmt, tiny, tmp_path):
    nmt("train", *tiny("log.wandb=offline", "log.artifact=true"))
    records, run = list(wandb_records(next(tmp_path.glob("run/wandb/offline-run-*/*.wandb")))), tmp_path / "run"
    summaries = {record.metric.name: record.metric.summary for record in records}
    assert summaries["dev/bleu"].max and summaries["dev/loss"].min and not summaries["dev/loss"].max
    final = as_dict(item for record in records for item in record.summary.update)
    assert final["final/dev_chrf"] == json.loads((run / "summary.json").read_bytes())["dev"]["chrf"]
    (model,) = (record.artifact for record in records if record.artifact.type == "model")
    assert {entry.path for entry in model.manifest.contents} == set(os.listdir(run / "model"))
    staged = [Path(entry.local_path) for record in records for entry in record.artifact.manifest.contents]
    assert len(staged) > len(model.manifest.contents)  # the table of examples too
    assert all(path.is_file() and path.is_relative_to(run) for path in staged)
    assert not Path(os.environ["WANDB_DATA_DIR"]).is_relative_to(run)

    settings = as_dict(item for record in records for item in record.config.update)
    assert (settings["data.train"], settings["run.dir"]) == ("…/train", "…/run")
    for entry in (entry for record in records for entry in record.artifact.manifest.contents):
        entry.local_path = ""  # where `wandb sync` finds the file
    files = [*staged, *filter(Path.is_file, run.glob("wandb/offline-run-*/files/**/*"))]
    shared = b"".join([*(record.SerializeToString() for record in records), *map(Path.read_bytes, files)])
    assert not [folder for folder in (tmp_path.parent, ROOT, sys.prefix) if os.fsencode(folder) in shared]


@pytest.mark.release
def test_wandbs_agent_runs_each_trial_of_the_sweep_in_its_own_folder(tiny, tmp_path, monkeypatch):
    """The agent's own code builds the command and starts it. Only the orders, which come from W&B, are made up."""
    from wandb.wandb_agent import Agent

    sweep = yaml.safe_load((ROOT / "configs/sweeps/multi30k.yaml").read_bytes())
    monkeypatch.chdir(tmp_path)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    monkeypatch.setattr(os, "environ", {**os.environ, "WANDB_SWEEP_ID": "sweep", "PATH": path})
    agent, small = Agent(None, None, "sweep"), [word for word in tiny()[1:] if not word.startswith("run.dir")]
    agent._sweep_command = [
        *sweep["command"][:-1],
        *small,
        "data.target_lang=hi",
        "log.wandb=auto",
        sweep["command"][-1],
    ]
    for trial, pick in (("first", min), ("second", max)):
        chosen = {key: pick(own.get("values") or (own["min"], own["max"])) for key, own in sweep["parameters"].items()}
        agent._command_run({"run_id": trial, "program": "", "args": {key: {"value": chosen[key]} for key in chosen}})
        assert agent._run_processes[trial].wait() == 0
        run = tmp_path / "runs/sweep" / trial
        assert chosen.items() <= json.loads((run / "run.json").read_bytes())["settings"].items()
        records = wandb_records(next(run.glob(f"wandb/offline-run-*/run-{trial}.wandb")))
        assert sweep["metric"]["name"] in as_dict(item for record in records for item in record.summary.update)


@pytest.mark.parametrize(
    "place",
    [
        "wandb.init",
        "accelerate.tracking.WandBTracker.store_init_configuration",
        "accelerate.Accelerator.log",
        "wandb.sdk.wandb_run.Run.log_artifact",
    ],
)
def test_a_wandb_failure_neither_stops_training_nor_spoils_the_next_runs_log(place, nmt, tiny, tmp_path, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(place, lambda *_, **__: 1 / 0)
        outcome = nmt("train", *tiny("log.wandb=offline", "log.artifact=true"))
    assert outcome.err.count("W&B failed") == 1 and len(column(tmp_path / "run", "step")) == 12

    nmt("train", *tiny("log.wandb=offline", name="next"))
    (file,) = tmp_path.glob("next/wandb/offline-run-*/*.wandb")
    assert [row["train/step"] for row in wandb_rows(file)] == list(range(1, 13))


def test_a_start_that_fails_halfway_is_finished_before_the_next_mode_is_tried(nmt, tiny, tmp_path, monkeypatch):
    from accelerate.tracking import WandBTracker

    store = WandBTracker.store_init_configuration

    def fail_once(*_):
        monkeypatch.setattr(WandBTracker, "store_init_configuration", store)
        raise ConnectionError

    monkeypatch.setattr(WandBTracker, "store_init_configuration", fail_once)
    monkeypatch.setattr("nmt.training.logs.wandb.wandb_modes", lambda _: ["offline", "offline"])
    assert nmt("train", *tiny("log.wandb=offline")).err.count("W&B failed") == 1
    files = tmp_path.glob("run/wandb/offline-run-*/*.wandb")
    assert sorted(len(wandb_rows(file)) for file in files) == [0, 12]


@pytest.mark.slow
def test_a_terminal_gets_a_bar_and_a_pipe_plain_lines(nmt, tiny):
    piped = nmt("train", *tiny(name="piped")).err
    assert "Update 6 of 12" in piped and " left" in piped and "\r" not in piped
    screen, terminal, shown = *pty.openpty(), b""
    termios.tcsetwinsize(terminal, (24, 120))
    with subprocess.Popen([sys.executable, "-m", "nmt", "train", *tiny()], stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with suppress(OSError):  # which is how a terminal ends
            while block := os.read(screen, 4096):
                shown += block
    assert process.returncode == 0 and b"12/12 [" in shown and b"Update 6 of" not in shown
