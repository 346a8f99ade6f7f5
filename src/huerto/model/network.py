"""A causal language model and its tokenizer. The engine and the learner share one."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from huerto.chat.mask import Masks
from huerto.errors import InputError
from huerto.model import attention, hardware, kernels
from huerto.model.layout import Branch, Layout, lay_out, round_up

# oneDNN builds a kernel for each shape that it meets, so row counts are rounded.
_ROW_STEP = 8
_TREE_LAYERS = {"full_attention", "sliding_attention"}


class Model:
    """Wraps a transformers model, or a peft model around one."""

    def __init__(self, module: Any, tokenizer: Any) -> None:
        hardware.tune_process()
        self.module = module.eval()  # also while learning: dropout would part the learner from the sampler
        self.tokenizer = tokenizer
        self.version = 0
        self._stock = module.get_base_model() if hasattr(module, "peft_config") else module
        self._head = self._stock.get_output_embeddings()
        self._decoder = self._stock.get_decoder()
        self.config = config = self._stock.config.get_text_config()
        self.device: torch.device = self._head.weight.device
        self.dtype: torch.dtype = self._head.weight.dtype
        self.max_context: int = config.max_position_embeddings
        ends = self._stock.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.end_ids = tuple(dict.fromkeys(token for token in ends if token is not None))
        self.masks = Masks(tokenizer, len(self._head.weight), self.end_ids)
        self._adopt_tree_attention()

    def hidden(self, layout: Layout, pool: attention.KVPool | None = None) -> Tensor:
        """[N, hidden] final states of the layout's tokens."""
        count = len(layout.ids)
        padding = (0, round_up(count, _ROW_STEP if count < 128 else 4 * _ROW_STEP) - count)
        ids, positions = (
            torch.from_numpy(np.pad(row, padding))[None].to(self.device)
            for row in (layout.ids, layout.positions)
        )
        tree = attention.TreeAttention(layout, pool)
        output = self._decoder(input_ids=ids, position_ids=positions, use_cache=False, tree=tree)
        states: Tensor = output.last_hidden_state[0, :count]
        return states

    def logits(self, hidden: Tensor) -> Tensor:
        count = len(hidden)
        logits: Tensor = self._head(nn.functional.pad(hidden, (0, 0, 0, round_up(count, _ROW_STEP) - count)))
        return logits[:count]

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.module.named_parameters() if weight.requires_grad}

    def prepare_to_sample(self) -> None:
        kernels.prepack(self.module)

    def prepare_to_learn(self) -> None:
        kernels.unpack(self.module)

    def working_bytes(self) -> int:
        return hardware.working_bytes(self.device, sum(p.nbytes for p in self.module.parameters()))

    def kv_bytes_per_token(self) -> int:
        c = self.config
        dim = getattr(c, "head_dim", None) or c.hidden_size // c.num_attention_heads
        kv_heads = getattr(c, "num_key_value_heads", None) or c.num_attention_heads
        return int(2 * c.num_hidden_layers * kv_heads * dim * self.dtype.itemsize)

    def activation_bytes_per_token(self) -> int:
        c = self.config
        inner = getattr(c, "intermediate_size", None) or 4 * c.hidden_size
        return int(c.num_hidden_layers * (12 * c.hidden_size + 4 * inner) * self.dtype.itemsize)

    def save(self, folder: Path) -> None:
        """In the layout that stock transformers loads, or stock peft for an adapter."""
        self.module.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    @torch.no_grad()
    def _adopt_tree_attention(self) -> None:
        """Switch to our attention, and refuse a model whose logits that would change."""
        name = f"{self.tokenizer.name_or_path} ({self.config.model_type})"
        advice = "Use a model with plain or sliding-window attention, such as Llama, Qwen3 or Mistral."
        if other := set(getattr(self.config, "layer_types", None) or ()) - _TREE_LAYERS:
            raise InputError(f"{name} has {min(other)} layers, which cannot run over a token tree. {advice}")
        ids = self.tokenizer.encode("def add(a, b):\n    return a + b\n")
        expected = self._stock(torch.tensor([ids], device=self.device)).logits[0].float()
        self._stock.set_attn_implementation(attention.NAME)
        if self.device.type == "cpu":
            kernels.fuse_norms(self.module)
        # Another branch goes first, so that a layer which ignores the tree shows itself.
        slots = np.arange(2 * len(ids))
        layout = lay_out([Branch(slots[: len(ids)], ids[::-1]), Branch(slots[len(ids) :], ids)])
        try:
            found = self.logits(self.hidden(layout))[len(ids) :].float()
        except (TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{name} does not take huerto's attention: {error}. {advice}") from error
        if (found - expected).norm() > (1e-3 if self.dtype == torch.float32 else 0.1) * expected.norm():
            raise InputError(f"{name} gives other logits over a token tree than on its own. {advice}")
