import platform
import shutil
from functools import partial

import faults
import pytest
import torch
import torch.nn.functional as F
from runs import METHODS, assert_identical, assert_same_updates, column, train_on

from nmt import load_config
from nmt.checkpoints.folder import SavedModel
from nmt.data.loader import TrainLoader
from nmt.data.prepare import prepare
from nmt.model.transformer import Transformer
from nmt.runtime.devices import require_kernels
from nmt.runtime.errors import UserError
from nmt.training import hardware
from nmt.training.fast.flat_parameters import FlatParameters
from nmt.training.hardware import cpu_precision, gpu_precision
from nmt.training.updater import Updater


@pytest.mark.parametrize("step", ["plain", "fast"])
def test_training_equals_a_textbook_loop(step, nmt, tiny, tmp_path):
    own = "optimizer.weight_decay=0.1", "optimizer.eps=1e-6", "train.clip_norm=0.5", "train.micro_tokens=200"
    arguments = tiny(*own, "train.sampler=bucketed", f"train.step={step}")
    nmt("train", *arguments)
    config = load_config("demo", arguments[1:])
    data = prepare(config)
    model = Transformer(config.model, *[data.tokenizers.target.size] * 2).initialize(config.run.seed)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() == n], "weight_decay": 0.1 * (n - 1)} for n in (1, 2)
    ]
    optimizer = torch.optim.AdamW(groups, lr=0.004, betas=(0.9, 0.98), eps=1e-6)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda n: min((n + 1) / 10, (10 / (n + 1)) ** 0.5))
    loader, losses, norms = TrainLoader(config, data, torch.device("cpu")), [], []
    for _ in range(12):
        batch = loader.collate(loader.next_update().rows)
        real = batch.target.segments > 0
        logits = model.hidden_states(batch.source, batch.target)[real] @ model.embedding.T
        loss = F.cross_entropy(logits, batch.labels[real], label_smoothing=0.1)
        optimizer.zero_grad()
        loss.backward()
        losses.append(loss.item())
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5).item())
        optimizer.step()
        schedule.step()
    assert column(tmp_path / "run", "train/loss") == pytest.approx(losses, abs=1e-5)
    assert column(tmp_path / "run", "train/grad_norm") == pytest.approx(norms, rel=1e-4) and max(norms) > 0.5
    trained = SavedModel.read(tmp_path / "run/checkpoints/step-00000012").weights
    torch.testing.assert_close(trained, dict(model.state_dict()), atol=1e-4, rtol=0)


def test_an_update_never_reads_a_value_back_from_the_device(nmt, tiny, monkeypatch):
    """Reading back is what would make the host wait for a GPU, and what a graph cannot hold."""
    from torch.utils._python_dispatch import TorchDispatchMode

    used, call = set(), Updater.run

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            used.add(operation.__name__.split(".")[0])
            return operation(*arguments, **options or {})

    def watched(*arguments):
        with Watch():
            return call(*arguments)

    monkeypatch.setattr(Updater, "run", watched)
    nmt("train", *tiny("train.sampler=packed", "train.max_updates=2", *METHODS))
    assert "_fused_adamw_" in used and not used & {"_local_scalar_dense", "nonzero", "masked_select", "equal"}


@pytest.mark.skipif(not shutil.which("g++"), reason="compiling for a CPU needs g++")
@pytest.mark.release
def test_a_compiled_run_matches(nmt, tiny, tmp_path):
    nmt("train", *tiny("train.sampler=packed"))
    messages = nmt("train", *tiny("train.sampler=packed", "train.compile=true", name="compiled")).err
    assert ", compiled" in messages and "failed" not in messages
    assert_same_updates(tmp_path / "compiled", tmp_path / "run")


def test_a_failed_compilation_falls_back(nmt, tiny, tmp_path, monkeypatch):
    nmt("train", *tiny())
    monkeypatch.setattr(torch, "compile", lambda *_, **__: lambda *_: 1 / 0)
    assert "torch.compile failed" in nmt("train", *tiny("train.compile=true", name="fallen")).err
    assert_identical(tmp_path / "fallen", tmp_path / "run")


def test_a_p100_without_kernels_is_told_which_build_to_install():
    build = ["sm_70", "sm_75", "sm_80", "sm_90a", "compute_90"]
    for capability in ((7, 5), (8, 6), (12, 0)):
        require_kernels("a card", capability, build)
    with pytest.raises(UserError, match=r"Tesla P100.*CUDA 12\.6"):
        require_kernels("Tesla P100", (6, 0), build)


def test_bf16_is_used_only_where_it_is_native():
    assert [gpu_precision(wanted, False) for wanted in ("auto", "bf16", "fp32")] == ["fp16", "fp16", "fp32"]
    assert [gpu_precision(wanted, True) for wanted in ("auto", "fp16")] == ["bf16", "fp16"]
    assert [cpu_precision(wanted, True, 128) for wanted in ("auto", "fp32", "fp16")] == ["bf16", "fp32", "fp32"]
    assert [cpu_precision(wanted, True, 96) for wanted in ("auto", "bf16")] == ["fp32", "bf16"]
    assert [cpu_precision(wanted, False, 512) for wanted in ("auto", "bf16")] == ["fp32", "fp32"]


@pytest.mark.parametrize("step", ["fast", "plain"])
@pytest.mark.slow
def test_bf16_on_a_cpu_follows_fp32(step, nmt, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "cpu_has_bf16", lambda: True)  # torch emulates it on any other processor
    nmt("train", *tiny(*METHODS))
    assert "bf16" in nmt("train", *tiny(*METHODS, "train.precision=bf16", f"train.step={step}", name="half")).err
    for name, tolerance in ("train/loss", 0.01), ("train/grad_norm", 0.05):
        half, full = column(tmp_path / "half", name), column(tmp_path / "run", name)
        assert half != full and half == pytest.approx(full, rel=tolerance)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is tuned")
@pytest.mark.slow
def test_a_cpu_run_gives_back_the_holes_in_its_heap(tiny, tmp_path):
    train_on(1, tiny("train.max_updates=51"), tmp_path, partial(faults.hole_in_the_heap, 2**29))
    memory = column(tmp_path / "run", "train/memory_gib")
    assert memory[48] - memory[50] > 0.4


def test_a_parameter_of_any_shape_joins_the_flat_ones():
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.Conv1d(4, 5, 3))
    weights = FlatParameters(model)
    weights.values.fill_(7)
    assert all((parameter == 7).all() for parameter in model.parameters()) and weights.matrices_end == 12
