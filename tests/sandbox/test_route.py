import socket
import threading
from contextlib import ExitStack

import pytest

from huerto.sandbox import Limits
from huerto.sandbox.warden.route import HOST, PORT

TRIES = f"""
import socket, sys

def tried(act):
    try:
        act()
        return "open"
    except OSError:
        return "closed"

other = ("127.0.0.1", int(sys.argv[1]))
route = socket.create_connection(("{HOST}", {PORT}), 5)
route.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(route.recv(5).decode())
print(tried(lambda: socket.create_connection(other, 5)))
print(tried(lambda: route.connect(other)))
print(tried(lambda: socket.socket().sendto(b".", socket.MSG_FASTOPEN, other)))
print(tried(lambda: socket.socket(socket.AF_UNIX).connect(sys.argv[2])))
"""


@pytest.mark.parametrize("loopback", [False, True])
def test_the_route_leads_to_the_gateway_and_nowhere_else(sandbox, python, tmp_path, loopback):
    if loopback and sandbox.name != "bubblewrap":
        pytest.skip("only bubblewrap has a private network")
    with ExitStack() as stack:
        path = str(tmp_path / "s")
        gateway = stack.enter_context(socket.create_server(path, family=socket.AF_UNIX))
        other = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        threading.Thread(
            target=lambda: stack.enter_context(gateway.accept()[0]).send(b"hello"), daemon=True
        ).start()
        argv = [python.path, "-S", "-c", TRIES, other.getsockname()[1], path]
        done = sandbox.run(
            argv, tmp_path, readable=python.readable, limits=Limits(gateway=path, loopback=loopback)
        )
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert done.output.split() == ["hello", *["closed"] * 4]
