"""`agent` in a terminal: what it shows as it goes, and what it asks."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from huerto.chat.wire import call_lines
from huerto.cli.display import errors, inert, read_line
from huerto.types import Message

if TYPE_CHECKING:
    from huerto.api.assisting import Work

_SHOWN_LINES = 12  # of a tool's answer
_COLOURS = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


class Conversation:
    def __init__(self, *, is_live: bool) -> None:
        self.is_live = is_live  # someone is there to answer
        self._streamed = False

    def stream(self, text: str) -> None:
        errors.print(inert(text), end="", style="bold")
        self._streamed = True

    def watch(self, message: Message) -> None:
        if message.role == "assistant":
            unseen = "" if self._streamed else message.text
            lines = [unseen, *(call_lines(message) if any(call.id for call in message.calls) else ())]
            errors.print(inert("\n".join(lines if self._streamed else filter(None, lines))), style="bold")
            self._streamed = False
            if message.turn and message.turn.is_summary:
                errors.print("The context was full, so the agent goes on from this summary.", style="dim")
        elif message.role == "tool" and message.calls[0].name not in ("finish", "ask"):
            lines = message.text.split("\n")
            if self.is_live and len(lines) > _SHOWN_LINES:
                lines[_SHOWN_LINES - 2 : -1] = [f"[{len(lines) - _SHOWN_LINES + 1} more lines]"]
            errors.print(inert("\n".join(lines)), style="dim")

    def ask(self, question: str) -> str:
        errors.print(inert(question), style="yellow")
        # The event loop's handler would wait for this prompt to end.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return read_line("Your answer: ") or "The user gave no answer."
        finally:
            signal.signal(signal.SIGINT, handler)

    def confirm(self, work: "Work") -> bool | list[str]:
        _show(work.patch)
        by_file = ", or f to choose by file" * (len(work.files) > 1)
        answer = _choice(f"Write these changes? [y/n{by_file}] (n): ", "ynf" if by_file else "yn")
        if answer != "f":
            return answer == "y"
        chosen = []
        for path, patch in work.files.items():
            _show(patch)
            chosen += [path] * (_choice(f"Write {inert(path)}? [y/n] (n): ", "yn") == "y")
        return chosen

    def follow_up(self, work: "Work") -> str:
        self.report(work)
        return next_request("Follow-up (or Enter to end): ")

    def report(self, work: "Work") -> None:
        if work.answer:
            errors.print(inert(work.answer))
        if work.written:
            state = "written" if work.applied else f"{len(work.written)} of {len(work.files)} files written"
        else:
            why = (
                ""
                if self.is_live
                else "; they are a failed try"
                if work.is_failed_try
                else "; --apply writes them"
            )
            state = f"not written{why}" if work.patch else "none"
        tests = {True: "pass", False: "fail", None: "not run since the last change"}[work.tests_pass]
        errors.print(f"{work.turns} turns, {work.ended}. Tests: {tests}. Changes: {state}.")

    def words(self, work: "Work") -> Iterator[str]:
        if not self.is_live:
            self.report(work)
        if not sys.stdout.isatty():  # a file or `git apply` needs the very bytes
            sys.stdout.buffer.write(os.fsencode(work.patch))
        elif work.patch and not self.is_live:
            yield work.patch


def next_request(prompt: str) -> str:
    with suppress(ImportError):
        import readline  # noqa: F401 (gives `input` line editing and history)
    return read_line(prompt)


def _choice(prompt: str, letters: str) -> str:
    while (answer := read_line(prompt).lower() or "n") not in (*letters, "yes", "no"):
        errors.print(f"Answer {' or '.join(letters)}.")
    return answer[0]


def _show(patch: str) -> None:
    for line in patch.removesuffix("\n").split("\n"):
        errors.print(inert(line.removesuffix("\r")), style=_COLOURS.get(line[:1]))
