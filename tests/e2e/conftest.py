"""Fixtures for tests against a real control plane."""

import contextlib
from collections.abc import Iterator
from typing import Protocol

import pytest
from _pytest.runner import runtestprotocol

from harness import Api, ControlPlane, Server
from harness.guarded import Site, new_site
from harness.history import History
from harness.moments import TRIES, MissedMomentError
from harness.outage import Fleet

_MISSED = pytest.StashKey[bool]()


def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    if call.excinfo and call.excinfo.errisinstance(MissedMomentError):
        item.stash[_MISSED] = True


def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool:
    """Runs a test again only if it says that it missed its moment."""
    for tries_left in reversed(range(TRIES)):
        item.stash[_MISSED] = False
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        failures = [each for each in reports if each.failed]
        if not (item.stash[_MISSED] and len(failures) == 1 and tries_left):
            break
        print(f"\n{item.nodeid} missed its moment, and sets its scene again")
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    return True


@pytest.fixture(scope="session")
def cluster() -> Iterator[ControlPlane]:
    """Shared by every test: leave it running, and with no webhook registered."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def api(cluster: ControlPlane) -> Api:
    return cluster.api


@pytest.fixture
def ns(cluster: ControlPlane) -> Iterator[str]:
    """A new namespace. Its pods are deleted afterwards."""
    name = cluster.create_namespace()
    yield name
    cluster.api.delete(f"/api/v1/namespaces/{name}/pods")


@pytest.fixture
def evictions(api: Api, ns: str) -> Iterator[History]:
    with History(api, ns) as recorder:
        yield recorder


@pytest.fixture
def fleet(cluster: ControlPlane, ns: str, evictions: History) -> Iterator[Fleet]:
    with contextlib.closing(Fleet(cluster, ns, evictions)) as nodes_and_pods:
        yield nodes_and_pods


@pytest.fixture
def site(cluster: ControlPlane) -> Iterator[Site]:
    with new_site(cluster) as made:
        yield made


class Serve(Protocol):
    def __call__(self, policy: str | None = None, *flags: str, nodes: bool = False) -> Server: ...


@pytest.fixture
def serve(cluster: ControlPlane) -> Iterator[Serve]:
    """Starts and registers a server for this test. A failed test shows its log."""
    with contextlib.ExitStack() as stack:

        def start(policy: str | None = None, *flags: str, nodes: bool = False) -> Server:
            server = stack.enter_context(Server(cluster, policy, flags))
            stack.callback(lambda: print(server.process.output()))
            server.register(nodes=nodes)
            if "--reconcile" in flags:
                server.wait_leading()
            return server

        yield start
