import json
import os
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from runs import ROOT, assert_identical, contents, steps

from nmt.config import parse_duration

pytestmark = pytest.mark.release


def run_notebook(**parameters):
    notebook = nbformat.read(ROOT / "launch/kaggle.ipynb", as_version=4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    cell.source += "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
    NotebookClient(notebook, timeout=400).execute()
    return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """Kaggle's input folder, with the project attached."""
    inputs = tmp_path / "input"
    (inputs / "project/launch").mkdir(parents=True)
    for name in ("nmt", "configs", "setup.cfg"):
        (inputs / "project" / name).symlink_to(ROOT / name)
    (inputs / "project/launch/train.py").write_bytes((ROOT / "launch/train.py").read_bytes())
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    return inputs


def test_a_version_prepares_a_second_trains_and_a_third_continues(inputs, nmt, tiny, tmp_path, monkeypatch):
    (tmp_path / "kaggle_secrets.py").write_text(
        "class UserSecretsClient:\n    get_secret = {'WANDB_API_KEY': 'k'}.get\n"
    )

    def version(number, updates, **parameters):
        """Its output then becomes an input, which no later version may change."""
        settings = tiny("model.dropout=0.1", f"train.max_updates={updates}")[1:]
        earlier, working = contents(inputs), tmp_path / "working"
        output = run_notebook(RECIPE="demo", SETTINGS=settings, INPUT=str(inputs), WORKING=str(working), **parameters)
        assert contents(inputs) == earlier
        working.rename(inputs / f"version-{number}")
        return output

    first = version(1, 6)
    assert "Encoding" in first and "Training on" not in first and "no secret" in first
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    second, third = version(2, 6, TRAIN_WITHOUT_GPU=True), version(3, 12, TRAIN_WITHOUT_GPU=True)
    assert "Encoding" not in second + third and "Using the secret" in second and "An epoch takes about" in second
    assert "working/run from update 6" in third and "Averaged updates" in third and "\nBLEU " in third
    assert "Cross-attention" in (inputs / "version-3/report.html").read_text()
    assert "failed" not in second + third and "The run is finished" in third
    nmt("train", *tiny("model.dropout=0.1", name="straight"))
    assert_identical(inputs / "version-3/run", tmp_path / "straight")


# Every Python that the notebook starts imports this first. The check is spared; the real run dies in update 6.
FAULTS = """
import os, sys
if sys.orig_argv[1:3] == ["-m", "nmt"] and sys.orig_argv[3] in ("average", "evaluate", "report"):
    os.write(1, b"planted, and not UTF-8: \\xff")
    os._exit(1)
if any(word.endswith("/train.py") for word in sys.orig_argv[1:3]) and "/working/run" in " ".join(sys.orig_argv):
    from nmt.training.updater import Updater
    run = Updater.run
    Updater.run = lambda updater, update, step, rate: run(updater, update, step, rate) if step < 6 else 1 / 0
"""


def test_the_default_recipe_fits_the_hours_and_no_later_failure_raises(inputs, tiny, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(FAULTS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    working = tmp_path / "working"
    places = {"INPUT": str(inputs), "WORKING": str(working)}
    output = run_notebook(SETTINGS=tiny()[1:], HOURS=2, TRAIN_WITHOUT_GPU=True, **places)
    assert "ZeroDivisionError" in output and output.count("Training failed") == 2  # it was tried once more
    assert "working/run from update 4" in output
    assert "above: Training, Averaging, Scoring, The report\n" in output and "attach this output" in output
    assert steps(working / "run") == [4]
    budget = json.loads((working / "run/run.json").read_bytes())["settings"]["schedule.budget"]
    assert 1.7 * 3600 < parse_duration(budget) < 2 * 3600
