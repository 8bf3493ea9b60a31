"""What `torch.cuda` answers about the simulated card."""

from contextlib import contextmanager, nullcontext

import torch
import torch.nn.functional as F

from simulated_t4.graphs import Generator, Graph, capture
from simulated_t4.tensors import CatchNewTensors

GIB = 2**30
ANSWERS = {
    "is_available": True,
    "device_count": 1,
    "current_device": 0,
    "get_device_name": "Simulated T4",
    "get_device_capability": (7, 5),
    "get_arch_list": ["sm_75"],
    "mem_get_info": (14 * GIB, 15 * GIB),
    "memory_allocated": 0,
    "max_memory_allocated": GIB,
    "max_memory_reserved": GIB,
    **dict.fromkeys(("_lazy_init", "set_device", "set_stream", "synchronize", "empty_cache"), None),
    "reset_peak_memory_stats": None,
}


class Stream:
    """Also its events. Work is done as soon as it is asked for, so there is never anything to wait for."""

    def wait_stream(self, other):
        pass

    def synchronize(self):
        pass

    def record_event(self):
        return self

    def is_capturing(self):
        return Graph.capturing is not None


def efficient_attention(attend):
    """A T4's only fused kernel reads memory in blocks of 8. Without it, torch quietly takes a much slower path."""

    def checked(queries, keys, values, mask, rate):
        tensors = queries, keys, values, mask
        if not queries.is_cuda:
            return attend(*tensors, rate)
        for tensor in tensors:
            *outer, inner = tensor.stride()
            assert inner == 1 and not any(number % 8 for number in (*outer, tensor.storage_offset()))
        if torch.is_autocast_enabled("cuda"):
            tensors = [tensor.to(torch.get_autocast_dtype("cuda")) for tensor in tensors]
        assert queries.shape[-1] % 8 == 0 and tensors[0].dtype == tensors[3].dtype
        with torch.autocast("cuda", enabled=False):  # a CUDA build would ask the card which kernel to use
            return torch.ops.aten._scaled_dot_product_attention_math(*tensors, rate)[0]

    return checked


@contextmanager
def plugged_in(monkeypatch):
    functions = {name: lambda *_, answer=answer, **__: answer for name, answer in ANSWERS.items()} | {
        "CUDAGraph": Graph,
        "graph": capture,
        "is_current_stream_capturing": Stream().is_capturing,
        "Stream": Stream,
        "stream": nullcontext,
        "current_stream": lambda *_: Stream(),
        "default_generators": [Generator],
        "get_rng_state": lambda device: torch.get_rng_state(),
        "set_rng_state": lambda state, device: torch.set_rng_state(state),
    }
    monkeypatch.setattr(Generator, "state", Generator.clone_state())
    for name, function in functions.items():
        monkeypatch.setattr(torch.cuda, name, function)
    monkeypatch.setattr(torch.accelerator, "current_stream", torch.cuda.current_stream)
    monkeypatch.setattr(torch.Tensor, "pin_memory", torch.Tensor.clone)
    monkeypatch.setattr(F, "scaled_dot_product_attention", efficient_attention(F.scaled_dot_product_attention))
    torch._C._set_only_lift_cpu_tensors(True)  # `torch.tensor(..., device="cuda")` then builds on the CPU and moves
    torch.__future__.set_overwrite_module_params_on_conversion(True)  # a CPU parameter cannot become a GpuTensor
    with torch.autograd.set_multithreading_enabled(False), CatchNewTensors():
        yield
