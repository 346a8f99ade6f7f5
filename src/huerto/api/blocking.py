"""Lets the API's blocking functions be called where an event loop already runs, as in a notebook."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import wraps


def with_own_loop[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> T:
        if asyncio._get_running_loop() is None:
            return function(*arguments, **options)
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(function, *arguments, **options).result()

    return call
