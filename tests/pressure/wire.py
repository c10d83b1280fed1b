"""A client that controls every byte that it sends, and reviews for it to send."""

import http.client
import json
import re
import socket
import ssl
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from harness import NOT_READY, UNREACHABLE, Json, Response, Server, Serving, pod, policy, toleration

KIB, MIB = 1 << 10, 1 << 20
MOST_CONNECTIONS = 512
MOST_ON_METRICS = 32
POLICY = policy(defaults={"evictAfter": 60})
BUILTIN = [toleration(NOT_READY, 300), toleration(UNREACHABLE, 300)]
# No test times the server. This is only how long one waits before it fails.
PATIENCE = 60

T, R = TypeVar("T"), TypeVar("R")


def review(new: Json | None = None, old: Json | None = None, *, size: int = 0) -> bytes:
    """By default, the creation of a pod that needs a patch. Spaces bring it up to `size`."""
    request = {
        "uid": str(uuid.uuid4()),
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "namespace": "shop",
        "operation": "UPDATE" if old else "CREATE",
        "userInfo": {"username": "alice"},
        "object": new or pod("web", "shop", tolerations=BUILTIN),
        "oldObject": old,
    }
    whole = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    return json.dumps(whole, separators=(",", ":")).encode().ljust(size)


def with_member(body: bytes, value: bytes) -> bytes:
    """The review with one more field, which Reprieve does not know."""
    return body[:-1] + b',"unknown":' + value + b"}"


def head(*headers: str, path: str = "/mutate?timeout=10s") -> bytes:
    lines = [f"POST {path} HTTP/1.1", "Host: reprieve", "Content-Type: application/json", *headers]
    return "\r\n".join([*lines, "", ""]).encode()


def post(body: bytes, *headers: str, path: str = "/mutate?timeout=10s") -> bytes:
    return head(f"Content-Length: {len(body)}", *headers, path=path) + body


def chunked(body: bytes, piece: int = 64 * KIB) -> bytes:
    pieces = [body[i : i + piece] for i in range(0, len(body), piece)]
    framed = (b"%x\r\n%b\r\n" % (len(each), each) for each in [*pieces, b""])
    return head("Transfer-Encoding: chunked") + b"".join(framed)


def at_once(action: Callable[[T], R], items: Iterable[T]) -> list[R]:
    listed = list(items)
    with ThreadPoolExecutor(len(listed)) as pool:
        return list(pool.map(action, listed))


def peak_memory(server: Server) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+) kB", status)[0]) * KIB


def forget_peak_memory(server: Server) -> None:
    Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")


def refusals(server: Server, **labels: str) -> float:
    return server.metrics().total("reprieve_refused_requests_total", **labels)


def plain_to_metrics(server: Server) -> socket.socket:
    return socket.create_connection(("127.0.0.1", server.metrics_port), timeout=PATIENCE)


class Caller:
    """One TLS connection."""

    def __init__(self, port: int, tls: ssl.SSLContext) -> None:
        plain = socket.create_connection(("127.0.0.1", port), timeout=PATIENCE)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = tls.wrap_socket(plain, server_hostname="127.0.0.1")
        self._input = self.socket.makefile("rb")

    def close(self) -> None:
        self._input.close()
        self.socket.close()

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def receive(self) -> Response:
        status_line = self._input.readline()
        if not status_line:
            raise ConnectionError("the server closed the connection")
        self.headers = http.client.parse_headers(self._input)
        text = self._input.read(int(self.headers["Content-Length"] or 0)).decode()
        return Response(int(status_line.split()[1]), text, [])

    def ask(self, data: bytes) -> Response:
        self.send(data)
        return self.receive()

    def expect_patch(self, body: bytes) -> None:
        """Takes the answer to `body`, which must admit and change that very pod."""
        response = self.receive().checked()["response"]
        assert f'"uid":"{response["uid"]}"'.encode() in body[:256]
        assert response["allowed"]
        assert response["patch"]

    def mutate(self, body: bytes | None = None) -> None:
        body = body or review()
        self.send(post(body))
        self.expect_patch(body)

    def closed_by_server(self) -> bool:
        """Waits for that. False if more data comes instead."""
        try:
            return self._input.read(1) == b""
        except (ConnectionError, ssl.SSLError):
            return True


class Callers:
    """Opens connections to a server, and closes them all at the end."""

    def __init__(self, server: Serving) -> None:
        self._port = server.port
        # Verifying would double what a thousand handshakes cost the tests.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.check_hostname = False
        self._tls.verify_mode = ssl.CERT_NONE
        self._open: list[Caller | socket.socket] = []

    def plain(self) -> socket.socket:
        made = socket.create_connection(("127.0.0.1", self._port), timeout=PATIENCE)
        self._open.append(made)
        return made

    def new(self) -> Caller:
        made = Caller(self._port, self._tls)
        self._open.append(made)
        return made

    def used(self) -> Caller:
        """A connection that has been answered once."""
        made = self.new()
        made.mutate()
        return made

    def many(self, count: int) -> list[Caller]:
        """Used connections, opened a few at a time."""
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(lambda _: self.used(), range(count)))

    def close(self) -> None:
        while self._open:
            self._open.pop().close()
