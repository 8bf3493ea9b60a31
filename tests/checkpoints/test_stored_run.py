"""Every release must pass these with tests/stored as it is. Never make one of its folders again."""

import json

import pytest
import torch
from runs import STORED_RUN, column, contents, steps, write_parallel

from nmt import Translator, migrations
from nmt.model.transformer import Transformer
from nmt.runtime.storage import FORMAT_VERSION, read_json


@pytest.mark.parametrize("part", ["", "model", "checkpoints/step-00001500"])
def test_a_format_1_run_opens_and_translates(part):
    assert Translator.load(STORED_RUN / part).translate(["The boy reads the book."]) == ["लड़का किताब पढ़ता है।"]


@pytest.mark.slow
def test_a_format_1_run_resumes_with_its_optimiser_and_data_position(nmt, tmp_path, monkeypatch):
    monkeypatch.setattr(Transformer, "train", lambda model, mode=True: torch.nn.Module.train(model, False))
    before, run = contents(STORED_RUN), tmp_path / "run"
    places = f"run.dir={run}", f"run.resume_from={STORED_RUN}"
    nmt("train", STORED_RUN / "config.yaml", *places, "train.max_updates=1503", "log.every=1")
    assert column(run, "step") == [500, 1000, 1500, 1501, 1502, 1503] and steps(run)[-1] == 1503
    # What the release that stored the run gives when it continues without dropout, whose draws may change.
    assert column(run, "train/tokens")[3:] == [429, 480, 450]
    assert column(run, "train/grad_norm")[3:] == pytest.approx([0.2107, 0.1132, 0.1807], rel=0.01)
    assert contents(STORED_RUN) == before


@pytest.mark.parametrize("step", ["fast", "plain"])
def test_a_format_2_run_goes_on_as_its_release_does_with_muon_augmentation_and_a_later_end(step, nmt, tmp_path):
    stored, run = STORED_RUN.with_name("format-2"), tmp_path / "run"
    more = "train.max_updates=2503", "log.every=1", "data.test=null", "decode.beam=1", "decode.max_length=2"
    nmt("train", stored, f"run.dir={run}", f"run.resume_from={stored}", f"train.step={step}", *more)
    assert column(run, "train/loss")[-3:] == pytest.approx([1.205886, 1.260897, 1.235582], abs=1e-5)
    assert column(run, "train/lr")[-3:] == pytest.approx([0.012 * left / 2404 for left in (3, 2, 1)])
    record = json.loads((run / "run.json").read_bytes())
    assert record["format_version"] == FORMAT_VERSION and record["recipe"]["settings"]["train.max_updates"] == 2500


def test_a_format_3_run_that_was_stopped_translates_and_goes_on_to_the_end_of_its_epoch(nmt, tmp_path):
    stored, run = STORED_RUN.with_name("format-3"), tmp_path / "run"
    assert Translator.load(stored).translate(["The boy reads the book."]) == ["लंबे घर्कूती है।"]  # after 200 updates
    more = "train.max_updates=203", "log.every=1", "decode.max_length=2"
    nmt("train", stored, f"run.dir={run}", f"run.resume_from={stored}", *more)
    assert column(run, "train/loss")[-3:] == pytest.approx([2.691667, 2.509856, 2.65877], abs=1e-4)
    assert column(run, "train/lr")[-1] == pytest.approx(0.02 * 637 / 820)


@pytest.mark.parametrize(
    ("settings", "end"),
    [
        ({"schedule.kind": "noam", "schedule.end": 40}, None),
        ({"schedule.budget": "1h"}, None),  # it was stopped within its warm-up
        ({"schedule.end": 40, "train.max_updates": 40}, {"setting": "train.max_updates", "step": 40}),
        ({"schedule.end": 40, "train.max_epochs": 4}, {"setting": "train.max_epochs", "step": 40}),
        ({"schedule.end": 41, "train.max_epochs": 4, "schedule.budget": "1h"}, {"setting": "schedule.end", "step": 41}),
    ],
)
def test_an_older_runs_end_stays_at_its_update(settings, end):
    state = read_json(STORED_RUN / "checkpoints/step-00001500/training.json")
    recipe = {"settings": {"schedule.kind": "linear", "schedule.warmup": 7} | settings}
    upgraded = migrations.trainer_state(state, recipe)
    assert upgraded["schedule"]["end"] == end and upgraded["schedule"]["warmup"] == 7
    assert migrations.trainer_state(upgraded, None) == upgraded


@pytest.mark.parametrize("name", ["marian", "nllb"])
def test_a_stored_import_scores_as_transformers_did(name, nmt, tmp_path):
    folder = STORED_RUN.with_name("format-2-imported")
    expected = json.loads((folder / "expected.json").read_bytes())
    prefix = write_parallel(tmp_path / "pair", [expected["pair"]])
    found = json.loads(nmt("score", folder / name, "--source", f"{prefix}.en", "--target", f"{prefix}.hi").out)
    assert found["log_probability"] == pytest.approx(expected[name], abs=1e-3)
