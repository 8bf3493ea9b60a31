"""The fast step runs only where it equals the plain one, so any edit to the plain code takes effect."""

import faults
import pytest
import torch
from models import random_model, random_saved, save
from runs import assert_identical, summary, train_on

from nmt import load_config
from nmt.checkpoints.folder import SavedModel
from nmt.config.recipes import shipped_recipes
from nmt.decoding.check import require_cache_agrees
from nmt.model import loss
from nmt.model.attention import ScaledDotProductAttention
from nmt.model.layers import DecoderLayer, FeedForward
from nmt.model.transformer import Transformer
from nmt.runtime.errors import UserError
from nmt.training.fast.check import compare_code
from nmt.training.optim import muon, optimizers
from nmt.training.step import PlainStep


def after(owner, name, change):
    """An edit that passes a function's result, and its first argument, through `change`."""

    def edit(monkeypatch):
        usual = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda first, *rest, **more: change(usual(first, *rest, **more), first))

    return edit


def weighted(chosen):
    def terms(logits, labels, settings):
        each = torch.nn.functional.cross_entropy(logits, labels, label_smoothing=0.1, reduction="none")
        return {"cross_entropy": (each * (1 + 0.1 * chosen(labels))).sum()}

    return lambda monkeypatch: monkeypatch.setattr(loss, "loss_terms", terms)


def other_eps(found, _):
    for group in found[0].param_groups:
        group["eps"] = 1e-3
    return found


def slower_biases(found, _):
    found[0].param_groups[1]["lr"] *= 0.99
    return found


def shrink(_, optimizer):
    optimizer.param_groups[0]["params"][-1].data *= 1 - 1e-5


EDITS = {
    "logits scaled by a thousandth": after(Transformer, "logits", lambda logits, _: logits * 1.001),
    "logits clamped": after(Transformer, "logits", lambda logits, _: logits.clamp(-50, 50)),
    "logits in training only": after(Transformer, "logits", lambda logits, model: logits * (1 + model.training)),
    "forward": after(Transformer, "forward", lambda found, _: found._replace(logits=found.logits * 1.001)),
    "the gradient alone": after(Transformer, "logits", lambda logits, _: (logits + logits.detach()) / 2),
    "a small term": after(loss, "loss_terms", lambda terms, logits: terms | {"z": 1e-9 * logits.square().sum()}),
    "a hidden term": after(
        loss, "loss_terms", lambda terms, x: {k: v + 1e-4 * x.square().mean() for k, v in terms.items()}
    ),
    "the end token's weight": weighted(lambda labels: labels == 3),
    "rare tokens' weight": weighted(lambda labels: labels > 300),
    "AdamW's epsilon": after(optimizers, "adamw", other_eps),
    "a group's own learning rate": after(optimizers, "adamw", slower_biases),
    "Muon": after(muon.Muon, "step", shrink),
    "the step": after(PlainStep, "backward", lambda sums, step: (step.model.embedding.grad.mul_(0.99), sums)[1]),
}


@pytest.mark.parametrize("recipe", shipped_recipes())
def test_every_recipe_passes_as_shipped(recipe):
    small = "model.encoder_layers=1", "model.decoder_layers=1", "data.train=demo:", "validate.parent=false"
    assert compare_code(load_config(recipe, [*small, "model.output_bias=true"])) is None


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_to_the_plain_code_is_noticed(edit, tiny, monkeypatch):
    EDITS[edit](monkeypatch)
    assert compare_code(load_config("demo", tiny("optimizer.kind=muon")[1:]))


def test_insisting_on_a_fast_step_that_differs_is_refused(nmt, tiny, monkeypatch):
    EDITS["a small term"](monkeypatch)
    assert "the fused loss has no z" in nmt("train", *tiny("train.step=fast"), expect=2).err


@pytest.mark.parametrize("step", ["plain", "fast"])
def test_buffers_that_training_changes_are_saved_and_the_checks_do_not_count(step, nmt, tiny, tmp_path, monkeypatch):
    def count(found, block):
        if block.training:
            block.calls += 1
        return found

    after(FeedForward, "__init__", lambda _, block: block.register_buffer("calls", torch.tensor(0)))(monkeypatch)
    after(FeedForward, "forward", count)(monkeypatch)
    for end in (5, 12):
        nmt("train", *tiny(f"train.step={step}", f"train.max_updates={end}"))
    nmt("average", tmp_path / "run", "--last", 2, "-o", tmp_path / "mean")
    assert SavedModel.read(tmp_path / "mean").build().encoder[0].feed_forward.block.calls.item() == 12


def test_a_random_weight_that_initialize_does_not_know_follows_the_seed_and_is_inherited(
    nmt, tiny, tmp_path, monkeypatch
):
    def add(_, model):
        model.gain = torch.nn.Parameter(torch.rand(model.settings.width))

    after(Transformer, "__init__", add)(monkeypatch)
    after(Transformer, "decode", lambda states, model: states * model.gain)(monkeypatch)
    for name in ("run", "again"):
        torch.manual_seed(len(name))
        nmt("train", *tiny("train.max_updates=2", name=name))
    assert_identical(tmp_path / "run", tmp_path / "again")
    assert summary(tmp_path / "run")["hardware"]["step"] == "fast"
    nmt("train", *tiny(f"run.transfer_from={tmp_path}/run", "run.seed=2", "train.freeze=gain", name="child"))
    parent, child = (SavedModel.read(tmp_path / name / "model").weights["gain"] for name in ("run", "child"))
    assert child.equal(parent)


def test_a_model_whose_cached_and_uncached_decoding_disagree_is_refused(nmt, tiny, corpus, tmp_path, monkeypatch):
    model = save(random_saved(), tmp_path / "model")
    after(DecoderLayer, "forward", lambda x, _: x + 0.1 * x.cumsum(dim=1))(monkeypatch)  # its past is in no cache
    for command in (
        ("train", *tiny()),
        ("translate", model, "-i", corpus / "dev.en"),
        ("export", model, "--format", "ctranslate2", "-o", tmp_path / "export"),
    ):
        assert "other logits a token at a time" in nmt(*command, expect=2).err


def test_a_bias_by_the_keys_index_is_refused_since_beams_share_the_cache(monkeypatch):
    usual = ScaledDotProductAttention.forward

    def by_distance(attention, queries, keys, values, mask):
        return usual(attention, queries, keys, values, mask + 0.5 * torch.arange(keys.shape[2]))

    monkeypatch.setattr(ScaledDotProductAttention, "forward", by_distance)
    with pytest.raises(UserError, match="other logits"):
        require_cache_agrees(random_model())


def test_a_layer_that_starts_at_zero_stays_so(monkeypatch):
    after(FeedForward, "__init__", lambda _, block: (torch.nn.init.zeros_(block.output.weight), None)[1])(monkeypatch)
    block = random_model().encoder[0].feed_forward.block
    assert not block.output.weight.any() and block.expand.weight.any()


@pytest.mark.slow
def test_the_plain_step_trains_a_model_that_skips_other_layers_on_each_rank(tiny, tmp_path):
    train_on(2, tiny("train.step=plain"), tmp_path, faults.layer_drop)
    assert summary(tmp_path / "run")["step"] == 12
