import pytest
from runs import METHODS, assert_identical, assert_same_updates, steps, summary, train_on
from safetensors.torch import load_file

from nmt import load_config
from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.retention import checkpoint_path
from nmt.model.layers import FeedForward
from nmt.runs.resolve import resolve
from nmt.training.finetune import read_parent


def unchanged(run, parent):
    weights, before = (SavedModel.read(folder).weights for folder in (checkpoint_path(run, steps(run)[-1]), parent))
    state = {name for file in run.glob("checkpoints/step-*/training-*") for name in load_file(file)}
    same = {name for name, weight in weights.items() if weight.equal(before[name])}
    assert same == {name for name in weights if f"exp_avg.{name}" not in state}
    return same


@pytest.mark.slow
@pytest.mark.parametrize("methods", [(), METHODS], ids=["adamw", "muon"])
def test_frozen_parts_stay_have_no_optimizer_state_and_both_steps_agree(methods, nmt, tuning, trained, tmp_path):
    settings = *methods, "train.freeze=[embeddings, encoder]", "optimizer.weight_decay=0.1"
    nmt("train", *tuning(*settings))
    names = SavedModel.read(trained).weights
    assert unchanged(tmp_path / "run", trained) == {name for name in names if not name.startswith("decoder")}
    train_on(2, tuning(*settings, "train.step=plain", name="plain"), tmp_path)
    assert_same_updates(tmp_path / "run", tmp_path / "plain")
    nmt("train", *tuning(*settings, "train.max_updates=3", name="stopped"))
    nmt("train", *tuning(*settings, name="stopped"))
    assert_identical(tmp_path / "run", tmp_path / "stopped")


def test_a_parameter_that_the_code_freezes_does_not_learn(nmt, tuning, trained, tmp_path, monkeypatch):
    build = FeedForward.__init__

    def with_a_frozen_layer(block, settings):
        build(block, settings)
        block.expand.requires_grad_(False)

    monkeypatch.setattr(FeedForward, "__init__", with_a_frozen_layer)
    nmt("train", *tuning("train.freeze=null"))
    assert unchanged(tmp_path / "run", trained) == {
        name for name in SavedModel.read(trained).weights if "expand" in name
    }


@pytest.mark.parametrize(
    ("parts", "fault"), [("encoder.1x", "no such part"), ("embeddings,encoder,decoder", "nothing")]
)
def test_freezing_what_is_not_there_or_everything_is_refused(parts, fault, nmt, tuning):
    assert fault in nmt("train", *tuning(f"train.freeze={parts}"), expect=2).err


@pytest.mark.slow
def test_a_run_that_does_harm_ends_on_its_parent_even_after_a_move(nmt, tuning, trained, tmp_path):
    first = nmt("train", *tuning("schedule.peak=0.3", "train.max_updates=3", name="first")).err
    assert first.index("Dev, parent") < first.index("Update 1 ")
    assert (
        "the parent is the final" in nmt("train", *tuning("schedule.peak=0.3", f"run.resume_from={tmp_path}/first")).err
    )
    assert summary(tmp_path / "run")["model"]["kind"] == "parent"
    final, parent = (SavedModel.read(folder).weights for folder in (tmp_path / "run/model", trained))
    assert all(weight.equal(parent[name]) for name, weight in final.items())


def test_the_shape_comes_from_the_parent_and_parts_may_be_a_yaml_list(trained, tmp_path):
    (tmp_path / "own.yaml").write_text("train:\n  freeze:\n    - encoder\n    - decoder.0\n")
    config = resolve(
        load_config(tmp_path / "own.yaml", ["data.train=demo:", f"run.init_from={trained}"]), read_parent
    ).config
    assert (config.model.width, config.train.freeze) == (32, "encoder,decoder.0")


def test_a_tuned_model_keeps_its_parents_length_penalty_also_when_continued(nmt, tiny, tmp_path):
    nmt("train", *tiny("decode.length_penalty=1.4", "train.max_updates=2", name="parent"))
    for updates in 2, 3:
        nmt("train", *tiny(f"run.init_from={tmp_path}/parent", f"train.max_updates={updates}"))
        assert summary(tmp_path / "run")["model"]["length_penalty"] == 1.4
