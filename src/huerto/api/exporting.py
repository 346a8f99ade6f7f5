"""`export`: a run's promoted checkpoint as a folder that stock transformers loads."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from huerto.agents.trajectories import chat_rows
from huerto.api.wiring import Weights
from huerto.errors import InputError
from huerto.rows import write_rows
from huerto.store.files import new_folder
from huerto.store.run import HARNESS_FILE, Run
from huerto.tasks import read_tasks


@dataclass(frozen=True)
class Exported:
    out: str
    harness: str
    promoted: str  # the checkpoint, or "base" if none beat it


def export(run: str | Path, *, out: str | Path, trajectories: bool = False) -> Exported:
    """Write the weights, with any adapter merged in, the tokenizer, and their harness.

    Trajectories quote the repository's code, so a folder that may be published gets them only on request.
    """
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
            if trajectories and weights.harness:
                rows = chat_rows(stored.episodes(), weights.harness, read_tasks(Path(run, "tasks.jsonl")))
                write_rows(folder / "trajectories.jsonl", rows)
    return Exported(str(out), weights.harness.fingerprint if weights.harness else "", promoted)
