"""Runs the user's file, and finds the environment in it."""

from __future__ import annotations

import importlib
import inspect
import linecache
import resource
import socket
import sys
import types
from typing import Any

from .interface import Fault

_MODULE = "huerto_environment"


def run(plan: dict[str, Any]) -> dict[str, Any]:
    most = resource.getrlimit(resource.RLIMIT_DATA)[1]
    resource.setrlimit(resource.RLIMIT_DATA, (min(plan["memory_bytes"], most),) * 2)
    if plan["addresses"]:
        _answer_for(plan["addresses"])
    if library := plan["library"]:  # once, and not in each episode
        try:
            importlib.import_module(library)
        except ModuleNotFoundError as error:
            raise Fault("load", f"found no module {error.name}. {plan['install']}") from None
    sys.path[:0] = plan["imports"]
    file, text = plan["file"], plan["text"]
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    return vars(executed(compile(text, file, "exec", dont_inherit=True), __file__=file))


def executed(code: types.CodeType, name: str = _MODULE, **given: Any) -> types.ModuleType:
    module = sys.modules[name] = types.ModuleType(name)  # dataclasses look for it there
    vars(module).update(given)
    exec(code, vars(module))
    return module


def environment_in(space: dict[str, Any], wanted: str) -> type:
    classes = {name: value for name, value in space.items() if isinstance(value, type)}
    own = [n for n, c in classes.items() if c.__module__ == _MODULE and n.endswith("Env")]
    own = [name for name in own if not name.startswith("_")] or own
    if wanted and wanted not in classes:
        raise Fault("load", f"found no class {wanted}. The file defines: {', '.join(own) or 'none'}.")
    if not wanted and not own:
        raise Fault("load", "found no class whose name ends in Env. Define one, or name it as FILE.py:CLASS.")
    if not wanted and len({classes[name] for name in own}) > 1:
        fix = "Name one, as FILE.py:CLASS, or let only its name end in Env."
        raise Fault("load", f"found several environments: {', '.join(own)}. {fix}")
    chosen = classes[wanted or own[0]]
    _require(chosen, "reset", "reset(self, seed=None), which returns (text, info)", seed=0)
    return chosen


def built(chosen: type, arguments: list[str], settings: dict[str, Any]) -> Any:
    try:
        inspect.signature(chosen).bind(*arguments, **settings)
    except TypeError as error:
        known = ", ".join(list(inspect.signature(chosen).parameters)[len(arguments) :]) or "none"
        fix = f"Its settings are: {known}. Each needs a default, or --env-setting KEY=VALUE."
        raise Fault("load", f"failed: {error}. {fix}") from None
    except ValueError:  # a base class in C has no signature
        pass
    env = chosen(*arguments, **settings)
    if not getattr(env, "tools", None):
        _require(chosen, "step", "step(self, action), or list typed methods in `tools`", "")
    return env


def _require(chosen: type, name: str, form: str, *arguments: Any, **keywords: Any) -> None:
    try:
        inspect.signature(getattr(chosen, name)).bind(None, *arguments, **keywords)
    except (AttributeError, TypeError):
        raise Fault("interface", f"found no usable {chosen.__name__}.{name}. Define {form}.") from None


def _answer_for(addresses: dict[str, str]) -> None:
    """There is no name server in the sandbox."""
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def known(host: Any) -> Any:
        return addresses.get((host.decode() if isinstance(host, bytes) else str(host)).lower(), host)

    def getaddrinfo(host: Any, *arguments: Any, **keywords: Any) -> Any:
        return look_up(known(host), *arguments, **keywords)

    def connect_by_name(self: socket.socket, to: Any) -> None:
        connect(self, (known(to[0]), *to[1:]) if isinstance(to, tuple) else to)

    vars(socket)["getaddrinfo"] = getaddrinfo
    socket.socket.connect = connect_by_name  # type: ignore[method-assign, assignment]
