"""Every guarantee, on every back end, against files, sockets and processes that the test sets up."""

import fcntl
import os
import select
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import huerto
from huerto.errors import HuertoError, InputError
from huerto.sandbox import Base, Limits, Sandbox, open_sandbox, probe
from huerto.sandbox.output import Output
from huerto.sandbox.process import Confinement
from huerto.sandbox.selftest import self_test

TRY_EACH = """
import os, resource, socket, sys
for attempt in sys.argv[1:]:
    try:
        eval(attempt)
        print(attempt)
    except OSError:
        pass
"""
# Leaves a process in a session of its own, which holds a lock for as long as it lives.
DAEMON = """
import fcntl, os, sys, time
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        time.sleep(60)
    os._exit(0)
os.wait()
print(os.environ["TMPDIR"], flush=True)
time.sleep(float(sys.argv[1]))
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def run(sandbox, python, folder):
    def run(code, *arguments, readable=(), **options):
        argv = [python.path, "-S", "-c", code, *arguments]
        return sandbox.run(argv, folder, readable=[*python.readable, *readable], **options)

    return run


@pytest.fixture
def allowed(run):
    def allowed(*attempts, **options):
        result = run(TRY_EACH, *attempts, **options)
        assert result.exit_code == 0, result.output
        return result.output.splitlines()

    return allowed


def is_free(lock):
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def test_a_command_reports_its_code_and_output_without_its_folders(sandbox, folder):
    result = sandbox.run(["sh", "-c", 'pwd; echo "$PWD/a.py" >&2; echo $HOME; cat; exit 3'], folder)
    assert (result.exit_code, result.output) == (3, ".\na.py\n$TMPDIR\n")
    assert not result.timed_out and not result.truncated
    assert sandbox.run(["no-such-program"], folder).exit_code == 127
    assert sandbox.run(["sh", "-c", "kill -TERM $$"], folder).exit_code == 128 + signal.SIGTERM


def test_ordinary_work_inside_the_folder_succeeds(run, folder):
    code = """
import asyncio, os, shutil, subprocess, tempfile, threading
open("a", "w").write("text")
os.chmod("a", 0o750); os.utime("a", (1000, 2000))
os.mkdir("d"); shutil.copy2("a", "d/b"); os.rename("d/b", "c")
shutil.copytree(".", tempfile.mkdtemp() + "/copy")
thread = threading.Thread(target=asyncio.run, args=[asyncio.sleep(0)]); thread.start(); thread.join()
for end in (os.kill, os.killpg):
    child = subprocess.Popen(["sleep", "60"], start_new_session=True)
    end(child.pid, 9); print(child.wait())
"""
    assert run(code).output == "-9\n-9\n"
    status = (folder / "c").stat()
    assert (status.st_mode & 0o777, status.st_mtime, (folder / "c").read_text()) == (0o750, 2000, "text")


def test_no_socket_reaches_a_listener(allowed, tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as stream,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
    ):
        udp.bind(("127.0.0.1", 0))
        stream.bind(str(tmp_path / "s"))
        stream.listen()
        datagram.bind(str(tmp_path / "d"))
        assert allowed(
            f"socket.socket().connect({tcp.getsockname()})",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'.', {udp.getsockname()})",
            f"socket.socket(socket.AF_UNIX).connect('{tmp_path}/s')",
            f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'.', '{tmp_path}/d')",
            "socket.socketpair()",
            readable=[tmp_path],
        ) == ["socket.socketpair()"]
        assert select.select([tcp, udp, stream, datagram], [], [], 0)[0] == []


def test_an_outside_file_cannot_be_changed_in_any_way(allowed, tmp_path, folder):
    outside = tmp_path / "outside"
    outside.write_text("kept")
    (folder / "link").symlink_to(outside)
    before = outside.stat()
    changes = [
        "open({}, 'a')",
        "os.truncate({}, 0)",
        "os.open({}, os.O_RDONLY | os.O_TRUNC)",
        "os.chmod({}, 0o777)",
        "os.chmod(os.open({}, os.O_RDONLY), 0o777)",
        "os.chown({}, os.getuid(), os.getgid())",
        "os.utime({}, (1, 1))",
        "os.setxattr({}, 'user.a', b'b')",
    ]
    attempts = [
        change.format(repr(path)) for change in changes for path in (str(outside), "link", "../outside")
    ]
    attempts += [f"os.{call}('{outside}', 'taken')" for call in ("link", "rename")]
    attempts += [f"os.unlink('{outside}')", "open('../new', 'w')", "os.mkdir('../new')"]
    assert allowed(*attempts, "open('link').read()", readable=[outside]) == ["open('link').read()"]
    assert (outside.stat().st_ctime_ns, outside.read_text()) == (before.st_ctime_ns, "kept")


def test_only_what_is_named_can_be_read(allowed, tmp_path):
    names = ["private", "shown/open", "shown/copy/a", "shown/b.py", "shown/repo/a", "shown/repo/.venv/a"]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("text")
    Base.snapshot(tmp_path / "shown/repo")
    own = Path(huerto.__file__)
    attempts = [f"open('{path}').read()" for path in (*(tmp_path / name for name in names), own)]
    assert allowed(
        *attempts,
        readable=[tmp_path / "shown", tmp_path / "shown/repo/.venv", own.parents[1]],
        hidden=[tmp_path / "shown/copy", tmp_path / "shown/b.py"],
    ) == [attempts[1], attempts[5]]


def test_the_environment_is_not_inherited(sandbox, folder, monkeypatch):
    monkeypatch.setenv("API_KEY", "secret")
    lines = sandbox.run(["env"], folder, env={"GIVEN": "1"}).output.splitlines()
    assert {"GIVEN=1", "PYTHONHASHSEED=0", "PYTHONDONTWRITEBYTECODE=1", "LC_ALL=C.UTF-8"} <= set(lines)
    assert not any("secret" in line for line in lines)


def test_an_outside_process_is_out_of_reach(allowed):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other:
        attempts = [
            f"os.kill({other.pid}, 15)",
            f"os.killpg({other.pid}, 15)",
            f"open('/proc/{other.pid}/environ').read()",
            f"open('/proc/{other.pid}/mem')",
            f"resource.prlimit({other.pid}, resource.RLIMIT_NOFILE, (1, 1))",
            f"os.setpriority(os.PRIO_PROCESS, {other.pid}, 19)",
        ]
        assert allowed(*attempts) == []
    assert other.returncode == 0


def test_memory_and_file_size_are_limited(run, folder):
    assert "MemoryError" in run("bytearray(200 << 20)", limits=Limits(memory_mb=100)).output
    assert "too large" in run("open('f', 'wb').write(bytes(3 << 20))", limits=Limits(max_file_mb=1)).output
    assert (folder / "f").stat().st_size == 1 << 20


def test_limits_count_the_whole_tree(run):
    code = "import os, time; os.fork(); os.fork(); held = b'x' * (30 << 20); time.sleep(60)"
    for limits, excess in (
        (Limits(memory_mb=100), "100 MB of memory"),
        (Limits(max_processes=3), "3 processes"),
    ):
        result = run(code, limits=limits)
        assert (result.exit_code, result.timed_out) == (137, False)
        assert excess in result.output


def test_long_output_keeps_its_start_and_end(sandbox, folder):
    result = sandbox.run(["seq", "200000"], folder, limits=Limits(max_output_bytes=200))
    assert result.truncated and len(result.output) <= 200
    assert result.output.startswith("1\n2\n") and result.output.endswith("\n200000\n")


@pytest.mark.parametrize("size", range(1, 14))
def test_output_does_not_depend_on_how_it_arrives(size):
    stream, output = (
        b"at /s/work/a.py in /s/work, /s/tmp/x /s/work",
        Output(Path("/s/work"), Path("/s/tmp"), 99),
    )
    for start in range(0, len(stream), size):
        output.add(stream[start : start + size])
    assert output.result() == ("at a.py in ., $TMPDIR/x .", False)


@pytest.mark.parametrize("sleep_s", [0, 60])
def test_nothing_outlives_an_exit_or_a_time_out(run, folder, sleep_s):
    result = run(DAEMON, str(sleep_s), limits=Limits(timeout_s=0.7 if sleep_s else 30))
    assert (result.output, result.timed_out) == ("$TMPDIR\n", bool(sleep_s))
    with (folder / "lock").open() as lock:
        assert is_free(lock)


def test_nothing_outlives_a_kill(sandbox, python, folder):
    process = sandbox.spawn([python.path, "-c", DAEMON, "60"], folder, readable=python.readable)
    tmp = Path(process.stdout.readline().decode().strip())
    with (folder / "lock").open() as lock:
        assert tmp.is_dir() and not is_free(lock)
        process.kill()
        assert not tmp.exists() and is_free(lock)
    process.kill()


def test_nothing_outlives_huerto_itself(sandbox, tmp_path):
    program = f"""
import sys
import time
from pathlib import Path
from huerto.sandbox import *
folder, python = Folder(), Interpreter.find(Path.cwd(), sys.executable)
argv = [python.path, "-c", {DAEMON!r}, "60"]
open_sandbox({sandbox.name!r}).spawn(argv, folder.path, readable=python.readable).stdout.readline()
print(folder.path, flush=True)
input()
"""
    with subprocess.Popen(
        [sys.executable, "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        start_new_session=True,
    ) as owner:
        lock = (Path(owner.stdout.readline().decode().strip()) / "lock").open()
        assert not is_free(lock)
        os.killpg(owner.pid, signal.SIGKILL)
    for _ in range(1000):
        if any(tmp_path.iterdir()):
            time.sleep(0.02)
    with lock:
        assert list(tmp_path.iterdir()) == [] and is_free(lock)


def test_a_process_outlives_the_thread_that_spawned_it(sandbox, folder):
    with ThreadPoolExecutor(1) as pool:
        process = pool.submit(sandbox.spawn, ["sh", "-c", "cat; echo $PWD/bye >&2"], folder).result()
    with process:
        process.stdin.write(b"ping\n")
        process.stdin.flush()
        assert process.stdout.readline() == b"ping\n"
        process.stdin.close()
        assert (process.wait(), process.stderr_tail()) == (0, "bye\n")


@dataclass(frozen=True)
class Careless:
    """A back end that confines nothing."""

    wrapper: tuple[str, ...] = ()
    name: str = "careless"

    def confine(self, view, resources):
        return Confinement(wrapper=self.wrapper)


def test_the_self_test_catches_a_back_end_that_confines_nothing():
    with pytest.raises(HuertoError) as caught:
        self_test(Sandbox(Careless()))
    for leak in ("read a private", "write outside", "chmod", "TCP", "UDP", "Unix", "signal", "environment"):
        assert leak in str(caught.value)


def test_a_sandbox_that_cannot_start_is_not_the_commands_failure(folder):
    with pytest.raises(HuertoError, match="did not start: no room"):
        Sandbox(Careless(("/bin/sh", "-c", "echo no room; exit 1"))).run(["true"], folder)


def test_auto_is_the_first_back_end_that_passes():
    assert open_sandbox() is open_sandbox(next(result.name for result in probe() if result.ok))


def test_bad_input_names_the_value(folder):
    with pytest.raises(InputError, match="docker"):
        open_sandbox("docker")
    with pytest.raises(InputError, match="timeout_s"):
        Limits(timeout_s=0)
    with pytest.raises(InputError, match="missing"):
        open_sandbox().run(["true"], folder / "missing")
    with pytest.raises(InputError, match="NUL"):
        open_sandbox().run(["echo", "a\0b"], folder)
