"""Puts a streamed chat completion back together."""

import json
from collections.abc import AsyncIterator, Callable
from typing import Any


async def assemble(lines: AsyncIterator[str], on_text: Callable[[str], None]) -> dict[str, Any]:
    """Raises ValueError if the stream reports an error, or stops before the reply does."""
    text, finish, usage, id = "", None, None, None
    calls: dict[int, dict[str, Any]] = {}
    async for line in lines:
        if not line.startswith("data:") or (data := line.removeprefix("data:").strip()) == "[DONE]":
            continue
        if (event := json.loads(data)).get("error"):
            raise ValueError(event["error"])
        usage, id = event.get("usage") or usage, event.get("id") or id
        for choice in (event.get("choices") or ())[:1]:
            delta, finish = choice.get("delta") or {}, choice.get("finish_reason") or finish
            if piece := delta.get("content"):
                on_text(piece)
                text += piece
            for part in delta.get("tool_calls") or ():
                call = calls.setdefault(
                    part.get("index", len(calls)), {"function": {"name": "", "arguments": ""}}
                )
                call["id"] = call.get("id") or part.get("id")
                for key in ("name", "arguments"):
                    call["function"][key] += (part.get("function") or {}).get(key) or ""
    if finish is None:
        raise ValueError("the stream stopped before the reply's end")
    message = {"content": text, "tool_calls": list(calls.values())}
    return {"id": id, "choices": [{"message": message, "finish_reason": finish}], "usage": usage}
