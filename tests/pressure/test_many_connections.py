"""Hundreds of connections: kept, idle, new, and past the limit."""

import threading

from harness import Server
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


def test_from_500_connections_up_to_the_limit(server: Server, callers: Callers) -> None:
    """One test, because opening the connections is most of its time."""
    kept = burst(server, callers, 500)
    keep_all_busy(server, kept)
    kept += callers.many(MOST_CONNECTIONS - len(kept))
    assert refusals(server) == 0

    # The first two have been idle for longest, but a review begins on one.
    for caller in kept[2:]:
        caller.mutate()
    body = review()
    begun, request = kept[0], post(body)
    begun.send(request[:20])
    callers.used()
    assert kept[1].closed_by_server()
    assert refusals(server) == refusals(server, reason="connections") == 1
    assert probes_answer(server)
    begun.send(request[20:])
    begun.expect_patch(body)
    for caller in kept[2:]:
        caller.mutate()


def test_calls_past_the_limit_wait_their_turn(server: Server) -> None:
    together = threading.Barrier(2 * MOST_CONNECTIONS)
    shared = Callers(server)

    def call(_: int) -> None:
        together.wait()
        shared.used().close()

    at_once(call, range(together.parties))
    assert probes_answer(server)


def test_connections_wait_in_the_backlog_of_a_paused_server(
    server: Server, callers: Callers
) -> None:
    server.process.freeze()
    try:
        for _ in range(500):
            callers.plain()
    finally:
        server.process.thaw()
    callers.used()


def test_one_connection_carries_a_thousand_reviews(callers: Callers) -> None:
    caller = callers.new()
    for _ in range(1000):
        caller.mutate()
