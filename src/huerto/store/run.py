"""The run folder and its database. docs/runs.md describes the format."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from huerto.errors import InputError
from huerto.store.files import new_folder
from huerto.types import Episode, Example

FORMAT = 1
HARNESS_FILE = "harness.json"
BASE = "base"  # the name of the model that a run began from

_EPISODE = TypeAdapter(Episode)
_EXAMPLES = TypeAdapter(list[Example])
_SCHEMA = """
CREATE TABLE IF NOT EXISTS events (number INTEGER PRIMARY KEY, name TEXT NOT NULL, value TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS steps (
    number INTEGER PRIMARY KEY, stage TEXT NOT NULL, metrics TEXT NOT NULL, examples BLOB);
CREATE TABLE IF NOT EXISTS episodes (
    id TEXT PRIMARY KEY, step INTEGER, task TEXT, harness TEXT, success INTEGER, body BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS episodes_by_step ON episodes (step);
"""


@dataclass(frozen=True)
class Run:
    path: Path
    settings: Mapping[str, Any]
    _db: sqlite3.Connection

    @staticmethod
    def is_at(path: Path) -> bool:
        return (path / "run.json").is_file()

    @staticmethod
    def is_live(path: Path) -> bool:
        """Whether it is a gateway's, and not that of a training job."""
        if not Run.is_at(path):
            return False
        with Run.open(path) as run:
            return "policy" in run.settings

    @staticmethod
    def create(path: Path, settings: Mapping[str, Any]) -> None:
        if Run.is_at(path):
            with Run.open(path, write=True):  # which says so if it is in use
                raise InputError(
                    f"{path} holds a run already. Add --resume to go on with it, or choose another --out."
                )
        with new_folder(path) as folder:
            (folder / "run.json").write_text(json.dumps({"format": FORMAT, "settings": settings}, indent=2))

    @classmethod
    @contextmanager
    def open(cls, path: Path, *, write: bool = False) -> Iterator[Run]:
        """One process may write a run, and any number read it."""
        try:
            header = json.loads((path / "run.json").read_bytes())
            found, settings = header["format"], header["settings"]
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(
                f"{path} has no readable run.json. Give a folder that `huerto train` or `serve` wrote."
            ) from None
        if found != FORMAT:
            raise InputError(
                f"{path} has format {found}, and this huerto reads format {FORMAT}. Upgrade huerto."
            )
        lock = FileLock(path / "lock", blocking=False)
        try:
            if write:
                lock.acquire()
        except Timeout:
            raise InputError(
                f"{path} is in use by another process. Wait for it, or choose another --out."
            ) from None
        try:
            with closing(sqlite3.connect(path / "run.db", timeout=60)) as db:
                db.executescript(_SCHEMA)
                yield cls(path, settings, db)
        finally:
            lock.release()

    def checkpoint(self, name: str) -> Path:
        return self.path / "checkpoints" / name

    def weights(self, name: str) -> str:
        """What transformers should load for this checkpoint."""
        return str(self.latest(BASE) if name == BASE else self.checkpoint(name).resolve())

    def snapshot(self, stage: str) -> Path:
        return self.path / f"{stage}.snapshot.safetensors"

    def results(self, name: str) -> Path:
        return self.path / "results" / f"{name}.jsonl"

    def note(self, name: str, value: Any) -> None:
        self.note_all({name: value})

    def note_all(self, values: Mapping[str, Any]) -> None:
        with self._db:
            rows = [(name, json.dumps(value)) for name, value in values.items()]
            self._db.executemany("INSERT INTO events (name, value) VALUES (?, ?)", rows)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """No other process writes from here until the first note."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    @property
    def revision(self) -> object:
        """Changes whenever any process writes."""
        return self._db.execute("PRAGMA data_version").fetchone(), self._db.total_changes

    def history(self, name: str) -> list[Any]:
        rows = self._db.execute("SELECT value FROM events WHERE name = ? ORDER BY number", (name,))
        return [json.loads(value) for (value,) in rows]

    def latest(self, name: str) -> Any:
        """The value of the last event of this name, or None."""
        query = "SELECT value FROM events WHERE name = ? ORDER BY number DESC LIMIT 1"
        row = self._db.execute(query, (name,)).fetchone()
        return json.loads(row[0]) if row else None

    def add_step(
        self, stage: str, metrics: Mapping[str, Any], examples: list[Example], episodes: Sequence[Episode]
    ) -> None:
        """All of a step is stored, or none of it. Its examples let a resumed run make the same update."""
        with self._db:
            row = (stage, json.dumps(metrics), zlib.compress(_EXAMPLES.dump_json(examples), 1))
            step = self._db.execute(
                "INSERT INTO steps (stage, metrics, examples) VALUES (?, ?, ?)", row
            ).lastrowid
            self._insert(episodes, step)

    def add_episodes(self, episodes: Sequence[Episode], prefix: str) -> None:
        with self._db:
            self._insert([replace(episode, id=prefix + episode.id) for episode in episodes], None)

    def steps(self, stage: str, skip: int = 0) -> list[dict[str, Any]]:
        query = "SELECT metrics FROM steps WHERE stage = ? ORDER BY number LIMIT -1 OFFSET ?"
        rows = self._db.execute(query, (stage, skip))
        return [json.loads(metrics) for (metrics,) in rows]

    def journal(self, stage: str, skip: int) -> Iterator[tuple[list[Example], dict[str, Any]]]:
        """The examples and metrics of a stage's steps, after the first `skip`."""
        query = "SELECT examples, metrics FROM steps WHERE stage = ? ORDER BY number LIMIT -1 OFFSET ?"
        for examples, metrics in self._db.execute(query, (stage, skip)):
            yield _EXAMPLES.validate_json(zlib.decompress(examples)), json.loads(metrics)

    def trim_journal(self) -> None:
        """Call once the weights that the recorded steps led to are safe on disk."""
        with self._db:
            self._db.execute("UPDATE steps SET examples = NULL WHERE examples IS NOT NULL")

    def episodes(self, prefix: str = "") -> Iterator[Episode]:
        """In the order played. An id begins with its stage, or with the checkpoint that was evaluated."""
        query = "SELECT body FROM episodes WHERE instr(id, ?) = 1 OR ? = '' ORDER BY rowid"
        for (body,) in self._db.execute(query, (prefix, prefix)):
            yield _EPISODE.validate_json(zlib.decompress(body))

    def episode(self, id: str) -> Episode:
        [(body,)] = self._db.execute("SELECT body FROM episodes WHERE id = ?", (id,))
        return _EPISODE.validate_json(zlib.decompress(body))

    def episodes_by_step(self, stage: str, skip: int = 0) -> Iterator[list[Episode]]:
        """Those of each of a stage's steps, after the first `skip`."""
        query = "SELECT number FROM steps WHERE stage = ? ORDER BY number LIMIT -1 OFFSET ?"
        for (step,) in self._db.execute(query, (stage, skip)).fetchall():
            rows = self._db.execute("SELECT body FROM episodes WHERE step = ? ORDER BY rowid", (step,))
            yield [_EPISODE.validate_json(zlib.decompress(body)) for (body,) in rows]

    def _insert(self, episodes: Sequence[Episode], step: int | None) -> None:
        rows = (
            (e.id, step, e.task, e.harness, e.success, zlib.compress(_EPISODE.dump_json(e), 1))
            for e in episodes
        )
        self._db.executemany("INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?, ?, ?)", rows)
