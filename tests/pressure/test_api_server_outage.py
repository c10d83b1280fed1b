"""A real API server that stops answering delays only the reviews that need it."""

import select
import time
from collections.abc import Iterator

import pytest

from harness import (
    UNREACHABLE,
    ControlPlane,
    Server,
    namespace,
    node,
    pod,
    taint,
    toleration,
    wait_until,
)
from pressure.wire import MIB, POLICY, Caller, Callers, post, review

# What the request tells the server that it has. The API server gives up after that.
TIMEOUT = 10


@pytest.fixture(scope="module")
def cluster() -> Iterator[ControlPlane]:
    with ControlPlane(controller_manager=False) as plane:
        plane.api.create(namespace("shop"))
        plane.api.create(node("edge", taints=[taint(UNREACHABLE)]))
        yield plane


@pytest.fixture(scope="module")
def unstarted(cluster: ControlPlane) -> Server:
    return Server(cluster, POLICY)


def timer_edit(size: int = 0) -> bytes:
    old, new = (
        pod("web", "shop", node="edge", tolerations=[toleration(UNREACHABLE, seconds)])
        for seconds in (60, 600)
    )
    return post(review(new, old, size=size), path=f"/validate?timeout={TIMEOUT}s")


def expect_warning(caller: Caller) -> None:
    answer = caller.receive().checked()["response"]
    assert answer["allowed"]
    assert "could not read the pod's node" in answer["warnings"][0]


def others_overtake(waiting: list[Caller], others: list[Caller]) -> bool:
    """Whether reviews that need no lookup were answered while earlier ones still waited."""
    large = review(size=8 * MIB)
    started = time.monotonic()
    for i, caller in enumerate(waiting):
        caller.send(timer_edit(100_000 if i % 2 else 0))
    for caller in others:
        caller.mutate()
    others[0].mutate(large)
    overtook = not select.select([waiting[-1].socket], [], [], 0)[0]
    for caller in waiting:
        expect_warning(caller)
    assert time.monotonic() - started < TIMEOUT
    return overtook


def test_paused_and_then_dead(cluster: ControlPlane, server: Server, callers: Callers) -> None:
    waiting, others = callers.many(60), callers.many(4)
    assert "[timer-running]" in waiting[0].ask(timer_edit()).text

    cluster.process("kube-apiserver").freeze()
    # A busy machine can lose this race. A server that made the others wait would never win it.
    assert any(others_overtake(waiting, others) for _ in range(10))
    assert server.ready()
    # The lookup's broken TLS handshake must leave no trace on the thread that reads the next body.
    for caller in waiting[-4:]:
        caller.mutate(review(size=4 * MIB))

    cluster.process("kube-apiserver").thaw()
    wait_until(lambda: "[timer-running]" in waiting[0].ask(timer_edit()).text, "a lookup to work")

    cluster.stop_api_server()
    failures = "reprieve_lookup_failures_total"
    before = server.metrics().total(failures, lookup="node")
    others_overtake(waiting, others)
    assert server.ready()
    assert server.metrics().total(failures, lookup="node") == before + len(waiting)
