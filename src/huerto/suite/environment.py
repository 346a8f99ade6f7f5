"""Builds a virtual environment for a repository that has none. It lies in the user's cache folder."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from huerto.errors import HuertoError, InputError
from huerto.sandbox import Folder, Workspace
from huerto.sandbox.entry import digest_of
from huerto.sandbox.interpreter import BUILT_MARK, built_environment
from huerto.sandbox.listing import PROJECT_FILES
from huerto.suite.site import Site

_REQUIREMENTS = re.compile(
    r"(tests?/)?((dev|tests?)[-_])?requirements([-_](dev|tests?))?\.txt|requirements/(dev|tests?)\.txt"
)
_FOR_TESTS = ("test", "tests", "testing")


def build_environment(site: Site) -> None:
    """Installs pytest, the project and its tests' dependencies, unless that is done.

    pip needs the network, so the project's build runs outside the sandbox, though on a copy.
    """
    base, home = site.base, built_environment(site.base.origin)
    near = {str(folder) for path in (*site.setup.include, *site.test_paths) for folder in _around(path)}
    projects = sorted({".", *near})
    declaring = [path for path in base.paths for project in projects if _declares(path, project)]
    stamp = sys.version + digest_of({path: base.entries[path] for path in declaring})
    if (home / BUILT_MARK).is_file() and (home / BUILT_MARK).read_text() == stamp:
        return
    shutil.rmtree(home, ignore_errors=True)
    with Folder() as copy:
        copy.sync(Workspace(base))
        _call([sys.executable, "-m", "venv", str(home)], copy.path)
        wanted = [word for project in projects for word in _arguments(site, project)]
        _call([str(home / "bin/python"), "-m", "pip", "install", "--quiet", "pytest", *wanted], copy.path)
    (home / BUILT_MARK).write_text(stamp)


def _around(path: str) -> list[PurePosixPath]:
    return [PurePosixPath(path), *PurePosixPath(path).parents]


def _declares(path: str, project: str) -> bool:
    inner = path.removeprefix(f"{project}/")
    return (project == "." or inner != path) and (
        inner in PROJECT_FILES or bool(_REQUIREMENTS.fullmatch(inner))
    )


def _arguments(site: Site, project: str) -> Iterator[str]:
    workspace, file = Workspace(site.base), f"{project}/pyproject.toml"
    try:
        about = tomllib.loads(workspace.read(file).decode("utf-8-sig")) if workspace.exists(file) else {}
    except ValueError as error:
        raise InputError(f"{site.base.origin / file} is not TOML: {error}. Correct it.") from None
    if {"project", "build-system"} & about.keys() or workspace.exists(f"{project}/setup.py"):
        # setup.py does not tell its extras, and pip passes over one that does not exist.
        extras = _for_tests(about.get("project", {}).get("optional-dependencies", _FOR_TESTS))
        yield f"./{project}" + f"[{','.join(extras)}]" * bool(extras)
    for group in _for_tests(about.get("dependency-groups", ())):
        yield f"--group={file}:{group}"
    for path in site.base.paths:
        if _declares(path, project) and path.endswith(".txt"):
            yield f"--requirement={path}"


def _for_tests(names: Collection[str]) -> list[str]:
    return [name for name in names if name in _FOR_TESTS] or [name for name in names if name == "dev"]


def _call(command: list[str], folder: Path) -> None:
    # The copy has no git history to take a version from.
    env = os.environ | ({} if (folder / "PKG-INFO").exists() else {"SETUPTOOLS_SCM_PRETEND_VERSION": "0.0.0"})
    done = subprocess.run(
        command, cwd=folder, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        raise HuertoError(
            f"The environment could not be built. `{' '.join(command[1:])}` says:\n"
            f"{done.stderr.strip()[-2000:]}\nBuild one yourself, and name its interpreter with --python."
        )
