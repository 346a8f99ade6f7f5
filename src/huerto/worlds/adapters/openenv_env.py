"""An OpenEnv server, over its WebSocket route. An episode is one session."""

import json
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import urlsplit
from urllib.request import urlopen

from websockets.exceptions import ConnectionClosed
from websockets.sync.client import ClientConnection, connect

_WAIT_S = 5


class OpenEnvEnv:
    copyable = False  # the state is the server's

    def __init__(
        self,
        url: str,
        /,
        action_field: str | None = None,
        observation_field: str | None = None,
        action: dict[str, Any] | None = None,
        reset: dict[str, Any] | None = None,
        win_reward: float = 1.0,
    ) -> None:
        if urlsplit(url).scheme not in ("http", "https"):
            raise ValueError(f"{url!r} is not an http or https URL. Give one like http://127.0.0.1:8000.")
        if not isinstance(win_reward, int | float) or not win_reward > 0:
            raise ValueError(f"win_reward is {win_reward!r}. Give a number above 0.")
        self._url, self._win_reward, self._shown = url.rstrip("/"), win_reward, observation_field
        self._fixed, self._reset = action or {}, reset or {}
        self._socket: ClientConnection | None = None
        self._session = ExitStack()
        try:
            with urlopen(f"{self._url}/schema", timeout=_WAIT_S) as reply:
                schema = json.load(reply)["action"]
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise ConnectionError(f"{url} gave no OpenEnv schema ({error}). Start the server.") from error
        self._field = _action_field(schema, action_field, self._fixed)

    def reset(self, seed: int | None = None) -> tuple[str, dict[str, Any]]:
        self.close()
        route = f"ws{self._url.removeprefix('http')}/ws"
        self._socket = self._session.enter_context(connect(route, open_timeout=_WAIT_S))
        return self._text(self._ask("reset", {**self._reset, "seed": seed})), {}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        data = self._ask("step", {**self._fixed, self._field: action})
        if "errors" in data:
            return "\n".join(error["msg"] for error in data["errors"]), 0.0, False, False, {}
        return self._text(data), (data.get("reward") or 0) / self._win_reward, bool(data["done"]), False, {}

    def close(self) -> None:
        if self._socket is not None:
            socket, self._socket = self._socket, None
            with self._session, suppress(ConnectionClosed, TimeoutError):
                socket.send(json.dumps({"type": "close"}))
                socket.recv(_WAIT_S)  # the server hangs up once the session's place is free

    def _ask(self, kind: str, data: dict[str, Any]) -> dict[str, Any]:
        """An error is raised unless it is about the agent's own text."""
        if self._socket is None:
            raise RuntimeError("There is no session. Call reset() first.")
        with suppress(ConnectionClosed):  # a server that refuses a session says why before it hangs up
            self._socket.send(json.dumps({"type": kind, "data": data}))
        reply = json.loads(self._socket.recv())
        answer: dict[str, Any] = reply["data"]
        fields = {field for error in answer.get("errors", ()) for field in error["loc"][:1]}
        if reply["type"] != "error" or (kind == "step" and fields == {self._field}):
            return answer
        is_full = answer.get("code") == "CAPACITY_REACHED"
        fix = "Raise its max_concurrent_envs." if is_full else "See its log."
        raise RuntimeError(f"{self._url} refused a {kind}: {answer.get('errors') or answer['message']} {fix}")

    def _text(self, data: dict[str, Any]) -> str:
        fields = data["observation"]
        if self._shown and self._shown not in fields:
            raise ValueError(f"observation_field is {self._shown!r}. Give one of {', '.join(fields)}.")
        # Metadata is for the trainer, and may hold the answer.
        names = [self._shown] if self._shown else [name for name in fields if name != "metadata"]
        texts = {name: v if isinstance(v := fields[name], str) else json.dumps(v) for name in names}
        return "\n".join(text if len(texts) == 1 else f"{name}: {text}" for name, text in texts.items())


def _action_field(schema: dict[str, Any], chosen: str | None, fixed: dict[str, Any]) -> str:
    """The only field that is required, else the only one that takes text."""
    fields = {k: v for k, v in schema.get("properties", {}).items() if k != "metadata" and k not in fixed}
    required = [name for name in schema.get("required", ()) if name in fields]
    texts = [k for k, v in fields.items() if any(one.get("type") == "string" for one in v.get("anyOf", [v]))]
    candidates = [chosen] if chosen else required or texts
    if len(candidates) != 1 or candidates[0] not in fields or set(required) - set(candidates):
        raise ValueError(
            f"The server's action has the fields {list(fields)}, and requires {required}. Name the one that "
            "the agent writes in the setting action_field, and give the others' values in the setting action."
        )
    return candidates[0]
