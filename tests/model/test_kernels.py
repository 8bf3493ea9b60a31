import pytest
import torch
import torch.nn.functional as F

from nmt.model import kernels
from nmt.model.kernels import attention, linear


@pytest.mark.skipif(not kernels._HAS_ONEDNN, reason="this torch or processor has no oneDNN")
@pytest.mark.parametrize(("inputs", "outputs"), [(96, 300), (300, 96)])
def test_the_cpus_fast_linear_layer_equals_torchs(inputs, outputs, monkeypatch):
    monkeypatch.setattr(kernels, "_USE_ONEDNN", True)
    tensors = [torch.randn(shape, requires_grad=True) for shape in ((8, 40, inputs), (outputs, inputs), (outputs,))]
    upstream = torch.randn(8, 40, outputs)
    results = [(y := function(*tensors), *torch.autograd.grad(y, tensors, upstream)) for function in (linear, F.linear)]
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("keys", [1, 15, 16, 40])
def test_the_cpus_attention_equals_torchs(keys):
    tensors = [torch.randn(3, 2, length, 8, requires_grad=True) for length in (5, keys, keys)]
    mask, upstream = torch.randn(3, 1, 5, keys), torch.randn(3, 2, 5, 8)
    outputs = [function(*tensors, mask, 0.0) for function in (attention, F.scaled_dot_product_attention)]
    torch.testing.assert_close(*((y, *torch.autograd.grad(y, tensors, upstream)) for y in outputs))
