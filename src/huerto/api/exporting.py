"""`export`: a run's promoted checkpoint as a folder that stock transformers loads."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from huerto.api.wiring import HARNESS_FILE, Weights
from huerto.errors import InputError
from huerto.store.files import new_folder
from huerto.store.run import Run


@dataclass(frozen=True)
class Exported:
    out: str
    harness: str
    promoted: str  # the checkpoint, or "base" if none beat it


def export(run: str | Path, *, out: str | Path) -> Exported:
    """Write the weights, with any adapter merged in, the tokenizer, and their harness."""
    if not Run.is_at(Path(run)):
        raise InputError(f"{run} is not a run folder. Give the --out of `huerto train`.")
    weights = Weights.find(str(run))
    with new_folder(Path(out)) as folder:
        from huerto.model.loading import load_stock, merged

        # Merged in bf16, most of an adapter's small changes would be rounded away.
        module, tokenizer = load_stock(weights.name, "float32" if weights.lora_rank else "auto")
        merged(module).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        shutil.copy(Path(run, HARNESS_FILE), folder)
    with Run.open(Path(run)) as stored:
        promoted = stored.latest("promoted")
    return Exported(str(out), weights.harness.fingerprint if weights.harness else "", promoted)
