"""A TextWorld game, generated from the seed or read from a file."""

import argparse
import hashlib
import json
import random
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import textworld
from textworld.challenges import CHALLENGES

_CUSTOM = {"nb_rooms": 2, "nb_objects": 4, "quest_length": 2}
_REQUIRED = {"level": 1, "rewards": "sparse", "goal": "detailed"}  # the challenges give these no default
# TextWorld reads a win from the game's output, so no command may hold the marks that announce one.
_COMMAND = re.compile(r"[A-Za-z0-9][A-Za-z0-9 '-]{0,149}")
# These reach the interpreter, not the game, and TextWorld loses track of the state.
_OUTSIDE = re.compile(
    r"(^| )(restart|restore|save|undo|quit|script|transcrip|tw-)|(^|then )(q|o|oops|restrict|enable)( |$)"
)


class TextWorldEnv:
    copyable = False  # the interpreter's state is in a C library

    def __init__(self, name: str, /, max_steps: int = 50, **settings: Any) -> None:
        if not isinstance(max_steps, int) or max_steps < 1:
            raise ValueError(f"max_steps is {max_steps!r}. Give a whole number of at least 1.")
        self._file = Path(name) if name.endswith(".z8") else None
        if self._file and not (self._file.is_file() and self._file.with_suffix(".json").is_file()):
            raise ValueError(f"Cannot read {name} and the .json beside it. Make both with tw-make.")
        self._kind, self._max_steps = name.removeprefix("tw-"), max_steps
        defaults = {} if self._file else _defaults(self._kind)
        if unknown := sorted(settings.keys() - defaults.keys()):
            known = ", ".join([*defaults, "max_steps"])
            raise ValueError(f"{name} has no setting {unknown[0]!r}. It has: {known}.")
        self._settings = defaults | settings
        self._game: Any = None

    def reset(self, seed: int | None = None) -> tuple[str, dict[str, Any]]:
        self.close()
        seed = random.getrandbits(32) if seed is None else seed % 2**32
        file = self._file or _compiled(self._kind, self._settings, seed)
        wanted = textworld.EnvInfos(description=True, policy_commands=True)
        self._game = textworld.start(str(file), wanted)
        self._game.seed(1)  # the interpreter's own dice follow the clock otherwise
        self._state, self._steps = self._game.reset(), 0
        return _short(f"{self._state['objective']}\n{self._state['description']}"), {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        self._steps += 1
        is_last = self._steps >= self._max_steps
        command = " ".join(action.split()).rstrip(".!")
        if not _COMMAND.fullmatch(command) or _OUTSIDE.search(command.lower()):
            return "Give one short command, such as: go north", 0.0, False, is_last, {}
        self._state, _, done = self._game.step(command)
        reward = float(self._state["won"])
        return _short(self._state.feedback), reward, bool(done), is_last and not done, {}

    def solution(self) -> list[str] | None:
        return list(self._state["policy_commands"]) or None

    def close(self) -> None:
        if self._game is not None:
            self._game.close()
            self._game = None


def _defaults(kind: str) -> dict[str, Any]:
    if kind == "custom":
        return _CUSTOM
    if f"tw-{kind}" not in CHALLENGES:
        kinds = ", ".join(["custom", *(name.removeprefix("tw-") for name in CHALLENGES)])
        raise ValueError(f"TextWorld has no game {kind!r}. Give one of {kinds}, or the path of a .z8 file.")
    parser = argparse.ArgumentParser(add_help=False)
    CHALLENGES[f"tw-{kind}"][2](parser)
    return {option.dest: _REQUIRED.get(option.dest, option.default) for option in parser._actions}


def _compiled(kind: str, settings: dict[str, Any], seed: int) -> Path:
    key = json.dumps([textworld.__version__, kind, settings, seed], sort_keys=True)
    folder = Path(tempfile.gettempdir()) / f"textworld-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if not folder.exists():
        options = textworld.GameOptions()
        options.seeds = seed
        if kind == "custom":
            for setting, value in settings.items():
                setattr(options, setting, value)
            game = textworld.generator.make_game(options)
        else:
            game = CHALLENGES[f"tw-{kind}"][1](dict(settings), options)
        with tempfile.TemporaryDirectory() as draft:
            options.path = f"{draft}/made/game.z8"
            textworld.generator.compile_game(game, options)
            with suppress(OSError):  # another process was first
                Path(draft, "made").rename(folder)
    return folder / "game.z8"


def _short(text: str) -> str:
    """Without the prompt, the status bar, the menu after the end, or blank lines."""
    told = re.split(r"^>|^You scored \d+ out of", text, flags=re.MULTILINE)[0]
    return "\n".join(" ".join(line.split()) for line in told.splitlines() if line.strip())
