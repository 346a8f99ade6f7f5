"""A model behind an OpenAI-compatible endpoint. It can be used and evaluated, but not trained."""

import asyncio
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import httpx

from huerto.chat import calls as compact
from huerto.chat.wire import as_dicts, read_calls
from huerto.errors import ContextFull, HuertoError, InputError
from huerto.types import Message, Offer, Sampling, Syntax, Turn

_WAITS_S = (0.5, 2.0, 8.0)
_TIMEOUT = httpx.Timeout(600, connect=10)


class EndpointPolicy:
    def __init__(self, client: httpx.AsyncClient, address: str, syntax: Syntax, api_key: str | None) -> None:
        url, _, self._model = address.partition("#")
        if not self._model:
            raise InputError(f"The policy {address!r} names no model. Write it as URL#MODEL.")
        self._url = url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._client = client
        self._syntax = syntax
        self._has_answered = False
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}

    async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn:
        body: dict[str, Any] = {
            "model": self._model,
            "messages": as_dicts(messages, self._syntax, json_arguments=True),
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "max_completion_tokens": sampling.max_tokens,
        }
        if self._syntax == "native":
            body["tools"] = [tool.schema() for tool in offer.tools]
        response = await self._post(body)
        try:
            choice = response.json()["choices"][0]
            text = choice["message"].get("content") or ""
            native = self._syntax == "native"
            calls = read_calls(choice["message"], offer.tools) if native else compact.parse(text, offer.tools)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise HuertoError(
                f"{self._url} did not answer with a chat completion: {response.text[:200]!r}"
            ) from None
        return Turn(text, calls, cut_off=choice.get("finish_reason") == "length", sampling=sampling)

    def seat(self) -> AbstractContextManager[object]:
        return nullcontext()

    async def _post(self, body: dict[str, Any]) -> httpx.Response:
        """Waits out a busy server. A refusal is the user's to mend, unless it has answered before."""
        for wait_s in (0, *_WAITS_S):
            await asyncio.sleep(wait_s)
            try:
                response = await self._client.post(
                    self._url, json=body, headers=self._headers, timeout=_TIMEOUT
                )
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                if isinstance(error, httpx.ConnectError | httpx.InvalidURL) and not self._has_answered:
                    raise InputError(
                        f"Cannot reach {self._url}: {error}. Check the URL and the server."
                    ) from None
                problem = f"{self._url} failed: {error!r}"
                continue
            if response.is_success:
                self._has_answered = True
                return response
            problem = f"{self._url} answered {response.status_code}: {response.text[:300]}"
            if response.status_code == 400 and "context" in response.text.lower():
                raise ContextFull(problem)
            if response.status_code < 500 and response.status_code not in (408, 429):
                if self._has_answered:
                    break
                raise InputError(f"{problem}\nCheck the URL, the model's name and --api-key-env.")
        raise HuertoError(problem)
