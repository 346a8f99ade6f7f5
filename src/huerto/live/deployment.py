"""Which version answers whom, and the engines of the versions in use."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from huerto.gateway.exchange import Refusal
from huerto.gateway.gateway import AUTO
from huerto.gateway.joining import Thread
from huerto.live.canary import draw
from huerto.policies.local import LocalPolicy
from huerto.store.releases import Releases
from huerto.store.run import Run

CANDIDATE = "live-"  # and its cycle's number
LOADED = 4  # versions: the promoted one, the one before it, a candidate and the anchor


class Deployment:
    """It reads the run at every request, so a rollback by another process holds from the next one on."""

    def __init__(self, run: Run | None, load: Callable[[str], LocalPolicy]) -> None:
        self.begun = Counter[tuple[str, str]]()  # episodes, by a canary's salt and the user
        self.tries_out = False  # a canary gets no users unless the loop is there to watch it
        self.loader = ThreadPoolExecutor(1, "loading")  # transformers cannot load two models at once
        self._run, self._load = run, load
        self._read: tuple[object, Releases] = None, Releases()
        self._loaded: dict[str, asyncio.Future[LocalPolicy]] = {}  # the last used last

    @property
    def releases(self) -> Releases:
        if self._run and (revision := self._run.revision) != self._read[0]:
            self._read = revision, Releases.of(self._run)
        return self._read[1]

    def models(self) -> list[str]:
        return [AUTO, *self.releases.lineage]

    def begin(self, user: str, model: str) -> Thread:
        """A name that is no version's stands for `auto`, so that a client need change only its base URL."""
        releases = self.releases
        if model in releases.lineage:
            return Thread(user, model)
        if model.startswith(CANDIDATE):
            raise Refusal(
                404,
                f"The model {model[:80]!r} is not served. Use {', '.join(self.models())}.",
                "model_not_found",
            )
        if not (self.tries_out and (trial := releases.trial)):
            self.begun.clear()
            return Thread(user, releases.promoted)
        stint, is_new = draw(trial, user, self.begun[trial.salt, user])
        self.begun[trial.salt, user] += 1
        return Thread(user, trial.candidate if is_new else releases.promoted, stint)

    def keeps(self, thread: Thread, model: str) -> bool:
        releases = self.releases
        return thread.version == model if model in releases.lineage else thread.version in releases.names

    async def policy(self, version: str) -> LocalPolicy:
        loading = self._loaded.pop(version, None)
        if not loading or (loading.done() and loading.exception()):
            releases = self.releases
            needed = {*releases.lineage[-2:], *releases.names[-1:]}
            spare = sorted(self._loaded.keys() - needed, key=lambda name: name in releases.names)
            for name in spare[: max(len(self._loaded) + 1 - LOADED, 0)]:
                del self._loaded[name]
            loading = asyncio.get_running_loop().run_in_executor(self.loader, self._load, version)
        self._loaded[version] = loading
        return loading.result() if loading.done() else await asyncio.shield(loading)

    def unload(self, version: str) -> None:
        self._loaded.pop(version, None)
