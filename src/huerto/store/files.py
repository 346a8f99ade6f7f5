"""Writes that a kill cannot leave half done."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from huerto.errors import InputError


@contextmanager
def whole(path: Path) -> Iterator[Path]:
    """Gives a place to write a file or a folder. It takes its name only when it is complete."""
    scratch = path.with_name(f".{path.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch / path.name
        for written in scratch.rglob("*"):
            descriptor = os.open(written, os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Like `whole`, for a folder that a user named with --out. It may exist only if it is empty."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} exists already, and nothing is overwritten. Choose another --out.")
    with ExitStack() as stack:
        try:
            folder = stack.enter_context(whole(path.resolve()))
        except OSError as error:
            raise InputError(f"Cannot create {path}: {error.strerror}. Choose another --out.") from None
        folder.mkdir()
        yield folder
