"""Embeddings, each computed once and kept in the user's cache folder."""

import hashlib
import sqlite3
import threading
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from itertools import batched
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from huerto.sandbox.scratch import scratch

if TYPE_CHECKING:
    from huerto.model.embedding import Embedder

_BATCH = 16
_lock = threading.Lock()


@lru_cache(maxsize=1)
def embedder(model: str) -> "Embedder":
    from huerto.model.embedding import Embedder  # torch takes seconds to import

    return Embedder(model)


def vectors(model: str, texts: Sequence[str]) -> NDArray[np.float32]:
    keys = {text: hashlib.sha256(f"{model}\0{text}".encode()).digest()[:16] for text in texts}
    folder = user_cache_path("huerto", ensure_exists=True)
    with _lock, closing(sqlite3.connect(folder / "embeddings.db", timeout=60)) as db:
        db.executescript(
            "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)"
        )
        query = "SELECT vector FROM vectors WHERE key = ?"
        found = {text: row[0] for text, key in keys.items() if (row := db.execute(query, (key,)).fetchone())}
        for batch in batched(sorted(keys.keys() - found.keys(), key=lambda t: (len(t), t)), _BATCH):
            scratch().check_running()
            found |= {
                text: vector.tobytes() for text, vector in zip(batch, embedder(model)(batch), strict=True)
            }
            with db:
                db.executemany(
                    "INSERT OR IGNORE INTO vectors VALUES (?, ?)", [(keys[t], found[t]) for t in batch]
                )
    return np.frombuffer(b"".join(found[text] for text in texts), np.float32).reshape(len(texts), -1)
