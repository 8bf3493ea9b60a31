import pytest
import torch
import torch.nn.functional as F
from models import random_model

from nmt.data.batch import Sequences
from nmt.model import cpu_kernels
from nmt.model.attention import ScaledDotProductAttention
from nmt.model.cpu_kernels import attention, dropout, linear, use_cpu_kernels
from nmt.model.fused_loss import smoothed_loss
from nmt.runtime.compat import has_onednn_linear


@pytest.mark.skipif(not has_onednn_linear(), reason="this torch or processor has no oneDNN")
@pytest.mark.parametrize(("inputs", "outputs"), [(96, 300), (300, 96)])
def test_the_cpus_fast_linear_layer_equals_torchs(inputs, outputs, monkeypatch):
    monkeypatch.setattr(cpu_kernels, "USES_ONEDNN", True)
    tensors = [torch.randn(shape, requires_grad=True) for shape in ((8, 40, inputs), (outputs, inputs), (outputs,))]
    upstream = torch.randn(8, 40, outputs)
    results = [(y := function(*tensors), *torch.autograd.grad(y, tensors, upstream)) for function in (linear, F.linear)]
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-4)


def bf16(*shape):
    return torch.randn(shape, dtype=torch.bfloat16, requires_grad=True)


@pytest.mark.parametrize("rows", [(1,), (64,), (5, 13), (3, 43)])
def test_a_product_in_whole_blocks_equals_torchs(rows, monkeypatch):
    monkeypatch.setattr(cpu_kernels, "USES_AMX", True)
    torch.manual_seed(0)
    tensors, upstream = [bf16(*rows, 16), bf16(24, 16), bf16(24)], bf16(*rows, 24)
    results = [(y := function(*tensors), *torch.autograd.grad(y, tensors, upstream)) for function in (linear, F.linear)]
    torch.testing.assert_close(*results, atol=0.02, rtol=0.02)


@pytest.mark.parametrize("rdrop", [0.0, 1.0])
@pytest.mark.parametrize("chunk", [None, 24])
def test_whole_blocks_do_not_change_the_loss(chunk, rdrop, monkeypatch):
    torch.manual_seed(0)
    tensors, labels, real = [bf16(150, 8), bf16(30, 8)], torch.randint(30, (150,)), torch.arange(150) < 140
    results = []
    for uses_amx in (True, False):
        monkeypatch.setattr(cpu_kernels, "USES_AMX", uses_amx)
        loss = smoothed_loss(*tensors, labels, real, 0.1, chunk, rdrop)
        results.append((torch.stack([*loss.sums.values()]), *torch.autograd.grad(loss.total, tensors)))
    for own, plain in zip(*results, strict=True):
        assert (own - plain).norm() < 0.01 * plain.norm()


def test_batches_of_like_size_give_amx_the_same_products(monkeypatch):
    monkeypatch.setattr(cpu_kernels, "USES_AMX", True)

    def products(tokens):
        with torch.profiler.profile(record_shapes=True) as profile:
            states = linear(bf16(tokens, 16), bf16(64, 16), bf16(64))
            labels = torch.zeros(tokens, dtype=torch.long)
            smoothed_loss(states, bf16(32, 64), labels, labels == 0, 0.1).total.backward()
        return [event.input_shapes for event in profile.events() if event.name in ("aten::mm", "aten::addmm")]

    assert products(70) == products(100) != products(130)


@pytest.mark.parametrize("keys", [1, 15, 16, 40])
def test_the_cpus_attention_equals_torchs(keys):
    tensors = [torch.randn(3, 2, length, 8, requires_grad=True) for length in (5, keys, keys)]
    mask, upstream = torch.randn(3, 1, 5, keys), torch.randn(3, 2, 5, 8)
    outputs = [function(*tensors, mask, 0.0) for function in (attention, F.scaled_dot_product_attention)]
    torch.testing.assert_close(*((y, *torch.autograd.grad(y, tensors, upstream)) for y in outputs))


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    kept = dropout(torch.ones(100_000, 4), rate)
    assert (kept == 0).float().mean(dim=0).tolist() == pytest.approx([rate] * 4, abs=0.005)
    assert kept.mean().item() == pytest.approx(1, abs=0.005)


def test_the_kernels_change_a_models_layers_but_not_its_parameters_or_its_results():
    plain, fast = random_model(), random_model()
    use_cpu_kernels(fast)
    text = Sequences.padded([[5, 6, 7, 3], [8, 3]], torch.device("cpu"))
    real = text.segments > 0
    assert {type(module) for module in fast.modules()}.isdisjoint(
        {torch.nn.Linear, torch.nn.Dropout, ScaledDotProductAttention}
    )
    assert list(fast.state_dict()) == list(plain.state_dict())
    torch.testing.assert_close(fast.hidden_states(text, text)[real], plain.hidden_states(text, text)[real])


def test_an_edit_to_attention_is_not_replaced_by_the_kernel_but_uses_it(monkeypatch):
    usual, calls = ScaledDotProductAttention.forward, []

    def within_a_window(attention, queries, keys, values, mask):
        return usual(attention, queries, keys, values, mask - 1e4 * torch.ones_like(mask).tril(-8))

    text = Sequences.padded([list(range(20))], torch.device("cpu"))
    before = random_model()(text, text).logits
    monkeypatch.setattr(ScaledDotProductAttention, "forward", within_a_window)
    monkeypatch.setattr(cpu_kernels, "attention", lambda *arguments: (calls.append(1), attention(*arguments))[1])
    use_cpu_kernels(model := random_model())
    torch.testing.assert_close(model(text, text), random_model()(text, text))
    assert len(calls) == 8 and not model(text, text).logits.allclose(before, atol=0.01)
