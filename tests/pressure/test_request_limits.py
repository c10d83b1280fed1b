"""Each stated limit, from both sides, and the shapes that a request can arrive in."""

import contextlib
import gzip
import time

import pytest

from harness import Server
from pressure.wire import (
    KIB,
    MIB,
    Caller,
    Callers,
    chunked,
    forget_peak_memory,
    head,
    peak_memory,
    post,
    refusals,
    review,
    with_member,
)

BODY = review()


def nested(depth: int) -> bytes:
    """The review's own object is the first level."""
    return with_member(BODY, b"[" * (depth - 1) + b"1" + b"]" * (depth - 1))


def with_line_of(size: int) -> bytes:
    return post(BODY, "Authorization: ".ljust(size - len("\r\n"), "x"))


def with_headers_of(size: int) -> bytes:
    """Only names and values count."""
    usual = post(BODY)[: -len(BODY)].split(b"\r\n")[1:-2]
    spare = size - sum(len(line) - len(": ") for line in usual) - 4 * 2000
    return post(BODY, *["X: " + "x" * 1999] * 4, "Y: " + "y" * (spare - 1))


def with_header_lines(count: int) -> bytes:
    return post(BODY, *["Accept: */*"] * (count - 3))


SERVED = {
    "a body of 8 MiB": post(BODY.ljust(8 * MIB)),
    "a body of 20 MiB, mostly escapes": post(
        with_member(BODY, b'"' + rb"\u003c" * 3 * MIB + b'"').ljust(20 * MIB)
    ),
    "a chunked body of 8 MiB": chunked(BODY.ljust(8 * MIB)),
    "chunks of one byte": chunked(BODY, piece=1),
    "the largest small body": post(BODY.ljust(128 * KIB)),
    "the smallest large body": post(BODY.ljust(128 * KIB + 1)),
    "headers of 8 KiB": with_headers_of(8 * KIB),
    "a line of 4 KiB": with_line_of(4 * KIB),
    "a bearer token of 2,025 bytes": post(BODY, "Authorization: Bearer " + "x" * 2025),
    "64 headers": with_header_lines(64),
    "10,240 levels of JSON": post(nested(10_240)),
    "header names in lower case": post(BODY).replace(b"Content-", b"content-"),
    "a charset": post(BODY).replace(b"application/json", b"application/json; charset=utf-8"),
    "a chunk's extension and a trailer": chunked(BODY)[:-5] + b"0;a=b\r\nX: y\r\n\r\n",
    "blanks round a length": head(f"Content-Length:\t {len(BODY)} ") + BODY,
    "no query": post(BODY, path="/mutate"),
    "an offer of gzip, which is declined": post(BODY, "Accept-Encoding: gzip, br"),
    "a Range, which is ignored": post(BODY, "Range: bytes=0-1"),
}

REFUSED = {
    "a body past 8 MiB": (post(BODY.ljust(8 * MIB + 1)), 413, "larger than 8388608 bytes"),
    "one that only seems escaped": (
        post(with_member(BODY, b'"' + rb"\\u003c" * 2 * MIB + b'"')),
        413,
        "larger than 8388608 bytes",
    ),
    "a length past 20 MiB, before any of the body": (
        head(f"Content-Length: {20 * MIB + 1}"),
        413,
        "larger than 8388608 bytes",
    ),
    "a chunked body past 8 MiB": (chunked(BODY.ljust(8 * MIB + 1)), 413, "larger than 8388608"),
    "a compressed body": (post(gzip.compress(BODY), "Content-Encoding: gzip"), 415, "compressed"),
    "headers past 8 KiB": (with_headers_of(8 * KIB + 1), 431, "8192 bytes"),
    "a line past 4 KiB": (with_line_of(4 * KIB + 1), 400, "longer than 4096 bytes"),
    "65 headers": (with_header_lines(65), 400, "more than 64 headers"),
    "a long request line": (post(BODY, path="/mutate?" + "a&" * 256), 414, "512 bytes"),
    "no length": (head() + BODY, 411, "Content-Length"),
    "two lengths": (post(BODY, f"Content-Length: {len(BODY)}"), 411, "Content-Length"),
    "a negative length": (head("Content-Length: -1"), 411, "Content-Length"),
    "a length past 64 bits": (head(f"Content-Length: {2**64 + 1}"), 411, "Content-Length"),
    "a length and chunks": (post(BODY, "Transfer-Encoding: chunked"), 400, "not valid HTTP"),
    "announced trailers": (head("Transfer-Encoding: chunked", "Trailer: X"), 411, "Trailer"),
    "a chunk with no size": (head("Transfer-Encoding: chunked") + b"x\r\n", 400, "not valid HTTP"),
    "a folded header": (post(BODY, "X: a", " b: c"), 400, "not valid HTTP"),
    "a space before a colon": (post(BODY, "Transfer-Encoding : chunked"), 400, "not valid HTTP"),
    "a bare carriage return": (post(BODY, "X: a\rY: b"), 400, "not valid HTTP"),
    "a chunk past its size": (
        head("Transfer-Encoding: chunked") + b"1\r\n{}\r\n",
        400,
        "not valid",
    ),
    "another transfer coding": (head("Transfer-Encoding: gzip, chunked"), 411, "Content-Length"),
    "HTTP/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 400, "not valid HTTP"),
    "another method": (post(BODY).replace(b"POST", b"PUT"), 405, "use POST"),
    "another path": (post(BODY, path="/mutate/"), 404, "no such path"),
}

# What the client sends first, and then again and again, and the status if it is answered.
ENDLESS = {
    "request line": (b"POST /", b"a" * MIB, None),
    "header": (head()[:-2] + b"X: ", b"a" * MIB, 400),
    "list of headers": (head()[:-2], b"X: a\r\n" * 200_000, 400),
    "list of long headers": (head()[:-2], (b"X: " + b"a" * 2000 + b"\r\n") * 500, 431),
    "body of a GET": (b"GET /mutate HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n", b" " * MIB, 405),
    "body": (head(f"Content-Length: {2**40}"), b" " * MIB, 413),
    "list of chunks": (head("Transfer-Encoding: chunked"), b"4\r\n    \r\n" * 120_000, 413),
    "chunk": (head("Transfer-Encoding: chunked") + b"ffffffffff\r\n", b" " * MIB, 413),
    "chunk of a negative size": (head("Transfer-Encoding: chunked") + b"-2\r\n", b" " * MIB, 413),
    "size of a chunk": (head("Transfer-Encoding: chunked"), b"0" * MIB, 400),
    "list of trailers": (head("Transfer-Encoding: chunked") + b"0\r\n", b"X: a\r\n" * 200_000, 431),
    "compressed body": (
        head("Transfer-Encoding: chunked", "Content-Encoding: gzip") + b"ffffffffff\r\n",
        gzip.compress(b" " * 16 * MIB) * 64,
        415,
    ),
}


@pytest.mark.parametrize("name", SERVED)
def test_served(caller: Caller, name: str) -> None:
    caller.send(SERVED[name])
    caller.expect_patch(BODY)
    caller.mutate()


@pytest.mark.parametrize("name", REFUSED)
def test_refused(server: Server, caller: Caller, name: str) -> None:
    request, status, reason = REFUSED[name]
    before = refusals(server)
    response = caller.ask(request)
    assert response.status == status
    assert reason in response.text
    assert caller.headers["Connection"] == "close"
    assert refusals(server) == before + 1


@pytest.mark.parametrize("start", [b"NONSENSE\r\n", head("Content-Length: x"), post(b"{")])
def test_nothing_is_served_after_a_refusal(server: Server, caller: Caller, start: bytes) -> None:
    def reviews() -> float:
        return server.metrics().total("reprieve_decisions_total")

    before = refusals(server), reviews()
    assert caller.ask(start).status in (400, 411)
    caller.send(post(BODY))
    assert caller.closed_by_server()
    assert (refusals(server) - 1, reviews()) == before


@pytest.mark.parametrize("depth", [10_241, 1_000_000])
def test_deep_json_is_refused(caller: Caller, depth: int) -> None:
    response = caller.ask(post(nested(depth)))
    assert response.status == 400
    assert "nested more than 10240 levels" in response.text


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_one_is_refused_under_a_memory_cap(
    server: Server, caller: Caller, name: str
) -> None:
    start, more, status = ENDLESS[name]
    forget_peak_memory(server)
    before = peak_memory(server)
    caller.send(start)
    with contextlib.suppress(OSError):
        for _ in range(32):
            caller.send(more)
    if status:
        assert caller.receive().status == status
    assert caller.closed_by_server()
    assert peak_memory(server) - before < 12 * MIB


def test_a_request_may_pause_anywhere(callers: Callers) -> None:
    request = post(BODY)
    cuts = [1, 60, -len(BODY) - 1, -len(BODY), -1]
    paused = [(make(), cut) for make in (callers.new, callers.used) for cut in cuts]
    for caller, cut in paused:
        caller.send(request[:cut])
    time.sleep(0.3)
    for caller, cut in paused:
        caller.send(request[cut:])
        caller.expect_patch(BODY)


def test_a_client_that_expects_100_continue_gets_it(caller: Caller) -> None:
    assert caller.ask(head(f"Content-Length: {len(BODY)}", "Expect: 100-continue")).status == 100
    caller.send(BODY)
    caller.expect_patch(BODY)


def test_a_percent_encoded_header_adds_none_to_the_answer(caller: Caller) -> None:
    """cpp-httplib 0.43.2 decodes values after it has checked them."""
    caller.send(post(BODY, "X: a%0d%0aInjected: yes", "Connection: a%0d%0aInjected: yes"))
    caller.expect_patch(BODY)
    assert "Injected" not in caller.headers
    caller.mutate()


def test_a_wrong_method_is_told_the_right_one(caller: Caller) -> None:
    assert caller.ask(b"GET /mutate HTTP/1.1\r\n\r\n").status == 405
    assert caller.headers["Allow"] == "POST"


CLOSING = {
    "Connection: close": post(BODY, "Connection: close"),
    "HTTP/1.0": post(BODY).replace(b"HTTP/1.1", b"HTTP/1.0"),
}


@pytest.mark.parametrize("name", CLOSING)
def test_a_client_that_wants_it_closed_is_obeyed(caller: Caller, name: str) -> None:
    caller.send(CLOSING[name])
    caller.expect_patch(BODY)
    assert caller.closed_by_server()
