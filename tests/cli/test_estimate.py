import itertools
import json
import re
from types import SimpleNamespace

import pytest
from runs import contents

from nmt.training import estimate


@pytest.fixture(autouse=True)
def _six_minutes_an_update(monkeypatch):
    clock = itertools.count(step=3 * 360)  # it is read once in three updates
    monkeypatch.setattr(estimate, "time", SimpleNamespace(monotonic=lambda: next(clock)))


def figure(name, text):
    return float(re.search(rf"^{name}: ([\d.]+)", text, re.MULTILINE)[1])


@pytest.mark.slow
def test_an_estimate_writes_no_run_and_agrees_with_the_run_that_follows(nmt, tiny, tmp_path):
    arguments = tiny("model.width=128", "checkpoint.keep=2", "checkpoint.keep_best=1")
    outcome = nmt("estimate", *arguments)
    assert not list(tmp_path.iterdir())
    nmt("train", *arguments)
    summary = json.loads((tmp_path / "run/summary.json").read_bytes())
    assert figure("Run", outcome.out) == 1.2
    assert figure("Epoch", outcome.out) == pytest.approx(1.2 / summary["epochs"], abs=0.01)
    checkpoint, model = (
        sum(map(len, contents(tmp_path / "run" / name).values())) for name in ("checkpoints/step-00000012", "model")
    )
    assert figure("Disk", outcome.out) == pytest.approx((4 * checkpoint + model) / 1e6, rel=0.1)
    assert 0.1 < figure("Memory", outcome.out) < 20

    before = contents(tmp_path)
    nmt("estimate", *arguments, "model.width=16")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (["train.max_updates=null"], "Run: no limit is set"),
        (["train.max_updates=900", "schedule.kind=linear", "schedule.budget=2h"], "Run: 2.00 hours"),
        (["train.max_updates=15", "schedule.kind=linear", "schedule.budget=2h"], "Run: 1.50 hours"),
    ],
)
def test_the_earliest_limit_gives_the_hours(settings, expected, nmt, tiny):
    outcome = nmt("estimate", *tiny(*settings))
    assert expected in outcome.out
