"""The command line of a user's agent program. No shell reads it, so a task's text stays text."""

import re
import shlex
import shutil
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_OF_A_SHELL = {"|", "||", "&&", ";", ">", ">>", "<", "2>&1"}


def anchored(line: str) -> str:
    """With the program and the files that it names as absolute paths, since it runs in another folder."""
    words = shlex.split(line)
    if (at := program_at(words)) == len(words):
        raise ValueError('it names no program. Write it as "my-agent --task {task}"')
    if not _OF_A_SHELL.isdisjoint(words):
        raise ValueError(
            "it needs a shell, and gets none. Put it in a script, which has the task in $HUERTO_TASK"
        )
    words[at] = shutil.which(Path(words[at]).expanduser()) or words[at]
    return shlex.join(str(Path(w).absolute()) if n >= at and is_file(w) else w for n, w in enumerate(words))


def program_at(words: Sequence[str]) -> int:
    """After any NAME=VALUE."""
    return len(list(takewhile(_ASSIGNMENT.match, words)))


def is_file(word: str) -> bool:
    return len(word) < 4096 and all(len(part) < 256 for part in word.split("/")) and Path(word).is_file()
