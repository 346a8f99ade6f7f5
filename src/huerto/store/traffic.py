"""A gateway's recorded episodes and their feedback. Only this file of a run holds what users wrote."""

from __future__ import annotations

import sqlite3
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from huerto.store.records import Record

TRAFFIC_FILE = "live.db"

_RECORD = TypeAdapter(Record)
_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS episodes (
    id TEXT PRIMARY KEY, user TEXT, version TEXT, stint TEXT, began REAL, ended REAL,
    kept REAL, dissatisfied INTEGER, reward REAL, summary TEXT, is_bad INTEGER, cycle INTEGER, dropped TEXT);
CREATE TABLE IF NOT EXISTS replies (id TEXT PRIMARY KEY, episode TEXT NOT NULL, body BLOB);
CREATE INDEX IF NOT EXISTS replies_by_episode ON replies (episode);
CREATE INDEX IF NOT EXISTS episodes_by_end ON episodes (ended);
CREATE INDEX IF NOT EXISTS unsettled ON episodes (ended) WHERE summary IS NULL AND dropped IS NULL;
"""
_FIELDS = "id, user, version, stint, began, ended, kept, dissatisfied, reward, summary"


@dataclass(frozen=True)
class Summary:
    """What an episode shows by itself, once it has gone quiet."""

    reply_s: float  # the mean
    is_invalid: bool  # it made a broken call
    only_asks: bool  # more than once, and it made no edit
    is_sampled: bool  # not all of it is greedy
    complaint: bool | None  # in a follow-up. None if there was none to judge
    has_edit: bool = False


_SUMMARY = TypeAdapter(Summary)


@dataclass(frozen=True)
class Use:
    """An episode without its text."""

    id: str
    user: str
    version: str
    stint: str
    began: float
    ended: float
    kept: float | None = None
    dissatisfied: bool | None = None  # as the client says
    reward: float | None = None
    summary: Summary | None = None

    @property
    def is_dissatisfied(self) -> bool | None:
        return self.summary.complaint if self.dissatisfied is None and self.summary else self.dissatisfied


@dataclass(frozen=True)
class Traffic:
    _db: sqlite3.Connection

    @classmethod
    @contextmanager
    def open(cls, folder: Path) -> Iterator[Traffic]:
        """For one thread at a time."""
        (path := folder / TRAFFIC_FILE).touch(0o600)
        with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as db:
            db.executescript(_SCHEMA)
            yield cls(db)

    def add(self, use: Use, record: Record) -> None:
        """Of a dropped episode, only the reply's id is kept, so that its feedback is no error."""
        with self._db:
            self._enter(use)
            update = "UPDATE episodes SET ended = ?, summary = NULL WHERE id = ? AND dropped IS NULL"
            is_kept = self._db.execute(update, (use.ended, use.id)).rowcount
            body = zlib.compress(_RECORD.dump_json(record), 1) if is_kept else None
            self._db.execute("INSERT INTO replies VALUES (?, ?, ?)", (record.id, use.id, body))

    def drop(self, use: Use, reason: str) -> None:
        with self._db:
            self._enter(use)
        self._erase("id = ?", use.id, reason)

    def forget(self, user: str) -> int:
        """Returns the number of episodes. One that is still going on stays dropped."""
        return self._erase("user = ?", user, "forgotten")

    def expire(self, before: float) -> None:
        with self._db:
            old = "SELECT id FROM episodes WHERE ended < ?"
            self._db.execute(f"DELETE FROM replies WHERE episode IN ({old})", (before,))
            self._db.execute("DELETE FROM episodes WHERE ended < ?", (before,))

    def give(self, reply: str, user: str | None, feedback: Mapping[str, float | None]) -> bool:
        """False if no such reply is known, or if it is another user's. Each field's last value stands."""
        query = "SELECT e.id, user FROM replies r JOIN episodes e ON e.id = episode WHERE r.id = ?"
        episode, owner = self._db.execute(query, (reply,)).fetchone() or (None, None)
        if episode is None or (owner and user not in (None, owner)):
            return False
        with self._db:
            fields = ", ".join(
                f"{name} = coalesce(:{name}, {name})" for name in ("kept", "dissatisfied", "reward")
            )
            update = f"UPDATE episodes SET {fields} WHERE id = :id AND dropped IS NULL"
            self._db.execute(update, {**feedback, "id": episode})
        return True

    def summarise(self, use: Use, summary: Summary) -> None:
        """Unless it has gone on meanwhile."""
        with self._db:
            update = (
                "UPDATE episodes SET summary = ?, is_bad = ? WHERE id = ? AND ended = ? AND dropped IS NULL"
            )
            is_bad = summary.is_invalid or summary.only_asks or summary.complaint
            self._db.execute(update, (_SUMMARY.dump_json(summary), is_bad, use.id, use.ended))

    def claim(self, uses: Sequence[Use], cycle: int) -> None:
        """An episode is trained in one cycle only."""
        with self._db:
            self._db.executemany(
                "UPDATE episodes SET cycle = ? WHERE id = ?", ((cycle, use.id) for use in uses)
            )

    def records(self, use: Use) -> list[Record]:
        query = "SELECT body FROM replies WHERE episode = ? AND body IS NOT NULL ORDER BY rowid"
        return [
            _RECORD.validate_json(zlib.decompress(body)) for (body,) in self._db.execute(query, (use.id,))
        ]

    def unsettled(self, quiet_s: float, most: int) -> list[Use]:
        return self._uses("summary IS NULL AND ended < ?", time.time() - quiet_s, most=most)

    def unclaimed(self, version: str, most: int) -> list[Use]:
        """Those that are summed up, and of which anything good or bad is known."""
        known = "(coalesce(kept, reward) IS NOT NULL OR dissatisfied OR is_bad)"
        return self._uses(
            f"summary IS NOT NULL AND cycle IS NULL AND version = ? AND {known}", version, most=most
        )

    def claimed(self, cycle: int) -> list[Use]:
        return self._uses("cycle = ?", cycle)

    def between(self, start: float, end: float, most: int = -1, user: str | None = None) -> list[Use]:
        """By when they last had a reply."""
        return self._uses("ended BETWEEN ? AND ? AND user = coalesce(?, user)", start, end, user, most=most)

    def users(self) -> list[str]:
        return [
            user for (user,) in self._db.execute("SELECT DISTINCT user FROM episodes WHERE user NOT NULL")
        ]

    def counts(self) -> dict[str, int]:
        """Of the episodes that are stored, and of the others by the reason."""
        return dict(self._db.execute("SELECT coalesce(dropped, 'stored'), count(*) FROM episodes GROUP BY 1"))

    def _uses(self, where: str, *values: Any, most: int = -1) -> list[Use]:
        """The newest `most`, oldest first."""
        query = (
            f"SELECT {_FIELDS} FROM episodes WHERE dropped IS NULL AND {where} ORDER BY ended DESC LIMIT ?"
        )
        return [
            Use(id, user, version, stint, began, ended, kept, unhappy and bool(unhappy), reward,
                summary and _SUMMARY.validate_json(summary))
            for id, user, version, stint, began, ended, kept, unhappy, reward, summary
            in self._db.execute(query, (*values, most))
        ][::-1]  # fmt: skip

    def _enter(self, use: Use) -> None:
        insert = (
            "INSERT OR IGNORE INTO episodes (id, user, version, stint, began, ended) VALUES (?,?,?,?,?,?)"
        )
        self._db.execute(insert, (use.id, use.user, use.version, use.stint, use.began, use.ended))

    def _erase(self, where: str, value: str, reason: str) -> int:
        cleared = ", ".join(
            f"{name} = NULL" for name in ("user", "stint", "kept", "dissatisfied", "reward", "summary")
        )
        with self._db:
            theirs = f"SELECT id FROM episodes WHERE {where}"
            self._db.execute(f"UPDATE replies SET body = NULL WHERE episode IN ({theirs})", (value,))
            count = self._db.execute(
                f"UPDATE episodes SET {cleared}, dropped = ? WHERE {where}", (reason, value)
            ).rowcount
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")  # the log holds the old pages
        return count
