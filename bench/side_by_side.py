"""Runs that mostly wait, each in a process and on a control plane of its own."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

Run = TypeVar("Run")
Result = TypeVar("Result")


def side_by_side(
    play: Callable[[Run], Result], runs: Sequence[Run], per_core: int = 2
) -> list[Result]:
    # On one thread and with fewer collections, a control plane takes less processor time.
    os.environ.update(GOMAXPROCS="1", GOGC="300")
    at_once = per_core * len(os.sched_getaffinity(0))
    with ProcessPoolExecutor(at_once, multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(play, runs))
