"""Quicker CPU forms of a model's stock layers. They change its speed, not what it computes."""

from functools import partial

import torch
from torch import Tensor, nn

_ROWS_HINT = 64


def prepack(module: nn.Module) -> None:
    """Give each bf16 linear layer a copy of its weight in oneDNN's own layout, for inference only."""
    for layer in module.modules():
        if type(layer) is nn.Linear and "forward" not in vars(layer) and _packable(layer.weight):
            packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _ROWS_HINT)
            vars(layer)["forward"] = partial(_packed_linear, packed, layer.bias)


def unpack(module: nn.Module) -> None:
    """Drop the copies, before the weights change or need gradients."""
    for layer in module.modules():
        if type(layer) is nn.Linear:
            vars(layer).pop("forward", None)


def _packable(weight: Tensor) -> bool:
    on_cpu = weight.is_cpu and weight.dtype == torch.bfloat16 and torch.backends.mkldnn.is_available()
    return bool(on_cpu and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _packed_linear(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    outputs: Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")
    return outputs
