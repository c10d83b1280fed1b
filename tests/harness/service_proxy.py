"""What kube-proxy does for a Service."""

import contextlib
import itertools
import selectors
import socket
import threading
from collections.abc import Callable


class ServiceProxy:
    """Gives each new connection to `address` to the next of the loopback ports in `endpoints()`.

    As in a cluster, a connection stays with its endpoint after that is withdrawn.
    """

    def __init__(self, address: tuple[str, int], endpoints: Callable[[], list[int]]) -> None:
        self._endpoints = endpoints
        self._turn = itertools.count()
        self._clients: list[socket.socket] = []
        self._listener = socket.create_server(address, backlog=socket.SOMAXCONN)
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._listener.close()
        for client in self._clients:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self._clients.append(client)
                threading.Thread(target=self._forward, args=[client], daemon=True).start()

    def _forward(self, client: socket.socket) -> None:
        with client, contextlib.suppress(OSError):
            if ports := self._endpoints():
                port = ports[next(self._turn) % len(ports)]
                with socket.create_connection(("127.0.0.1", port)) as server:
                    _copy({client: server, server: client})


def _copy(peers: dict[socket.socket, socket.socket]) -> None:
    ends = selectors.PollSelector()
    for end in peers:
        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ends.register(end, selectors.EVENT_READ, end)
    while True:
        for ready, _ in ends.select():
            if not (data := ready.data.recv(65536)):
                return
            peers[ready.data].sendall(data)
