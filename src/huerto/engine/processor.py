"""Several engines and a learner take turns on one device, and live requests go first."""

import asyncio
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

# Under traffic that never lets up, other work gets the end of each period, or nothing would be learned.
_PERIOD_S, _SLICE_S = 2.0, 0.2
_LOOK_EVERY_S = 0.02


class Processor:
    """Steps run in a thread, so that the event loop goes on answering meanwhile."""

    def __init__(self) -> None:
        self.live_requests = 0
        self._thread = ThreadPoolExecutor(1, "steps")
        self._baton = threading.Lock()
        self._busy_since = 0.0
        self._is_closed = False

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Held by a live request while it is sampled."""
        if not self.live_requests:
            self._busy_since = time.monotonic()
        self.live_requests += 1
        try:
            yield
        finally:
            self.live_requests -= 1

    @property
    def admits_background(self) -> bool:
        return (
            not self.live_requests or (time.monotonic() - self._busy_since) % _PERIOD_S > _PERIOD_S - _SLICE_S
        )

    def run[T](self, step: Callable[[], T]) -> asyncio.Future[T]:
        def in_turn() -> T:
            with self._baton:
                return step()

        return asyncio.get_running_loop().run_in_executor(self._thread, in_turn)

    @contextmanager
    def borrowed(self) -> Iterator[Callable[[], None]]:
        """For long work in another thread. It must call what it is given often, which waits its turn."""
        with self._baton:
            yield self._give_way

    def close(self) -> None:
        """Borrowed work is cancelled when it next gives way."""
        self._is_closed = True
        self._thread.shutdown()

    def _give_way(self) -> None:
        if not self.admits_background:
            self._baton.release()
            while not (self.admits_background or self._is_closed):
                time.sleep(_LOOK_EVERY_S)
            self._baton.acquire()
        if self._is_closed:
            raise asyncio.CancelledError
