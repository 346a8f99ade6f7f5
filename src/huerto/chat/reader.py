"""A turn in a native syntax, read into its text and its checked calls. Reasoning is in neither."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from huerto.chat.calls import checked
from huerto.chat.formats import FORMATS, Format
from huerto.chat.wire import call_id, read_calls
from huerto.types import Call, ToolSpec

_MALFORMED = "the call could not be parsed; write it whole, in the format given with the tools"


@dataclass(frozen=True)
class Reader:
    tokenizer: Any
    format: Format

    def read(
        self, context: Sequence[int], body: Sequence[int], tools: Sequence[ToolSpec], *, ended: bool
    ) -> tuple[str, tuple[Call, ...]]:
        """`body` is a turn without its end token, and `ended` is whether it had one."""
        if not body:  # The parser would take it for an empty batch.
            return "", ()
        try:
            schemas = [tool.schema() for tool in tools]
            reply = self.tokenizer.parse_response(
                list(body), self.format, prefix=list(context), tools=schemas
            )
        except (ValueError, KeyError, TypeError, RecursionError):
            return "", (Call("unknown", error=_MALFORMED, id=call_id(0)),)
        found = enumerate(_calls(reply.get("calls", ()), ended))
        calls = tuple(checked(replace(call, id=call.id or call_id(n)), tools) for n, call in found)
        # A tokenizer's own response template gives its calls as an endpoint does.
        return (reply.get("content") or "").strip(), calls or read_calls(reply, tools)


def readers(tokenizer: Any) -> Iterator[Reader]:
    """One for each known format. A tokenizer with a response template knows best how its model reasons."""
    own = (getattr(tokenizer, "response_template", None) or {}).get("fields", {})
    reasoning = {name: own[name] for name in ("thinking", "reasoning", "reasoning_content") if name in own}
    for format in FORMATS:
        yield Reader(tokenizer, format | {"fields": format["fields"] | reasoning})


def _calls(regions: Sequence[Mapping[str, Any]], ended: bool) -> Iterator[Call]:
    for region in regions:
        listed = region.get("list")
        for entry in listed if isinstance(listed, list) and listed else [region.get("call")]:
            # Where a format has no closing tag, the end token closes a call.
            yield _call(entry, closed=bool(region.get("end", ended)))


def _call(entry: Any, *, closed: bool) -> Call:
    if not isinstance(entry, dict) or not re.fullmatch(r"[\w.-]+", str(entry.get("name") or "")):
        return Call("unknown", error=_MALFORMED)
    name, id = str(entry["name"]), str(entry.get("id"))
    # A result must quote the id that the model wrote, but Mistral's templates refuse any other shape.
    id = id if re.fullmatch("[A-Za-z0-9]{9}", id) else ""
    if not closed or not isinstance(entry.get("arguments"), dict):
        return Call(name, error=_MALFORMED, id=id)
    return Call(name, entry["arguments"], id=id)
