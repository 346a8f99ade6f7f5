"""What this machine computes on, and the settings that make it quick."""

import ctypes
import os
import platform

import torch
from numpy.typing import ArrayLike
from torch import Tensor

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"{platform.machine()} CPU"


def default_dtype(device: torch.device) -> torch.dtype:
    """bf16 where it is computed natively. Where it is emulated, fp32 is faster."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        features = torch.cpu.get_capabilities()
        native = any(features.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return torch.bfloat16 if native else torch.float32


def memory_bytes(device: torch.device) -> int:
    """All that this process may use there, with what it holds already."""
    if device.type != "cuda":
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    free, total = torch.cuda.mem_get_info(device)
    allowed = total * torch.cuda.get_per_process_memory_fraction(device.index)
    return int(min(free + torch.cuda.memory_reserved(device), allowed))


def upload(array: ArrayLike, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    """The array on the device. The host does not wait for the device's earlier work."""
    tensor = torch.as_tensor(array, dtype=dtype)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def tune_process() -> None:
    """Keep freed tensors' pages, which glibc would hand back and fault in again for every operation."""
    # Enough kernels for one pass. Shapes seldom come back, and each kernel holds about a megabyte.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "192")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
    return_free_pages()  # that an earlier model left


def return_free_pages() -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
