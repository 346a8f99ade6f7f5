"""What the policy is shown when its context fills: first the request for a summary, then the new start."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from huerto.chat.wire import call_lines
from huerto.tools.desk import shorten
from huerto.types import Message

_DEFERRED = "[shown after your summary]"


def ways_to_ask(context: Sequence[Message], prompt: str) -> Iterator[tuple[list[Message], list[Message]]]:
    """Ever shorter contexts to summarise, each with the messages that it leaves for afterwards."""
    ask, starts = Message("user", prompt), [at for at, message in enumerate(context) if message.turn]
    yield [*context, ask], []
    for start in dict.fromkeys(starts[at] for at in (-1, max(len(starts) - 2, 0), len(starts) // 2, 0)):
        later = list(context[start + 1 :])
        results = [replace(message, text=_DEFERRED) for message in later[: len(context[start].calls)]]
        yield [*context[: start + 1], *results, ask], later


def new_start(request: str, summary: str, later: Sequence[Message], max_chars: int) -> Message:
    texts = ("\n".join(call_lines(m)) if m.role == "assistant" else m.text for m in later)
    since = f"\nSince then:\n{shorten('\n'.join(texts), max_chars)}" if later else ""
    return Message("user", f"{request}\nYour summary of the work so far:\n{summary.strip()}{since}")
