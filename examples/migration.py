"""Migrate a schema and keep its data, in a private SQLite database.

huerto env check examples/migration.py
huerto eval --policy POLICY --tasks examples/migration.py --env-setting rows=20 --out results.jsonl
"""

import random
import sqlite3

TABLES = {"users": "city", "orders": "status", "books": "genre", "tickets": "queue", "plants": "bed"}
NEW_NAMES = ["label", "category", "section", "kind", "tag"]
WORDS = ["amber", "birch", "cedar", "delta", "elm", "fern"]


class MigrationEnv:
    tools = ("schema", "sql", "submit")
    copyable = False  # a connection cannot be copied, so a fork replays
    database_error = sqlite3.Error

    def __init__(self, rows: int = 6, kinds: tuple[str, ...] = ("rename", "drop", "add", "convert")):
        self.rows, self.kinds, self.db = rows, kinds, None

    def connect(self):
        db = sqlite3.connect(":memory:", isolation_level=None)
        db.set_progress_handler(self._is_out_of_work, 1000)  # a query without end is the agent's mistake
        return db

    def reset(self, seed=None):
        self.close()
        dice = random.Random(seed)
        self.db, self.table = self.connect(), dice.choice(list(TABLES))
        ids = range(1, self.rows + 1)
        data = {
            "id": list(ids),
            TABLES[self.table]: [dice.choice(WORDS) for _ in ids],
            "price": [dice.randint(1, 90) for _ in ids],
        }
        self._run(
            f"CREATE TABLE {self.table} (id INTEGER PRIMARY KEY, {TABLES[self.table]} TEXT, price INTEGER)"
        )
        for row in zip(*data.values(), strict=True):
            self._run(f"INSERT INTO {self.table} VALUES {row}")
        request, self.statements, self.wanted = _migration(dice, dice.choice(self.kinds), self.table, data)
        return f"In the table {self.table}, {request}. Keep all other data, then submit.", {}

    def schema(self) -> str:
        """List each table with its columns."""
        return "\n".join(f"{table}({', '.join(self._read(table))})" for table in self._tables())

    def sql(self, statement: str) -> str:
        """Run one SQL statement, and show its first rows."""
        try:
            cursor = self._run(statement)
            rows = cursor.fetchmany(10) if cursor.description else []
        except self.database_error as error:
            raise ValueError(str(error)) from None  # the agent sees it, and goes on
        return "\n".join(map(str, rows))[:2000] or "Done."

    def submit(self):
        """End the episode, and have the schema and the data checked."""
        try:
            is_right = self._tables() == [self.table] and self._read(self.table, "ORDER BY id") == self.wanted
        except self.database_error:
            is_right = False
        return "Migrated." if is_right else "Not as asked.", float(is_right), True, False, {}

    def solution(self):
        """The script holds only for a table that nothing has changed."""
        if self.db.total_changes != self.rows or self._run("PRAGMA schema_version").fetchone() != (1,):
            return None
        return [*(("sql", {"statement": statement}) for statement in self.statements), ("submit", {})]

    def close(self):
        if self.db:
            self.db.close()

    def _run(self, statement):
        self.work = 0
        return self.db.execute(statement)

    def _is_out_of_work(self):
        self.work += 1
        return self.work > 5000

    def _tables(self):
        return [
            name for (name,) in self._run("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1")
        ]

    def _read(self, table, order="LIMIT 0"):
        quoted = table.replace('"', '""')
        cursor = self._run(f'SELECT * FROM "{quoted}" {order}')
        rows = cursor.fetchmany(self.rows + 1)
        return {column[0]: [row[n] for row in rows] for n, column in enumerate(cursor.description)}


def _migration(dice, kind, table, data):
    """The request, the statements that carry it out, and each column's values afterwards."""
    alter, old, new, wanted = f"ALTER TABLE {table}", TABLES[table], dice.choice(NEW_NAMES), dict(data)
    if kind == "rename":
        wanted[new] = wanted.pop(old)
        return f"rename {old} to {new}", [f"{alter} RENAME COLUMN {old} TO {new}"], wanted
    if kind == "drop":
        del wanted[gone := dice.choice([old, "price"])]
        return f"drop the column {gone}", [f"{alter} DROP COLUMN {gone}"], wanted
    if kind == "add":
        word = dice.choice(WORDS)
        wanted[new] = [word] * len(data["id"])
        statement = f"{alter} ADD COLUMN {new} TEXT DEFAULT '{word}'"
        return f"add a text column {new} that is '{word}' in every row", [statement], wanted
    if kind == "convert":
        wanted["cents"] = [100 * price for price in wanted.pop("price")]
        statements = [f"{alter} RENAME COLUMN price TO cents", f"UPDATE {table} SET cents = 100 * cents"]
        return "replace price with cents, which is 100 times as much", statements, wanted
    raise ValueError(f"kinds holds {kind!r}. Choose from rename, drop, add and convert.")
