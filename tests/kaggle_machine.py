"""Running the Kaggle notebook, with temporary folders in place of Kaggle's."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from runs import ROOT, contents

KILLED = "The notebook was killed."


class Kaggle:
    """Each version has a fresh machine: its own working folder, inputs and caches."""

    def __init__(self, folder, monkeypatch):
        self.folder, self._monkeypatch = folder, monkeypatch
        self.site = folder / "site"  # every Python of the notebook's can import from here
        self.site.mkdir()
        monkeypatch.setenv("PYTHONPATH", str(self.site), prepend=os.pathsep)
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)

    def add_secrets(self, **secrets):
        client = f"class UserSecretsClient:\n    get_secret = {secrets!r}.__getitem__\n"
        (self.site / "kaggle_secrets.py").write_text(client)

    def version(self, attached=(), **parameters):
        """Returns the version's output folder, and what it printed. It may change nothing that is attached."""
        machine = Path(tempfile.mkdtemp(prefix="version-", dir=self.folder))
        inputs, working = machine / "input", machine / "working"
        (inputs / "project/launch").mkdir(parents=True)
        for name in ("nmt", "configs", "setup.cfg"):
            (inputs / "project" / name).symlink_to(ROOT / name)
        shutil.copy(ROOT / "launch/train.py", inputs / "project/launch")
        for number, output in enumerate(attached):
            shutil.copytree(output, inputs / f"notebooks/user/notebook-{number}")
        for variable in ("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE"):
            self._monkeypatch.setenv(variable, str(machine / "cache"))

        notebook = nbformat.read(ROOT / "launch/kaggle.ipynb", as_version=4)
        (cell,) = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
        parameters |= {"INPUT": str(inputs), "WORKING": str(working)}
        cell.source += "".join(f"\n{name} = {value!r}" for name, value in parameters.items())
        before, ending = contents(inputs), ""
        try:
            NotebookClient(notebook, timeout=900).execute()
        except DeadKernelError:
            ending = KILLED
        assert contents(inputs) == before
        printed = "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))
        (machine / "printed").write_text(printed + ending)
        return working, printed + ending
