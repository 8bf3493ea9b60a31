"""What a run chooses by the device it finds."""

import platform
from dataclasses import dataclass

import torch

from nmt.config import Config
from nmt.runtime.devices import best_device, cpu_has_bf16, usable_gpus
from nmt.runtime.logging import log

_DTYPES = {"fp64": torch.float64, "fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
_LEAST_BF16_WIDTH = 128  # the narrowest model that bf16 has been seen to speed up on a CPU


@dataclass(frozen=True)
class Hardware:
    """The device that this process trains on, and what it can do."""

    device: torch.device
    name: str
    precision: str
    modern: bool  # compute capability 8.0 or more: bf16 is native, and Triton is supported
    graphs: bool

    @property
    def dtype(self) -> torch.dtype:
        """The type that the model computes in."""
        return _DTYPES[self.precision]

    def autocast(self) -> torch.autocast:
        """Within this block, products are computed in half precision, if the run is in one."""
        return torch.autocast(self.device.type, self.dtype, enabled=self.precision in ("fp16", "bf16"))


def training_device() -> torch.device:
    """This process's GPU, or the CPU. A GPU that this torch has no kernels for is refused."""
    return best_device() if usable_gpus() else torch.device("cpu")


def find_hardware(config: Config) -> Hardware:
    """This process's GPU or the CPU, with the precision nearest to the one that is asked for."""
    device, settings = training_device(), config.train
    if device.type == "cpu":
        precision = cpu_precision(settings.precision, native_bf16=cpu_has_bf16(), width=config.model.width)
        return Hardware(device, f"CPU ({platform.machine()})", precision, modern=False, graphs=False)
    modern = torch.cuda.get_device_capability(device) >= (8, 0)  # is_bf16_supported() also counts slow emulation
    precision = gpu_precision(settings.precision, modern)
    return Hardware(device, torch.cuda.get_device_name(device), precision, modern, settings.cuda_graphs)


def cpu_precision(wanted: str, native_bf16: bool, width: int) -> str:
    """Unless told otherwise, a CPU trains in bf16 if it has instructions for that, and the model is not tiny."""
    if native_bf16 and (wanted == "bf16" or (wanted == "auto" and width >= _LEAST_BF16_WIDTH)):
        return "bf16"
    if wanted in ("fp16", "bf16"):
        log.info(f"this CPU does not train in {wanted}; using fp32")
    return "fp32"


def gpu_precision(wanted: str, modern: bool) -> str:
    """Unless told otherwise, a GPU trains in bf16 if it can, and else in fp16, as a T4 does."""
    if wanted == "bf16" and not modern:
        log.warning("this GPU has no native bf16; using fp16")
    if wanted in ("fp32", "fp16"):
        return wanted
    return "bf16" if modern else "fp16"
