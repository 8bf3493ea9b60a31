import os
import shutil
import subprocess
import sys
import tempfile
from collections import namedtuple
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings
from runs import STORED_RUN, TINY, write_parallel

from nmt.cli.main import main
from nmt.corpus.demo import demo_corpus

_USERS_ENVIRONMENT = dict(os.environ)
_CACHES = tempfile.TemporaryDirectory()
os.environ.update(
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
    HF_HUB_OFFLINE="1",
    GLOO_SOCKET_IFNAME="lo",
    OMP_NUM_THREADS="1",
    XDG_CACHE_HOME=_CACHES.name,
    HF_HOME=_CACHES.name,
    WANDB_DATA_DIR=_CACHES.name,
)
torch.set_num_threads(1)
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

Outcome = namedtuple("Outcome", "out err")


@pytest.fixture(autouse=True)
def _device(request, monkeypatch):
    """Tests train on the CPU, where results repeat to the bit, unless they are marked `gpu`."""
    if not request.node.get_closest_marker("gpu"):
        monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    elif not torch.cuda.is_available():
        pytest.skip("no GPU; test_simulated_t4.py runs this on a simulated one")


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """A folder with 300 training pairs of the demo's, and 20 each for dev and test."""
    folder = tmp_path_factory.mktemp("corpus")
    for split, size in (("train", 300), ("dev", 20), ("test", 20)):
        write_parallel(folder / split, demo_corpus()[split][:size])
    return folder


@pytest.fixture
def tiny(corpus, tmp_path):
    """The arguments of a one-second run in `tmp_path / name`."""

    def arguments(*more, name="run"):
        return [
            "demo",
            *TINY,
            f"data.train={corpus}/train",
            f"data.dev={corpus}/dev",
            f"run.dir={tmp_path / name}",
            *more,
        ]

    return arguments


@pytest.fixture
def tuning(trained, corpus, tmp_path):
    """The arguments of a short fine-tuning of the stored model, in `tmp_path / name`."""

    def arguments(*more, name="run"):
        data = f"data.train={corpus}/train", f"data.dev={corpus}/dev", "decode.beam=1", "model.dropout=0"
        short = "train.max_updates=6", "schedule.end=6", "schedule.warmup=2", "train.update_tokens=512", "log.every=1"
        places = f"run.init_from={trained}", f"run.dir={tmp_path / name}", "log.wandb=off", "run.threads=1"
        return ["finetune", *data, *short, *places, *more]

    return arguments


@pytest.fixture
def nmt(capfd):
    """Runs the command in this process, and checks its exit code: 0, or with `expect=2`, a user's mistake."""

    def run(*arguments, expect=0):
        capfd.readouterr()
        code = main([*map(str, arguments)])
        outcome = Outcome(*capfd.readouterr())
        assert code == expect, (arguments, outcome.err)
        return outcome

    return run


@pytest.fixture(scope="session")
def trained():
    """A small model that translates the demo's sentences fairly well."""
    return STORED_RUN / "model"


@pytest.fixture(scope="session")
def real_data():
    if not Path(os.environ.get("NMT_TEST_DATA", "/nonexistent")).is_dir():
        pytest.skip("NMT_TEST_DATA does not name a folder of real corpora")
    return Path(os.environ["NMT_TEST_DATA"])


@pytest.fixture(scope="session")
def from_hub():
    """Downloads a model to the user's own cache, and links it into the tests', which never use the network."""

    def download(name, patterns=("*.json", "*.safetensors", "*.model", "*.txt", "README.md")):
        script = (
            "import sys, huggingface_hub as h; print(h.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"
        )
        command = [sys.executable, "-c", script, name, *patterns]
        done = subprocess.run(command, env=_USERS_ENVIRONMENT, capture_output=True, text=True, timeout=900)
        if done.returncode:
            pytest.skip(f"{name} cannot be downloaded: {done.stderr.strip()[-200:]}")
        repository, hub = Path(done.stdout.strip()).parents[1], Path(_CACHES.name, "hub")
        hub.mkdir(exist_ok=True)
        if not (hub / repository.name).exists():
            (hub / repository.name).symlink_to(repository)
        return name

    return download


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("no browser; on Debian: apt-get install chromium fonts-noto-core")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A tab. A script's error or an alert fails the test."""
    with browser.new_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        yield page
        assert not faults
