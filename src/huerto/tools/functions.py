"""A user's typed Python functions as tools. They run in huerto's own process, outside the sandbox."""

import asyncio
import inspect
import re
import runpy
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_json

from huerto.chat.wire import tool_spec
from huerto.errors import HuertoError, InputError
from huerto.sandbox import Workspace
from huerto.tools.desk import Desk, Reply, Room, Tool, ToolError, shorten
from huerto.types import ToolSpec


def spec_of(name: str, description: str, schema: Mapping[str, Any]) -> ToolSpec:
    """With a name that the compact syntax can call."""
    return tool_spec(
        re.sub(r"\W|^(?=\d)", "_", name, flags=re.ASCII), description.strip(), schema, is_typed=True
    )


def functions_in(name: str, flag: str = "--tool") -> list[Callable[..., Any]]:
    """`FILE.py` gives each public function that the file defines, and `FILE.py:NAME` gives one."""
    file, _, wanted = name.rpartition(":") if re.search(r":\w+$", name) else (name, "", "")
    if not Path(file).is_file():
        raise InputError(
            f"{flag} {name}: there is no file {file}. Name a Python file, as FILE.py or FILE.py:NAME."
        )
    try:
        space = runpy.run_path(file, run_name="huerto_tools")
    except (Exception, SystemExit) as error:
        fix = "Save it as UTF-8" if "null bytes" in str(error) else "Correct it"
        raise InputError(f"{flag} {name}: running the file raises {error!r}. {fix}.") from None
    own = [
        k
        for k, v in space.items()
        if inspect.isfunction(v) and v.__module__ == "huerto_tools" and k[0] != "_"
    ]
    if not (names := [wanted] if wanted else own) or not all(callable(space.get(key)) for key in names):
        raise InputError(f"{flag} {name} names no function. The file defines: {', '.join(own) or 'none'}.")
    return [space[key] for key in names]


def tool_from(function: Callable[..., Any]) -> Tool:
    """Its docstring describes it. A parameter of type `Workspace` is given the agent's files to read."""
    name, description = function.__name__, inspect.getdoc(function)
    try:
        hints, parameters = (
            get_type_hints(function, include_extras=True),
            inspect.signature(function).parameters,
        )
        for key, parameter in parameters.items():
            if key not in hints or parameter.kind not in (
                parameter.POSITIONAL_OR_KEYWORD,
                parameter.KEYWORD_ONLY,
            ):
                raise TypeError(f"its parameter {key!r} has no type, or cannot be given by name")
        if not description:
            raise TypeError("it has no docstring to tell the agent what it does")
        given = [key for key in parameters if hints[key] is Workspace]
        # By alias, since a parameter may have a name that pydantic keeps for itself.
        fields: dict[str, Any] = {
            f"of_{key}": (hints[key], Field(... if p.default is p.empty else p.default, alias=key))
            for key, p in parameters.items()
            if key not in given
        }
        model = create_model(name, __config__=ConfigDict(extra="forbid"), **fields)
        spec = spec_of(name, description, model.model_json_schema())
    except (TypeError, NameError, PydanticUserError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{name} cannot be a tool: {cause}. It needs a docstring, and types that JSON has."
        ) from None

    def run(room: Room, desk: Desk, /, **arguments: Any) -> Reply:
        try:
            values = {key.removeprefix("of_"): value for key, value in model.model_validate(arguments)}
        except ValidationError as errors:
            problem = errors.errors()[0]
            raise ToolError(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
        try:
            result = function(**values, **dict.fromkeys(given, desk.workspace))
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
        except HuertoError:
            raise
        except (Exception, SystemExit) as error:
            raise ToolError(shorten(f"{type(error).__name__}: {error}", room.max_output_chars)) from None
        text = result if isinstance(result, str) else to_json(result, fallback=str).decode()
        return Reply(shorten(text.encode(errors="replace").decode(), room.max_output_chars))

    return Tool(spec, run, writes=True)
