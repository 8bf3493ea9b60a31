"""Faster equivalents of the linear layer, dropout and attention, for a CPU. The model does not know of them."""

from contextlib import nullcontext
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from nmt.model.attention import ScaledDotProductAttention
from nmt.runtime.arithmetic import ceil_div, round_up
from nmt.runtime.compat import has_onednn_linear, onednn_linear
from nmt.runtime.devices import cpu_traits

USES_ONEDNN = has_onednn_linear() and {"AuthenticAMD", "avx512f"} <= cpu_traits()
USES_AMX = "amx_bf16" in cpu_traits()
_BLOCK = 64  # rows
_VECTOR = 16  # softmax is seven times slower on a row that does not fill one vector register
_SMALL_PRODUCT = 4_000_000  # multiplications; below this, oneDNN's set-up costs more than it saves


def use_cpu_kernels(model: nn.Module) -> None:
    """Give layers in `model` the faster `forward` of a subclass below. Their parameters are kept."""
    faster = {nn.Linear: _Linear, nn.Dropout: _Dropout, ScaledDotProductAttention: _Attention}
    for module in model.modules():
        if type(module) in faster:
            module.__class__ = faster[type(module)]


class FasterFunctions(TorchFunctionMode):
    """Within this block, two of torch's functions are replaced by the faster versions below."""

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        if function is F.linear and not options:
            return linear(*arguments)
        as_we_call_it = not options and len(arguments) == 5 and torch.is_tensor(arguments[3])
        if function is F.scaled_dot_product_attention and as_we_call_it and arguments[3].is_floating_point():
            return attention(*arguments)
        return function(*arguments, **options or {})


class _Linear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias)


class _Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x


class _Attention(ScaledDotProductAttention):
    def forward(self, *arguments: Any, **options: Any) -> Tensor:
        with nullcontext() if torch.compiler.is_compiling() else FasterFunctions():
            return super().forward(*arguments, **options)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`.

    torch gives fp32 products to MKL, which leaves AVX-512 unused on AMD's processors. There, oneDNN is twice as fast.
    """
    if extra := rows_to_fill_block(x):
        rows = x.flatten(0, -2)
        filled = torch.cat([rows, rows.new_zeros(extra, rows.shape[1])])
        return F.linear(filled, weight, bias)[: len(rows)].unflatten(0, x.shape[:-1])
    if (
        torch.compiler.is_compiling()
        or not (USES_ONEDNN and x.is_cpu and x.dtype == torch.float32 and torch.backends.mkldnn.enabled)
        or x.numel() * len(weight) < _SMALL_PRODUCT
    ):
        return F.linear(x, weight, bias)
    return _OneDnnLinear.apply(x, weight, bias) if torch.is_grad_enabled() else onednn_linear(x, weight, bias)


def rows_to_fill_block(x: Tensor) -> int:
    """How many rows of zeros to put below `x` before a product. It is 0, except in bf16 on Intel's AMX.

    There, oneDNN compiles a kernel for each new number of rows. Rounded up to whole blocks, the numbers repeat.
    """
    if not (USES_AMX and x.is_cpu and x.dtype == torch.bfloat16) or torch.compiler.is_compiling():
        return 0
    rows = x.shape[:-1].numel()
    return round_up(rows, _BLOCK) - rows


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return onednn_linear(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        inputs, grads = x.reshape(-1, x.shape[-1]).contiguous(), grad.reshape(-1, grad.shape[-1]).contiguous()
        # oneDNN copies a transposed first operand, so let that be the narrower one.
        narrow_input = inputs.shape[1] < grads.shape[1]
        grad_weight = onednn_linear(inputs.T, grads.T).T if narrow_input else onednn_linear(grads.T, inputs.T)
        grad_bias = grads.sum(0) if ctx.needs_input_grad[2] else None
        return onednn_linear(grads, weight.T).view_as(x), grad_weight, grad_bias


def dropout(x: Tensor, rate: float) -> Tensor:
    """On a CPU, torch draws one random number for each element, slowly. Here one 64-bit draw serves four."""
    if not rate:
        return x
    if not x.is_cpu or torch.compiler.is_compiling():
        return F.dropout(x, rate)
    dropped = min(round(rate * 2**16), 2**16 - 1)
    draws = torch.empty(ceil_div(x.numel(), 4), dtype=torch.int64).random_(-(2**63), None)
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
    scores = torch.add(mask, queries @ keys.mT, alpha=queries.shape[-1] ** -0.5)
    length = keys.shape[2]
    if length < _VECTOR:
        scores = F.pad(scores, (0, _VECTOR - length), value=-torch.inf)
    return dropout(scores.softmax(dim=-1)[..., :length], rate) @ values
