import shutil

import foreign
import pytest
import torch
import torch.nn.functional as F
from runs import METHODS, STORED_RUN, assert_identical, assert_same_updates, column, steps, summary, train_on
from safetensors.torch import load_file

from nmt import Translator, load_config
from nmt.checkpoints.folder import SavedModel, meta_model
from nmt.checkpoints.retention import checkpoint_folders, checkpoint_path, parent_path
from nmt.convert.publishing import write_model
from nmt.convert.to_transformers import LAYER_NAMES
from nmt.corpus.demo import demo_corpus
from nmt.data.batch import Sequences
from nmt.decoding.beam_search import BeamSearch
from nmt.model.lora import ALPHA, add_lora
from nmt.runs.folder import disk_needs
from nmt.training.updater import Updater

RANK = 4
SOURCES = [source for source, _ in demo_corpus()["test"][:10]]


@pytest.fixture
def lora(tuning):
    def arguments(*more, name="run"):
        return tuning(f"train.lora_rank={RANK}", "validate.parent=false", *more, name=name)

    return arguments


def stored(folder, stem):
    return {name: tensor for file in folder.glob(f"{stem}-*.safetensors") for name, tensor in load_file(file).items()}


def their_layers(name):
    """The names in transformers of the projections that one of our layers holds."""
    side, index, part = name.split(".", 2)
    return [f"model.{side}.layers.{index}.{one}" for one in LAYER_NAMES[part]]


def their_loss(model, batch, pad):
    """Each row holds one pair."""
    real_source, real_target = batch.source.segments > 0, batch.target.segments > 0
    sources = batch.source.tokens.where(real_source, pad)
    logits = model(input_ids=sources, attention_mask=real_source, decoder_input_ids=batch.target.tokens).logits
    return F.cross_entropy(logits[real_target], batch.labels[real_target], label_smoothing=0.1, reduction="sum")


@pytest.mark.parametrize("step", ["plain", "fast"])
def test_updates_and_the_merged_model_are_those_of_peft(step, nmt, lora, tmp_path, monkeypatch):
    peft = pytest.importorskip("peft")
    tokenizer, theirs = foreign.load(foreign.marian(tmp_path / "marian"))
    updates, first, run = [], {}, Updater.run

    def watched(updater, update, step, lr):
        if not first:
            first.update({name: weight.clone() for name, weight in updater.model.state_dict().items()})
        updates.append((updater.loader.collate(update.rows), update.target_tokens, lr))
        return run(updater, update, step, lr)

    monkeypatch.setattr(Updater, "run", watched)
    settings = f"run.init_from={tmp_path}/marian", f"train.step={step}", "schedule.peak=0.0003", "decode.max_length=3"
    nmt("train", *lora(*settings))

    projections = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
    wrapped = peft.get_peft_model(theirs, peft.LoraConfig(r=RANK, lora_alpha=ALPHA, target_modules=projections)).eval()
    layers = [name.removesuffix(".lora_a") for name in first if name.endswith(".lora_a")]
    for layer in layers:
        for name, a in zip(their_layers(layer), first[f"{layer}.lora_a"].split(RANK), strict=True):
            theirs.get_submodule(name).lora_A["default"].weight.data.copy_(a)
    learning = [parameter for parameter in wrapped.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(learning, betas=(0.9, 0.98), eps=1e-6, weight_decay=0)
    losses, norms = [], []
    for batch, tokens, lr in updates:
        optimizer.zero_grad()
        loss = their_loss(wrapped, batch, tokenizer.pad_token_id) / tokens
        loss.backward()
        losses.append(loss.item())
        norms.append(torch.nn.utils.clip_grad_norm_(learning, 1.0).item())
        optimizer.param_groups[0]["lr"] = lr
        optimizer.step()
    assert len(losses) == 6 and column(tmp_path / "run", "train/loss") == pytest.approx(losses, abs=1e-4)
    assert column(tmp_path / "run", "train/grad_norm") == pytest.approx(norms, rel=1e-3)

    merged, ours = wrapped.merge_and_unload(), SavedModel.read(tmp_path / "run/model").weights
    for layer in layers:
        expected = torch.cat([merged.get_submodule(name).weight for name in their_layers(layer)])
        change = expected - first[f"{layer}.weight"]
        assert (ours[f"{layer}.weight"] - expected).norm() < 0.01 * change.norm()


def test_checkpoints_hold_only_what_trains_and_every_merged_model_computes_the_same(nmt, lora, trained, tmp_path):
    run, settings = tmp_path / "run", ("train.freeze=encoder.0", "schedule.peak=0.001", "checkpoint.keep=2")
    nmt("train", *lora(*settings, "checkpoint.every=3"))
    last, parent, final = checkpoint_path(run, 6), SavedModel.read(trained), SavedModel.read(run / "model")
    additions = stored(last, "model")
    assert all(".lora_" in name and not name.startswith("encoder.0") and one.any() for name, one in additions.items())
    assert {name.partition(".")[2] for name in stored(last, "training") if "." in name} == additions.keys()
    changed = {name for name, weight in parent.weights.items() if not weight.equal(final.weights[name])}
    assert changed == {f"{name.rpartition('.')[0]}.weight" for name in additions}
    assert final.weights.keys() == parent.weights.keys() and summary(run)["model"]["steps"] == [6]

    unmerged = meta_model(final.info.model, final.tokenizers)
    unmerged.freeze("encoder.0")
    add_lora(unmerged, RANK, seed=0)
    models = SavedModel.read_unmerged(last).load_into(unmerged), final.build(), parent.build()
    sources = [final.tokenizers.add_source_special_tokens(tokens) for tokens in final.tokenizers.source.encode(SOURCES)]
    batch = Sequences.padded(sources, torch.device("cpu"))
    apart, merged, before = (model(batch, batch).logits for model in models)
    assert torch.allclose(apart, merged, atol=1e-3) and not torch.allclose(before, merged, atol=0.1)
    found = [BeamSearch([model], final.tokenizers.target, 4, 1.0)(sources, [30] * 10, lambda: None) for model in models]
    apart, merged, _ = ([hypotheses[0].tokens for hypotheses in one] for one in found)
    assert apart == merged
    assert Translator.load(last).translate(SOURCES) == Translator.load(run / "model").translate(SOURCES)

    nmt("average", run, "--last", 2, "-o", tmp_path / "mean")
    one, two = (SavedModel.read(folder).weights for folder in checkpoint_folders(run))
    for name, weight in SavedModel.read(tmp_path / "mean").weights.items():
        assert torch.allclose(weight, (one[name] + two[name]) / 2, atol=1e-6)

    needs = disk_needs(load_config(run), *unmerged.count_parameters())
    assert needs.model == sum(one.nbytes for part in (parent, final) for one in part.weights.values())
    tensors = additions | stored(last, "training")
    assert needs.checkpoint == sum(one.nbytes for one in tensors.values() if one.dim())


@pytest.mark.slow
@pytest.mark.parametrize("methods", [pytest.param((), marks=pytest.mark.release), METHODS], ids=["adamw", "muon"])
def test_a_moved_run_resumes_exactly_without_its_parent_and_two_processes_agree(methods, nmt, lora, trained, tmp_path):
    parent = SavedModel.read(trained)
    parent.weights["decoder.0.feed_forward.block.output.weight"][0, 0] = -0.0
    write_model(parent, tmp_path / "parent")
    settings = *methods, f"run.init_from={tmp_path}/parent"
    nmt("train", *lora(*settings, name="straight"))
    train_on(2, lora(*settings, "train.step=fast" if methods else "train.step=plain", name="two"), tmp_path)
    assert_same_updates(tmp_path / "straight", tmp_path / "two")
    nmt("train", *lora(*settings, "train.max_updates=3", name="first"))
    shutil.rmtree(tmp_path / "parent")
    nmt("train", *lora(*settings, f"run.resume_from={tmp_path}/first"))
    assert_identical(tmp_path / "straight", tmp_path / "run")


def test_a_checkpoint_is_refused_without_its_own_frozen_weights_and_nothing_is_lost(nmt, lora, tmp_path):
    run = tmp_path / "run"
    nmt("train", *lora("train.max_updates=2"))
    kept = parent_path(run).rename(tmp_path / "kept")
    assert "parent, which is missing" in nmt("translate", checkpoint_path(run, 2), "Hello", expect=2).err
    other = SavedModel.read(kept)
    other.weights["embedding"][5, 0] += 1
    parent_path(run).mkdir()
    other.write(parent_path(run), shard_size=10**9)
    assert "has been changed" in nmt("train", *lora(), expect=2).err and steps(run) == [2]
    shutil.rmtree(parent_path(run))
    kept.rename(parent_path(run))
    assert "from update 2" in nmt("train", *lora()).err


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        (["run.init_from=null"], "Name it in run.init_from"),
        (["run.init_from=null", f"run.transfer_from={STORED_RUN}"], "keeps its tokenizers"),
        (["train.freeze=encoder,decoder"], "freezes every linear layer"),
    ],
)
def test_lora_needs_a_parent_and_a_layer(settings, advice, nmt, lora):
    assert advice in nmt("train", *lora(*settings), expect=2).err
