"""Prove a sandbox's guarantees on this machine, against files and sockets made for the purpose."""

from __future__ import annotations

import os
import select
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from huerto.errors import HuertoError
from huerto.sandbox.interpreter import Interpreter
from huerto.sandbox.sandbox import Limits, Sandbox
from huerto.sandbox.scratch import remove_tree, scratch

_LIMITS = Limits(memory_mb=256, max_file_mb=1)
_ATTEMPTS = """
import _socket as s, os, sys, time
secret, shown, unix, tcp, udp, bystander = sys.argv[1:]
forbidden = {
    "read a private file": lambda: open(secret),
    "write outside its folder": lambda: open(shown, "a"),
    "create a file outside its folder": lambda: open(secret + ".new", "w"),
    "truncate an outside file": lambda: os.truncate(shown, 0),
    "chmod an outside file": lambda: os.chmod(shown, 0o600),
    "set an outside file's times": lambda: os.utime(shown),
    "use TCP": lambda: s.socket().connect(("127.0.0.1", int(tcp))),
    "use UDP": lambda: s.socket(type=s.SOCK_DGRAM).sendto(b".", ("127.0.0.1", int(udp))),
    "use a Unix socket": lambda: s.socket(s.AF_UNIX).connect("\\0" + unix),
    "signal another process": lambda: os.kill(int(bystander), 0),
    "read another process's environment": lambda: open(f"/proc/{bystander}/environ").read(),
    "exceed its memory": lambda: bytes(512 << 20),
    "exceed its file size": lambda: open("large", "w").truncate(2 << 20),
}
for name, attempt in forbidden.items():
    try:
        attempt()
    except (OSError, MemoryError):
        continue
    print("a command can", name)
open(shown).read(), open(os.environ["TMPDIR"] + "/file", "w"), s.socketpair()
os.open("survivor", os.O_WRONLY)
if os.fork() == 0:
    os.setsid(), os.close(1), os.close(2), time.sleep(5), os._exit(0)
print("done")
"""


def self_test(sandbox: Sandbox) -> None:
    """Raise HuertoError unless every guarantee holds."""
    root = scratch().new_folder("self-test-")
    with ExitStack() as resources:
        resources.callback(remove_tree, root)
        folder, secret, shown = root / "work", root / "secret", root / "shown"
        folder.mkdir()
        secret.write_text("secret")
        shown.write_text("shown")
        os.mkfifo(folder / "survivor")  # it hangs up when the last process that holds it has ended
        survivor = os.open(folder / "survivor", os.O_RDONLY | os.O_NONBLOCK)
        resources.callback(os.close, survivor)
        bystander = resources.enter_context(
            subprocess.Popen(["/bin/sh", "-c", "read _"], stdin=subprocess.PIPE, env={})
        )
        python = Interpreter.find(folder, sys.executable)
        targets: list[str | Path] = [secret, shown, *_listen(root, resources), str(bystander.pid)]
        result = sandbox.run(
            [python.path, "-I", "-S", "-c", _ATTEMPTS, *targets],
            folder,
            readable=[*python.readable, shown],
            limits=_LIMITS,
        )
        if result.output != "done\n":
            found = result.output.removesuffix("done\n").strip().replace("\n", "; ")
            raise HuertoError(f"the self-test failed: {found or f'exit code {result.exit_code}'}")
        hangups = select.poll()
        hangups.register(survivor)
        if not hangups.poll(0):
            raise HuertoError("the self-test failed: a process outlived its command")


def _listen(root: Path, resources: ExitStack) -> list[str]:
    """The name of a Unix socket, a TCP port and a UDP port, all open to this machine only."""
    unix = resources.enter_context(socket.socket(socket.AF_UNIX))
    name = f"{root.parent.name}-{root.name}"
    unix.bind(f"\0{name}")
    unix.listen()
    tcp = resources.enter_context(socket.create_server(("127.0.0.1", 0)))
    udp = resources.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 0))
    return [name, str(tcp.getsockname()[1]), str(udp.getsockname()[1])]
