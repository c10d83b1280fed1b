"""For tests that must act before a real timer fires, on a machine that may be busy.

A test that was too slow has shown nothing about the product, so it sets its scene again. Any other
failure, such as a wrong eviction, is final.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")
TRIES = 4


class MissedMomentError(Exception):
    """conftest.py runs a test that raises this again, with new function fixtures."""


def in_time(moment: float, what: str) -> None:
    """Call it when `what` has been done. It had to be done before the Unix time `moment`."""
    if (late := time.time() - moment) >= 0:
        raise MissedMomentError(f"{what} came {late:.1f} s too late")


@contextlib.contextmanager
def done_before(moment: float, what: str) -> Iterator[None]:
    """`in_time` for a step that may itself fail by being late. Assert nothing inside it."""
    try:
        yield
    finally:
        in_time(moment, what)


def set_scene(play: Callable[[], T]) -> T:
    """For a scene that several tests share. `play` must start afresh each time."""
    for _ in range(TRIES - 1):
        try:
            return play()
        except MissedMomentError as missed:
            print(f"setting the scene again: {missed}")
    return play()
