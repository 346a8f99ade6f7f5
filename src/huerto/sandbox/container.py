"""The back end for tasks that need an image: each command gets a new Docker or Podman container."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tarfile
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from huerto.errors import HuertoError, InputError
from huerto.sandbox.output import Output
from huerto.sandbox.sandbox import DEFAULT_LIMITS, Completed, Limits, checked_words
from huerto.sandbox.scratch import remove_tree, scratch

_ENGINES = ("podman", "docker")
_TMP = "/huerto"
_KILLED = 137
_START_S = 30
# The first process only waits for its input to close, as it does when huerto dies. All end with it.
_INIT = f"""
trap 'exit 0' USR1
: > {_TMP}/started
("$@" < /dev/null 2>&1; echo $? > {_TMP}/status; kill -USR1 $$) &
read _
"""
# An engine's own defaults for open files and processes can be above what its host allows.
_RUN = (
    *("run", "--rm", "--network=none", "--security-opt=no-new-privileges", "--entrypoint=sh"),
    *("--ulimit=nofile=4096", "--ulimit=nproc=16384"),
)
_SELF_TEST = "ls /sys/class/net; grep -E '^(CapEff|NoNewPrivs)' /proc/self/status"


@cache
def engine() -> str | None:
    """The first that is installed and answers."""
    found = filter(None, map(shutil.which, _ENGINES))
    return next((e for e in found if not subprocess.run([e, "info"], capture_output=True).returncode), None)


@dataclass(frozen=True)
class Container:
    """Get one from `Container.open`, which tests it first. The workspace is mounted over `workdir`."""

    engine: str
    image: str  # its id, so that a moved tag cannot meet a cached baseline
    workdir: str

    @classmethod
    def open(cls, image: str, workdir: str = "") -> Container:
        """`image` is a name, or the path of a folder with a Dockerfile."""
        if (found := engine()) is None:
            raise InputError(
                f"This task needs the container image {image}, and neither Podman nor Docker answers here. "
                "Install and start one, or import the tasks with --repos and run them under --python."
            )
        if image.startswith("/"):
            image = _ask(found, "build", "--quiet", image).split()[-1]
        elif subprocess.run([found, "image", "inspect", "--", image], capture_output=True).returncode:
            _ask(found, "pull", "--quiet", "--", _source(found, image))
        facts = _ask(found, "image", "inspect", "--format={{.Id}} {{.Config.WorkingDir}}", "--", image)
        id, _, own = facts.strip().partition(" ")
        container = cls(found, id, workdir or own.rstrip("/") or "/app")
        container._self_test()
        return container

    @property
    def name(self) -> str:
        return f"{Path(self.engine).name} {self.image}"

    def unpack(self) -> Path:
        """A private copy of what the image has in its working folder."""
        folder = scratch().new_folder("image-")
        script = 'mkdir -p "$0" && cd "$0" && tar -cf - .'
        command = [self.engine, *_RUN, self.image]
        with subprocess.Popen([*command, "-c", script, self.workdir], stdout=subprocess.PIPE) as copying:
            try:
                with tarfile.open(fileobj=copying.stdout, mode="r|") as archive:
                    archive.extractall(folder, filter="tar")
            except tarfile.TarError as error:
                raise HuertoError(f"Cannot copy {self.workdir} out of {self.image}: {error}") from None
        return folder

    def run(
        self,
        argv: Sequence[str | Path],
        folder: Path,
        *,
        readable: Sequence[Path] = (),
        hidden: Sequence[Path] = (),
        env: Mapping[str, str] | None = None,
        limits: Limits = DEFAULT_LIMITS,
        mounts: Mapping[str, Path] | None = None,
    ) -> Completed:
        """As `Sandbox.run`. It sees only `mounts` of this machine, whatever is `readable`."""
        words, tmp = checked_words(argv), scratch().new_folder("tmp-")
        volumes = {self.workdir: folder, _TMP: tmp, **(mounts or {})}
        command = [
            *(self.engine, *_RUN, "--interactive", "--cap-drop=ALL", f"--memory={limits.memory_mb}m"),
            *(f"--pids-limit={limits.max_processes}", f"--ulimit=fsize={limits.max_file_mb << 20}"),
            # Podman's root is the user already. Docker's would leave files that the user cannot remove.
            "--user=0" if "podman" in self.engine else f"--user={os.getuid()}:{os.getgid()}",
            *(f"--volume={outside}:{inside}" for inside, outside in volumes.items()),
            *(f"--env={name}={value}" for name, value in (env or {}).items()),
            *(f"--workdir={self.workdir}", self.image, "-c", _INIT, "sh", *words),
        ]
        output = Output(folder, tmp, limits.max_output_bytes)
        try:
            timed_out = _converse(command, output, tmp / "started", limits.timeout_s)
            scratch().check_running()
            text, truncated = output.result()
            if not (tmp / "started").exists():
                raise HuertoError(f"The container did not start: {text.strip()}")
            status = left_file(tmp / "status").strip()
            return Completed(int(status) if status.isdigit() else _KILLED, text, timed_out, truncated)
        finally:
            os.utime(folder)  # it may have made hard links; see `Watch`
            remove_tree(tmp)

    def _self_test(self) -> None:
        folder = scratch().new_folder("self-test-")
        found = self.run(["sh", "-c", _SELF_TEST], folder).output.split()
        remove_tree(folder)
        if found != ["lo", "CapEff:", "0" * 16, "NoNewPrivs:", "1"]:
            raise HuertoError(f"A container of {self.name} is not confined, and is not used: {found}")


def left_file(path: Path, max_bytes: int = 64 << 20) -> bytes:
    """What a command that has ended left at this path. Nothing, unless that is a regular file."""
    if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
        return b""
    with path.open("rb") as file:
        return file.read(max_bytes)


def _converse(command: Sequence[str], output: Output, started: Path, timeout_s: float) -> bool:
    """Returns whether the time ran out."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, start_new_session=True
    ) as client:
        stream = client.stdout
        assert client.stdin and stream

        def collect() -> None:
            while chunk := os.read(stream.fileno(), 1 << 16):
                output.add(chunk)

        (reader := threading.Thread(target=collect, daemon=True)).start()
        scratch().hold(client.stdin.close)
        for _ in range(10 * _START_S):  # the engine's own start is not the command's time
            if not started.exists():
                reader.join(0.1)
        reader.join(timeout_s)
        timed_out = reader.is_alive()
        scratch().at_exit.discard(client.stdin.close)
        client.stdin.close()
        reader.join()
    return timed_out


def _source(engine: str, image: str) -> str:
    """Podman assumes no registry for OWNER/NAME, but with this transport it reads a name as Docker does."""
    if "podman" not in Path(engine).name or "/" not in image or "://" in image:
        return image
    return "docker://" + re.sub(r":[^/:@]+@", "@", image)  # the transport takes no tag beside a digest


def _ask(engine: str, *arguments: str) -> str:
    done = subprocess.run([engine, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise InputError(f"`{Path(engine).name} {' '.join(arguments)}` failed: {done.stderr.strip()[-500:]}")
    return done.stdout
