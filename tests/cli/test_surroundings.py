"""Terminals, signals, permissions, locales and memory that fail a command, which must not end in a traceback."""

import os
import pty
import shutil
import signal
import subprocess
import sys
from functools import partial

import faults
import psutil
import pytest
from ranks import Ranks
from runs import STORED_RUN, column, contents, shell, steps, summary, train_on, wait_until

import nmt as library

pytestmark = pytest.mark.slow


def test_training_goes_on_when_its_reader_has_gone(tiny, tmp_path):
    assert shell('nmt train "$@" 2>&1 | head -n 1', *tiny()).stdout.count("\n") == 1
    assert summary(tmp_path / "run")["finished"]


def test_training_goes_on_when_its_terminal_has_gone(tiny, tmp_path):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "nmt", "train", *tiny("train.max_updates=100", "checkpoint.every=50")]
    with subprocess.Popen(command, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        wait_until(lambda: column(tmp_path / "run", "step"))
        os.close(screen)
        process.send_signal(signal.SIGHUP)
    assert process.returncode == 0 and summary(tmp_path / "run")["finished"]


def test_a_launchers_processes_save_when_the_terminal_hangs_up(tiny, tmp_path):
    train_on(2, tiny(), tmp_path, partial(faults.hang_up_at, 6))
    assert steps(tmp_path / "run") == [4, 6]


def test_ctrl_c_while_a_tokenizer_is_trained_is_an_interruption(tiny, tmp_path):
    arguments = tiny(f"data.cache_dir={tmp_path}/cache")
    messages = train_on(1, arguments, tmp_path, faults.interrupt_the_tokenizer, expect=130)
    assert "Training a bpe tokenizer" in messages and "error" not in messages.lower()


def test_sigterm_during_preparation_leaves_no_child(tiny, tmp_path):
    arguments = ["train", *tiny("run.max_time=1h", f"data.cache_dir={tmp_path}/cache")]
    ranks = Ranks(arguments, 1, tmp_path / "log", faults.slow_preparation)
    parent = psutil.Process(ranks.processes[0].pid)
    wait_until(parent.children)
    (child,) = parent.children()
    parent.terminate()
    assert ranks.finish(60) == [128 + signal.SIGTERM] and not child.is_running()


@pytest.mark.parametrize(
    ("locked", "command"),
    [
        ("run", "translate run -i text/dev.en"),
        ("run/model", "translate run -i text/dev.en"),
        ("run/model/source.model", "export run --format ctranslate2 -o new"),
        ("run/checkpoints", "average run --last 1 -o new"),
        ("run/checkpoints", "train run train.max_updates=1501"),
        ("run/checkpoints/step-00001500/checksums.json", "train run train.max_updates=1501"),
        ("run/config.yaml", "train run"),
        ("run/metrics.jsonl", "report run -o new"),
        ("text", "translate run -i text/dev.en"),
        ("text/dev.hi", "evaluate run --source text/dev.en --reference text/dev.hi"),
        ("text", "pairs data.train=text/train"),
        ("text", "average run --last 1 -o text/new"),
        ("text", "train run.dir=text/new"),
        ("text", "prepare data.cache_dir=text/new"),
    ],
)
def test_what_may_not_be_read_or_written_is_explained_and_nothing_changes(locked, command, corpus, tmp_path):
    work = tmp_path / "work"
    shutil.copytree(STORED_RUN, work / "run")
    shutil.copytree(corpus, work / "text")
    before = contents(work)
    (work / locked).chmod(0)
    ranks = Ranks(command.split(), 1, tmp_path / "log", partial(faults.obey_permissions_in, work))
    assert ranks.finish(100) == [2] and "Permission denied" in (tmp_path / "log").read_text()
    (work / locked).chmod(0o755)
    assert contents(work) == before


ASCII = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


@pytest.mark.release
@pytest.mark.parametrize(("name", "locale"), [("पाठ".encode(), ASCII), (b"caf\xe9", {"LC_ALL": "C.UTF-8"})])
def test_a_name_that_is_not_in_the_locales_encoding_works_or_is_explained(name, locale, tiny, corpus, tmp_path):
    folder = tmp_path / os.fsdecode(name)
    shutil.copytree(STORED_RUN, folder)
    shutil.copy(corpus / "dev.en", folder)
    run = partial(shell, env=os.environ | locale, cwd=folder)
    run('nmt translate "$1" -i "$1/dev.en" -o "$1/out" && nmt report "$1" -o "$1/report.html"', folder)
    assert "।" in (folder / "out").read_text()
    assert "Rename the file" in run('nmt train data.train="$1"', folder, expect=2).stderr
    run('nmt train "$@" && nmt train relative', *tiny("run.dir=relative"))


def test_a_model_too_large_for_memory_is_refused(nmt, tiny, tmp_path):
    huge = "model.width=8192", "model.feed_forward=65536", "model.encoder_layers=128", "model.decoder_layers=128"
    assert "GiB of memory to train" in nmt("train", *tiny(*huge), expect=2).err
    large = tiny("model.width=1024", "model.feed_forward=32768")
    assert "memory ran out" in train_on(1, large, tmp_path, partial(faults.address_space_limit, 2**29), expect=2)


def test_average_and_translate_work_on_a_run_that_is_pruning(nmt, tiny, corpus, tmp_path):
    run, settings = tmp_path / "run", ("train.max_updates=null", "checkpoint.every=1", "checkpoint.keep=3")
    training = Ranks(["train", *tiny(*settings)], 1, tmp_path / "log")
    try:
        wait_until(lambda: len(steps(run)) >= 3)
        for number in range(30):
            nmt("average", run, "--last", 3, "-o", tmp_path / str(number))
            assert len(library.Translator.load(run).translate(["The boy."])) == 1
    finally:
        assert training.finish(0) == [-signal.SIGKILL]
