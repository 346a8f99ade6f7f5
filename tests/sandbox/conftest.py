"""Each back end that this machine has, and small repositories."""

import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

import pytest

from huerto.errors import HuertoError
from huerto.sandbox import Base, Interpreter, Sandbox, Workspace, open_sandbox
from huerto.sandbox.bubblewrap import Bubblewrap
from huerto.sandbox.landlock import Landlock


def _require(backend: Bubblewrap | Landlock) -> None:
    """Skip only for what the machine lacks. A failed self-test must fail the tests."""
    try:
        backend.describe()
    except HuertoError as error:
        pytest.skip(str(error))
    if backend.name == "bubblewrap":
        trial = "bwrap --unshare-all --ro-bind / / --proc /proc --dev /dev true"
        if subprocess.run(trial.split(), capture_output=True).returncode:
            pytest.skip("this machine does not allow bubblewrap's namespaces")


@pytest.fixture(scope="session", params=["bubblewrap", "landlock", "landlock-old-kernel"])
def sandbox(request: pytest.FixtureRequest) -> Sandbox:
    _require(Bubblewrap() if request.param == "bubblewrap" else Landlock())
    return Sandbox(Landlock(max_abi=2)) if "old" in request.param else open_sandbox(request.param)


@pytest.fixture(scope="session")
def python(tmp_path_factory: pytest.TempPathFactory) -> Interpreter:
    return Interpreter.find(tmp_path_factory.mktemp("empty"), sys.executable)


@pytest.fixture
def make_workspace(tmp_path_factory: pytest.TempPathFactory) -> Callable[[Mapping[str, bytes]], Workspace]:
    def make(files: Mapping[str, bytes]) -> Workspace:
        root: Path = tmp_path_factory.mktemp("repo")
        for name, data in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(data)
        return Workspace(Base.snapshot(root))

    return make
