import signal
from functools import partial

import faults
import pytest
import torch
from runs import METHODS, assert_same_updates, column, steps, train_on

from nmt.checkpoints.folder import SavedModel
from nmt.data.demo import demo_corpus
from nmt.decoding.engine import Engine

pytestmark = pytest.mark.gpu
PACKED = ("train.sampler=packed", "train.micro_tokens=192", "model.width=64")


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("fast", ["train.cuda_graphs=true", "train.compile=true"])
@pytest.mark.parametrize("methods", [(), METHODS])
def test_a_fast_path_gives_the_plain_updates(methods, fast, precision, tiny, tmp_path):
    settings = *PACKED, *methods, f"train.precision={precision}"
    train_on(1, tiny(*settings, "train.cuda_graphs=false", name="plain"), tmp_path)
    messages = train_on(1, tiny(*settings, fast), tmp_path)
    assert "CUDA graphs" in messages and "warning" not in messages
    assert_same_updates(tmp_path / "run", tmp_path / "plain", 1e-4 if precision == "fp32" else 1e-2)


@pytest.mark.parametrize("methods", [(), METHODS])
def test_a_kill_on_the_graph_path_resumes_with_the_same_dropout(methods, tiny, tmp_path):
    settings = *PACKED, *methods, "train.precision=fp32", "model.dropout=0.2"
    train_on(1, tiny(*settings, name="straight"), tmp_path)
    train_on(1, tiny(*settings), tmp_path, partial(faults.signal_at, 0, 7, signal.SIGKILL), expect=-signal.SIGKILL)
    assert steps(tmp_path / "run") == [4]
    train_on(1, tiny(*settings), tmp_path)
    assert_same_updates(tmp_path / "run", tmp_path / "straight", 1e-3)


def test_real_out_of_memory_under_a_cap_splits_the_batch(tiny, tmp_path):
    large = "model.width=512", "model.feed_forward=16384", "train.update_tokens=32768", "train.micro_tokens=32768"
    settings = *large, "data.train=demo:", "train.precision=fp32", "train.max_updates=3", "schedule.peak=1e-4"
    train_on(1, tiny(*settings, "train.micro_tokens=2048", name="roomy"), tmp_path)
    assert "out of memory on rank 0" in train_on(
        1, tiny(*settings), tmp_path, partial(faults.gpu_memory_cap, 3 * 2**30)
    )
    assert_same_updates(tmp_path / "run", tmp_path / "roomy", 1e-3)


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_two_gpus_match_one(tiny, tmp_path):
    train_on(1, tiny(*PACKED, "train.precision=fp16", name="one"), tmp_path)
    train_on(2, tiny(*PACKED, "train.precision=fp16"), tmp_path)
    assert_same_updates(tmp_path / "run", tmp_path / "one", 1e-2)
    assert min(column(tmp_path / "run", "train/loss_scale")) > 1


def test_fp16_decoding_agrees_with_the_cpu(trained):
    sources, saved = [source for source, _ in demo_corpus()["test"][:100]], SavedModel.read(trained)
    found = [Engine(saved, torch.device(device)).translate(sources) for device in ("cpu", "cuda")]
    assert sum(own.text == other.text for own, other in zip(*found, strict=True)) >= 98
