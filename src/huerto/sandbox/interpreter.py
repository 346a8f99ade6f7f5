"""Find the Python that runs a repository's tests, and what a sandbox must read to run it."""

from __future__ import annotations

import hashlib
import json
import shutil
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from platformdirs import user_cache_path

from huerto.errors import InputError
from huerto.sandbox.view import OWN_SOURCE

BUILT_MARK = "built-by-huerto"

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
    sites: tuple[Path, ...] = ()  # where packages are installed, for it and for the machine's other Pythons

    @classmethod
    def find(cls, repo: Path, python: str | Path | None = None) -> Interpreter:
        """The named one, else the repository's own, else the one built for it, else the running one."""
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
        everywhere = (*prefixes, Path("/usr"), Path("/usr/local"))
        sites = [site for prefix in everywhere for site in prefix.glob("lib/python3*/*-packages")]
        sites += [path for path in import_path if path.name.endswith("-packages") and path.is_dir()]
        found = cls(executable, tuple(readable), version, sites=tuple(dict.fromkeys(sites)))
        roots = (repo, repo / "src")
        names = {path.parent.name for root in roots for path in root.glob("*/__init__.py")}
        names |= {path.name for root in roots for path in root.glob("*.py")}
        return replace(found, hidden=(*closed, *found.copies_of(names)))

    @staticmethod
    def own(repo: Path) -> Path | None:
        """The interpreter of the repository's virtual environment."""
        paths = (repo / name / "bin" / "python" for name in (".venv", "venv"))
        return next((path for path in paths if path.is_symlink() or path.exists()), None)

    def copies_of(self, names: Collection[str]) -> tuple[Path, ...]:
        """Installed and vendored copies of these packages and module files, with their bytecode."""
        places = [place for site in self.sites for place in (site, *site.glob("*/_vendor"))]
        copies = [copy for place in places for copy in sorted(place.iterdir()) if copy.name in names]
        return (*copies, *(pyc for c in copies for pyc in c.parent.glob(f"__pycache__/{c.stem}.*.pyc")))


def built_environment(repo: Path) -> Path:
    """Where huerto builds one for this repository. It counts once it holds the mark."""
    return user_cache_path("huerto") / "environments" / hashlib.sha256(bytes(repo)).hexdigest()[:16]


def _locate(repo: Path, python: str | Path | None) -> Path:
    if python is None:
        built = built_environment(repo)
        python = Interpreter.own(repo) or (
            built / "bin/python" if (built / BUILT_MARK).exists() else sys.executable
        )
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
