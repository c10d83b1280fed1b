"""Waiting for something that another process does."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")


def wait_until(
    probe: Callable[[], T | None], what: str, timeout: float = 20, interval: float = 0.05
) -> T:
    """Returns the first true value of `probe`, or raises TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    while True:
        if value := probe():
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)


@contextlib.contextmanager
def repeating(work: Callable[[int], object], seconds: float) -> Iterator[None]:
    """Inside the block, a thread calls `work` with a count after each wait of `seconds`."""
    stopping = threading.Event()

    def repeat() -> None:
        for count in itertools.count():
            if stopping.wait(seconds):
                return
            work(count)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stopping.set()
        thread.join()
