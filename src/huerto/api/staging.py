"""Puts a gateway together from its parts: versions, the record, and the live loop."""

import asyncio
import gc
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from huerto.agents.arena import Arena
from huerto.agents.harness import Harness
from huerto.api.programs import open_program, refuse_beyond_a_program
from huerto.api.sourcing import find_tasks, open_projects
from huerto.api.wiring import Weights, harness_for, key_in, open_tools, read_harness, write_harness
from huerto.chat.template import Chat
from huerto.engine.engine import Engine
from huerto.engine.processor import Processor
from huerto.errors import HuertoError, InputError
from huerto.gateway.door import Door
from huerto.gateway.gateway import MAX_TOKENS, Gateway
from huerto.gateway.routes import Routes
from huerto.gateway.server import listening
from huerto.live import follow_ups
from huerto.live.cycle import Cycle
from huerto.live.deployment import LOADED, Deployment
from huerto.live.gate import LiveGate
from huerto.live.ledger import Ledger
from huerto.live.nursery import Nursery, gate_tasks
from huerto.live.routes import LiveRoutes
from huerto.live.settling import Judge, Settling
from huerto.model.loading import load_model
from huerto.policies.endpoint import EndpointPolicy
from huerto.policies.local import LocalPolicy
from huerto.progress import Progress
from huerto.settings import DEFAULT_SUITE, ServeSettings
from huerto.stats import least_clusters_within
from huerto.store.releases import decisions
from huerto.store.run import BASE, Run
from huerto.store.traffic import Traffic
from huerto.suite import Projects
from huerto.tasks import write_tasks
from huerto.types import Sampling, Syntax, Task

_NICE = 5  # of background threads and their sandboxes. Any lower, and tests would run out of time
# A step gives up the interpreter's lock at every operation, and by default waits 5 ms to get it back.
_SWITCH_S = 1e-4
_EXPIRE_EVERY_S = 3600
_SHOWN_DECISIONS = 20


@dataclass
class Staging:
    settings: ServeSettings
    name: str
    weights: Weights
    run: Run | None
    progress: Progress
    has_served: bool = False
    _processor: Processor = field(default_factory=Processor)

    async def serve(
        self, bound: socket.socket, door: Door, on_ready: Callable[[], None], stop: threading.Event
    ) -> None:
        s, run = self.settings, self.run
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(initializer=_step_back))
        async with AsyncExitStack() as stack:
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            stack.callback(self._processor.close)
            gc.freeze()  # or a collection would stop every request for a walk over the libraries
            stack.callback(gc.unfreeze)
            trained_in = (read_harness(run.path) if run else None) or self.weights.harness
            base = run.latest("base") if run else self.weights.name
            deployment = Deployment(
                run, partial(self._load, base, s.syntax or (trained_in.syntax if trained_in else None))
            )
            chat = (await deployment.policy(deployment.releases.promoted)).chat
            jobs: list[Callable[[], Coroutine[Any, Any, None]]] = []
            ledger = cycle = None
            if run and s.stores:
                ledger = Ledger(stack.enter_context(Traffic.open(run.path)), chat.text, self.progress)
                stack.callback(ledger.close)
                jobs.append(partial(self._expire, ledger))
            if run and ledger and s.learn:
                cycle = await self._cycle(stack, run, deployment, ledger, trained_in, chat)
                jobs.append(cycle.forever)
            elif run and ledger:
                write_harness(run.path, trained_in or Harness.for_syntax(chat.syntax))
            if run and ledger:
                run.note("harness", (read_harness(run.path) or Harness()).fingerprint)
            deployment.tries_out = cycle is not None

            temperature = trained_in.temperature if trained_in else 1
            defaults = Sampling(temperature, s.top_p or 1, MAX_TOKENS)
            gateway = Gateway(deployment, ledger.record if ledger else None, defaults, s.temperature)
            routes = Routes(
                gateway.answer, door, deployment.models, {"X-Huerto-Feedback": "1"} if ledger else {}
            )
            further = LiveRoutes(routes, gateway.threads, ledger, partial(self._status, deployment, cycle))
            sys.setswitchinterval(_SWITCH_S)
            os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # it would wake threads for one text
            bound.listen(socket.SOMAXCONN)
            async with listening(routes.app(further.all()), bound), asyncio.TaskGroup() as group:
                running = [group.create_task(job()) for job in jobs]
                self.has_served = True
                on_ready()
                while not stop.is_set():
                    await asyncio.sleep(0.1)
                for job in running:
                    job.cancel()

    def _load(self, base: str, syntax: Syntax | None, version: str) -> LocalPolicy:
        weights = str(self.run.checkpoint(version)) if self.run and version != BASE else base
        gc.collect()  # a model's layers refer to each other
        model = load_model(weights, self.settings.dtype)
        model.prepare_to_sample()
        engine = Engine(
            model, model.budget.cache_tokens // (LOADED if self.settings.learn else 1), self._processor
        )
        return LocalPolicy(engine, Chat(model.tokenizer, model.end_ids, syntax))

    async def _cycle(
        self,
        stack: AsyncExitStack,
        run: Run,
        deployment: Deployment,
        ledger: Ledger,
        trained_in: Harness | None,
        chat: Chat,
    ) -> Cycle:
        s = self.settings
        tools, projects = (
            stack.enter_context(open_tools(s)),
            stack.enter_context(open_projects(s, self.progress)),
        )
        harness = harness_for(s, trained_in, chat.syntax, tools)
        program = await stack.enter_async_context(open_program(s, _step_back))
        get_tasks = await asyncio.to_thread(self._find_tasks, run, projects)
        judge = await self._judge(stack)
        write_harness(run.path, harness)
        # The gateway's clients get none of these aids, and they would hide a damaged checkpoint.
        harness = replace(harness, mask=bool(s.mask), max_redraws=s.max_redraws or 0, rewind=bool(s.rewind))

        async def player(version: str) -> LocalPolicy:
            return replace(await deployment.policy(version), mask=harness.mask)

        arena = Arena(harness, projects, tools, program=program)
        gate = LiveGate(run, arena, player, s.gate_tasks, s.gate_samples, s.margin, self.progress)
        nursery = Nursery(s, run, deployment, ledger, self._processor, gate, get_tasks)
        return Cycle(
            s,
            run,
            deployment,
            ledger,
            nursery,
            Settling(ledger, judge, s.quiet_seconds, self.progress),
            self.progress,
        )

    def _find_tasks(self, run: Run, projects: Projects) -> Callable[[], list[Task]]:
        """A file is checked now. A bundled suite is made when the first gate needs it."""
        s, own = self.settings, run.path / "tasks.jsonl"
        files = (path for path in (own, Path(self.name, own.name)) if path.is_file())
        name = s.tasks or str(next(files, DEFAULT_SUITE))
        get_tasks = find_tasks(name, projects)

        def checked() -> list[Task]:
            tasks = get_tasks()
            if s.rollouts and not 0 < sum(task.split == "train" for task in tasks) < len(tasks):
                raise InputError(
                    f"--rollouts needs training tasks, and others for the gate. {name} has not both."
                )
            clusters = min(
                len({task.cluster or task.id for task in gate_tasks(tasks, s.rollouts)}), s.gate_tasks
            )
            if clusters < (least := least_clusters_within(s.margin)):
                self.progress.say(
                    f"The gate has tasks of {clusters} functions. With fewer than {least}, it can pass "
                    "only a candidate that is clearly better. Give it more, or a wider --margin."
                )
            refuse_beyond_a_program(bool(s.agent), tasks)
            write_tasks(own, tasks)
            return tasks

        return checked if name == DEFAULT_SUITE else partial(list, checked())

    async def _judge(self, stack: AsyncExitStack) -> Judge | None:
        s = self.settings
        if s.judge.startswith(("http://", "https://")):
            client = await stack.enter_async_context(httpx.AsyncClient())
            return partial(
                follow_ups.judge_by,
                EndpointPolicy(client, s.judge, "native", key_in(s.judge_key_env, "--judge-key-env")),
            )
        if s.judge == "none":
            return None
        try:
            await follow_ups.judge_locally(s.judge, ["Thanks."])
        except HuertoError as error:
            raise InputError(
                f"--judge: {str(error).splitlines()[0]}\nName another, or give --judge none."
            ) from None
        return partial(follow_ups.judge_locally, s.judge)

    async def _expire(self, ledger: Ledger) -> None:
        while True:
            await ledger.call(Traffic.expire, time.time() - 86400 * self.settings.keep_days)
            await asyncio.sleep(_EXPIRE_EVERY_S)

    def _status(self, deployment: Deployment, cycle: Cycle | None) -> dict[str, Any]:
        releases = deployment.releases
        return {
            "promoted": releases.promoted,
            "candidate": releases.trial.candidate if releases.trial and cycle else None,
            "loop": asdict(cycle.outlook) if cycle else None,
            "decisions": [asdict(d) for d in decisions(self.run)[-_SHOWN_DECISIONS:]] if self.run else [],
        }


def _step_back() -> None:
    """On Linux each thread has a priority of its own, which the processes that it starts inherit."""
    if sys.platform == "linux":
        os.nice(_NICE)
