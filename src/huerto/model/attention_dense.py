"""Attention within padded blocks on a CPU, in the two ways that are quickest in fp32 and in bf16.

Queries are [B, H, Q, D], keys and values [B, kv_heads, K, D], and the bias [B, 1, Q, K].
"""

import torch
from torch import Tensor

_aten = torch.ops.aten


class Fused:
    """torch's own kernel. It makes no use of a processor's bf16 units."""

    @staticmethod
    def forward(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, scale: float) -> list[Tensor]:
        """The outputs, and what the backward pass needs of each query."""
        attend = _aten._scaled_dot_product_flash_attention_for_cpu
        return list(attend(queries, keys, values, attn_mask=bias, scale=scale))

    @staticmethod
    def backward(gradient: Tensor, inputs: list[Tensor], found: list[Tensor], scale: float) -> list[Tensor]:
        *triple, bias = inputs
        attend = _aten._scaled_dot_product_flash_attention_for_cpu_backward
        return list(attend(gradient, *triple, *found, 0.0, False, attn_mask=bias, scale=scale))


class Products:
    """Two matrix products and a softmax. H must be kv_heads."""

    @staticmethod
    def forward(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, scale: float) -> list[Tensor]:
        # bf16 would blur large scores. So each loses its row's first score while it is still in fp32.
        first = torch.linalg.vecdot(queries, keys[:, :, :1]).mul_(scale)
        return [_weights(queries, keys, bias, first, scale) @ values, first]

    @staticmethod
    def backward(gradient: Tensor, inputs: list[Tensor], found: list[Tensor], scale: float) -> list[Tensor]:
        queries, keys, values, bias = inputs
        weights = _weights(queries, keys, bias, found[1], scale)
        to_scores = torch._softmax_backward_data(gradient @ values.mT, weights, -1, weights.dtype)
        return [(to_scores @ keys).mul_(scale), (to_scores.mT @ queries).mul_(scale), weights.mT @ gradient]


def _weights(queries: Tensor, keys: Tensor, bias: Tensor, first: Tensor, scale: float) -> Tensor:
    scores = bias - first[..., None]
    scores.flatten(0, 1).baddbmm_(queries.flatten(0, 1), keys.flatten(0, 1).mT, alpha=scale)
    return torch.softmax(scores, -1, out=scores)
