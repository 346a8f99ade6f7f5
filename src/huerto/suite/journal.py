"""Measurements on disk, each written as soon as it is made, so that an interrupted baseline goes on."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from platformdirs import user_cache_path


class Journal:
    def __init__(self, *key: object) -> None:
        name = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        self._file = user_cache_path("huerto") / "baselines" / f"{name}.jsonl"
        self._file.parent.mkdir(parents=True, exist_ok=True)
        self._file.touch()
        self._values: dict[str, Any] = {}
        for line in self._file.read_bytes().split(b"\n"):
            with suppress(ValueError):  # a kill tore it
                self._values.setdefault(*json.loads(line))

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def get(self, name: str, measure: Callable[[], Any]) -> Any:
        if name not in self._values:
            self._values[name] = measure()
            with self._file.open("ab", buffering=0) as file:
                file.write(b"\n" + json.dumps([name, self._values[name]]).encode())
        return self._values[name]
