"""What tests need running beside them. Each service is a shell command that returns once it is ready."""

from __future__ import annotations

import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from huerto.errors import HuertoError, InputError
from huerto.sandbox import Limits, Sandbox
from huerto.sandbox.scratch import scratch

POSTGRES, LOOPBACK = "postgres", "loopback"

_POSTGRES_ENV = {
    "DATABASE_URL": "postgresql://postgres@127.0.0.1:5432/postgres",
    **{"PGHOST": "127.0.0.1", "PGPORT": "5432", "PGUSER": "postgres", "PGDATABASE": "postgres"},
}
_CREATE = "initdb -D data -U postgres -A trust -E UTF8 --locale=C --no-sync --wal-segsize=1"
_START = """cp -r {data} postgres && chmod 700 postgres || exit
postgres -D postgres -h 127.0.0.1 -p 5432 -k '' -F -c shared_buffers=16MB -c autovacuum=off &
until pg_isready -q -h 127.0.0.1 -p 5432; do kill -0 $! || exit; sleep 0.01; done"""


@dataclass(frozen=True)
class Services:
    script: str = ""  # starts them all, from nothing
    readable: tuple[Path, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, names: Sequence[str], sandbox: Sandbox) -> Services:
        postgres = _postgres(sandbox) if POSTGRES in names else cls()
        known = {POSTGRES: postgres.script, LOOPBACK: "true"}
        # Not in the workspace, so that no edit can keep a service from starting.
        steps = [f'(cd "$TMPDIR"\n{known.get(name, name)}\n) < /dev/null' for name in names]
        return cls(" && ".join(steps), postgres.readable, postgres.env)


@cache
def _postgres(sandbox: Sandbox) -> Services:
    """An empty cluster is made once, and each run gets a copy."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=_version)
    if (initdb := shutil.which("initdb") or next(reversed(debian), None)) is None:
        raise InputError(
            "--service postgres needs PostgreSQL's `initdb`. Install it, and put it on the PATH."
        )
    prefix, folder = Path(initdb).resolve().parents[1], scratch().new_folder("postgres-")
    readable = tuple(prefix / part for part in ("bin", "lib", "share"))
    made = sandbox.run(
        _CREATE.split(), folder, readable=readable, limits=Limits(timeout_s=120, loopback=True)
    )
    if made.exit_code:
        raise HuertoError(f"PostgreSQL could not make a database in the sandbox: {made.output.strip()}")
    script = _START.format(data=shlex.quote(str(folder / "data")))
    return Services(script, (*readable, folder / "data"), _POSTGRES_ENV)


def _version(path: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(path))]
