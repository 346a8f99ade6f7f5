"""Reads the JSON Lines of SWE-bench, where `patch` is the fix, and of SWE-smith, where it is the bug."""

from __future__ import annotations

import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field

from huerto.errors import InputError
from huerto.rows import numbered_rows
from huerto.sandbox.git import commit_id
from huerto.suite.command import REPORT
from huerto.suite.runs import files_of
from huerto.tasks.files import TestIds
from huerto.tasks.formats import Converted
from huerto.tasks.splits import split_by_name
from huerto.types import Setup, Spec, Split, Task

WORKDIR = "/testbed"
_PATH = "PATH=/opt/miniconda3/envs/testbed/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SPLITS: dict[str | None, Split] = {"train": "train", "validation": "validation", "dev": "validation"}


class _Row(BaseModel):
    instance_id: str = Field(min_length=1)
    repo: str = Field(min_length=1)
    patch: str = Field(min_length=1)
    FAIL_TO_PASS: TestIds
    PASS_TO_PASS: TestIds = ()
    problem_statement: str | None = None
    base_commit: str | None = None
    test_patch: str | None = None
    image: str | None = None
    image_name: str | None = None
    split: str | None = None
    cluster: str | None = None
    kind: str | None = None
    huerto_setup: Setup | None = None


def beside(path: Path) -> Path:
    """Where an export puts its git repositories."""
    return path.with_suffix(".repos")


def read_swe(path: Path, repos: Path | None, format: str = "auto") -> Converted:
    """A task runs in a clone under `repos` if there is one with its commit, and otherwise in its image."""
    done, ids = Converted(), set[str]()
    for line, row in numbered_rows(path, _Row):
        if row.instance_id in ids:
            raise InputError(
                f"{path}, line {line}: the instance_id {row.instance_id!r} is repeated. Remove one."
            )
        ids.add(row.instance_id)
        # Some of SWE-smith's releases have a base_commit too.
        is_bench = format == "swe-bench" or (
            format == "auto" and bool(row.base_commit) and not row.image_name
        )
        has_node_ids = all(re.match(r"[^:]+\.\w+::", test) for test in row.FAIL_TO_PASS)
        if not row.FAIL_TO_PASS:
            done.skipped[row.instance_id] = "has no FAIL_TO_PASS"
        elif not (has_node_ids or row.huerto_setup):
            done.skipped[row.instance_id] = "names its tests otherwise than pytest does"
        elif isinstance(task := _task(row, is_bench, repos or beside(path), repos is not None), Task):
            done.tasks.append(task)
        else:
            done.skipped[row.instance_id] = task
    return done


def _task(row: _Row, is_bench: bool, repos: Path, must_be_local: bool) -> Task | str:
    smith = re.fullmatch(r"(?:.*/)?(.+)\.([0-9a-f]{8})", row.repo)
    name, commit = (smith[1], smith[2]) if smith and not is_bench else (row.repo, row.base_commit or "")
    setup, (folder, full_commit) = row.huerto_setup or Setup(), _clone(repos, name, commit)
    if folder:
        setup = replace(setup, commit=full_commit)
    elif must_be_local:
        return f"has no clone under {repos} with its commit"
    else:
        usual = f"swebench/sweb.eval.x86_64.{row.instance_id.replace('__', '_1776_').lower()}:latest"
        if not (image := row.image or row.image_name or (usual if is_bench else "")):
            return "has no image, and no clone was given with --repos"
        files = shlex.join(files_of((*row.FAIL_TO_PASS, *row.PASS_TO_PASS)))
        pytest = f"python -m pytest -p no:cacheprovider --junitxml={REPORT} $(ls -d {files} 2>/dev/null)"
        command = setup.test_command or pytest
        setup = Setup(test_command=command, env=(_PATH,), image=image, workdir=WORKDIR)
    spec = Spec(folder, row.patch, row.FAIL_TO_PASS, row.PASS_TO_PASS, setup=setup)
    if is_bench:
        spec = replace(spec, patch="", solution=row.patch, test_patch=row.test_patch or "")
    changed = re.search(r"^\+\+\+ b/(.*)", row.patch, re.MULTILINE)
    cluster = row.cluster or ("" if is_bench else f"{name}/{changed[1] if changed else ''}::")
    # SWE-bench is a benchmark: unless a row says otherwise, nothing trains on it.
    split = _SPLITS.get(row.split, "held_out") if row.split or is_bench else split_by_name(cluster)
    statement = row.problem_statement or f"{row.FAIL_TO_PASS[0]} fails."
    origin = "import:swe-bench" if is_bench else "import:swe-smith"
    return Task(row.instance_id, statement, spec, split, cluster, row.kind or "", (origin,))


def _clone(repos: Path, name: str, commit: str) -> tuple[str, str]:
    """The folder and the commit's full id, or nothing."""
    short = re.split("/|__", name)[-1]
    for folder in (repos / name.replace("/", "__"), repos / name.replace("__", "/"), repos / short, repos):
        with suppress(InputError):
            if commit and folder.is_dir():
                return str(folder.resolve()), commit_id(folder, commit)
    return "", ""
