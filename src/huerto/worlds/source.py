"""The code behind an environment's name, and what the sandbox must see to run it."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from urllib.parse import urlsplit

from huerto.errors import InputError
from huerto.worlds.about import WorldFault
from huerto.worlds.designed import is_designed, vetted

# With the module that each needs.
LIBRARIES = {
    "gymnasium": "gymnasium",
    "reasoning-gym": "reasoning_gym",
    "textworld": "textworld",
    "openenv": "websockets",
    "human-eval": "human_eval",
    "bfcl": "mpmath",
}
_FILE = re.compile(r"(.+\.py)(?::(\w+))?", re.DOTALL)
_MAX_FILE_BYTES = 8 << 20
_DOT_FILE_DEPTH = 3


def is_world(name: str) -> bool:
    return bool(kind_of(name) or _FILE.fullmatch(name))


def kind_of(name: str) -> str:
    """The library's, and empty for a file."""
    kind, colon, _ = name.partition(":")
    return kind if colon and kind in LIBRARIES else ""


@dataclass(frozen=True)
class Source:
    name: str  # absolute
    text: str
    file: Path | None = None  # the user's
    wanted: str = ""  # the class
    hosts: tuple[str, ...] = ()
    is_environment: bool = True
    is_designed: bool = False  # a model wrote it
    bases: str = ""  # the text of the one file that a designed program may import

    @classmethod
    def named(cls, name: str) -> Source:
        if kind := kind_of(name):
            if game := _game_file(name):
                name = f"{kind}:{game}"
            text = (Path(__file__).parent / "adapters" / f"{kind.replace('-', '_')}_env.py").read_text()
            return cls(name, text, hosts=(_host_of(name),) if kind == "openenv" else ())
        if not (found := _FILE.fullmatch(name)):
            kinds = ", ".join(f"{kind}:NAME" for kind in LIBRARIES)
            raise InputError(f"{name!r} is not an environment. Give FILE.py, FILE.py:CLASS, {kinds}.")
        file, wanted = Path(os.path.realpath(Path(found[1]).expanduser())), found[2] or ""
        try:
            if not file.is_file() or file.stat().st_size > _MAX_FILE_BYTES:
                raise InputError(f"There is no file {found[1]} of at most 8 MB. Name an environment's file.")
            text = decode_source(file.read_bytes())
            designed, beside = is_designed(file.parent), file.with_name("bases.py")
            bases = sys.intern(beside.read_text()) if designed and beside.exists() else ""
        except OSError as error:
            raise InputError(f"Cannot read {file}: {error.strerror}. Make it readable.") from None
        except (SyntaxError, UnicodeError):
            raise WorldFault("load", f"{file.name} is not Python text. Save it as UTF-8.") from None
        if designed:
            vetted(text)
        name = f"{file}:{wanted}" if wanted else str(file)
        return cls(name, text, file, wanted, is_designed=designed, bases=bases)

    @property
    def kind(self) -> str:
        return kind_of(self.name)

    @property
    def label(self) -> str:
        return self.file.name if self.file else self.name

    @property
    def arguments(self) -> list[str]:
        return [self.name.partition(":")[2]] if self.kind else []

    def lay_out(self, folder: Path) -> tuple[Path, list[Path], list[Path]]:
        """Where the file is for the sandbox that works in `folder`, what is readable, and what is hidden."""
        if self.file is None:
            game = _game_file(self.name)
            return folder / "environment.py", [game, game.with_suffix(".json")] if game else [], []
        own = self.file.parent
        if not any(
            shared.resolve().is_relative_to(own) for shared in (Path.home(), Path(tempfile.gettempdir()))
        ):
            return self.file, [own], list(_dot_files(own, _DOT_FILE_DEPTH))
        # Most of what such a folder holds is none of its business, so it gets copies of the files it names.
        words = {*re.findall(r"\w[\w.-]*", self.text), *(f"{w}.py" for w in re.findall(r"\w+", self.text))}
        (copies := folder / "files").mkdir()
        for path in own.iterdir():
            with suppress(OSError):
                if path.name in words and path.is_file() and not path.is_symlink():
                    (copies / path.name).write_bytes(path.read_bytes())
        return copies / self.file.name, [], []


def _game_file(name: str) -> Path | None:
    is_file = kind_of(name) == "textworld" and name.endswith(".z8")
    return Path(name.partition(":")[2]).expanduser().absolute() if is_file else None


def _dot_files(folder: Path, depth: int) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") and not entry.is_symlink():
                yield Path(entry)
            elif depth > 1 and entry.is_dir(follow_symlinks=False) and entry.name != "node_modules":
                yield from _dot_files(Path(entry), depth - 1)


def _host_of(name: str) -> str:
    with suppress(ValueError, KeyError):
        url = urlsplit(name.partition(":")[2])
        usual = {"http": 80, "ws": 80, "https": 443, "wss": 443}[url.scheme]
        if host := url.hostname:
            return f"{f'[{host}]' if ':' in host else host}:{url.port or usual}"
    raise InputError(f"{name!r} holds no URL. Write it as openenv:http://HOST:PORT.")
