"""Muon, the moving average, R-Drop and the time budget."""

from copy import deepcopy
from functools import partial

import faults
import pytest
import torch
import torch.nn.functional as F
from models import random_model, random_store
from runs import METHODS, assert_identical, assert_same_updates, column, summary, train_on
from safetensors.torch import load, save

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.shards import read_shards
from nmt.config import Config, OptimizerSettings, TrainSettings
from nmt.data.collate import collate
from nmt.data.samplers import BucketedSampler
from nmt.model.fused_loss import FusedLoss
from nmt.model.loss import compute_loss
from nmt.training.fast.step import FastStep
from nmt.training.hardware import Hardware
from nmt.training.optim.ema import Ema
from nmt.training.optim.optimizers import NamedState
from nmt.training.step import PlainStep

RATE, DECAY = 0.01, 0.1


STEPS = pytest.mark.parametrize("kind", [PlainStep, FastStep])


def give_gradients(step, gradients):
    for name, parameter in step.model.named_parameters():
        scaled = step.scaler.scale(gradients[name])
        parameter.grad = scaled.clone() if parameter.grad is None else parameter.grad.copy_(scaled)


def stepped(kind, precision="fp32"):
    """A Muon step of this kind after some Gaussian gradients; the first weights; the gradients."""
    model = random_model(width=64, feed_forward=160, encoder_layers=1, decoder_layers=1)
    config = Config(optimizer=OptimizerSettings(kind="muon", weight_decay=DECAY)).updated({"train.clip_norm": 0})
    hardware = Hardware(torch.device("cpu"), "CPU", precision, modern=False, graphs=False)
    step = kind(model, config, hardware, torch.amp.GradScaler("cpu", enabled=precision == "fp16"))
    first = deepcopy(model.state_dict())
    gradients = [{name: torch.randn_like(weight) for name, weight in first.items()} for _ in range(3)]
    for gradient in gradients:
        give_gradients(step, gradient)
        step.update_weights(RATE)
    return step, first, gradients


def muon_by_svd(weight, gradients):
    """In float64, with the polynomial applied to the singular values themselves."""
    weight, momentum = weight.double(), 0
    for gradient in gradients:
        momentum = 0.95 * momentum + gradient.double()
        u, s, v = torch.linalg.svd(gradient + 0.95 * momentum, full_matrices=False)
        s = s / s.norm()
        for _ in range(5):
            s = 3.4445 * s - 4.7750 * s**3 + 2.0315 * s**5
        weight = weight * (1 - RATE * DECAY) - RATE * 0.2 * max(weight.shape) ** 0.5 * (u * s) @ v
    return weight


def by_torch(make, weight, gradients):
    weight = weight.clone()
    optimizer = make([weight], lr=RATE)
    for weight.grad in gradients:
        optimizer.step()
    return weight


def torch_muon(weight, gradients):
    return by_torch(partial(torch.optim.Muon, weight_decay=DECAY, adjust_lr_fn="match_rms_adamw"), weight, gradients)


@STEPS
@pytest.mark.parametrize(
    ("oracle", "precision", "tolerance"),
    [(muon_by_svd, "fp32", 1e-4), (torch_muon, "fp32", 0.03), (muon_by_svd, "fp16", 0.01)],
)
def test_muon_updates_the_layers_matrices_and_adamw_the_rest(kind, oracle, precision, tolerance):
    torch.manual_seed(0)
    step, first, gradients = stepped(kind, precision)
    for name, own in step.model.state_dict().items():
        history = [gradient[name] for gradient in gradients]
        if own.dim() == 2 and name != "embedding":
            expected = oracle(first[name], history)
            assert (own - expected).norm() < tolerance * (expected - first[name]).norm(), name
        else:
            adamw = partial(torch.optim.AdamW, betas=(0.9, 0.98), eps=1e-9, weight_decay=DECAY * (own.dim() - 1))
            torch.testing.assert_close(own, by_torch(adamw, first[name], history))


@STEPS
@pytest.mark.parametrize("place", ["embedding", "encoder.0.feed_forward.block.expand.weight", "decoder_norm.bias"])
def test_an_overflow_changes_no_weight_or_momentum(kind, place):
    step, _, gradients = stepped(kind, "fp16")
    before = deepcopy((step.model.state_dict(), step.state_dict()))
    gradients[0][place].view(-1)[5] = torch.inf
    give_gradients(step, gradients[0])
    assert not step.update_weights(RATE).isfinite() and step.scaler.get_scale() == 2**15
    torch.testing.assert_close((step.model.state_dict(), step.state_dict()), before, atol=0, rtol=0)


def test_a_skipped_update_does_not_move_the_average():
    ema = Ema(model := random_model(), 0.9)
    before = deepcopy(ema.weights())
    model.embedding.data += 1
    ema.update(applied=torch.tensor(5.0), skipped=torch.tensor(1.0))
    torch.testing.assert_close(ema.weights(), before, atol=0, rtol=0)


def test_both_steps_keep_the_same_state():
    states = []
    for kind in (PlainStep, FastStep):
        torch.manual_seed(0)
        states.append(stepped(kind)[0].state_dict())
    torch.testing.assert_close(*states)


def test_an_optimizers_state_comes_back_by_name_with_its_python_numbers():
    model = random_model()
    first, second = torch.optim.SGD(model.parameters()), torch.optim.SGD([*model.parameters()][::-1])
    first.state[model.embedding] = {"count": 3, "scale": 0.1, "sum": torch.rand(50, 16), "unset": None}
    saving = NamedState([first], model)
    first.param_groups[0] |= {"steps": 7, "lr": 0.5}
    NamedState([second], model).load_state_dict(load(save(saving.state_dict())))
    assert (second.param_groups[0]["steps"], second.param_groups[0]["lr"]) == (7, second.defaults["lr"])
    found = second.state[model.embedding]
    assert (found["count"], found["scale"]) == (3, 0.1) and found["sum"].equal(first.state[model.embedding]["sum"])


@pytest.mark.slow
def test_the_moving_average_is_what_is_saved_and_validated_and_training_is_unchanged(nmt, tiny, tmp_path):
    settings = "checkpoint.every=1", "checkpoint.keep=12", "checkpoint.average=0"
    nmt("train", *tiny(*settings, name="plain"))
    nmt("train", *tiny(*settings, "optimizer.moving_average=0.4"))
    expected = 0
    for done, folder in enumerate(sorted((tmp_path / "plain/checkpoints").iterdir())):
        last, share = SavedModel.read(folder).weights["embedding"], max(0.6, 9 / (9 + done))
        expected = (1 - share) * expected + share * last
    torch.testing.assert_close(SavedModel.read(tmp_path / "run/model").weights["embedding"], expected)
    assert dict(read_shards(tmp_path / "run/checkpoints/step-00000012", "training"))["weights.embedding"].equal(last)
    assert column(tmp_path / "run", "train/loss") == column(tmp_path / "plain", "train/loss")
    assert column(tmp_path / "run", "dev/loss") != column(tmp_path / "plain", "dev/loss")


@pytest.mark.parametrize("fused", [False, True])
def test_r_drop_compares_two_passes_of_each_token_under_different_dropout(fused):
    model, store = random_model(dropout=0.3).double().train(), random_store([(3, 5), (6, 2), (4, 4)])
    sampler = BucketedSampler(store, 100, 1)
    batch = collate(store, sampler.update(sampler.plan(0), 0).rows, torch.device("cpu"))
    torch.manual_seed(1)
    settings = TrainSettings(rdrop=2.5)
    own, sums = FusedLoss(model, settings)(batch) if fused else compute_loss(model, batch, settings)
    torch.manual_seed(1)
    twice, real = batch.map(lambda tensor: torch.cat([tensor, tensor])), batch.target.segments > 0
    p, q = (
        model.logits(half[real]).log_softmax(dim=1) for half in model.hidden_states(twice.source, twice.target).chunk(2)
    )
    kl = [F.kl_div(a, b, log_target=True, reduction="sum") for a, b in ((p, q), (q, p))]
    entropy = [F.cross_entropy(one, batch.labels[real], label_smoothing=0.1, reduction="sum") for one in (p, q)]
    expected = sum(entropy) / 2 + 2.5 * sum(kl) / 2
    assert min(kl) > 0.1
    torch.testing.assert_close((own, sums["rdrop"]), (expected, 2.5 * sum(kl) / 2))
    torch.testing.assert_close(*(torch.autograd.grad(loss, [*model.parameters()]) for loss in (own, expected)))


@pytest.mark.parametrize("sampler", ["bucketed", "packed"])
@pytest.mark.slow
def test_with_every_method_on_any_layout_gives_the_same_updates(sampler, nmt, tiny, tmp_path):
    settings = *METHODS, f"train.sampler={sampler}"
    nmt("train", *tiny(*settings, name="one"))
    train_on(2, tiny(*settings, "train.max_updates=6"), tmp_path)
    train_on(3, tiny(*settings, "train.micro_tokens=130"), tmp_path)
    assert_same_updates(tmp_path / "run", tmp_path / "one")


@pytest.mark.parametrize("prelude", [None, partial(faults.infinite_gradient, 1, {3, 9}, True)])
@pytest.mark.slow
def test_with_every_method_on_a_resumed_run_is_identical(prelude, tiny, tmp_path):
    settings = *METHODS, "model.dropout=0.2"
    train_on(2, tiny(*settings, name="straight"), tmp_path, prelude)
    train_on(2, tiny(*settings, "train.max_updates=7"), tmp_path, prelude)
    train_on(2, tiny(*settings), tmp_path, prelude)
    assert_identical(tmp_path / "run", tmp_path / "straight")
    assert (sum(column(tmp_path / "run", "train/skipped")) >= 2) == bool(prelude)


@pytest.mark.slow
def test_a_time_budget_sets_the_end_once_from_the_measured_speed(tiny, tmp_path):
    settings = "schedule.kind=linear", "schedule.budget=39s", "train.max_updates=null"
    train_on(2, tiny(*settings), tmp_path, partial(faults.steady_clock, 7))
    train_on(2, tiny(*settings), tmp_path, partial(faults.steady_clock, None))
    # The warm-up takes 14 seconds, and then each update takes one: 95% of the other 25 are 23 updates.
    assert summary(tmp_path / "run")["last_step"] == 33
    assert column(tmp_path / "run", "train/lr")[9:] == pytest.approx([0.004 * n / 24 for n in range(24, 0, -1)])
