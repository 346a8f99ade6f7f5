"""What the settings of every command share."""

import math
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)

from huerto.errors import InputError

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEFAULT_SUITE = "repair"
KINDS = ("bug", "several", "body", "history", "lint", "test", "question", "fact")


def listed(value: object) -> object:
    if isinstance(value, Mapping):
        return [f"{name}={each}" for name, each in value.items()]
    items = [value] if isinstance(value, str) else value
    return (
        [str(item) if isinstance(item, Path) else item for item in items]
        if isinstance(items, list | tuple)
        else items
    )


def numbers_in(pairs: Iterable[str]) -> dict[str, float]:
    try:
        found = {name.strip(): float(number) for name, _, number in (pair.partition("=") for pair in pairs)}
    except ValueError:
        found = {"": math.nan}
    if not all(abs(number) <= 100 for number in found.values()):
        raise ValueError("write each as NAME=NUMBER, with a number from -100 to 100")
    return found


def _with_numbers(pairs: list[str]) -> list[str]:
    numbers_in(pairs)
    return pairs


def _is_an_endpoint(name: str) -> str:
    if not re.fullmatch(r"https?://.+#.+", name):
        raise ValueError("write an endpoint as URL#MODEL")
    return name


Endpoint = Annotated[str, AfterValidator(_is_an_endpoint)]
Several = Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(listed)]
Numbers = Annotated[Several, AfterValidator(_with_numbers)]


def reject_unknown(
    keys: Iterable[str], known: Collection[str], where: str = "", what: str = "setting"
) -> None:
    for key in keys:
        if key not in known:
            nearest = get_close_matches(key, known, n=1, cutoff=0)[0]
            raise InputError(f"{where}There is no {what} {key!r}. Did you mean {nearest!r}?")


def explain(errors: ValidationError) -> str:
    error = errors.errors()[0]
    if not error["loc"]:
        return f"{error['msg'].removeprefix('Value error, ')}."
    flag = "--" + str(error["loc"][0]).replace("_", "-")
    given = error["input"] if isinstance(error["input"], list) else [error["input"]]
    value = "" if error["type"] == "missing" else f" {shlex.join(map(str, given))}"
    return f"{flag}{value}: {error['msg'].removeprefix('Value error, ')}."


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    python: str | None = None
    """The interpreter for a repository's tests. By default its own virtual environment, else huerto's."""
    sandbox: Literal["auto", "bubblewrap", "landlock"] = "auto"
    """The sandbox's back end."""
    build_env: bool | None = None
    """For a repository with no environment, build one with pip. By default, ask if its tests need one."""
    real_system: bool = False
    """Let an environment that declares a real system reach its hosts, with the secrets that it names."""

    @classmethod
    def of(cls, options: dict[str, Any]) -> Self:
        reject_unknown(options, cls.model_fields)
        try:
            return cls.model_validate(
                {key: str(value) if isinstance(value, Path) else value for key, value in options.items()}
            )
        except ValidationError as errors:
            raise InputError(explain(errors)) from None
