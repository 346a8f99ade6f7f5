"""Clocks, memory and models, on whichever device is there."""

import resource
import sys
import time
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from huerto.model import hardware
from huerto.model.loading import Tuning, load_model, load_stock
from huerto.model.network import Model

_RSS_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
_QWEN3_1_7B = {
    "vocab_size": 151936,
    "hidden_size": 2048,
    "intermediate_size": 6144,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 40960,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
    "tie_word_embeddings": True,
}
_TINY = {"vocab_size": 512, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2}
_RANDOM_SHAPES = {"random-qwen3-1.7b": _QWEN3_1_7B, "random-tiny": _QWEN3_1_7B | _TINY | {"head_dim": 16}}


def on_cuda() -> bool:
    return hardware.default_device().type == "cuda"


def device_name() -> str:
    return torch.cuda.get_device_name() if on_cuda() else f"CPU, {torch.get_num_threads()} threads"


def clock() -> float:
    """Seconds, once the device has done all that it was asked."""
    if on_cuda():
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_memory_gb() -> tuple[float, float | None]:
    """On CUDA, what torch has allocated and what it has reserved. Else this process's RSS, and None."""
    if on_cuda():
        return torch.cuda.max_memory_allocated() / 1e9, torch.cuda.max_memory_reserved() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT_BYTES / 1e9, None


def open_model(name: str) -> Model:
    """With every weight trainable."""
    if name in _RANDOM_SHAPES:
        return Model(*_random_model(name))
    return load_model(name, tuning=Tuning(embeddings=True))


def open_stock(name: str) -> tuple[Any, Any]:
    # cuDNN's attention builds a plan for each new length, and `generate` has one for every token.
    torch.backends.cuda.enable_cudnn_sdp(False)
    return _random_model(name) if name in _RANDOM_SHAPES else load_stock(name)


def _random_model(name: str) -> tuple[Any, Any]:
    """The same weights on every call, made on the device, and a tokenizer of single bytes."""
    device = hardware.default_device()
    config = AutoConfig.for_model("qwen3", **_RANDOM_SHAPES[name], pad_token_id=0, eos_token_id=1)
    torch.manual_seed(0)
    with device:
        module = AutoModelForCausalLM.from_config(config, dtype=hardware.default_dtype(device))
    pieces = ["<pad>", "<end>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    core = Tokenizer(models.BPE({piece: id for id, piece in enumerate(pieces)}, []))
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, pad_token="<pad>", eos_token="<end>")
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }}<end>{% endfor %}"
    return module.eval(), tokenizer
