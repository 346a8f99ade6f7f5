"""How a device's memory is spent. The sampler and the learner take turns, so each may use what is spare."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from huerto.errors import InputError
from huerto.model import hardware

_USABLE = 0.9  # of the memory; the rest is for the allocator's gaps and the libraries' workspaces
_CACHE_SHARE = 0.7  # of what is spare, for the sampler's cache
_PATH_SHARE = 0.6  # of what is spare, for the learner's longest path
_FULL_TUNING_SHARE = 0.6  # of the memory, for weights, gradients and the optimiser
_LEARNING_BYTES = 8  # for each weight that learns: its gradient and its optimiser state
_LOGIT_BYTES = 20  # for each logit in the loss: itself, its log-probability and their gradients
_MOST_SLOTS = 2**22
# More tokens in a pass are no faster.
PASS_TOKENS = {"cpu": 800, "cuda": 8192}
_LOGIT_ROWS = {"cpu": 64, "cuda": 1024}
_LEAST_TOKENS = 64


@dataclass(frozen=True)
class Budget:
    device_type: str
    spare_bytes: int
    cache_tokens: int  # the most that the sampler may keep
    longest_path: int  # that both can hold
    path_bytes: int  # for each token that the learner holds: its key and value, and their fp32 gradients
    logit_rows: int  # in the loss at once
    vocabulary: int
    fits_copy: bool  # of the weights, beside the sampler's cache

    @classmethod
    def of(cls, module: nn.Module, config: Any, device: torch.device, dtype: torch.dtype) -> Self:
        learning = sum(weight.numel() for weight in module.parameters() if weight.requires_grad)
        weights = sum(weight.nbytes for weight in module.parameters())
        fixed = weights + learning * _LEARNING_BYTES
        memory = hardware.memory_bytes(device)
        spare = int(memory * _USABLE) - fixed
        dim = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        kv_heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        entries = 2 * config.num_hidden_layers * kv_heads * dim
        cached = min(
            int(spare * _CACHE_SHARE) // ((entries + config.hidden_size) * dtype.itemsize), _MOST_SLOTS
        )
        path_bytes = entries * (dtype.itemsize + 4)
        longest = min(cached, int(spare * _PATH_SHARE) // path_bytes) if learning else cached
        if longest < _LEAST_TOKENS:
            raise InputError(
                f"This {config.model_type} model needs {fixed / 1e9:.1f} GB before any token, and "
                f"{hardware.describe(device)} has {memory / 1e9:.1f} GB. Use a smaller model or, to train, "
                "a smaller adapter, such as --lora-rank 16."
            )
        rows = min(max(spare // 10 // (config.vocab_size * _LOGIT_BYTES), 1), _LOGIT_ROWS[device.type])
        fits_copy = weights <= spare * (1 - _CACHE_SHARE)
        return cls(device.type, spare, cached, longest, path_bytes, rows, config.vocab_size, fits_copy)

    def pass_tokens(self, longest: int, activation_bytes: int) -> int:
        """The size of the learner's micro-batch, beside a path of this length."""
        left = self.spare_bytes - longest * self.path_bytes - self.logit_rows * self.vocabulary * _LOGIT_BYTES
        fits = max(left // (activation_bytes + self.path_bytes), _LEAST_TOKENS)
        # A path that is cut is run twice, which is worth some memory to avoid.
        return min(fits, max(PASS_TOKENS[self.device_type], min(longest, fits // 2)))


def fits_full_tuning(module: nn.Module, device: torch.device) -> bool:
    needed = sum(weight.nbytes + weight.numel() * _LEARNING_BYTES for weight in module.parameters())
    return needed <= _FULL_TUNING_SHARE * hardware.memory_bytes(device)


def saved_bytes(forward: Callable[..., Tensor], *arguments: Any) -> int:
    """The memory of all tensors that autograd keeps from this call."""
    storages = {}

    def keep(tensor: Tensor) -> None:
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

    with torch.enable_grad(), torch.autograd.graph.saved_tensors_hooks(keep, lambda _: torch.empty(0)):
        forward(*arguments)
    return sum(storage.nbytes() for storage in storages.values())
