"""JSON Lines files: every row is checked on the way in, and a file is written whole or not at all."""

from __future__ import annotations

import json
import reprlib
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from huerto.errors import InputError

_SHORT = reprlib.Repr(maxstring=80)


def read_rows[Row: BaseModel](path: str | Path, model: type[Row]) -> list[Row]:
    """The rows of a file, in order. Blank lines are skipped."""
    return [row for _, row in numbered_rows(path, model)]


def numbered_rows[Row: BaseModel](path: str | Path, model: type[Row]) -> Iterator[tuple[int, Row]]:
    """Each row with its line number, for checks that span rows."""
    text = _text(Path(path))
    if not text.strip():
        raise InputError(f"{path} is empty. It must hold one JSON object a line, and at least one.")
    # Not splitlines(): JSON lets U+2028 and its kin stand unescaped inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, model.model_validate_json(line)
            except ValidationError as error:
                raise InputError(f"{path}, line {number}: {_explain(error, line)}") from None


def write_rows(path: str | Path, rows: Iterable[Mapping[str, Any]]) -> None:
    """Write one object a line. A reader sees the old file or the new one, never a part."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the path of a file, such as {path / 'rows.jsonl'}.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a device or a pipe, and stays as it is. Give the path of a file.")
    text = "".join(json.dumps(dict(row)) + "\n" for row in rows)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(text, encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Check the path.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder. Give the path of a JSON Lines file.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its rights.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        byte = error.object[error.start]
        raise InputError(
            f"{path}, line {line}: byte {byte:#x} is not UTF-8. Save the file as UTF-8."
        ) from None


def _explain(error: ValidationError, line: str) -> str:
    problem = error.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    rule = problem["msg"].removeprefix("Value error, ").rstrip(".")
    shown = _SHORT.repr(line.strip())
    if problem["type"] == "json_invalid":
        cause = rule.removeprefix("Invalid JSON: ").replace(" at line 1 ", " at ")
        return f"{shown} is not JSON ({cause}). Write one whole JSON object on each line."
    if problem["type"] == "missing":
        return f"the field {field!r} is missing from {shown}. Add it."
    if not field and problem["type"] == "model_type":
        return f"{shown} is not a JSON object. Write one object, {{...}}, on each line."
    if not field:
        return f"{rule}. Correct the row {shown}."
    return f"the field {field!r} is {_SHORT.repr(problem['input'])}. {rule}. Correct it or remove the row."
