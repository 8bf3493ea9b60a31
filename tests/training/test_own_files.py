"""A run writes only what is its own, and a command that asks nothing new changes nothing."""

import json
import shutil
import signal
from functools import partial
from pathlib import Path

import faults
import pytest
from runs import assert_identical, column, contents, steps, summary, train_on, write_parallel

from nmt.checkpoints.info import read_info
from nmt.checkpoints.retention import checkpoint_path
from nmt.corpus.demo import demo_corpus
from nmt.corpus.report import PARENT_SEEN_FILE, SIMILARITIES_FILE
from nmt.runs.folder import RUN_NAMES
from nmt.training.validation import DevResult

pytestmark = pytest.mark.slow


def test_the_list_of_a_runs_names_is_whole(nmt, tiny, tmp_path):
    nmt("train", *tiny())
    assert {path.name for path in (tmp_path / "run").iterdir()} - {".lock"} == set(RUN_NAMES) - {
        SIMILARITIES_FILE,
        PARENT_SEEN_FILE,
    }


@pytest.mark.parametrize("name", [*RUN_NAMES, ".lock", "wandb"])
def test_a_folder_with_a_users_file_under_one_of_those_names_is_refused(name, nmt, tiny, tmp_path):
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / name).write_text(json.dumps([{"en": "Yes.", "hi": "हाँ।"}]))
    before = contents(tmp_path)
    assert name in nmt("train", *tiny(), expect=2).err and contents(tmp_path) == before


def test_a_corpus_under_a_name_that_the_run_will_write_is_refused(nmt, tiny, tmp_path):
    nmt("train", *tiny())
    assert "a file that the run writes" in nmt("train", *tiny(f"data.test={tmp_path}/run/samples.jsonl"), expect=2).err


@pytest.mark.parametrize("deleted", [[], [4, 8], [4, 8, 12]])
def test_the_same_command_on_a_finished_run_prints_its_result_and_changes_nothing(deleted, nmt, tiny, corpus, tmp_path):
    arguments, run = tiny(f"data.test={corpus}/test", "log.wandb=offline"), tmp_path / "run"
    first = nmt("train", *arguments)
    (run / "model/notes.txt").write_text("mine")
    for step in deleted:
        shutil.rmtree(checkpoint_path(run, step))
    before = {path: path.lstat().st_mtime_ns for path in run.rglob("*") if "wandb" not in path.parts}
    for command in (arguments, [run]):
        again = nmt("train", *command)
        assert again.out == first.out and "test BLEU" in again.out and "left as it is" in again.err
    assert {path: path.lstat().st_mtime_ns for path in before} == before and len([*run.glob("wandb/offline*")]) == 1
    if 12 in deleted:
        assert "run.init_from" in nmt("train", run, "train.max_updates=20", expect=2).err


def test_a_run_that_patience_ended_stays_finished_until_patience_is_raised(nmt, tiny, tmp_path):
    settings = "validate.every=1", "validate.metric=bleu", "train.max_updates=50"
    nmt("train", *tiny(*settings, "validate.patience=1"))
    ended = summary(tmp_path / "run")["step"]
    assert ended < 40 and "left as it is" in nmt("train", tmp_path / "run").err
    nmt("train", tmp_path / "run", "validate.patience=3")
    assert summary(tmp_path / "run")["step"] > ended


def test_a_new_test_set_or_beam_keeps_a_model_whose_checkpoints_are_gone(nmt, tiny, corpus, tmp_path, monkeypatch):
    run = tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(DevResult, "score", lambda result, metric: result.loss)  # so that the average wins
        nmt("train", *tiny())
    weights, made_from = contents(run / "model"), read_info(run / "model").steps
    assert made_from == (4, 8, 12)
    shutil.rmtree(checkpoint_path(run, 4))
    assert "test BLEU" in nmt("train", run, f"data.test={corpus}/test", "decode.beam=2").out
    shard = Path("model-00001-of-00001.safetensors")
    assert contents(run / "model")[shard] == weights[shard] and read_info(run / "model").decode.beam == 2
    nmt("train", run, f"data.test={write_parallel(tmp_path / 'few', demo_corpus()['test'][:3])}")
    assert summary(run)["test"]["sentences"] == 3


def test_a_users_files_outlive_a_longer_run(nmt, tiny, tmp_path):
    run = tmp_path / "run"
    nmt("train", *tiny())
    mine = ["model/README.md", "model/export/model.bin", "checkpoints/step-00000004/why.txt", ".notes.old.partial"]
    for name in mine:
        (run / name).parent.mkdir(exist_ok=True)
        (run / name).write_text(name)
    nmt("train", run, "train.max_updates=24", "checkpoint.keep=1")
    assert [(run / name).read_text() for name in mine] == mine and read_info(run / "model").steps[-1] > 4
    assert 8 not in steps(run)


def test_a_kill_as_the_model_is_replaced_loses_none_of_a_users_files(nmt, tiny, tmp_path):
    nmt("train", *tiny())
    (tmp_path / "run/model/notes.txt").write_text("mine")
    train_on(1, tiny("train.max_updates=16"), tmp_path, faults.die_before_the_model_arrives, expect=-signal.SIGKILL)
    assert not (tmp_path / "run/model").exists()
    nmt("train", tmp_path / "run")
    assert (tmp_path / "run/model/notes.txt").read_text() == "mine"


@pytest.mark.parametrize("named", ["", "config.yaml"])
@pytest.mark.parametrize("carry", [shutil.copytree, shutil.move])
def test_a_copied_or_moved_run_goes_on_where_it_lies_from_any_folder(carry, named, nmt, tiny, tmp_path, monkeypatch):
    nmt("train", *tiny("train.max_updates=16", name="straight"))
    for folder in ("प्रोजेक्ट 1%", "elsewhere"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "प्रोजेक्ट 1%")
    write_parallel("train", demo_corpus()["train"][:300])
    nmt("train", *tiny("run.dir=a", "data.train=train"))
    carry("a", tmp_path / "b")
    before = contents(Path.cwd())
    monkeypatch.chdir(tmp_path / "elsewhere")
    assert "from update 12" in nmt("train", Path("../b", named), "train.max_updates=16").err
    assert_identical(tmp_path / "b", tmp_path / "straight")
    assert contents(tmp_path / "प्रोजेक्ट 1%") == before and not contents(tmp_path / "elsewhere")


def test_a_run_that_was_made_longer_and_stopped_says_which_weights_it_uses(nmt, tiny, corpus, tmp_path):
    run, files = tmp_path / "run", ("--source", corpus / "dev.en", "--reference", corpus / "dev.hi")
    nmt("train", *tiny())
    messages = nmt("evaluate", run, *files).err
    assert f"Using {run / 'model'}, from update" in messages and "warning" not in messages
    train_on(1, tiny("train.max_updates=40"), tmp_path, partial(faults.signal_at, 0, 18, signal.SIGTERM))
    for model in (run, run / "model"):
        assert "newer weights, up to update 18" in nmt("evaluate", model, *files).err


def test_every_changed_setting_is_announced(nmt, tiny, tmp_path):
    nmt("train", *tiny("train.max_updates=4"))
    changes = "schedule.peak=0.001", "decode.beam=2", "validate.sample=5"
    first = nmt("train", *tiny(*changes, "train.max_updates=8")).err
    assert "schedule.peak was 0.004 and is now 0.001" in first and "decode.beam was 1 and is now 2" in first
    assert first.count("Changed:") == 4 and read_info(tmp_path / "run/model").decode.beam == 2
    assert "schedule.peak was 0.001 and is now 0.004" in nmt("train", *tiny()).err
    assert column(tmp_path / "run", "step") == list(range(1, 13))


def test_a_samples_score_is_labelled(nmt, tiny, tmp_path):
    lines = [line for line in nmt("train", *tiny("validate.sample=5")).err.splitlines() if line.startswith("Dev")]
    assert ["on a sample of 5 of 20 sentences" in line for line in lines] == [True, False, False]
    nmt("report", tmp_path / "run", "-o", tmp_path / "report.html")
    assert "a sample of up to 5 dev sentences" in (tmp_path / "report.html").read_text()
