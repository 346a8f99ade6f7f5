"""The one agent loop. Training, evaluation and `huerto agent` all run it."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from huerto.agents.harness import Harness
from huerto.agents.summary import new_start, ways_to_ask
from huerto.chat.calls import checked, parse_leniently, prose_of
from huerto.chat.wire import call_id
from huerto.errors import ContextFull, HuertoError, InputError
from huerto.tools.toolbox import TOOLS
from huerto.types import Call, Env, Episode, Message, Offer, Policy, Score, Turn

_CUT_OFF = "the reply was cut off; write less"


@dataclass(frozen=True)
class Conversation:
    """What a follow-up goes on from. The loop keeps it up to date."""

    context: list[Message] = field(default_factory=list)  # what the policy still sees
    requests: list[str] = field(default_factory=list)


async def run_episode(
    policy: Policy,
    env: Env,
    harness: Harness,
    *,
    id: str = "episode",
    group: str = "",
    task: str | None = None,
    watch: Callable[[Message], None] | None = None,
    conversation: Conversation | None = None,
) -> Episode:
    """Play one episode and score it. Its `id` seeds its sampling. If huerto itself fails, it is unscored."""
    play = _Play(policy, env, harness, random.Random(id), watch, conversation or Conversation())
    with policy.seat():
        try:
            ended, score = await play.to_the_end(), await env.score()
        except InputError:
            raise
        except HuertoError as error:
            ended, score = "error", Score.unscored(str(error))
        finally:
            await env.close()
    return Episode(id, group, harness.fingerprint, tuple(play.messages), task, score=score, ended=ended)


class _Play:
    def __init__(
        self,
        policy: Policy,
        env: Env,
        harness: Harness,
        seeds: random.Random,
        watch: Callable[[Message], None] | None,
        conversation: Conversation,
    ) -> None:
        self.messages: list[Message] = []
        self._policy, self._env, self._harness = policy, env, harness
        self._seeds, self._watch, self._context = seeds, watch, conversation.context
        self._requests = conversation.requests
        self._limit = min(harness.context_tokens or math.inf, policy.max_context or math.inf)
        self._summaries = 0

    async def to_the_end(self) -> str:
        env, harness, context = self._env, self._harness, self._context
        request, stuck_turns = await env.reset(), 0
        earlier: list[tuple[Message, ...]] = []
        self._requests.append(request)
        if not context:
            self._say(self._system_message())
        self._say(Message("user", request))
        for _ in range(harness.max_turns):
            if (turn := await self._next_turn()) is None:
                if not await self._summarise():
                    return "context full"
                earlier.clear()  # it may need to look again
                continue
            calls = turn.calls
            if turn.cut_off:
                calls = tuple(replace(call, error=_CUT_OFF) for call in calls)
            self._say(Message("assistant", turn.text, calls, turn))
            if env.offer().prose:
                calls = (Call("reply", {"text": turn.text}, _CUT_OFF if turn.cut_off else None),)
            try:
                step = await env.step(calls)
            except BaseException:  # a call without a result would spoil the next request
                context += [
                    Message("tool", "interrupted; nothing was changed", (c,), refused=True) for c in calls
                ]
                raise
            for result in step.results:
                self._say(result)
            if step.done:
                return "finished"
            if turn.only_calls("undo") and not step.results[0].refused:
                if harness.rewind:
                    del context[_start_of_undone(context) :]
                continue
            if any(result.is_mishap for result in step.results):
                continue
            is_repeat = step.results in earlier and not env.offer().is_world
            stuck = not calls or is_repeat or any(result.refused for result in step.results)
            earlier.append(step.results)
            stuck_turns = stuck_turns + 1 if stuck else 0
            if stuck_turns == harness.max_stuck_turns:
                return "stuck"
            if not calls:
                self._say(Message("user", harness.reminder))
        return "turn limit"

    def _system_message(self) -> Message:
        return Message("system", self._harness.system_message(self._env.offer(), self._requests[0]))

    def _say(self, message: Message) -> None:
        self.messages.append(message)
        self._context.append(message)
        if self._watch:
            self._watch(message)

    @property
    def _can_summarise(self) -> bool:
        return self._summaries < self._harness.max_summaries and any(m.turn for m in self._context)

    async def _next_turn(self) -> Turn | None:
        """None if the context is full. While a summary is still possible, room for one is kept."""
        harness, offer = self._harness, self._env.offer()
        reserve = (
            min(harness.max_turn_tokens + harness.summary_room, self._limit / 2) if self._can_summarise else 0
        )
        if self._limit < math.inf and self._policy.tokens(self._context, offer) + reserve >= self._limit:
            return None
        try:
            for _ in range(1 + harness.max_redraws * (harness.temperature > 0)):
                turn = await self._policy.act(
                    self._context, offer, harness.sampling(self._seeds.getrandbits(63))
                )
                if harness.parser == "lenient":
                    turn = replace(turn, calls=parse_leniently(turn.text, offer.tools))
                if offer.prose:
                    turn = replace(turn, calls=())
                if offer.spoken and _is_speech(turn, offer, harness):
                    turn = replace(turn, calls=(_spoken(turn.text, offer),))
                if not _is_futile(turn, self.messages):
                    break
        except ContextFull:
            return None
        return turn

    async def _summarise(self) -> bool:
        """The summary is a turn like any other, and earns what its episode does."""
        harness, offer = self._harness, replace(self._env.offer(), prose=True)
        sampling = replace(
            harness.sampling(self._seeds.getrandbits(63)), max_tokens=harness.max_summary_tokens
        )
        for shown, later in ways_to_ask(self._context, harness.summary_prompt) if self._can_summarise else ():
            if self._policy.tokens(shown, offer) + min(sampling.max_tokens, self._limit / 4) > self._limit:
                continue
            try:
                turn = replace(await self._policy.act(shown, offer, sampling), calls=(), is_summary=True)
            except ContextFull:
                continue
            self._say(shown[-1])
            self._say(Message("assistant", turn.text, (), turn))
            self._context[:] = [self._system_message()]
            request = "\nThen: ".join(self._requests)
            self._say(new_start(request, turn.text, later, int(min(harness.max_output_chars, self._limit))))
            self._summaries += 1
            return True
        return False


def _is_speech(turn: Turn, offer: Offer, harness: Harness) -> bool:
    """In the compact syntax, a line of code in the midst of a reply looks like a call."""
    if not turn.calls:
        return bool(turn.text.strip())
    is_called = any(call.name == offer.spoken for call in turn.calls)
    return harness.syntax == "compact" and not is_called and bool(prose_of(turn.text)[0].strip())


def _spoken(text: str, offer: Offer) -> Call:
    [parameter] = next(tool.parameters for tool in offer.tools if tool.name == offer.spoken)
    return checked(Call(offer.spoken, {parameter.name: text.strip()}, id=call_id(0)), offer.tools)


def _start_of_undone(context: Sequence[Message]) -> int:
    """Where the turn before the last begins, if the last took back all that it did. Otherwise the end."""
    start = [index for index, message in enumerate(context) if message.turn][-2:][0]
    ran = [m.calls[0].name for m in context[start:] if m.role == "tool" and not m.refused]
    writing = [name for name in ran if name not in TOOLS or TOOLS[name].writes]
    return start if writing == ["edit", "undo"] else len(context)


def _is_futile(turn: Turn, messages: Sequence[Message]) -> bool:
    """Whether it asks for an edit that changes nothing, or for one that it has asked for before."""
    earlier = [call.arguments for m in messages if m.role == "tool" and not m.is_mishap for call in m.calls]
    edits = [call.arguments for call in turn.calls if call.name == "edit" and not call.error]
    return any(edit["old"] == edit["new"] or edit in earlier for edit in edits)
