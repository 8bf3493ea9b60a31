"""An export of a model whose code was changed is refused, and not written wrongly."""

import pytest
import torch
from models import random_saved, save

from nmt.model.layers import FeedForward

pytestmark = pytest.mark.slow


def with_a_gate(monkeypatch):
    build = FeedForward.__init__

    def gated(block, settings):
        build(block, settings)
        block.gate = torch.nn.Linear(settings.width, settings.feed_forward)

    monkeypatch.setattr(FeedForward, "__init__", gated)
    monkeypatch.setattr(
        FeedForward, "forward", lambda block, x: block.output(block.gate(x).sigmoid() * block.expand(x))
    )


def with_another_activation(monkeypatch):
    """The weights are those of an ordinary model, so only the scores can show it."""
    monkeypatch.setattr(
        FeedForward, "forward", lambda block, x: block.output(torch.nn.functional.silu(block.expand(x)))
    )


@pytest.mark.parametrize("change", [with_a_gate, with_another_activation])
@pytest.mark.parametrize("form", [["ctranslate2"], ["ctranslate2", "--int8"], ["transformers"]])
def test_a_changed_model_is_refused_and_nothing_is_written(change, form, nmt, tmp_path, monkeypatch):
    change(monkeypatch)
    model = save(random_saved(), tmp_path / "model")
    assert "not be the same model" in nmt("export", model, "--format", *form, "-o", tmp_path / "out", expect=2).err
    assert list(tmp_path.iterdir()) == [model]
