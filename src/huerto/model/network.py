"""A causal language model and its tokenizer. The engine and the learner share one."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from huerto.chat.mask import Masks
from huerto.errors import InputError
from huerto.model import attention, hardware, kernels
from huerto.model.budget import Budget, saved_bytes
from huerto.model.layout import Branch, Layout
from huerto.model.paths import PathRunner
from huerto.model.pool import Pool
from huerto.model.tree import TreeRunner, padded_rows

_TREE_LAYERS = {"full_attention", "sliding_attention"}


class Model:
    """Wraps a transformers model, or a peft model around one."""

    def __init__(self, module: Any, tokenizer: Any) -> None:
        hardware.tune_process()
        self.module = module.eval()  # also while learning: dropout would part the learner from the sampler
        self.tokenizer = tokenizer
        self.version = self._packed_version = 0
        self.lora_rank = adapter_rank(module)
        self._stock = module.get_base_model() if hasattr(module, "peft_config") else module
        self._head = self._stock.get_output_embeddings()
        self.config = config = self._stock.config.get_text_config()
        self.name = f"{tokenizer.name_or_path} ({config.model_type})"
        self.device: torch.device = self._head.weight.device
        self.dtype: torch.dtype = self._head.weight.dtype
        ends = self._stock.generation_config.eos_token_id
        ends = [tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])]
        self.end_ids = tuple(dict.fromkeys(token for token in ends if token is not None))
        self.masks = Masks(tokenizer, len(self._head.weight), self.end_ids)
        self.budget = Budget.of(self.module, config, self.device, self.dtype)
        self.max_context = min(_positions(config), self.budget.longest_path)
        self._runner: TreeRunner | PathRunner
        self.slow_reason = self._choose_runner()  # why it cannot run over a token tree, if it cannot

    def hidden(self, layout: Layout, pool: Pool, ids: Tensor | None = None) -> Tensor:
        """[N, hidden] final states of the layout's tokens, which attend to what the pool holds.

        On the fast path, `ids` can stand for the layout's own while only the device knows them.
        """
        pool.reserve(int(layout.slots.max()) + 1)
        runner = self._runner
        return (
            runner.hidden(layout, pool, ids)
            if isinstance(runner, TreeRunner)
            else runner.hidden(layout, pool)
        )

    def logits(self, hidden: Tensor) -> Tensor:
        count, config = len(hidden), self.config
        logits: Tensor
        if padding := padded_rows(count, self.device, self.dtype) - count:
            logits = self._head(nn.functional.pad(hidden, (0, 0, 0, padding)))[:count]
        else:
            logits = self._head(hidden)
        scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
        if cap := getattr(config, "final_logit_softcapping", None):
            logits, scale = torch.tanh(logits * (scale / cap)), cap
        if scale != 1:
            logits = logits * scale
        return logits

    def plain_ids(self, text: str) -> list[int]:
        """Of text outside any conversation. The text of a control token stays text."""
        return list(self.tokenizer.encode(text, split_special_tokens=True, verbose=False))

    def trainable(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.module.named_parameters() if weight.requires_grad}

    def prepare_to_sample(self) -> None:
        if self._packed_version != self.version:
            kernels.unpack(self.module)
        if self.budget.fits_copy and not self.slow_reason:
            kernels.prepack(self.module)
        self._packed_version = self.version

    def prepare_to_learn(self) -> None:
        kernels.unpack(self.module)

    @cached_property
    def activation_bytes_per_token(self) -> int:
        """What a forward pass keeps for its backward pass, as measured on this model."""
        self.prepare_to_learn()
        few, more = (
            saved_bytes(self.hidden, Layout.of([Branch([0] * size, np.arange(size), size)]), Pool(size))
            for size in (16, 32)
        )
        return (more - few) // 16

    def save(self, folder: Path) -> None:
        """In the layout that stock transformers loads, or stock peft for an adapter."""
        self.module.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    @torch.no_grad()
    def _choose_runner(self) -> str | None:
        """The fast path if it gives the stock model's logits. Otherwise the slow one, and the reason."""
        ids = self.tokenizer.encode("def add(a, b):\n    return a + b\n")
        expected = self._stock(torch.tensor([ids], device=self.device)).logits[0].float()
        decoder, own_attention = self._stock.get_decoder(), self.config._attn_implementation
        if other := set(getattr(self.config, "layer_types", None) or ()) - _TREE_LAYERS:
            reason = f"it has {min(other)} layers"
        else:
            self._runner = TreeRunner(decoder, self.device, self.dtype)
            decoder.set_attn_implementation(attention.NAME)
            kernels.speed_up(self.module, self.device)
            if not (
                reason := self._fault(ids, expected) or _unseen_window(self.config, self._runner.windows)
            ):
                return None
            decoder.set_attn_implementation(own_attention)
            kernels.restore(self.module)
        self._runner = PathRunner(decoder, self.device)
        if fault := self._fault(ids, expected):
            raise InputError(
                f"{self.name} cannot be run: {fault}. Use a model of a family such as Llama, Qwen or Gemma."
            )
        return reason

    def _fault(self, ids: list[int], expected: Tensor) -> str:
        # Another branch goes first, so that a layer which ignores the tree shows itself.
        slots, half, pool = np.arange(2 * len(ids)).reshape(2, -1), len(ids) // 2, Pool(2 * len(ids))
        first = [Branch(ids[::-1], slots[0], len(ids)), Branch(ids[:half], slots[1, :half], half)]
        try:
            passes = first, [Branch(ids, slots[1], len(ids) - half)]
            found = self.logits(torch.cat([self.hidden(Layout.of(b), pool) for b in passes]))[len(ids) :]
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # whatever a layer makes of arguments that it does not expect
            return str(error).strip().partition("\n")[0] or type(error).__name__
        close = (found - expected).norm() <= (1e-3 if self.dtype == torch.float32 else 0.1) * expected.norm()
        return "" if close else "huerto would give it other logits than its own"


def adapter_rank(module: Any) -> int:
    return int(module.active_peft_config.r) if hasattr(module, "peft_config") else 0


def _unseen_window(config: Any, seen: set[int]) -> str:
    """A probe is too short to show a window that lives only in the stock model's mask."""
    slides = "sliding_attention" in (getattr(config, "layer_types", None) or ["sliding_attention"])
    window = getattr(config, "sliding_window", None)
    return "its sliding window is in its own mask" if window and slides and window not in seen else ""


def _positions(config: Any) -> int:
    """Past its original limit, LongRoPE turns the earlier positions anew, which no cache survives."""
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") == "longrope":
        return int(rope["original_max_position_embeddings"])
    return int(config.max_position_embeddings)
