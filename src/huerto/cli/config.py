"""The TOML file of `--config`."""

import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from huerto.errors import InputError
from huerto.settings import reject_unknown

_PAIRS = ("weight", "bonus")  # may be tables


def read_config(path: Path, command: str, keys: Mapping[str, Collection[str]]) -> dict[str, Any]:
    """A command's settings: the top-level keys that it takes, then those of its own table.

    `keys` holds each command's, under a name such as "train" or "tasks.make". The whole file is checked.
    """
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read --config {path}: {error.strerror}. Name a TOML file.") from None
    except ValueError as error:
        raise InputError(
            f"--config {path} must be TOML in UTF-8: {error}. Text values need quotes."
        ) from None
    tables: dict[str, dict[str, Any]] = {}
    pending = [("", document)]
    for name, table in pending:
        for key, value in table.items():
            if isinstance(value, dict) and key in _PAIRS:
                tables.setdefault(name, {})[key] = [f"{left}={right}" for left, right in value.items()]
            elif isinstance(value, dict):
                pending.append((f"{name}.{key}".lstrip("."), value))
            else:
                tables.setdefault(name, {})[key.replace("-", "_")] = value
    for name, table in tables.items():
        reject_unknown([name] if name else [], keys, f"{path}: ", "table")
        reject_unknown(
            table, keys[name] if name else {key for some in keys.values() for key in some}, f"{path}: "
        )
    shared = {key: value for key, value in tables.get("", {}).items() if key in keys.get(command, ())}
    return shared | tables.get(command, {})
