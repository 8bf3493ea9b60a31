"""Tiny runs, and comparing what they leave behind."""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from ranks import Ranks

from nmt.checkpoints.retention import checkpoint_folders
from nmt.runs.logs import read_metrics
from nmt.runtime.spawning import free_port

ROOT = Path(__file__).parents[1]
STORED_RUN = ROOT / "tests/stored/format-1"
TINY = (
    *("tokenizer.vocab_size=500", "model.width=16", "model.heads=2", "model.feed_forward=32", "model.dropout=0"),
    *("model.encoder_layers=1", "model.decoder_layers=1", "train.update_tokens=512", "train.max_updates=12"),
    *("schedule.warmup=10", "log.every=1", "log.wandb=off", "checkpoint.every=4", "decode.beam=1"),
    *("decode.max_length=8", "data.max_length=62", "run.threads=1"),
)
AUGMENTED = "augment.placeholders=0.3", "augment.unpunctuated=0.2", "augment.typos=0.1", "tokenizer.dropout=0.1"
LEXICAL = "model.init=lexical", "train.guided_alignment=0.3"
METHODS = "optimizer.kind=muon", "optimizer.moving_average=0.9", "train.rdrop=2.5", *LEXICAL, "augment.joined=0.3"


def write_parallel(prefix, pairs, languages=("en", "hi")):
    for side, language in enumerate(languages):
        Path(f"{prefix}.{language}").write_bytes("".join(f"{pair[side]}\n" for pair in pairs).encode())
    return prefix


def train_on(count, arguments, folder, prelude=None, expect=0):
    """Train on real processes. Returns what they printed."""
    log = folder / f"log-{time.monotonic_ns()}"
    codes = Ranks(["train", *arguments, "--processes", str(count)], count, log, prelude).finish(200)
    assert codes == [expect] * count, log.read_text()
    return log.read_text()


def launch(*arguments, **options):
    command = [sys.executable, "-m", "accelerate.commands.launch", "--main_process_port", free_port(), *arguments]
    return subprocess.Popen(
        [*map(str, command)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def column(run, key):
    return [row[key] for row in read_metrics(run) if key in row]


def steps(run):
    return [int(path.name.removeprefix("step-")) for path in checkpoint_folders(run)]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_updates(run, other, tolerance=1e-4):
    assert column(run, "step")
    for key in ("step", "train/tokens"):
        assert column(run, key) == column(other, key)
    assert column(run, "train/lr") == pytest.approx(column(other, "train/lr"), rel=1e-12, abs=0)
    assert column(run, "train/loss") == pytest.approx(column(other, "train/loss"), abs=tolerance)
    assert column(run, "train/grad_norm") == pytest.approx(column(other, "train/grad_norm"), rel=10 * tolerance)
    assert column(run, "dev/loss")[-1] == pytest.approx(column(other, "dev/loss")[-1], abs=tolerance)


def assert_identical(run, other):
    """To the bit, in every loss and in the last weights and optimizer state."""
    assert_same_updates(run, other, tolerance=0)
    own, theirs = (contents(checkpoint_folders(folder)[-1]) for folder in (run, other))
    tensors = [name for name in own if name.suffix == ".safetensors"]
    assert tensors and all(own[name] == theirs[name] for name in tensors)


def shell(script, *arguments, expect=0, **options):
    """Run a bash script in which `nmt` is the real command, in a process of its own. Returns what it printed."""
    define = f'set -o pipefail; nmt() {{ {shlex.quote(sys.executable)} -m nmt "$@"; }}; '
    command = ["bash", "-c", define + script, "test", *map(os.fspath, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=280, **options)
    assert done.returncode == expect and "Traceback" not in done.stderr, done.stderr
    return done


def summary(run):
    return json.loads((run / "summary.json").read_bytes())
