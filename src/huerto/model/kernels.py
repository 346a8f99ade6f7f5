"""Quicker CPU forms of a model's stock layers. They change its speed, not what it computes."""

from functools import partial
from typing import Any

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


def fuse_norms(module: nn.Module) -> None:
    """Replace each plain RMS norm, which takes seven passes and keeps two fp32 copies of its input."""
    for layer in module.modules():
        if type(layer).__name__.endswith("RMSNorm") and hasattr(layer, "variance_epsilon"):
            vars(layer)["forward"] = partial(_RMSNorm.apply, layer.weight, layer.variance_epsilon)


class _RMSNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, epsilon: float, inputs: Tensor) -> Tensor:
        wide = inputs.to(torch.float32, copy=True)
        length = torch.linalg.vector_norm(wide, dim=-1, keepdim=True)
        scale = length.square_().div_(len(weight)).add_(epsilon).rsqrt_()
        ctx.save_for_backward(weight, inputs, scale)
        return wide.mul_(scale).to(inputs.dtype).mul_(weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, None, Tensor]:
        # It is a layer norm about a mean of zero. That has a fused kernel, whose one extra term is put back.
        weight, inputs, scale = ctx.saved_tensors
        gradient, wanted = gradients[0], [True, ctx.needs_input_grad[0], False]
        to_inputs, to_weight, _ = torch.ops.aten.native_layer_norm_backward(
            gradient, inputs, weight.shape, torch.zeros_like(scale), scale, weight.float(), None, wanted
        )
        extra = (gradient @ weight)[..., None] * scale / len(weight)
        return to_weight, None, to_inputs.add_(extra.to(inputs.dtype))
