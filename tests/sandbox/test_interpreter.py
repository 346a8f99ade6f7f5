"""An interpreter runs in the sandbox without opening the repository that it lives in."""

import sys
import venv
from pathlib import Path

import pytest

from huerto.errors import InputError
from huerto.sandbox import Base, Interpreter, Workspace, run_in


def test_a_repositorys_own_environment_runs_and_gives_no_answer_away(sandbox, tmp_path):
    repo, library = tmp_path / "repo", tmp_path / "library"
    venv.create(repo / ".venv", symlinks=True)
    library.mkdir()
    site = next(repo.glob(".venv/lib/*/site-packages"))
    (site / "editable.pth").write_text(f"{repo}\n{library}\n")
    for path in (repo / "core.py", site / "core.py", site / "installed.py", library / "linked.py"):
        path.write_text("answer = 42\n")
    python = Interpreter.find(repo, None)
    assert (python.path, python.hidden) == (repo / ".venv/bin/python", (repo, site / "core.py"))
    workspace = Workspace(Base.snapshot(repo)).write("core.py", b"answer = 0\n")
    script = (
        "python -c 'import core, installed, linked; print(core.answer, installed.answer, linked.answer)';"
        f"cat {repo}/core.py {site}/core.py 2>/dev/null"
    )
    result, _ = run_in(
        sandbox, workspace, ["sh", "-c", script], readable=python.readable, hidden=python.hidden
    )
    assert result.output == "0 42 42\n"


def test_the_default_is_the_running_interpreter(tmp_path):
    python = Interpreter.find(tmp_path, None)
    assert (python.path, python.version) == (Path(sys.executable), sys.version.split()[0])


@pytest.mark.parametrize("python", ["/no/such/python", "true"])
def test_what_is_not_an_interpreter_is_refused(tmp_path, python):
    with pytest.raises(InputError, match=python):
        Interpreter.find(tmp_path, python)
