import os
import sys

import nbformat
from nbclient import NotebookClient
from runs import ROOT, assert_identical, contents


def run_notebook(**parameters):
    notebook = nbformat.read(ROOT / "launch/kaggle.ipynb", as_version=4)
    (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    cell.source += "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
    NotebookClient(notebook, timeout=400).execute()
    return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))


def test_a_version_prepares_a_second_trains_and_a_third_continues(nmt, tiny, tmp_path, monkeypatch):
    inputs = tmp_path / "input"
    (inputs / "project/launch").mkdir(parents=True)
    for name in ("nmt", "configs", "setup.cfg"):
        (inputs / "project" / name).symlink_to(ROOT / name)
    (inputs / "project/launch/train.py").write_bytes((ROOT / "launch/train.py").read_bytes())
    (tmp_path / "kaggle_secrets.py").write_text(
        "class UserSecretsClient:\n    get_secret = {'WANDB_API_KEY': 'k'}.get\n"
    )
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)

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
    nmt("train", *tiny("model.dropout=0.1", name="straight"))
    assert_identical(inputs / "version-3/run", tmp_path / "straight")
