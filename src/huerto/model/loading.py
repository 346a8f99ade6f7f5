"""Opens a model from the hub, a model folder or an adapter folder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.utils import logging

from huerto.errors import InputError
from huerto.model import hardware
from huerto.model.budget import fits_full_tuning
from huerto.model.network import Model, adapter_rank

_DEFAULT_RANK = 32


@dataclass(frozen=True)
class Tuning:
    """Which weights learn: an adapter if it has a rank, or else the model's own."""

    lora_rank: int = 0
    embeddings: bool = False
    seed: int = 0


def load_model(name: str, dtype: str | None = None, tuning: Tuning | None = None) -> Model:
    return tuned(*load_stock(name, dtype), tuning)


def tuned(module: Any, tokenizer: Any, tuning: Tuning | None) -> Model:
    """Without a `tuning`, nothing learns."""
    if tuning is None:
        module.requires_grad_(False)
    elif not (rank := tuning.lora_rank):
        module.requires_grad_(True)
        for table in (module.get_input_embeddings(), module.get_output_embeddings()):
            table.requires_grad_(tuning.embeddings)
    elif not hasattr(module, "peft_config"):
        from peft import LoraConfig, get_peft_model

        torch.manual_seed(tuning.seed)
        config = LoraConfig(task_type="CAUSAL_LM", r=rank, lora_alpha=32, target_modules="all-linear")
        module = get_peft_model(module, config)
    return Model(module, tokenizer)


def rank_for(module: Any) -> int:
    """The default rank of a model's adapter, which is 0 for none."""
    return adapter_rank(module) or (0 if fits_full_tuning(module, module.device) else _DEFAULT_RANK)


def load_stock(name: str, dtype: str | None = None) -> tuple[Any, Any]:
    """The transformers model, inside its peft adapter if it has one, and its tokenizer."""
    logging.disable_progress_bar()
    device = hardware.default_device()
    precision = dtype or hardware.default_dtype(device)
    adapter = Path(name, "adapter_config.json")
    base = json.loads(adapter.read_bytes())["base_model_name_or_path"] if adapter.is_file() else name
    try:
        module: Any = AutoModelForCausalLM.from_pretrained(base, dtype=precision)
        tokenizer = AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the model {base!r}: {str(error).strip().splitlines()[0]}\nGive the hub id or the "
            "folder of a causal language model, such as HuggingFaceTB/SmolLM2-135M-Instruct."
        ) from error
    if adapter.is_file():
        from peft import PeftModel

        module = PeftModel.from_pretrained(module, name, is_trainable=True)
    return module.to(device), tokenizer


def merged(module: Any) -> Any:
    return module.merge_and_unload() if hasattr(module, "peft_config") else module
