"""A model behind an OpenAI-compatible endpoint. It can be used and evaluated, but not trained."""

import asyncio
import json
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import httpx

from huerto.chat import calls as compact
from huerto.chat.wire import as_dicts, likely_tokens, read_calls
from huerto.errors import ContextFull, HuertoError, InputError
from huerto.policies.events import assemble
from huerto.types import Message, Offer, Sampling, Syntax, Turn

_WAITS_S = (0.5, 2.0, 8.0)
_TIMEOUT = httpx.Timeout(600, connect=10)
_FEEDBACK_TIMEOUT_S = 5


class EndpointPolicy:
    """With `stream`, it is given the reply's text as that arrives."""

    max_context = None  # the server says so when it is full

    def __init__(
        self,
        client: httpx.AsyncClient,
        address: str,
        syntax: Syntax,
        api_key: str | None,
        stream: Callable[[str], None] | None = None,
    ) -> None:
        url, _, self._model = address.partition("#")
        if not self._model:
            raise InputError(f"The endpoint {address!r} names no model. Write it as URL#MODEL.")
        self._url = url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._client = client
        self._syntax = syntax
        self._stream = stream
        self._has_answered = False
        self._headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._takes_feedback = False
        self._last_id: object = None

    async def act(self, messages: Sequence[Message], offer: Offer, sampling: Sampling) -> Turn:
        body: dict[str, Any] = {
            "model": self._model,
            "messages": as_dicts(messages, self._syntax, json_arguments=True),
            "temperature": sampling.temperature,
            "top_p": sampling.top_p,
            "max_completion_tokens": sampling.max_tokens,
        }
        if self._syntax == "native" and offer.tools:
            body["tools"] = [tool.schema() for tool in offer.tools]
            body |= {"tool_choice": "none"} if offer.prose else {}
        if self._stream:
            body["stream"] = True
        answer = await self._post(body)
        try:
            completion = json.loads(answer)
            choice, used = (
                completion["choices"][0],
                int((completion.get("usage") or {}).get("total_tokens") or 0),
            )
            text = choice["message"].get("content") or ""
            native = self._syntax == "native"
            calls = read_calls(choice["message"], offer.tools) if native else compact.parse(text, offer.tools)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise HuertoError(
                f"{self._url} did not answer with a chat completion: {answer[:200]!r}"
            ) from None
        self._last_id = completion.get("id")
        return Turn(text, calls, choice.get("finish_reason") == "length", sampling=sampling, used_tokens=used)

    def tokens(self, messages: Sequence[Message], offer: Offer) -> int:
        return likely_tokens(messages)

    def seat(self) -> AbstractContextManager[object]:
        return nullcontext()

    def name_episode(self) -> None:
        """All that follows is one conversation, which a gateway could not tell once it is summarised."""
        self._headers["X-Episode-Id"] = uuid.uuid4().hex

    async def send_kept(self, share: float) -> None:
        """Only to a gateway whose last reply asked for feedback."""
        if not (self._takes_feedback and self._last_id):
            return
        url, body = (
            self._url.removesuffix("chat/completions") + "feedback",
            {"id": self._last_id, "kept": share},
        )
        try:
            response = await self._client.post(
                url, json=body, headers=self._headers, timeout=_FEEDBACK_TIMEOUT_S
            )
        except httpx.HTTPError as error:
            raise HuertoError(f"{url} failed: {error!r}") from None
        if not response.is_success:
            raise HuertoError(f"{url} answered {response.status_code}.")

    async def _post(self, body: dict[str, Any]) -> str:
        """Waits out a busy server. A refusal is the user's to mend, unless it has answered before."""
        for wait_s in (0, *_WAITS_S):
            await asyncio.sleep(wait_s)
            try:
                status, text = await self._exchange(body)
            except (httpx.HTTPError, httpx.InvalidURL, ValueError, AttributeError, TypeError) as error:
                if isinstance(error, httpx.ConnectError | httpx.InvalidURL) and not self._has_answered:
                    raise InputError(
                        f"Cannot reach {self._url}: {error}. Check the URL and the server."
                    ) from None
                problem = f"{self._url} failed: {error!r}"
                continue
            if httpx.codes.is_success(status):
                self._has_answered = True
                return text
            problem = f"{self._url} answered {status}: {text[:300]}"
            if status == 400 and "context" in text.lower():
                raise ContextFull(problem)
            if status < 500 and status not in (408, 429):
                if self._has_answered:
                    break
                raise InputError(f"{problem}\nCheck the URL, the model's name and the variable with its key.")
        raise HuertoError(problem)

    async def _exchange(self, body: dict[str, Any]) -> tuple[int, str]:
        request = self._client.stream("POST", self._url, json=body, headers=self._headers, timeout=_TIMEOUT)
        async with request as response:
            if response.is_success:
                self._takes_feedback = response.headers.get("X-Huerto-Feedback") == "1"
            if (
                self._stream
                and "event-stream" in response.headers.get("content-type", "")
                and response.is_success
            ):
                return response.status_code, json.dumps(await assemble(response.aiter_lines(), self._stream))
            await response.aread()
            return response.status_code, response.text
