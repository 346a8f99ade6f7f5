"""Find the Python that runs a repository's tests, and what a sandbox must read to run it."""

from __future__ import annotations

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from huerto.errors import InputError
from huerto.sandbox.view import OWN_SOURCE

_DESCRIBE = (
    "import json, sys;"
    "facts = sys.executable, sys.version.split()[0], [sys.prefix, sys.base_prefix], sys.path;"
    "print('\\n' + json.dumps(facts))"
)
_DESCRIBE_TIMEOUT_S = 60
_PREFIX_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")  # a prefix itself can be the home or the repository


@dataclass(frozen=True)
class Interpreter:
    """A Python. `hidden` names what it could import and must not, such as the repository's own modules."""

    path: Path
    readable: tuple[Path, ...]
    version: str
    hidden: tuple[Path, ...] = ()

    @classmethod
    def find(cls, repo: Path, python: str | Path | None = None) -> Interpreter:
        """The named interpreter, else the repository's virtual environment, else the running one."""
        repo = Path(repo).resolve()
        executable, version, prefixes, import_path = _describe(_locate(repo, python))
        parts = [prefix / part for prefix in prefixes for part in _PREFIX_PARTS]
        # An editable install puts a source folder on the import path; the repository's holds the answers.
        added = [path for path in import_path if not any(path.is_relative_to(part) for part in parts)]
        closed = [
            path
            for path in added
            if path.resolve().is_relative_to(repo)
            or any(p.is_relative_to(path.resolve()) for p in (repo, OWN_SOURCE, Path.home()))
        ]
        extras = [path for path in added if path not in closed]
        readable = dict.fromkeys(path for path in (executable, *parts, *extras) if path.exists())
        return cls(executable, tuple(readable), version, (*closed, *_installed_copies(repo, import_path)))


def _locate(repo: Path, python: str | Path | None) -> Path:
    if python is None:
        own = (repo / name / "bin" / "python" for name in (".venv", "venv"))
        python = next((path for path in own if path.is_symlink() or path.exists()), sys.executable)
    if (found := shutil.which(Path(python).expanduser())) is None:
        raise InputError(f"There is no Python interpreter at {python}. Give the path of one with --python.")
    return Path(found).absolute()  # not resolved: a virtual environment's python is a link out of it


def _describe(path: Path) -> tuple[Path, str, list[Path], list[Path]]:
    try:
        answer = subprocess.run(
            [path, "-I", "-B", "-c", _DESCRIBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_DESCRIBE_TIMEOUT_S,
        )
        executable, version, prefixes, import_path = json.loads(answer.stdout.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError) as error:
        raise InputError(f"{path} does not run as a Python interpreter. Give one with --python.") from error
    return Path(executable), version, [Path(p) for p in prefixes], [Path(p) for p in import_path]


def _installed_copies(repo: Path, import_path: list[Path]) -> tuple[Path, ...]:
    roots = (repo, repo / "src")
    names = {path.parent.name for root in roots for path in root.glob("*/__init__.py")}
    names |= {path.name for root in roots for path in root.glob("*.py")}
    sites = [path for path in import_path if path.name in ("site-packages", "dist-packages")]
    copies = [site / name for site in sites for name in sorted(names) if (site / name).exists()]
    bytecode = [pyc for copy in copies for pyc in copy.parent.glob(f"__pycache__/{copy.stem}.*.pyc")]
    return (*copies, *bytecode)
