"""Within the limits, the worst mix of requests fits the chart's memory limit."""

import contextlib

import pytest
import yaml

from harness import CHART, Server, pod, toleration, wait_until
from pressure.wire import (
    KIB,
    MIB,
    MOST_CONNECTIONS,
    MOST_ON_METRICS,
    Caller,
    Callers,
    at_once,
    chunked,
    peak_memory,
    plain_to_metrics,
    post,
    refusals,
    review,
    with_member,
)

# A quarter of the chart's limit stays spare, and the leader of 150,000 pods needs up to 200 MiB.
MOST_MEMORY = 1024 * MIB * 3 // 4 - 200 * MIB
MOST_TOLERATIONS = 15_000


def large_update() -> bytes:
    variables = [{"name": f"SETTING_{i}", "value": "x" * 20} for i in range(50_000)]
    large = pod("web", "shop", containers=[{"name": "app", "image": "app", "env": variables}])
    return review(large, large)


def densest_json() -> bytes:
    """Its last byte is not UTF-8, so it is parsed twice."""
    return with_member(review(), b"[" + b"1," * (4 * MIB - KIB) + b'"\xff"]')


def most_findings() -> bytes:
    """Each toleration is negative and shadowed, in the old pod and the new one."""
    old, new = (
        [toleration("a", -i - start, operator=None, effect=None) for i in range(MOST_TOLERATIONS)]
        for start in (1, 2)
    )
    return review(pod("web", "shop", tolerations=new), pod("web", "shop", tolerations=old))


def longest_key() -> bytes:
    return review(pod("web", "shop", tolerations=[toleration("a" * (8 * MIB - KIB), -1)]))


def most_escaped(toleration_key: bool) -> bytes:
    """Nearly 20 MiB that count as nearly 8, and grow the most when they are read."""
    escapes, plain = 2450 * KIB, 5700 * KIB
    if toleration_key:
        key = "\ufffd" * escapes + "a" * plain
        return review(pod("web", "shop", tolerations=[toleration(key, -1)]))
    dense = b"[" + b"1," * (plain // 2) + b'"' + rb"\ufffd" * escapes + b'\xff"]'
    return with_member(review(), dense)


def unread_tolerations() -> bytes:
    return review(pod("web", "shop", tolerations=[{}] * (2600 * KIB)))


def most_annotations() -> bytes:
    """Each looks like one of Reprieve's. Mutation comes before the API server limits them."""
    return review(pod("web", "shop", annotations={f"reprieve/{i:x}": "" for i in range(400_000)}))


def largest_states() -> bytes:
    old, new = (
        pod("web", "shop", annotations={"reprieve/state": '{"v":1,"restore":{"a":[' + rest})
        for rest in (f"{i}," * (127 * KIB) + "1]}}" for i in (1, 2))
    )
    return review(new, old)


def small_but_heavy() -> bytes:
    return review(pod("web", "shop", tolerations=[{"tolerationSeconds": -1}] * 2000))


# How many are sent at once, and the request.
LOADS = {
    "updates of a pod of 2.7 MB": (32, lambda: post(large_update())),
    "the same in chunks": (32, lambda: chunked(large_update())),
    "reviews of 1 MiB": (100, lambda: post(review(size=MIB))),
    "the densest JSON": (6, lambda: post(densest_json())),
    "the most findings": (4, lambda: post(most_findings(), path="/validate")),
    "the longest key": (6, lambda: post(longest_key(), path="/validate")),
    "the same, escaped": (3, lambda: post(most_escaped(toleration_key=True), path="/validate")),
    "escapes and dense JSON": (3, lambda: post(most_escaped(toleration_key=False))),
    "tolerations past the limit": (4, lambda: post(unread_tolerations(), path="/validate")),
    "the most annotations": (4, lambda: post(most_annotations(), path="/validate")),
    "the largest states": (32, lambda: post(largest_states())),
    "small bodies full of tolerations": (200, lambda: post(small_but_heavy(), path="/validate")),
}


def test_this_is_the_charts_limit() -> None:
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert values["resources"]["limits"]["memory"] == "1Gi"


@pytest.mark.parametrize("name", LOADS)
def test_many_large_reviews_at_once(server: Server, callers: Callers, name: str) -> None:
    count, make = LOADS[name]
    request = make()
    assert at_once(lambda _: callers.new().ask(request).status, range(count)) == [200] * count
    assert peak_memory(server) < MOST_MEMORY


def fill_the_heap(callers: list[Caller]) -> None:
    """Findings are many small blocks, whose pages the allocator keeps once they are freed."""
    request = post(most_findings(), path="/validate")
    for _ in range(2):
        assert set(at_once(lambda caller: caller.ask(request).status, callers)) == {200}


def fullest_request() -> bytes:
    """cpp-httplib makes lists of the query, of Accept and of Range."""
    headers = ["Accept: " + "*/*," * 1018 + "*/*", "Range: bytes=" + "0-," * 1270 + "0-"]
    headers += ["X: x"] * 59
    return post(review(size=128 * KIB), *headers, path="/mutate?" + most_parameters(500))[:-1]


def fullest_head(header_lines: int) -> bytes:
    """The library refuses a long query only once the headers have ended."""
    lines = [f"GET /?{most_parameters(4070)} HTTP/1.1", *["X: " + "x" * 4080] * header_lines, ""]
    return "\r\n".join(lines).encode("latin-1")


def most_parameters(size: int) -> str:
    letters = [chr(byte) for byte in range(33, 127) if chr(byte) not in "#%&+=?"]
    return "&".join(letters + [a + b for a in letters for b in letters])[:size]


@pytest.mark.parametrize("part_way", [fullest_request(), fullest_head(5)], ids=["body", "head"])
def test_the_same_with_every_other_connection_part_way(
    server: Server, callers: Callers, part_way: bytes
) -> None:
    bodies = [densest_json(), most_findings(), *map(most_escaped, [True, False])]
    requests = [post(body, path="/validate") for body in bodies + bodies[:2]]
    heavy = [(callers.used(), request) for request in requests]
    others = callers.many(MOST_CONNECTIONS - len(heavy))
    before = refusals(server)
    with contextlib.ExitStack() as stack:
        for caller in others:
            caller.send(part_way)
        for _ in range(MOST_ON_METRICS):
            stack.enter_context(plain_to_metrics(server)).sendall(fullest_head(5))
        fill_the_heap([caller for caller, _ in heavy])
        assert set(at_once(lambda pair: pair[0].ask(pair[1]).status, heavy)) == {200}
    print(f"peak: {peak_memory(server) / MIB:.0f} MiB")
    assert peak_memory(server) < MOST_MEMORY
    wait_until(server.ready, "room on the metrics address")
    assert refusals(server) - refusals(server, reason="timeout") <= before
