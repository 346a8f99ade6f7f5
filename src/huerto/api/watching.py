"""`watch`: tells a gateway which of its edits stayed in a repository."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError

from huerto.api.wiring import key_in
from huerto.errors import HuertoError, InputError
from huerto.gateway.edits import Edit
from huerto.live.kept import kept_share
from huerto.live.worktree import Worktree
from huerto.progress import Progress
from huerto.settings.watching import WatchSettings

_POLL_S = 30.0
_TIMEOUT_S = 30.0
_REVISE_S = 3600  # after this, a change is the code's own life and no verdict on the agent
_URL_FIX = "Give the address that `huerto serve` listens on, such as http://127.0.0.1:8000."
_KEY_FIX = "The gateway needs one of its keys. Export it, and name the variable with --api-key-env."
_FIXES = {
    401: _KEY_FIX,
    403: _KEY_FIX,
    409: "The gateway records nothing. Start it with --learn or --record.",
}


@dataclass(frozen=True)
class Watched:
    sent: int  # episodes that were given feedback
    revised: int  # times that it was then changed
    waiting: int  # at the last pass: not yet quiet for long enough
    unjudged: int  # at the last pass: another repository's, or with no net change


class _Episode(BaseModel):
    id: str
    age_s: float
    kept: float | None
    edits: list[Edit]


class _Listing(BaseModel):
    data: list[_Episode]


def watch(repo: str | Path, /, *, progress: Progress | None = None, **options: Any) -> Watched:
    """Send feedback until interrupted, or with `once` for one pass. Takes the fields of `WatchSettings`."""
    settings, progress = WatchSettings.of(options), progress or Progress()
    if not Path(repo).is_dir():
        raise InputError(f"{repo} is not a folder. Name the root of the repository.")
    with httpx.Client(timeout=_TIMEOUT_S) as client:
        gateway = _Gateway(client, settings.url, key_in(settings.api_key_env, "--api-key-env"))
        watcher, is_down = _Watcher(Path(repo), gateway, settings.wait_minutes * 60, progress), False
        with suppress(KeyboardInterrupt):
            while True:
                try:
                    watcher.look()
                    is_down = False
                except HuertoError as error:
                    if settings.once or (isinstance(error, InputError) and not gateway.has_answered):
                        raise
                    if not is_down:
                        progress.say(f"Waiting for the gateway. {error}")
                    is_down = True
                if settings.once:
                    break
                time.sleep(_POLL_S)
    return watcher.counts()


class _Gateway:
    def __init__(self, client: httpx.Client, url: str, key: str | None) -> None:
        if key and not (key.isascii() and key.isprintable()):
            raise InputError("--api-key-env names a key that is not one line of ASCII. Export it again.")
        self.has_answered = False
        self._client, self._url = client, url
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    def episodes(self) -> list[_Episode]:
        try:
            listing = _Listing.model_validate_json(self._ask("GET", "edits").content)
        except ValidationError:
            raise InputError(f"--url {self._url} does not answer as a gateway does. {_URL_FIX}") from None
        self.has_answered = True
        return listing.data

    def tell(self, id: str, kept: float) -> bool:
        """False if it has forgotten the episode meanwhile."""
        return self._ask("POST", "feedback", {"id": id, "kept": kept}).is_success

    def _ask(self, method: str, route: str, body: object = None) -> httpx.Response:
        url = f"{self._url.rstrip('/').removesuffix('/v1')}/v1/{route}"
        try:
            response = self._client.request(method, url, json=body, headers=self._headers)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            why = str(error).rstrip(".") or type(error).__name__
            raise InputError(f"--url {self._url} cannot be reached: {why}. {_URL_FIX}") from None
        status = response.status_code
        if response.is_server_error or status in (408, 429):
            raise HuertoError(f"{url} answered {status}.")
        if not (response.is_success or (status == 404 and self.has_answered)):
            raise InputError(f"--url {self._url} answered {status}. {_FIXES.get(status, _URL_FIX)}")
        return response


class _Watcher:
    def __init__(self, repo: Path, gateway: _Gateway, wait_s: float, progress: Progress) -> None:
        self._repo, self._gateway, self._wait_s, self._progress = repo, gateway, wait_s, progress
        self._told: dict[str, _Episode] = {}  # each with the share that was sent
        self._listed: set[str] = set()
        self._given_up: set[str] = set()
        self._sent = self._revised = self._waiting = self._unjudged = 0

    def counts(self) -> Watched:
        return Watched(self._sent, self._revised, self._waiting, self._unjudged)

    def look(self) -> None:
        episodes, now_s = self._gateway.episodes(), time.time()
        self._follow(episodes)
        self._waiting = self._unjudged = 0
        for episode in filter(self._is_open, episodes):
            if episode.age_s < self._wait_s:
                self._waiting += 1
            elif (share := self._share(episode, now_s)) is None:
                self._unjudged += episode.kept is None
            elif share != episode.kept and self._gateway.tell(episode.id, share):
                self._told[episode.id] = episode.model_copy(update={"kept": share})
                self._sent += episode.kept is None
                self._revised += episode.kept is not None
                self._progress.say(f"{episode.id}: {share:.0%} of its change was kept.")

    def _follow(self, episodes: list[_Episode]) -> None:
        """An episode that goes on is listed under a new id. Those no longer listed are forgotten."""
        listed = {episode.id for episode in episodes}
        fresh = [episode for episode in episodes if episode.id not in self._listed]
        self._listed = listed
        self._given_up &= listed
        for told in [self._told.pop(id) for id in self._told.keys() - listed]:
            for episode in fresh:
                if episode.kept == told.kept and episode.edits[: len(told.edits)] == told.edits:
                    self._told.setdefault(episode.id, told)

    def _is_open(self, episode: _Episode) -> bool:
        told = self._told.get(episode.id)
        is_own = told is not None and told.kept == episode.kept
        return episode.kept is None or (is_own and episode.age_s <= _REVISE_S)

    def _share(self, episode: _Episode, now_s: float) -> float | None:
        if episode.id in self._given_up:
            return None
        share = kept_share(episode.edits, Worktree(self._repo, now_s - episode.age_s).read)
        if share is None and episode.age_s > _REVISE_S:
            self._given_up.add(episode.id)
        return share and round(share, 3)
