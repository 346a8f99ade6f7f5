"""What wrappers add to a turn's results."""

from collections.abc import Sequence
from dataclasses import replace

from huerto.types import Message


def noted(results: Sequence[Message], *notes: str) -> tuple[Message, ...]:
    """Notes join the last result, since some templates take no user's message after a tool's."""
    if not (text := "\n".join(filter(None, notes))):
        return tuple(results)
    if not results:
        return (Message("user", text),)
    return (*results[:-1], replace(results[-1], text=f"{results[-1].text}\n{text}"))
