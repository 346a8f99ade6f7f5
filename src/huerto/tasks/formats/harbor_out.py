"""Writes Harbor task folders."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import tomlkit

from huerto.sandbox.entry import LINK, Entry
from huerto.suite import Project, Projects
from huerto.suite.command import REPORT
from huerto.suite.layout import looks_like_any_test_file, named_in, pytest_options
from huerto.tasks.files import write_tasks
from huerto.tasks.formats import Converted
from huerto.tasks.formats.harbor import OWN_ROW
from huerto.tasks.formats.portable import dockerfile, own_files, unportable
from huerto.tasks.grading import project_of
from huerto.tasks.states import reference_of, start_of, with_hidden_tests
from huerto.tasks.stock import digest
from huerto.types import Command, Task

_WORKDIR = "/app"
_SOLVE = "#!/bin/sh\ncd {workdir}\nrm -f -- {deleted}\ncp -RP /solution/files/. .\n"
_TEST = """\
#!/bin/sh
mkdir -p /logs/verifier
cd {workdir}
find . -name conftest.py -delete -o -name sitecustomize.py -delete -o -name pytest.ini -delete
cp -RP /tests/files/. .
{exports}
if sh -c {check}; then reward=1; else reward=0; fi
echo $reward > /logs/verifier/reward.txt
"""
# pytest's status is 0 for a skipped test, and an early exit can give any. So the passes are counted.
_PYTEST = """\
import json, sys, pytest

class Passes:
    def pytest_runtest_logreport(self, report):
        if report.passed and report.when == "call":
            passes.add(report.nodeid)

passes = set()
options, tests = json.load(open("/tests/tests.json"))
status = pytest.main([*options, "--rootdir=.", *tests], plugins=[Passes()])
if status == 0 and passes >= set(tests):
    open(sys.argv[1], "w").close()
"""


def write_harbor(tasks: Sequence[Task], projects: Projects, out: Path, image: str) -> Converted:
    done = Converted()
    for task in tasks:
        if reason := unportable(task):
            done.skipped[task.id] = reason
            continue
        name = re.sub(r"[^A-Za-z0-9_-]+", "-", task.id).strip("-_")[:100] + "-" + digest(task.id)[:6]
        _write(project_of(projects, task), task, out / name.lstrip("-"), image)
        done.tasks.append(task)
    return done


def _write(project: Project, task: Task, folder: Path, image: str) -> None:
    spec, site, start = task.spec, project.site, start_of(project, task)
    reference, tested = reference_of(project, task) or start, with_hidden_tests(project, task, start)
    changed = reference.differing(start)
    is_pytest = not (spec.goal or spec.setup.test_command)
    if isinstance(spec.goal, Command):
        check = spec.goal.command
    elif is_pytest:
        check = 'mark=$(mktemp -u); python /tests/run.py "$mark"; test -f "$mark"'
    else:
        check = spec.setup.test_command.replace(REPORT, "/logs/verifier/junit.xml")
    exports = [*map(shlex.quote, spec.setup.env), "PYTHONPATH=" + shlex.quote(":".join(site.import_path))]
    deleted = [path for path in changed if not reference.exists(path)]
    config = {
        "schema_version": "1.4",
        "task": {"name": f"huerto/{folder.name}"},
        "metadata": {"split": task.split, "cluster": task.cluster, "kind": task.kind},
        "environment": {"workdir": _WORKDIR},
    }
    texts = {
        "instruction.md": task.statement + "\n",
        "task.toml": tomlkit.dumps(config),
        "environment/Dockerfile": dockerfile(image, f"COPY repo {_WORKDIR}", _WORKDIR, python=is_pytest),
        "tests/test.sh": _TEST.format(
            workdir=_WORKDIR, exports=f"export {' '.join(exports)}", check=shlex.quote(check)
        ),
        "solution/solve.sh": _SOLVE.format(workdir=_WORKDIR, deleted=shlex.join(deleted)),
    }
    if is_pytest:
        options = pytest_options(project.base, site.test_paths)
        ids = json.dumps([options, [*spec.fail_to_pass, *spec.pass_to_pass]])
        texts |= {"tests/run.py": _PYTEST, "tests/tests.json": ids}
    _put(
        folder,
        {path: Entry(text.encode(), 0o755 if ".sh" in path else 0o644) for path, text in texts.items()},
    )
    _put(folder / "environment/repo", own_files(start))
    _put(folder / "solution/files", {path: reference.entry(path) for path in changed})
    named = named_in(check)
    own = {p: e for p, e in own_files(tested).items() if looks_like_any_test_file(p) or p in named}
    _put(folder / "tests/files", {path: entry for path, entry in own.items() if path not in changed})
    moved = replace(spec.setup, commit="")
    spec = replace(spec, repo="../environment/repo", patch="", solution=reference.diff(start), setup=moved)
    write_tasks(folder / OWN_ROW, [replace(task, spec=spec)])


def _put(folder: Path, files: Mapping[str, Entry | None]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path, entry in files.items():
        if entry:
            (file := folder / path).parent.mkdir(parents=True, exist_ok=True)
            if entry.mode == LINK:
                file.symlink_to(entry.data.decode())
            else:
                file.write_bytes(entry.data)
                file.chmod(entry.mode & 0o777)
