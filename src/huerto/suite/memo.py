"""A bounded memo in which concurrent calls with one key compute once."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from threading import Lock


class Memo[T]:
    """Keeps the values that `keep` accepts, and drops the least recently used."""

    def __init__(self, size: int, keep: Callable[[T], bool] = lambda _: True) -> None:
        self._size = size
        self._keep = keep
        self._lock = Lock()
        self._futures: OrderedDict[Hashable, Future[T]] = OrderedDict()

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        mine: Future[T] = Future()
        with self._lock:
            future = self._futures.setdefault(key, mine)
            self._futures.move_to_end(key)
            if len(self._futures) > self._size:
                self._futures.popitem(last=False)
        if future is not mine:
            return future.result()
        try:
            value = compute()
        except BaseException as error:
            self._forget(key)
            mine.set_exception(error)
            raise
        if not self._keep(value):
            self._forget(key)
        mine.set_result(value)
        return value

    def _forget(self, key: Hashable) -> None:
        with self._lock:
            self._futures.pop(key, None)
