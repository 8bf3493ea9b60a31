"""Each example of docs/changing.md takes effect everywhere, under default settings."""

import math

import pytest
from changed_code import example, scores, use_in_every_way, with_edits
from runs import assert_identical, column, summary

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.shards import read_shards
from nmt.corpus.demo import demo_corpus
from nmt.runtime.errors import UserError

pytestmark = pytest.mark.slow
DEV = demo_corpus()["dev"][:20]
SHORT = "train.max_updates=6", "schedule.warmup=2", "checkpoint.average=0"


@pytest.fixture
def apply(nmt, tiny, tmp_path):
    """Leaves `run`, which was stopped and resumed, and its fine-tuned `child`. Returns the run's scores."""

    def run(heading, step):
        edits, settings = example(heading)
        stop = "train.max_updates=2" if "cosine" not in str(settings) else "train.max_updates=4 schedule.end=6"
        commands = [
            tiny(*SHORT, *settings, name="straight"),
            tiny(*SHORT, *settings, *stop.split()),
            tiny(*SHORT, *settings),
            tiny(*SHORT, *settings, f"run.init_from={tmp_path}/run", "validate.parent=true", name="child"),
        ]
        commands = [["train", *command] for command in commands]
        found = with_edits(edits, tmp_path / "code", use_in_every_way, commands, tmp_path / "run", DEV)
        assert_identical(tmp_path / "run", tmp_path / "straight")
        assert [summary(tmp_path / name)["hardware"]["step"] for name in ("run", "child")] == [step] * 2
        assert column(tmp_path / "run", "dev/loss")[-1] == pytest.approx(found["nll"], abs=1e-4)
        assert summary(tmp_path / "child")["parent"]["loss"] == summary(tmp_path / "run")["dev"]["loss"]
        assert found["searched"] == pytest.approx(found["forced"], abs=1e-4)
        nmt("train", *tiny(*SHORT, name="unchanged"))
        for key in ("train/loss", "dev/loss"):
            assert column(tmp_path / "run", key)[-1] != column(tmp_path / "unchanged", key)[-1]
        return found

    return run


def weights(folder):
    return SavedModel.read(folder).weights


def test_scaled_logits(apply, tmp_path):
    changed, unchanged = apply("Scaled logits", "plain"), scores(tmp_path / "run", DEV)
    assert abs(changed["searched"] - unchanged["searched"]) > 1 and abs(changed["nll"] - unchanged["nll"]) > 0.1


def test_a_parameter_and_a_buffer(apply, tmp_path):
    apply("A parameter and a buffer", "fast")
    parent, start, end = (
        weights(tmp_path / name)
        for name in ("run/model", "child/checkpoints/parent", "child/checkpoints/step-00000006")
    )
    gate, signs = (f"encoder.0.feed_forward.block.{name}" for name in ("gate.weight", "signs"))
    assert start[gate].equal(parent[gate]) and not end[gate].equal(parent[gate]) and end[signs].equal(parent[signs])
    with pytest.raises(UserError, match="signs should be absent"):
        scores(tmp_path / "run", DEV)


def test_a_layer_used_twice(apply, tmp_path):
    apply("A layer used twice", "fast")
    assert summary(tmp_path / "child")["parameters"] == summary(tmp_path / "unchanged")["parameters"]
    found = weights(tmp_path / "child/checkpoints/step-00000006")
    assert found["encoder.0.feed_forward.norm.bias"].equal(found["encoder.1.feed_forward.norm.bias"])


def test_a_loss_term(apply, tmp_path):
    apply("A loss term", "plain")
    for run in (tmp_path / "run", tmp_path / "child"):
        total, entropy, z = (column(run, f"train/{name}") for name in ("loss", "cross_entropy", "z_loss"))
        assert total == pytest.approx([*map(sum, zip(entropy, z, strict=True))]) and min(z) > 0.03


def test_an_optimizer(apply, tmp_path):
    apply("An optimizer", "plain")
    for run in (tmp_path / "run", tmp_path / "child"):
        state = dict(read_shards(run / "checkpoints/step-00000006", "training"))
        assert state["momentum_buffer.embedding"].any() and "exp_avg.embedding" not in state


def test_a_schedule(apply, tmp_path):
    apply("A schedule", "fast")
    for run in (tmp_path / "run", tmp_path / "child"):
        assert column(run, "train/lr")[2:] == pytest.approx(
            [0.002 * (1 + math.cos(math.pi * n / 5)) for n in range(1, 5)]
        )
