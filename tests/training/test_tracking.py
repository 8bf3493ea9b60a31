import io
import json
import os
import pty
import shutil
import subprocess
import sys
import termios
from contextlib import suppress

import pytest
from runs import column

from nmt.training.tracking import read_metrics, wandb_modes


def wandb_rows(file):
    """An offline run is a log in LevelDB's format: blocks of 32 KiB, holding fragments of protobuf records."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, message = file.read_bytes(), b""
    for start in range(0, len(content), 2**15):
        block = io.BytesIO(content[start or 7 : start + 2**15])
        while len(header := block.read(7)) == 7:
            message += block.read(int.from_bytes(header[4:6], "little"))
            if header[6] in (1, 4):  # a whole record, or its end
                items, message = Record.FromString(message).history.item, b""
                if items:
                    yield {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def test_one_offline_wandb_run_holds_every_number_across_a_resume(nmt, tiny, tmp_path, monkeypatch):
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
    assert len(files) == 2 and files[0].name == files[1].name
    for file, rows in zip(files, written, strict=True):
        logged = list(wandb_rows(file))
        assert [
            {key: one[key.replace("step", "train/step")] for key in rows[i]} for i, one in enumerate(logged)
        ] == rows
        assert len(logged) == len(rows) and any(key.startswith("dev/examples") for key in logged[-1])


@pytest.mark.parametrize("place", ["wandb.init", "accelerate.Accelerator.log"])
def test_a_wandb_failure_never_stops_training(place, nmt, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(place, lambda *_, **__: 1 / 0)
    outcome = nmt("train", *tiny("log.wandb=offline"))
    assert outcome.code == 0 and outcome.err.count("W&B failed") == 1 and len(column(tmp_path / "run", "step")) == 12


def test_a_terminal_gets_a_bar_and_a_pipe_plain_lines(nmt, tiny):
    piped = nmt("train", *tiny(name="piped")).err
    assert "Update 6 of 12" in piped and " left" in piped and "\r" not in piped
    screen, terminal, shown = *pty.openpty(), b""
    termios.tcsetwinsize(terminal, (24, 120))
    with subprocess.Popen([sys.executable, "-m", "nmt", "train", *tiny()], stdout=terminal, stderr=terminal):
        os.close(terminal)
        with suppress(OSError):  # which is how a terminal ends
            while block := os.read(screen, 4096):
                shown += block
    assert b"12/12 [" in shown and b"Update 6 of" not in shown
