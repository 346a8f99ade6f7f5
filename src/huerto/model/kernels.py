"""Quicker forms of a model's stock layers. They change its speed, not what it computes."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

_ROWS_HINT = 64


def speed_up(module: Any, device: torch.device) -> None:
    for layer in module.modules():
        # A plain RMS norm takes seven passes, and keeps two fp32 copies of its input.
        if type(layer).__name__.endswith("RMSNorm") and hasattr(layer, "variance_epsilon"):
            norm = _RMSNorm.apply if device.type == "cpu" else _fused_norm
            vars(layer)["forward"] = partial(norm, layer.weight, layer.variance_epsilon)
        elif type(layer) is nn.Linear and device.type == "cpu":
            vars(layer)["forward"] = partial(_linear, layer)
        elif device.type == "cuda" and _is_plain_lora(layer):
            vars(layer)["forward"] = partial(_lora, layer)


def restore(module: nn.Module) -> None:
    for layer in module.modules():
        vars(layer).pop("forward", None)


def prepack(module: nn.Module) -> None:
    """Give each linear layer a copy of its weight in oneDNN's own layout, for inference only."""
    for layer in module.modules():
        if type(layer) is nn.Linear and "packed" not in vars(layer) and _packable(layer.weight):
            vars(layer)["packed"] = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _ROWS_HINT)


def unpack(module: nn.Module) -> None:
    """Drop the copies, before the weights change or need gradients."""
    for layer in module.modules():
        vars(layer).pop("packed", None)


def _packable(weight: Tensor) -> bool:
    if not (weight.is_cpu and torch.backends.mkldnn.is_available()):
        return False
    return weight.dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def _linear(layer: nn.Linear, inputs: Tensor) -> Tensor:
    weight, bias = layer.weight, layer.bias
    outputs: Tensor
    if torch.is_grad_enabled() and weight.requires_grad:
        outputs = _Linear.apply(inputs, weight)
    elif (packed := vars(layer).get("packed")) is not None:
        outputs = torch.ops.mkldnn._linear_pointwise(inputs, packed, None, "none", [], "")
    else:
        outputs = nn.functional.linear(inputs, weight)
    return outputs if bias is None else outputs + bias


class _Linear(torch.autograd.Function):
    """Adds to the weight's gradient in place. Autograd would make a tensor of its size in each pass."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(inputs)
        ctx.weight = weight
        return nn.functional.linear(inputs, weight)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor | None]:
        gradient, weight = gradients[0], ctx.weight
        to_inputs = gradient @ weight if ctx.needs_input_grad[0] else None
        factors = gradient.flatten(0, -2).T, ctx.saved_tensors[0].flatten(0, -2)
        if weight.grad is None:
            return to_inputs, torch.mm(*factors)
        weight.grad.addmm_(*factors)
        return to_inputs, None


def _is_plain_lora(layer: Any) -> bool:
    if type(getattr(layer, "base_layer", None)) is not nn.Linear or not hasattr(layer, "lora_variant"):
        return False
    return not layer.lora_variant and [up.bias for up in layer.lora_B.values()] == [None]


def _lora(layer: Any, inputs: Tensor) -> Tensor:
    """In the model's precision. peft would copy each input to fp32, as the adapter's weights are."""
    [(name, scale)] = layer.scaling.items()
    down, up = (part[name].weight.to(inputs.dtype) for part in (layer.lora_A, layer.lora_B))
    rows = inputs.flatten(0, -2)
    outputs: Tensor = layer.base_layer(rows).addmm_(rows @ down.T, up.T, alpha=scale)
    return outputs.view(*inputs.shape[:-1], -1)


def _fused_norm(weight: Tensor, epsilon: float, inputs: Tensor) -> Tensor:
    return nn.functional.rms_norm(inputs, weight.shape, weight, epsilon)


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
