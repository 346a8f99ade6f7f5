"""What all commands share: `--json`, `--config` and the exit status."""

__lazy_modules__ = [
    "huerto.cli.commands",
    "huerto.cli.config",
    "huerto.cli.display",
    "huerto.settings",
    "pydantic",
]

import gc
import signal
import sqlite3
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from json import dumps
from pathlib import Path
from typing import Annotated, NoReturn

from cyclopts import CycloptsError, Parameter
from cyclopts.config import Dict
from pydantic import ValidationError

from huerto.cli.app import app
from huerto.cli.commands import KEYS, Answer
from huerto.cli.config import read_config
from huerto.cli.display import errors, inert
from huerto.errors import HuertoError, InputError, Terminated
from huerto.settings import explain


@app.meta.default
def run(
    *tokens: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    json: Annotated[bool, Parameter(negative=())] = False,
    config: Path | None = None,
) -> None:
    """
    Args:
        json: Print the result as one JSON document.
        config: A TOML file with a key for any flag. A flag on the command line wins.
    """
    words = app.parse_commands(tokens)[0]
    options = read_config(config, ".".join(words), KEYS) if config else {}
    json = options.pop("json", False) or json
    flags = {key.replace("_", "-"): value for key, value in options.items()}
    # Under its command, since cyclopts takes a top-level key such as `tasks` for a command's table.
    for word in reversed(words):
        flags = {word: flags}
    app.config = [Dict(flags, source=str(config))]
    with redirect_stdout(sys.stderr if json else sys.stdout):
        answer = app(tokens, exit_on_error=False, print_error=False)
    if isinstance(answer, Answer):
        for line in [dumps(asdict(answer.result))] if json else map(inert, answer.words(answer.result)):
            print(line)
        if answer.status:
            sys.exit(answer.status)


def main() -> None:
    gc.set_threshold(100_000)  # imports and rows make many objects, and few of them are garbage
    signal.signal(signal.SIGTERM, _terminate)
    try:
        app.meta(sys.argv[1:], exit_on_error=False, print_error=False)
    except CycloptsError as error:
        cause = error.__cause__
        _fail(explain(cause) if isinstance(cause, ValidationError) else str(error), 2)
    except InputError as error:
        _fail(str(error), 2)
    except (HuertoError, OSError, sqlite3.Error) as error:
        _fail(str(error), 1)
    except KeyboardInterrupt as interrupt:
        advice = "A training run goes on with --resume." if "train" in sys.argv else str(interrupt)
        _fail(f"Stopped. {advice}".strip(), 130)


def _terminate(*_: object) -> NoReturn:
    raise Terminated


def _fail(message: str, status: int) -> NoReturn:
    errors.print(f"huerto: {inert(message)}")
    sys.exit(status)
