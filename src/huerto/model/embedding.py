"""A sentence-embedding model: texts in, unit vectors out."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from huerto.errors import HuertoError
from huerto.model import hardware

MAX_TOKENS = 256


class Embedder:
    """Takes the mean over tokens, as the sentence-transformers and E5 families are trained to."""

    def __init__(self, name: str) -> None:
        logging.disable_progress_bar()
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(name)
            self._module = AutoModel.from_pretrained(name, dtype=torch.float32).to(hardware.default_device())
        except (OSError, ValueError) as error:
            raise HuertoError(
                f"Cannot load the embedding model {name}: {str(error).splitlines()[0]}\n"
                "Name another with --embedding-model, or search by words alone with --embedding-model none."
            ) from None

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        batch = self._tokenizer(
            list(texts), padding=True, truncation=True, max_length=MAX_TOKENS, return_tensors="pt"
        )
        batch = batch.to(self._module.device)
        sums = (self._module(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1)
        return torch.nn.functional.normalize(sums).cpu().numpy()
