"""`huerto agent` in a real terminal."""

import os
import re
import select
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from parts import completion, endpoint, in_turn
from repos import write

PATIENCE_S = 60
EDITS = [("edit", {"path": name, "old": "old", "new": "new"}) for name in ("a.txt", "b.txt")]
FINISH = ("finish", {"summary": "All done."})


@pytest.fixture
def repo(tmp_path):
    return write(tmp_path / "repo", {"a.txt": "old\n", "b.txt": "old\n"})


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background job ignores SIGINT, and its children would too."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@contextmanager
def terminal(*arguments):
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "huerto", "agent", *map(str, arguments)]
    with subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    ) as child:
        os.close(theirs)

        def after(prompt, reply=None):
            """Returns all that was shown up to the prompt."""
            shown = ""
            while prompt not in shown:
                assert select.select([ours], [], [], PATIENCE_S)[0], shown
                try:
                    shown += os.read(ours, 1).decode(errors="replace")
                except OSError:
                    pytest.fail(f"It ended with {child.wait()} before {prompt!r}: {shown}")
            if reply is not None:
                os.write(ours, f"{reply}\n".encode())
            return shown

        try:
            yield child, after
        finally:
            child.kill()
            os.close(ours)


def test_a_question_a_choice_by_file_and_a_follow_up(repo):
    turns = in_turn(
        completion(("ask", {"question": "Which files?"})),
        completion(*EDITS, FINISH),
        completion(("read", {"path": "c.txt"}), FINISH),
    )
    with (
        endpoint(turns) as (policy, requests),
        terminal("--repo", repo, "--policy", policy) as (child, after),
    ):
        after("Request: ", "Renew them.")
        assert "Which files?" in after("Your answer: ", "Both.")
        assert "+new" in after("Write these changes?", "f")
        after("Write a.txt?", "y")
        after("Write b.txt?", "n")
        assert "1 of 2 files written" in after("Follow-up")
        assert [(repo / name).read_text() for name in ("a.txt", "b.txt")] == ["new\n", "old\n"]
        write(repo, {"c.txt": "mine, written meanwhile\n"})
        shown = after("end): ", "Look at mine.") + after("Write these changes?", "y")
        assert "mine, written meanwhile" in shown and "b/b.txt" in shown and "b/a.txt" not in shown
        after("Follow-up", "")
        assert child.wait(PATIENCE_S) == 0
    said = [message["content"] for message in requests[2]["messages"]]
    assert {"Renew them.", "Both.", "Look at mine."} <= {*said} and (repo / "b.txt").read_text() == "new\n"


def test_an_interrupt_stops_the_command_and_the_next_keeps_the_work(repo):
    turns = in_turn(
        completion(EDITS[0]), completion(("terminal", {"command": "sleep 29.123"})), completion(FINISH)
    )
    with (
        endpoint(turns) as (policy, requests),
        terminal("Go.", "--repo", repo, "--policy", policy) as (child, after),
    ):
        after("sleep 29.123")
        child.send_signal(signal.SIGINT)
        after("Write these changes?", "n")
        assert "interrupted" in after("Follow-up")
        assert not any(b"29.123" in line for line in _command_lines())
        after("end): ", "Just finish.")
        after("Write these changes? [y/n] (n): ")
        child.send_signal(signal.SIGINT)
        shown = after(".patch")
        assert child.wait(PATIENCE_S) == 130 and "Traceback" not in shown
    kept = Path(re.search(r"/\S+\.patch", shown)[0])
    assert "+new" in kept.read_text() and (repo / "a.txt").read_text() == "old\n"
    assert requests[2]["messages"][-2]["content"].startswith("interrupted")
    kept.unlink()


def test_an_interrupt_that_does_not_break_the_wait_still_ends_a_prompt():
    code = (
        "import _thread, threading; from huerto.cli.conversing import next_request\n"
        "threading.Timer(0.3, _thread.interrupt_main).start(); next_request('Request: ')"
    )
    ours, theirs = os.openpty()
    done = subprocess.run(
        [sys.executable, "-c", code], stdin=theirs, stdout=theirs, stderr=subprocess.PIPE, timeout=PATIENCE_S
    )
    os.close(ours)
    os.close(theirs)
    assert b"KeyboardInterrupt" in done.stderr


def _command_lines():
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            yield file.read_bytes()
        except OSError:
            continue
