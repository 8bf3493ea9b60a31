"""Tensors that say they are on the GPU, and the rules that a real card would hold their operations to."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

from simulated_t4.graphs import Generator, Graph, run

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
# These may take tensors on both devices, and these make the host wait for a value.
_TRANSFERS = {"copy_", "_to_copy", "to", "index", "index_put_"}
_WAITS = {"_local_scalar_dense", "item", "is_nonzero", "equal", "nonzero", "masked_select"}


class GpuTensor(torch.Tensor):
    """Has no memory of its own. Its values are in `host`, an ordinary tensor."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        tensor = cls._make_wrapper_subclass(
            cls, host.shape, host.stride(), host.storage_offset(), dtype=host.dtype, device=GPU
        )
        tensor.host = host
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return execute(operation, arguments, options or {})

    @property
    def data(self):
        return self.detach()

    @data.setter
    def data(self, other):
        self.host = other.host

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"GpuTensor({self.host})"


class CatchNewTensors(TorchDispatchMode):
    """An operation such as `torch.zeros(3, device="cuda")` has no GpuTensor among its arguments to catch it."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        return execute(operation, arguments, options or {})


def execute(operation, arguments, options):
    leaves = tree_leaves((arguments, options))
    inputs = [leaf for leaf in leaves if isinstance(leaf, GpuTensor)]
    devices = [leaf for leaf in leaves if isinstance(leaf, torch.device)]
    result_on_gpu = devices[0].type == "cuda" if devices else bool(inputs)
    if not inputs and not result_on_gpu:
        return operation(*arguments, **options)

    name = operation.overloadpacket.__name__
    uses_host_memory = any(type(leaf) is not GpuTensor and torch.is_tensor(leaf) and leaf.dim() for leaf in leaves)
    if uses_host_memory and not devices and name not in _TRANSFERS:
        raise RuntimeError(f"{operation} got tensors on two devices, cuda:0 and cpu")
    if Graph.capturing and (uses_host_memory or not result_on_gpu or name in _WAITS):
        raise RuntimeError(f"{operation} is not permitted while a stream is capturing")
    if torch.Tag.nondeterministic_seeded in operation.tags and Generator.state.capturing and not Graph.capturing:
        raise RuntimeError("Offset increment outside graph capture encountered unexpectedly")

    on_host = tree_map(_on_host, (arguments, options))
    result = Graph.capturing.record(operation, *on_host) if Graph.capturing else run(operation, *on_host)
    if operation._schema.is_mutable:
        if torch.Tag.inplace_view in operation.tags:  # such as squeeze_: the wrapper must change its shape too
            arguments[0].data = GpuTensor(result)
            _reshape_like_host(arguments[0])
        return None if result is None else options.get("out", arguments[0])
    if devices and torch.is_tensor(result) and any(result is leaf for leaf in tree_leaves(on_host)):
        if result_on_gpu == bool(inputs):
            return arguments[0]
        result = result.clone()  # a move between devices is a copy
    if not result_on_gpu:
        return result
    # A view of an ordinary tensor is ordinary, even in inference mode.
    with torch.inference_mode(arguments[0].is_inference() if operation.is_view else torch.is_inference_mode_enabled()):
        return tree_map_only(torch.Tensor, GpuTensor, result)


def _on_host(leaf):
    return leaf.host if isinstance(leaf, GpuTensor) else CPU if isinstance(leaf, torch.device) else leaf


def _reshape_like_host(tensor):
    with torch._C._DisableTorchDispatch(), torch._C._PreserveDispatchKeyGuard():
        torch._C._set_meta_in_tls_dispatch_include(True)
        tensor.as_strided_(tensor.host.shape, tensor.host.stride(), tensor.host.storage_offset())
