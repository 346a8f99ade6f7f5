"""What this machine computes on, and the settings that make it quick."""

import ctypes
import os
import platform

import torch

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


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


def working_bytes(device: torch.device, weight_bytes: int) -> int:
    """Memory for the KV cache while sampling, and for activations while learning. They take turns."""
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[0] * 0.3)
    return max(700 * 2**20, weight_bytes)


def tune_process() -> None:
    """Keep freed tensors' pages, which glibc would hand back and fault in again for every operation."""
    # Enough kernels for one pass. Shapes seldom come back, and each kernel holds about a megabyte.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "192")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.malloc_trim(0)  # what an earlier model left
