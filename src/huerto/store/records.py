"""What the gateway keeps of each reply, and how an episode is put together from that."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from huerto.types import Message, Turn


@dataclass(frozen=True)
class Record:
    id: str
    messages: tuple[Message, ...]  # the new ones. One is the reply, with its turn
    parent: str = ""  # the reply that it goes on from
    replaces: str = ""  # an earlier answer to the same request
    follow_up: str = ""  # the user's words about the parent
    seconds: float = 0
    is_continuation: bool = False  # its context lacks its start, which is the parent's context and tokens

    @property
    def turn(self) -> Turn:
        return next(message.turn for message in self.messages if message.turn)

    def _with(self, context: tuple[int, ...]) -> Record:
        turn = replace(self.turn, context=context)
        return replace(self, messages=tuple(replace(m, turn=turn) if m.turn else m for m in self.messages))


def standing(records: Sequence[Record]) -> list[Record]:
    """Less each reply that was asked for again, and that nothing went on from."""
    abandoned = {record.replaces for record in records} - {record.parent for record in records}
    return [record for record in records if record.id not in abandoned]


def conversation(records: Sequence[Record]) -> tuple[Message, ...]:
    """Of an episode's records, in order."""
    whole: dict[str, Record] = {}
    for record in standing(records):
        if record.is_continuation:
            parent = whole[record.parent].turn
            record = record._with(parent.context + parent.ids + record.turn.context)
        whole[record.id] = record
    return tuple(message for record in whole.values() for message in record.messages)
