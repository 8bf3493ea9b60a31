"""Every release must pass these with tests/stored/format-1 as it is. Never make that folder again."""

import json

import pytest
import torch
from runs import STORED_RUN, column, contents, steps, write_parallel

from nmt import Translator
from nmt.model.transformer import Transformer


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


@pytest.mark.parametrize("name", ["marian", "nllb"])
def test_a_stored_import_scores_as_transformers_did(name, nmt, tmp_path):
    folder = STORED_RUN.with_name("format-2-imported")
    expected = json.loads((folder / "expected.json").read_bytes())
    prefix = write_parallel(tmp_path / "pair", [expected["pair"]])
    found = json.loads(nmt("score", folder / name, "--source", f"{prefix}.en", "--target", f"{prefix}.hi").out)
    assert found["log_probability"] == pytest.approx(expected[name], abs=1e-3)
