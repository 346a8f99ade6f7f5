"""The pieces of a reply that every vendor writes alike."""

import json
from collections.abc import Mapping
from typing import Any

from huerto.types import Call


def event(data: Mapping[str, Any]) -> str:
    """Named by its type, if it has one. It is ASCII, since some readers end a line at U+2028."""
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data, separators=(',', ':'))}\n\n"


def arguments_of(call: Call) -> str:
    return json.dumps(dict(call.arguments), ensure_ascii=False)
