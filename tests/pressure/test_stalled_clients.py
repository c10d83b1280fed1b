"""Clients that stop, or crawl, part way through."""

import contextlib
import select
import time

from harness import Server, wait_until
from pressure.wire import (
    MIB,
    MOST_ON_METRICS,
    PATIENCE,
    Caller,
    Callers,
    chunked,
    head,
    plain_to_metrics,
    post,
    refusals,
    review,
)

SMALL = post(review(size=10_000))
STALLS = {
    "in the request line": SMALL[:10],
    "in the headers": SMALL[:60],
    "with no carriage returns": SMALL[:-10_000].replace(b"\r", b""),
    "before the body": SMALL[:-10_000],
    "in a small body": SMALL[:-1],
    "in a large body": post(review(size=8 * MIB))[:100_000],
    "in the longest body": head(f"Content-Length: {20 * MIB}") + b" " * 1000,
    "in a chunked body": chunked(review(size=MIB))[:100_000],
}
HALF_A_HELLO = b"\x16\x03\x01\x02\x00\x01"


def crawl_until_dropped(crawlers: list[Caller]) -> None:
    """Each sends a byte every 0.1 s, which a time-out for each read would never catch."""
    give_up = time.monotonic() + PATIENCE
    while crawlers:
        assert time.monotonic() < give_up
        dropped = select.select([each.socket for each in crawlers], [], [], 0.1)[0]
        crawlers = [each for each in crawlers if each.socket not in dropped]
        for each in crawlers:
            with contextlib.suppress(OSError):
                each.send(b" ")


# One test, because each would wait out the same ten seconds.
def test_stalled_clients_are_dropped_and_starve_no_one(server: Server, callers: Callers) -> None:
    idle = [callers.new(), callers.used()]
    crawlers = [callers.new(), callers.used(), callers.new(), callers.used()]
    stalled = [(where, make()) for where in STALLS for make in [callers.new, callers.used] * 10]
    no_handshake = [callers.plain() for _ in range(100)]
    for plain in no_handshake[::2]:
        plain.sendall(HALF_A_HELLO)
    for where, caller in stalled:
        caller.send(STALLS[where])
    for caller, sent in zip(crawlers, [60, 60, 1000, 1000], strict=True):
        caller.send(SMALL[:sent])

    for size in (0, MIB, 8 * MIB):
        callers.new().mutate(review(size=size))
        callers.used().mutate(review(size=size))
    assert server.ready()
    assert refusals(server, reason="timeout") == 0, "the others were served only after the stalls"

    crawl_until_dropped(crawlers)
    for where, caller in stalled:
        assert caller.closed_by_server(), where
    for plain in no_handshake:
        while plain.recv(4096):
            pass
    assert refusals(server, reason="timeout") == len(stalled) + len(crawlers)
    assert refusals(server, reason="handshake") == len(no_handshake)
    for caller in idle:
        caller.mutate()


def test_unfinished_large_bodies_do_not_delay_a_review_of_100_kb(server: Server) -> None:
    before = refusals(server)
    with contextlib.closing(Callers(server)) as callers:
        for _ in range(4):
            callers.new().send(head(f"Content-Length: {20 * MIB}") + b" " * (19 * MIB))
        callers.new().mutate(review(size=100_000))
        assert refusals(server) == before


def test_a_client_that_reads_no_answers_holds_up_no_other(callers: Callers) -> None:
    deaf = [callers.used() for _ in range(2)]
    request = post(review())
    for caller in deaf:
        caller.socket.settimeout(0.2)
        with contextlib.suppress(TimeoutError):
            for _ in range(100_000):
                caller.send(request)
    for _ in range(4):
        callers.used().mutate()


def test_stalled_clients_of_the_metrics_give_way_to_a_probe(server: Server) -> None:
    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(plain_to_metrics(server)) for _ in range(MOST_ON_METRICS)]
        for each in stalled:
            each.sendall(b"GET /met")
        wait_until(server.ready, "a probe's answer")
        closed = select.select(stalled, [], [], PATIENCE)[0]
        assert closed == stalled[: len(closed)]
        assert len(closed) < len(stalled), "the probe was answered only after their deadline"
