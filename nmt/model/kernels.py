"""The linear layer, dropout and attention: torch's own on a GPU, and faster equivalents on a CPU."""

from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_HAS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    and hasattr(torch.ops.mkldnn, "_linear_pointwise")
)
_CPU_INFO = Path("/proc/cpuinfo")
CPU_TRAITS = frozenset(_CPU_INFO.read_bytes().split() if _CPU_INFO.exists() else ())
_USE_ONEDNN = _HAS_ONEDNN and {b"AuthenticAMD", b"avx512f"} <= CPU_TRAITS
_VECTOR = 16  # softmax is seven times slower on a row that does not fill one vector register
_SMALL_PRODUCT = 4_000_000  # multiplications; below this, oneDNN's set-up costs more than it saves


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`.

    torch gives fp32 products to MKL, which leaves AVX-512 unused on AMD's processors. There, oneDNN is twice as fast.
    """
    if (
        torch.compiler.is_compiling()
        or not (_USE_ONEDNN and x.is_cpu and x.dtype == torch.float32 and torch.backends.mkldnn.enabled)
        or x.numel() * len(weight) < _SMALL_PRODUCT
    ):
        return F.linear(x, weight, bias)
    return _OneDnnLinear.apply(x, weight, bias) if torch.is_grad_enabled() else _onednn(x, weight, bias)


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _onednn(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        inputs, grads = x.reshape(-1, x.shape[-1]).contiguous(), grad.reshape(-1, grad.shape[-1]).contiguous()
        # oneDNN copies a transposed first operand, so let that be the narrower one.
        narrow_input = inputs.shape[1] < grads.shape[1]
        grad_weight = _onednn(inputs.T, grads.T).T if narrow_input else _onednn(grads.T, inputs.T)
        return _onednn(grads, weight.T).view_as(x), grad_weight, grads.sum(0) if ctx.needs_input_grad[2] else None


class Linear(nn.Module):
    """Starts with no values: `Transformer.initialise` or a checkpoint gives them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class Dropout(nn.Module):
    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.rate) if self.training else x


def dropout(x: Tensor, rate: float) -> Tensor:
    """On a CPU, torch draws one random number for each element, slowly. Here one 64-bit draw serves four."""
    if not rate:
        return x
    if not x.is_cpu or torch.compiler.is_compiling():
        return F.dropout(x, rate)
    dropped = min(round(rate * 2**16), 2**16 - 1)
    draws = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    keep = draws.view(torch.int16)[: x.numel()].ge_(dropped - 2**15).view(x.shape)
    return x * keep.to(x.dtype).mul_(2**16 / (2**16 - dropped))


def attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, rate: float) -> Tensor:
    """`scaled_dot_product_attention`, on (rows, heads, length, head width).

    Its CPU kernel is built for long sequences. On sentences, the formula as written is several times faster.
    """
    if queries.is_cpu and queries.dtype == torch.bfloat16:  # products this small gain nothing from bf16
        return attention(queries.float(), keys.float(), values.float(), mask.float(), rate).bfloat16()
    if not queries.is_cpu or queries.dtype != torch.float32 or torch.compiler.is_compiling():
        return F.scaled_dot_product_attention(queries, keys, values, mask, rate)
    scores, length = torch.add(mask, queries @ keys.mT, alpha=queries.shape[-1] ** -0.5), keys.shape[2]
    if length < _VECTOR:
        scores = F.pad(scores, (0, _VECTOR - length), value=-torch.inf)
    return dropout(scores.softmax(dim=-1)[..., :length], rate) @ values
