"""Policies and certificates change, and the server stops, while reviews flow."""

import base64
import contextlib
import json
import signal
import ssl
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from harness import Server, policy, wait_until
from pressure.wire import Caller, Callers, chunked, post, review


@contextlib.contextmanager
def repeating(*actions: Callable[[], object]) -> Iterator[None]:
    """Runs each again and again on its own thread. One that raised fails the block."""
    done = threading.Event()

    def repeat(action: Callable[[], object]) -> None:
        while not done.is_set():
            action()

    with ThreadPoolExecutor(len(actions)) as pool:
        running = [pool.submit(repeat, action) for action in actions]
        try:
            yield
        finally:
            done.set()
        for each in running:
            each.result()


def seconds_given(caller: Caller, request: bytes) -> int:
    """Both taints' time, which must come from one policy."""
    patch = json.loads(base64.b64decode(caller.ask(request).checked()["response"]["patch"]))
    (seconds,) = {step["value"] for step in patch if step["path"].endswith("Seconds")}
    return int(seconds)


def rotate_certificate(server: Server, name: str) -> None:
    pair = server.authority.issue(name, "127.0.0.1")
    wanted = ssl.PEM_cert_to_DER_cert(pair.cert.read_text())
    pair.key.replace(server.pair.key)
    pair.cert.replace(server.pair.cert)
    trusted = server.authority.cert.read_text()
    wait_until(lambda: server.handshake(trusted) == wanted, "the new certificate")


def test_no_review_fails_across_reloads(server: Server, callers: Callers) -> None:
    seen: set[int] = set()

    def asking(request: bytes) -> Callable[[], None]:
        caller = callers.new()
        return lambda: seen.add(seconds_given(caller, request))

    def reconnecting() -> None:
        with contextlib.closing(callers.used()) as caller:
            caller.mutate()

    requests = [post(review())] * 8 + [post(review(size=300_000)), chunked(review())] * 2
    with repeating(*map(asking, requests), reconnecting, reconnecting, server.metrics):
        wait_until(lambda: seen, "the first answer")
        for seconds in (61, 62, 63):
            rule = {"name": f"rule-{seconds}", "match": {"namespaces": ["shop"]}}
            server.set_policy(policy(rules=[{**rule, "evictAfter": seconds}]))
            rotate_certificate(server, f"next-{seconds}")
            wait_until(lambda wanted=seconds: wanted in seen, "a review under the new policy")
        server.set_policy("rules: [")
    assert seen == {60, 61, 62, 63}


def test_requests_under_way_are_finished_at_shutdown(server: Server, callers: Callers) -> None:
    body = review()
    request = post(body)
    idle = [callers.used() for _ in range(20)]
    under_way = [callers.used() for _ in range(20)]
    for caller in under_way:
        caller.send(request[:-1])
    server.process.send(signal.SIGTERM)
    for caller in idle:
        assert caller.closed_by_server()
    for caller in under_way:
        caller.send(request[-1:])
        caller.expect_patch(body)
        assert caller.headers["Connection"] == "close"
    assert server.process.wait() == 0
