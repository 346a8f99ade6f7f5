"""The same migrations on a real system: a staging PostgreSQL. It needs psycopg.

Put your server in HOST and PORT. The agent's SQL runs with all the rights of the role `migrator`, so give
that role nothing but a database `staging` of its own. Each episode drops and makes the schema `episode`.

    STAGING_PASSWORD=... huerto eval --policy POLICY --tasks examples/migration_staging.py \
        --real-system --env-tasks 3 --out results.jsonl
"""

import os

import psycopg
from migration import MigrationEnv

HOST, PORT = "staging-db.example.com", 5432


def _win(statement):
    return [("sql", {"statement": statement}), ("submit", {})]


class StagingEnv(MigrationEnv):
    real_system = {"hosts": [f"{HOST}:{PORT}"], "secrets": ["STAGING_PASSWORD"], "concurrency": 1}  # noqa: RUF012
    recorded_win = {  # noqa: RUF012
        0: _win("ALTER TABLE tickets DROP COLUMN queue"),
        1: _win("ALTER TABLE orders RENAME COLUMN status TO kind"),
        2: _win("ALTER TABLE users DROP COLUMN price"),
    }
    database_error = psycopg.DatabaseError

    def connect(self):
        db = psycopg.connect(
            host=HOST,
            port=PORT,
            dbname="staging",
            user="migrator",
            password=os.environ["STAGING_PASSWORD"],
            options="-c search_path=episode -c statement_timeout=5s",
            autocommit=True,
        )
        db.execute("DROP SCHEMA IF EXISTS episode CASCADE; CREATE SCHEMA episode")
        return db

    def _run(self, statement):
        try:
            return self.db.execute(statement)
        except psycopg.OperationalError as error:
            if self.db.broken:  # the server's failure must not be scored as the agent's
                raise ConnectionError(str(error)) from None
            raise

    def _tables(self):
        found = self._run("SELECT tablename FROM pg_tables WHERE schemaname = 'episode' ORDER BY 1")
        return [name for (name,) in found]
