import shlex

import pytest
from kaggle_machine import Kaggle
from nbclient.exceptions import CellExecutionError
from runs import assert_identical, steps

pytestmark = pytest.mark.release


@pytest.fixture
def kaggle(tmp_path, monkeypatch):
    return Kaggle(tmp_path, monkeypatch)


# Every Python that the notebook starts imports this first. The check is spared; the real run dies in update 6.
FAULTS = """
import os, sys
if sys.orig_argv[1:3] == ["-m", "nmt"] and sys.orig_argv[3] == "report":
    os.write(1, b"planted, and not UTF-8: \\xff")
    os._exit(1)
if sys.orig_argv[1:4] == ["-m", "nmt", "train"] and "run.resume_from=null" not in sys.orig_argv:
    from nmt.training.updater import Updater
    run = Updater.run
    Updater.run = lambda updater, update, step, rate: run(updater, update, step, rate) if step < 6 else 1 / 0
"""


def test_no_failure_in_training_raises_and_the_next_version_ends_as_a_straight_run_does(kaggle, nmt, tiny, tmp_path):
    settings = tiny("model.dropout=0.1", name="straight")
    step = {"COMMAND": shlex.join(["nmt", "train", *settings]), "TRAIN_WITHOUT_GPU": True}
    (kaggle.site / "sitecustomize.py").write_text(FAULTS)
    first, printed = kaggle.version(**step)
    assert "no secret HF_TOKEN" in printed and "An epoch takes about" in printed
    assert "ZeroDivisionError" in printed and printed.count("Training failed") == 2  # it was tried once more
    assert "Averaged updates 4" in printed and "\nBLEU " in printed
    assert "above: Training, The report\n" in printed and "hindi is not finished" in printed
    assert steps(first / "hindi/run") == [4]

    (kaggle.site / "sitecustomize.py").unlink()
    with pytest.raises(CellExecutionError, match=r"RuntimeError\S*: \S+ is the step hindi"):
        kaggle.version([first], COMMAND="nmt train en_ne")
    second, printed = kaggle.version([first], **step)
    assert "hindi/run from update 4" in printed and "Encoding" not in printed
    assert "failed" not in printed and "hindi is finished" in printed
    assert "Cross-attention" in (second / "hindi/report.html").read_text()
    assert not (second / "hindi/averaged").exists()
    nmt("train", *settings)
    assert_identical(second / "hindi/run", tmp_path / "straight")


def test_a_translation_that_runs_out_of_time_is_not_taken_for_finished(kaggle, corpus, trained):
    step = {"NAME": "taught", "COMMAND": f"nmt translate {trained} -i {corpus}/dev.en -o taught/dev.hi"}
    first, printed = kaggle.version(**step, HOURS=0)
    assert "taught is not finished" in printed
    _, printed = kaggle.version([first], NAME="count", COMMAND="wc -l taught/dev.hi\necho too far")
    assert "taught, which is NOT FINISHED" in printed and "The command failed" in printed and "too far" not in printed
    second, printed = kaggle.version([first], **step)
    assert "taught is finished" in printed and (second / "taught/dev.hi").read_text().count("\n") == 20
