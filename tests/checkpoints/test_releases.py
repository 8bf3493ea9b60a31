"""Runs that each release's own code has begun go on under the same commands, though the recipes have changed."""

import os
import shutil
import subprocess
import sys

import pytest
from runs import AUGMENTED, ROOT, assert_same_updates, contents

from nmt.config import recipes

pytestmark = pytest.mark.release
SMALL = "model.width=16 model.feed_forward=16 model.encoder_layers=1 model.decoder_layers=1 train.update_tokens=1024"
RUNS = {
    "6f7000b": [
        f"en_hi {SMALL} train.max_updates=12",
        f"en_ne {SMALL} train.max_updates=12 optimizer.moving_average=0.9",
        f"demo {SMALL} schedule.kind=linear schedule.warmup=2 train.max_updates=null train.max_epochs=3",
    ],
    "9c1f1e0": [
        f"en_hi {SMALL} schedule.warmup=2 train.max_epochs=3",
        f"laptop {SMALL} schedule.warmup=2 schedule.end=12 train.step=plain train.precision=fp32 {AUGMENTED[-1]}",
        f"finetune run.init_from={ROOT}/tests/stored/format-2 schedule.warmup=2 train.update_tokens=1024",
    ],
}


@pytest.mark.parametrize(("release", "command"), [(release, one) for release in RUNS for one in RUNS[release]])
def test_a_released_run_translates_alike_and_goes_on_alike(release, command, nmt, corpus, tmp_path, monkeypatch):
    archive = subprocess.run(["git", "archive", release, "nmt", "configs"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy lacks the commit {release}")
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=tmp_path, check=True)

    def released(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-m", "nmt", *arguments], cwd=tmp_path, env=environment, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    run, straight = tmp_path / "run", tmp_path / "straight"
    data = f"data.train={corpus}/train", f"data.dev={corpus}/dev", "data.target_lang=hi", f"run.dir={run}"
    quick = "log.every=1 log.wandb=off checkpoint.every=4 checkpoint.keep=9 decode.max_length=6 run.threads=1"
    train = "train", *command.split(), *data, *quick.split()
    translate = "translate", str(run), "-i", f"{corpus}/dev.en"
    released(*train)
    assert nmt(*translate).out == released(*translate)

    changed = shutil.copytree(ROOT / "configs", tmp_path / "changed")
    for recipe in changed.glob("*.yaml"):
        recipe.write_text("model:\n  dropout: 0.4\nschedule:\n  peak: 0.1\ntrain:\n  max_updates: 5\n")
    monkeypatch.setattr(recipes, "_RECIPES", changed)
    before = contents(run)
    assert "left as it is" in nmt(*train).err and contents(run) == before

    shutil.copytree(run, straight)
    (run / "summary.json").unlink()  # as a kill after the first checkpoint leaves it
    for folder in [run / "model", *sorted(run.glob("checkpoints/step-*"))[1:]]:
        shutil.rmtree(folder)
    messages = nmt(*train).err
    assert "from update 4" in messages and "its own recipe" in messages and "Changed" not in messages
    assert_same_updates(run, straight)
