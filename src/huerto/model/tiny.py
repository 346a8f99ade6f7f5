"""An untrained model of a hundred thousand weights, for experiments that need many turns."""

from collections.abc import Sequence

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from huerto.model.loading import Tuning, tuned
from huerto.model.network import Model

_END = "</s>"
# No roles and no system prompt: what it was last told is the last that it sees.
_TEMPLATE = (
    "{% for m in messages if m.role != 'system' %}{{ m.content }}"
    "{% if m.role == 'assistant' %}" + _END + "{% endif %}{% endfor %}"
)
_SIZES = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}


def tiny_model(words: Sequence[str], seed: int) -> Model:
    """Each of these words is one token."""
    vocabulary = Tokenizer(models.BPE())
    vocabulary.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    vocabulary.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(special_tokens=[_END], initial_alphabet=alphabet, show_progress=False)
    vocabulary.train_from_iterator(words, trainer)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=vocabulary, eos_token=_END, chat_template=_TEMPLATE)
    ends = {"eos_token_id": 0, "bos_token_id": 0}
    torch.manual_seed(seed)
    module = AutoModelForCausalLM.from_config(
        AutoConfig.for_model("llama", vocab_size=len(tokenizer), **_SIZES, **ends)
    )
    return tuned(module, tokenizer, Tuning(embeddings=True))
