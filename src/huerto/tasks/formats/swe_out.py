"""Writes SWE-bench and SWE-smith rows. Both name commits, so git repositories are written beside them."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from huerto.sandbox import Base, Workspace
from huerto.sandbox.entry import Entry
from huerto.sandbox.git import git
from huerto.suite import Projects
from huerto.suite.runs import files_of
from huerto.tasks.files import SETUP
from huerto.tasks.formats import Converted
from huerto.tasks.formats.portable import dockerfile, own_files, unportable
from huerto.tasks.formats.swe import WORKDIR
from huerto.tasks.grading import project_of
from huerto.tasks.states import reference_of, start_of
from huerto.tasks.stock import digest
from huerto.types import Task

_CLONE = f"""\
ARG REPO
ARG BRANCH=clean
COPY $REPO /source
RUN git clone --no-local --single-branch -b "$BRANCH" /source {WORKDIR} && rm -rf /source"""
_EVAL = """\
#!/bin/bash
set -uxo pipefail
cd {workdir}
{restore}
git apply --allow-empty <<'{end}'
{test_patch}{end}
: '>>>>> Start Test Output'
python -m pytest -rA -p no:cacheprovider {files}
: '>>>>> End Test Output'
"""


def swe_rows(
    tasks: Sequence[Task], projects: Projects, repos: Path, is_bench: bool, image: str
) -> tuple[list[dict[str, Any]], Converted]:
    """Each task is a branch of one commit, with no parent in which the answer could be read."""
    rows, done, trees = [], Converted(), dict[Base, tuple[Path, str, str]]()
    for task in tasks:
        spec = task.spec
        if reason := unportable(task) or (
            "is checked by more than pytest" if spec.goal or spec.setup.test_command else ""
        ):
            done.skipped[task.id] = reason
            continue
        if not is_bench and (spec.solution is not None or spec.test_patch):
            done.skipped[task.id] = "is not a bug that a patch introduces"
            continue
        project = project_of(projects, task)
        if project.base not in trees:
            trees[project.base] = _repository(repos, project.base)
        (folder, clean, tree), start = trees[project.base], start_of(project, task)
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", task.id) + "_" + digest(task.id)[:6]
        row = {
            "problem_statement": task.statement,
            "split": task.split,
            "cluster": task.cluster,
            "kind": task.kind,
            "huerto_setup": SETUP.dump_python(replace(spec.setup, commit=""), exclude_defaults=True),
        }
        if is_bench:
            commit = _commit(folder, name, start.overlay, tree)
            rows.append(_bench_row(task, start, reference_of(project, task) or start, folder, commit) | row)
        else:
            repo = f"{folder.name}.{clean[:8]}"
            _commit(folder, f"{repo}.{name}", start.overlay, tree)
            tests = {"FAIL_TO_PASS": spec.fail_to_pass, "PASS_TO_PASS": spec.pass_to_pass}
            image_name = f"swebench/swesmith.x86_64.{repo.replace('__', '_1776_')}".lower()
            names = {"instance_id": f"{repo}.{name}", "repo": f"swesmith/{repo}", "image_name": image_name}
            rows.append(names | {"patch": spec.patch} | tests | row)
        done.tasks.append(task)
    (repos / "Dockerfile").write_text(dockerfile(image, _CLONE, WORKDIR, python=True))
    return rows, done


def _bench_row(
    task: Task, start: Workspace, reference: Workspace, folder: Path, commit: str
) -> dict[str, Any]:
    spec = task.spec
    files = files_of((*spec.fail_to_pass, *spec.pass_to_pass))
    own = [path for path in files if start.exists(path) and path not in reference.differing(start)]
    script = _EVAL.format(
        workdir=WORKDIR,
        restore=f"git checkout {commit} -- {shlex.join(own)}" if own else ":",
        end=f"END_{digest(spec.test_patch)[:16]}",
        test_patch=spec.test_patch,
        files=shlex.join(files),
    )
    return {
        "instance_id": task.id,
        "repo": folder.name.replace("__", "/", 1),
        "base_commit": commit,
        "environment_setup_commit": commit,
        "patch": reference.diff(start),
        "test_patch": spec.test_patch,
        "FAIL_TO_PASS": json.dumps(spec.fail_to_pass),
        "PASS_TO_PASS": json.dumps(spec.pass_to_pass),
        **{"hints_text": "", "created_at": "", "version": "0"},
        "image": f"huerto/sweb.eval.x86_64.{commit[:12]}:latest",
        **{"log_parser": "parse_log_pytest", "eval_type": "pass_and_fail", "eval_script": script},
    }


def _repository(repos: Path, base: Base) -> tuple[Path, str, str]:
    """A new bare repository, with the commit and the tree of its branch `clean`."""
    name = "huerto__" + re.sub(r"[^A-Za-z0-9_-]+", "-", base.origin.name)
    folder = repos / (f"{name}-{base.digest[:6]}" if (repos / name).exists() else name)
    git(repos, "init", "--quiet", "--bare", "--template=", "--initial-branch=clean", folder.name)
    commit = _commit(folder, "clean", own_files(Workspace(base)))
    return folder, commit, git(folder, "rev-parse", "clean^{tree}").decode().strip()


def _commit(folder: Path, branch: str, files: Mapping[str, Entry | None], tree: str = "") -> str:
    header = f"commit refs/heads/{branch}\ncommitter huerto <> 0 +0000\ndata 5\nStart\n"
    stream: Iterable[bytes] = (
        b"M %o inline %b\ndata %d\n%b\n" % (entry.mode, _quoted(path), len(entry.data), entry.data)
        if entry
        else b"D %b\n" % _quoted(path)
        for path, entry in sorted(files.items(), key=lambda file: file[1] is not None)
    )
    root = f'M 040000 {tree} ""\n' if tree else ""
    git(folder, "fast-import", "--quiet", "--force", input=b"".join([(header + root).encode(), *stream]))
    return git(folder, "rev-parse", f"refs/heads/{branch}").decode().strip()


def _quoted(path: str) -> bytes:
    return b'"%b"' % b"".join(b"\\%03o" % byte for byte in path.encode())
