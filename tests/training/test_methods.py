"""Muon, the moving average, R-Drop and the time budget."""

from functools import partial

import faults
import pytest
import torch
import torch.nn.functional as F
from models import random_model, random_store
from runs import METHODS, assert_identical, assert_same_updates, column, train_on

from nmt import load_config
from nmt.checkpoints.folder import SavedModel
from nmt.config import OptimizerSettings
from nmt.data.collate import collate
from nmt.data.samplers import BucketedSampler
from nmt.training.checkpointer import TrainingState
from nmt.training.optim.flat_parameters import FlatParameters
from nmt.training.optim.optimizer import Optimizer

RATE, DECAY = 0.01, 0.1


def stepped(dtype=torch.float32, scaler=None, steps=3, **settings):
    """An optimizer after some Gaussian gradients; the first weights; the gradients."""
    weights = FlatParameters(random_model(width=64, feed_forward=160, encoder_layers=1, decoder_layers=1))
    optimizer = Optimizer(weights, OptimizerSettings(weight_decay=DECAY, **settings), 0, scaler, dtype)
    first, gradients = weights.named(weights.values.clone()), torch.randn(steps, len(weights.values))
    optimizer.learning_rate.fill_(RATE)
    for gradient in gradients:
        weights.gradients.copy_(optimizer.loss_scaler.scale(gradient))
        optimizer.step()
    return optimizer, first, [weights.named(gradient) for gradient in gradients]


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


@pytest.mark.parametrize(
    ("oracle", "dtype", "tolerance"),
    [(muon_by_svd, torch.float32, 1e-4), (torch_muon, torch.float32, 0.03), (muon_by_svd, torch.float16, 0.01)],
)
def test_muon_updates_the_layers_matrices_and_adamw_the_rest(oracle, dtype, tolerance):
    torch.manual_seed(0)
    scaler = torch.amp.GradScaler("cpu") if dtype == torch.float16 else None
    optimizer, first, gradients = stepped(dtype, scaler, kind="muon")
    for name, own in optimizer.weights.named(optimizer.weights.values).items():
        history = [gradient[name] for gradient in gradients]
        if own.dim() == 2 and name != "embedding":
            expected = oracle(first[name], history)
            assert (own - expected).norm() < tolerance * (expected - first[name]).norm(), name
        else:
            adamw = partial(torch.optim.AdamW, betas=(0.9, 0.98), eps=1e-9, weight_decay=DECAY * (own.dim() - 1))
            torch.testing.assert_close(own, by_torch(adamw, first[name], history))


@pytest.mark.parametrize("place", [0, 10_000, -1030])  # in a table, a layer's matrix and a bias
def test_an_overflow_changes_no_weight_momentum_or_average(place):
    optimizer, *_ = stepped(scaler=torch.amp.GradScaler("cpu"), kind="muon", moving_average=0.9)
    tensors = optimizer.weights.values, optimizer.model_weights, *optimizer.moments.values()
    before = [tensor.clone() for tensor in tensors]
    optimizer.weights.gradients[place] = torch.inf
    optimizer.step()
    assert (optimizer.grad_norm, optimizer.skipped, optimizer.loss_scaler.current_scale) == (0, 1, 2**15)
    assert all(map(torch.equal, tensors, before))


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
    assert TrainingState.read(tmp_path / "run/checkpoints/step-00000012").optimizer["weights.embedding"].equal(last)
    assert column(tmp_path / "run", "train/loss") == column(tmp_path / "plain", "train/loss")
    assert column(tmp_path / "run", "dev/loss") != column(tmp_path / "plain", "dev/loss")


def test_r_drop_compares_two_passes_of_each_token_under_different_dropout():
    model, store = random_model(dropout=0.3).double().train(), random_store([(3, 5), (6, 2), (4, 4)])
    sampler = BucketedSampler(store, 100, 1)
    batch = collate(store, sampler.update(sampler.plan(0), 0).rows, torch.device("cpu"))
    torch.manual_seed(1)
    own = model(batch, 0.1, 2.5).loss
    torch.manual_seed(1)
    twice, real = batch.map(lambda tensor: torch.cat([tensor, tensor])), batch.target.segments > 0
    p, q = (model.logits(half[real]).log_softmax(dim=1) for half in model.states(twice.source, twice.target).chunk(2))
    kl = [F.kl_div(a, b, log_target=True, reduction="sum") for a, b in ((p, q), (q, p))]
    entropy = [F.cross_entropy(one, batch.labels[real], label_smoothing=0.1, reduction="sum") for one in (p, q)]
    expected = sum(entropy) / 2 + 2.5 * sum(kl) / 2
    assert min(kl) > 0.1
    torch.testing.assert_close(own, expected)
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


@pytest.mark.parametrize("stop", [3, 7, 10, 15])  # before, within and after the part of the warm-up that is timed
@pytest.mark.slow
def test_a_time_budget_sets_the_end_once_from_the_measured_speed(stop, tiny, tmp_path):
    settings = "schedule.kind=linear", "schedule.budget=39s", "train.max_updates=null"
    train_on(2, tiny(*settings), tmp_path, partial(faults.steady_clock, stop))
    train_on(2, tiny(*settings), tmp_path, partial(faults.steady_clock, None, 3 if stop > 10 else 1))
    # The warm-up takes 14 seconds, and then each update takes one: 95% of the other 25 are 23 updates.
    assert load_config(tmp_path / "run/config.yaml").schedule.end == 33
    assert column(tmp_path / "run", "train/lr")[9:] == pytest.approx([0.004 * n / 24 for n in range(24, 0, -1)])


def test_a_generous_budget_still_cools_down_within_the_updates_allowed(nmt, tiny, tmp_path):
    assert "schedule.end=12" in nmt("train", *tiny("schedule.kind=linear", "schedule.budget=30h")).err
    assert column(tmp_path / "run", "train/lr")[-1] == pytest.approx(0.004 / 3)
