"""These run on a real card if there is one, and in every test run on the simulated T4."""

import json
import signal
from functools import partial

import faults
import pytest
import torch
from runs import METHODS, assert_same_updates, column, steps, train_on

from nmt.checkpoints.folder import SavedModel
from nmt.corpus.demo import demo_corpus
from nmt.model.layers import FeedForward
from nmt.runtime.devices import best_device
from nmt.runtime.process import restoring_torch
from nmt.training import validation
from nmt.training.distributed import Distributed
from nmt.training.fast import check
from nmt.training.fast.flat_parameters import FlatParameters
from nmt.training.fast.step import FastStep
from nmt.training.updater import Updater
from nmt.translation.backends.transformer import TransformerEngine

pytestmark = pytest.mark.gpu
PACKED = ("train.sampler=packed", "train.micro_tokens=256", "train.max_updates=5", "decode.max_length=3")


@pytest.fixture
def train(nmt, tiny, tmp_path):
    """Trains in this process. Returns the messages, and what the summary says of the hardware."""

    def run(*settings, name="run"):
        outcome = nmt("train", *tiny(*PACKED, *settings, name=name), "--processes", 1)
        return outcome.err, json.loads((tmp_path / name / "summary.json").read_bytes())["hardware"]

    return run


@pytest.mark.parametrize(("precision", "methods"), [("fp32", ()), ("fp16", ()), ("fp16", METHODS)])
def test_the_fast_step_passes_its_check_and_gives_the_plain_updates(precision, methods, train, tmp_path):
    settings = *methods, f"train.precision={precision}"
    _, plain = train(*settings, "train.step=plain", name="plain")
    messages, fast = train(*settings)
    assert (plain["step"], plain["cuda_graphs"], fast["step"], fast["cuda_graphs"]) == ("plain", False, "fast", True)
    assert "CUDA graphs" in messages and "warning" not in messages and fast["precision"] == precision
    assert sum(column(tmp_path / "run", "train/skipped")) < 3
    assert_same_updates(tmp_path / "run", tmp_path / "plain", 1e-4 if precision == "fp32" else 1e-2)


def test_an_imported_models_layers_train_alike_in_both_steps_with_frozen_parts(train, tmp_path):
    layers = "model.output_bias=true", "model.positions=fairseq", "model.activation=swish"
    settings = *layers, "train.freeze=embedding,encoder", "train.precision=fp16"
    train(*settings, "train.step=plain", name="plain")
    messages, used = train(*settings)
    assert used["cuda_graphs"] and "warning" not in messages
    assert_same_updates(tmp_path / "run", tmp_path / "plain", 1e-2)
    assert SavedModel.read(tmp_path / "run/model").weights["output_bias"].any()


def test_lora_in_a_graph_gives_the_plain_updates_and_resumes(train, tmp_path):
    """At a low rank, the first loss scale can overflow in one step and not the other, which then skips an update."""
    train("train.max_updates=1", "train.step=plain", name="parent")
    settings = f"run.init_from={tmp_path}/parent", "train.lora_rank=32", "train.precision=fp16", "schedule.peak=0.001"
    train(*settings, "train.step=plain", name="plain")
    train(*settings, "train.max_updates=3")
    messages, used = train(*settings)
    assert used["cuda_graphs"] and "from update 3" in messages and "warning" not in messages
    assert not any(column(tmp_path / "run", "train/skipped"))
    assert_same_updates(tmp_path / "run", tmp_path / "plain", 1e-3)


@pytest.mark.real_gpu("compiler")
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_compiled_layers_in_a_graph_give_the_plain_updates(precision, train, tmp_path):
    train(f"train.precision={precision}", "train.step=plain", name="plain")
    messages, used = train(f"train.precision={precision}", "train.compile=true")
    assert used["compiled"] and used["cuda_graphs"] and "warning" not in messages
    assert_same_updates(tmp_path / "run", tmp_path / "plain", 1e-4 if precision == "fp32" else 1e-2)


def test_the_check_changes_no_weight_and_no_random_state(train, monkeypatch):
    find_fault, checks = check.compare_on_device, []

    def watched(fast, plain, batch):
        weights, random_state = fast.weights.values.clone(), torch.cuda.get_rng_state(0)
        fault = find_fault(fast, plain, batch)
        checks.append((fault, weights.equal(fast.weights.values), random_state.equal(torch.cuda.get_rng_state(0))))
        return fault

    monkeypatch.setattr(check, "compare_on_device", watched)
    train("model.dropout=0.3", "train.max_updates=1", "train.micro_tokens=null")
    assert checks == [(None, True, True)]


def test_graphs_and_a_resume_keep_the_dropout_of_a_run_without_them(train, tmp_path):
    settings = "train.precision=fp16", "model.dropout=0.2", "data.on_device=true"
    train(*settings, "train.step=fast", "train.cuda_graphs=false", name="straight")
    train(*settings, "train.max_updates=3")
    assert "from update 3" in train(*settings)[0]
    assert_same_updates(tmp_path / "run", tmp_path / "straight", 1e-3)


def frozen_batch(micro_step):
    """The graph reads a copy of the batch that it was captured on."""
    copies = []

    def planted(fast, *batch):
        if not torch.cuda.is_current_stream_capturing():
            copies[:] = [tensor.clone() for tensor in batch]
        micro_step(fast, *copies)

    return planted


def half_the_gradient(micro_step):
    """With or without a graph, and with the right loss."""

    def planted(fast, *batch):
        micro_step(fast, *batch)
        fast.weights.gradients.mul_(0.5 if batch[0].is_cuda else 1)

    return planted


def missing_kernel(micro_step):
    def planted(fast, *batch):
        if batch[0].is_cuda:
            raise RuntimeError("no kernel image")
        micro_step(fast, *batch)

    return planted


@pytest.mark.parametrize(
    ("plant", "cause"),
    [(frozen_batch, "graph is wrong"), (half_the_gradient, "on this device"), (missing_kernel, "no kernel")],
)
def test_a_wrong_fast_step_is_caught_and_the_run_goes_on_plainly(plant, cause, train, tmp_path, monkeypatch):
    settings = "train.precision=fp16", "train.max_updates=2", "train.micro_tokens=null"
    train(*settings, "train.step=plain", name="plain")
    monkeypatch.setattr(FastStep, "_forward_and_backward", plant(FastStep._forward_and_backward))
    messages, used = train(*settings)
    assert cause in messages and (used["step"], used["cuda_graphs"]) == ("plain", False)
    assert_same_updates(tmp_path / "run", tmp_path / "plain", 1e-3)


@pytest.mark.parametrize(("owner", "method"), [(FastStep, "_forward_and_backward"), (FlatParameters, "gradient_norm")])
def test_a_failed_capture_falls_back_and_is_reported(owner, method, train, tmp_path, monkeypatch):
    settings = "train.precision=fp16", "train.max_updates=3", "model.dropout=0.1"
    train(*settings, name="straight")
    original = getattr(owner, method)

    def waits_for_the_card(self, *arguments):
        getattr(self, "weights", self).values.sum().item()
        return original(self, *arguments)

    monkeypatch.setattr(owner, method, waits_for_the_card)
    messages, used = train(*settings)
    assert messages.count("could not be captured") == 1 and (used["step"], used["cuda_graphs"]) == ("fast", False)
    assert_same_updates(tmp_path / "run", tmp_path / "straight", 1e-3)
    assert column(tmp_path / "run", "train/loss_scale") == column(tmp_path / "straight", "train/loss_scale")


def test_one_process_says_how_to_use_the_other_gpu(nmt, tiny, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    outcome = nmt("estimate", *tiny(*PACKED), "--processes", 1)
    assert "uses 1 of 2 GPUs" in outcome.err


def test_a_card_without_kernels_is_refused_before_the_data_is_prepared(nmt, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: (6, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_70", "sm_75"])
    for command in ("train", "estimate"):
        outcome = nmt(command, *tiny(f"data.cache_dir={tmp_path / 'cache'}"), "--processes", 1, expect=2)
        assert "torch==2.10.0+cu126" in outcome.err and not list(tmp_path.iterdir())


def test_a_rank_takes_its_own_card_before_anything_else_and_never_returns_to_the_first(monkeypatch):
    asked = []
    monkeypatch.setenv("LOCAL_RANK", "1")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", asked.append)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: asked[-1])
    monkeypatch.setattr(torch.cuda, "get_device_name", str)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (7, 5))
    assert best_device() == torch.device("cuda", 1)
    with restoring_torch(torch.device("cuda", 0)):
        pass
    assert asked == [1]


def test_the_first_collective_on_the_card_comes_before_the_model_does(train, monkeypatch):
    events, all_reduce, start = [], Distributed.all_reduce, Updater.__init__
    monkeypatch.setattr(Distributed, "all_reduce", lambda *a: (events.append(a[1].device.type), all_reduce(*a))[1])
    monkeypatch.setattr(Updater, "__init__", lambda *a: (events.append("model"), start(*a))[1])
    train("train.max_updates=1", "train.step=plain")
    assert events[:2] == ["cuda", "model"]


@pytest.mark.parametrize(("precision", "dtype"), [("fp32", torch.float32), ("fp16", torch.float16)])
def test_validation_is_in_the_runs_precision(precision, dtype, train, monkeypatch):
    found, predict = set(), validation.logits_and_labels
    monkeypatch.setattr(validation, "logits_and_labels", lambda *a: (found.add(a[0].logits.dtype), predict(*a))[1])
    train("train.max_updates=1", "train.step=plain", f"train.precision={precision}")
    assert found == {dtype}


def test_a_buffer_that_a_graph_could_not_follow_gets_the_plain_step(train, monkeypatch):
    build, forward = FeedForward.__init__, FeedForward.forward

    def counting(block, x):
        block.calls = block.calls + block.training
        return forward(block, x)

    monkeypatch.setattr(
        FeedForward, "__init__", lambda b, s: (build(b, s), b.register_buffer("calls", torch.zeros(())))[0]
    )
    monkeypatch.setattr(FeedForward, "forward", counting)
    messages, used = train("train.max_updates=1")
    assert used["step"] == "plain" and "replaces its buffer" in messages


@pytest.mark.real_gpu("other processes")
@pytest.mark.parametrize("methods", [(), METHODS])
def test_a_kill_on_the_graph_path_resumes_with_the_same_dropout(methods, tiny, tmp_path):
    settings = *PACKED, *methods, "train.precision=fp32", "model.dropout=0.2", "train.max_updates=12"
    train_on(1, tiny(*settings, name="straight"), tmp_path)
    train_on(1, tiny(*settings), tmp_path, partial(faults.signal_at, 0, 7, signal.SIGKILL), expect=-signal.SIGKILL)
    assert steps(tmp_path / "run") == [4]
    train_on(1, tiny(*settings), tmp_path)
    assert_same_updates(tmp_path / "run", tmp_path / "straight", 1e-3)


@pytest.mark.real_gpu("allocator")
def test_real_out_of_memory_under_a_cap_splits_the_batch(tiny, tmp_path):
    large = "model.width=512", "model.feed_forward=16384", "train.update_tokens=32768", "train.micro_tokens=32768"
    settings = *large, "data.train=demo:", "train.precision=fp32", "train.max_updates=3", "schedule.peak=1e-4"
    train_on(1, tiny(*settings, "train.micro_tokens=2048", name="roomy"), tmp_path)
    assert "out of memory on rank 0" in train_on(
        1, tiny(*settings), tmp_path, partial(faults.gpu_memory_cap, 3 * 2**30)
    )
    assert_same_updates(tmp_path / "run", tmp_path / "roomy", 1e-3)


@pytest.mark.real_gpu("second card")
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
@pytest.mark.parametrize("way", ["train.step=plain", "train.half_exchange=false", "train.half_exchange=true"])
def test_two_gpus_match_one(way, tiny, tmp_path):
    train_on(1, tiny(*PACKED, "train.precision=fp16", name="one"), tmp_path)
    train_on(2, tiny(*PACKED, "train.precision=fp16", way), tmp_path)
    assert_same_updates(tmp_path / "run", tmp_path / "one", 1e-2)
    assert min(column(tmp_path / "run", "train/loss_scale")) > 1


def test_fp16_decoding_agrees_with_the_cpu(trained):
    sources, saved = [source for source, _ in demo_corpus()["test"][:50]], SavedModel.read(trained)
    found = [TransformerEngine(saved, torch.device(device)).translate(sources) for device in ("cpu", "cuda")]
    assert sum(own.text == other.text for own, other in zip(*found, strict=True)) >= 49


def test_the_check_keeps_only_a_sample_of_each_gradient(train, monkeypatch):
    sizes, difference = [], check._difference

    def watched(found, expected):
        sizes.extend(tensor.numel() for tensor in found + expected)
        return difference(found, expected)

    monkeypatch.setattr(check, "_SAMPLE", 500)  # of 13,632 parameters
    monkeypatch.setattr(check, "_difference", watched)
    assert train("train.max_updates=1")[1]["cuda_graphs"] and 400 < max(sizes) < 600


def test_an_edit_that_makes_fp32_tensors_trains_plainly_and_is_validated(train, monkeypatch):
    forward = FeedForward.forward
    monkeypatch.setattr(FeedForward, "forward", lambda block, x: forward(block, x * torch.ones(1, device=x.device)))
    messages, used = train("train.max_updates=1", "train.precision=fp16")
    assert used["step"] == "plain" and "Dev at update 1" in messages
