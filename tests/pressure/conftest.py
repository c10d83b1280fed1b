"""Fixtures for tests that put one server under load."""

import contextlib
import resource
from collections.abc import Iterator

import pytest

from harness import Server
from pressure.wire import POLICY, Caller, Callers


@pytest.fixture(scope="session", autouse=True)
def _room_for_connections() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(scope="module")
def unstarted() -> Server:
    return Server(policy=POLICY)


@pytest.fixture(scope="module")
def server(unstarted: Server) -> Iterator[Server]:
    """Whatever a file's tests did to it, it must stop cleanly. A sanitizer's report fails that."""
    with unstarted:
        yield unstarted
        assert unstarted.process.terminate() == 0, unstarted.process.output()[-20000:]


@pytest.fixture
def callers(server: Server) -> Iterator[Callers]:
    with contextlib.closing(Callers(server)) as opened:
        yield opened


@pytest.fixture(params=["first request", "later request"])
def caller(request: pytest.FixtureRequest, callers: Callers) -> Caller:
    return callers.new() if request.param == "first request" else callers.used()
