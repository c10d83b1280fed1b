"""Hundreds of connections: kept, idle, new, and past the limit."""

import contextlib
import threading
from collections.abc import Callable

import pytest

from harness import Server, wait_until
from pressure.wire import MOST_CONNECTIONS, Caller, Callers, at_once, post, refusals, review


def probes_answer(server: Server) -> bool:
    return server.get("/healthz").ok and server.get("/readyz").ok


def keep_all_busy(server: Server, kept: list[Caller]) -> None:
    for _ in range(4):
        bodies = [review(size=10_000) for _ in kept]
        for caller, body in zip(kept, bodies, strict=True):
            caller.send(post(body))
        assert probes_answer(server)
        for caller, body in zip(kept, bodies, strict=True):
            caller.expect_patch(body)


def burst(server: Server, callers: Callers, count: int) -> list[Caller]:
    together = threading.Barrier(count)

    def join_in(number: int) -> Caller:
        together.wait()
        if number % 100 == 0:
            assert probes_answer(server)
        return callers.used()

    return at_once(join_in, range(count))


def unless_refused(connect: Callable[[], Caller]) -> Caller | None:
    with contextlib.suppress(OSError):
        return connect()
    return None


def test_from_500_connections_up_to_the_limit(server: Server, callers: Callers) -> None:
    """One test, because opening the connections is most of its time."""
    kept = burst(server, callers, 500)
    keep_all_busy(server, kept)
    kept += callers.many(MOST_CONNECTIONS - len(kept))
    assert refusals(server) == 0

    with pytest.raises(OSError, match=r"EOF|reset|pipe"):
        callers.new()
    assert refusals(server, reason="connections") == 1
    assert probes_answer(server)
    for caller in kept:
        caller.mutate()

    # At the limit, a client that has never asked anything gives way to a new one.
    kept.pop().close()
    silent = wait_until(lambda: unless_refused(callers.new), "the closed connection's place")
    wait_until(lambda: unless_refused(callers.used), "the silent connection's place")
    assert silent.closed_by_server()


def test_connections_wait_in_the_backlog_of_a_paused_server(
    server: Server, callers: Callers
) -> None:
    server.process.freeze()
    try:
        for _ in range(500):
            callers.plain()
    finally:
        server.process.thaw()
    wait_until(lambda: unless_refused(callers.used), "a review")


def test_one_connection_carries_a_thousand_reviews(callers: Callers) -> None:
    caller = wait_until(lambda: unless_refused(callers.new), "the last test's connections to go")
    for _ in range(1000):
        caller.mutate()
