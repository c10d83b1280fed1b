"""Forward proxies that lead to one loopback port, whatever they are asked for."""

import base64
import contextlib
import http.client
import select
import socket
import socketserver
import ssl
import threading
from typing import Any, Self


class Proxy(socketserver.ThreadingTCPServer):
    """Speaks HTTP CONNECT and SOCKS 5. `asked` lists the HOST:PORT of each tunnel."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int, login: str = "", tls: ssl.SSLContext | None = None) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.asked: list[str] = []
        self._port, self._login, self._tls = port, login.encode(), tls

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def finish_request(self, request: Any, _: Any) -> None:
        with contextlib.suppress(OSError):
            client = self._tls.wrap_socket(request, server_side=True) if self._tls else request
            with client, client.makefile("rb") as stream:
                agree = self._socks if stream.peek(1)[:1] == b"\5" else self._connect
                if agree(client, stream):
                    self._relay(client)

    def _connect(self, client: socket.socket, stream: Any) -> bool:
        target = stream.readline().split()[1].decode()
        given = http.client.parse_headers(stream).get("Proxy-Authorization", "")
        if base64.b64decode(given.removeprefix("Basic ")) != self._login:
            client.sendall(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n")
            return False
        self.asked.append(target)
        client.sendall(b"HTTP/1.0 200 Connection established\r\nVia: test\r\n\r\n")
        return True

    def _socks(self, client: socket.socket, stream: Any) -> bool:
        def counted() -> bytes:
            return bytes(stream.read(stream.read(1)[0]))

        stream.read(1)
        counted()
        client.sendall(b"\5\2" if self._login else b"\5\0")
        if self._login:
            stream.read(1)
            right = counted() + b":" + counted() == self._login
            client.sendall(b"\1\0" if right else b"\1\1")
            if not right:
                return False
        by_name = stream.read(4)[3] == 3
        host = counted().decode() if by_name else socket.inet_ntoa(stream.read(4))
        self.asked.append(f"{host}:{int.from_bytes(stream.read(2))}")
        client.sendall(b"\5\0\0\1" + bytes(6))
        return True

    def _relay(self, client: socket.socket) -> None:
        with socket.create_connection(("127.0.0.1", self._port)) as server:
            peers = {client: server, server: client}
            for end in peers:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                for source in select.select(list(peers), [], [])[0]:
                    if not (data := source.recv(65536)):
                        return
                    peers[source].sendall(data)
