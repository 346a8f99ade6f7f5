"""Reads the file of a gateway's users and their keys."""

import re
from pathlib import Path

from huerto.errors import InputError

_LINE = re.compile(r"""([^=:,\s][^=:,\t]*?)\s*[=:,\s]\s*(["']?)([\w.~+/=-]+)\2(\s+#.*)?""")
_LEAST_KEY_CHARS = 16
_MOST_BYTES = 8 << 20


def read_keys(path: Path) -> dict[str, str]:
    """Each key's user. No message quotes a line, since it may hold a key."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read --keys {path}: {error.strerror}. Name a file of `NAME KEY` lines."
        ) from None
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text or len(text) > _MOST_BYTES:
        raise InputError(f"--keys {path} must be UTF-8 text of at most 8 MB. Save it so.")
    users: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if line and not line.startswith("#"):
            found = _LINE.fullmatch(line) if len(line) < 1024 else None
            if not (found and found[3].isascii() and len(found[3]) >= _LEAST_KEY_CHARS):
                raise InputError(
                    f"{path}:{number} must be a name and a key of at least {_LEAST_KEY_CHARS} letters "
                    "and digits. `openssl rand -hex 16` makes one."
                )
            if users.setdefault(found[3], found[1]) != found[1]:
                raise InputError(
                    f"{path}:{number} has the key of {users[found[3]]}. Give each user their own."
                )
    if not users:
        raise InputError(f"--keys {path} has no key. Write a line `NAME KEY` for each user.")
    return users
