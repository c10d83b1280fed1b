"""What the server does between SIGTERM and its exit."""

import contextlib
import http.client
import json
import signal
import socket
import ssl

from harness import Server, wait_until

REVIEW = json.dumps(
    {
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "late",
            "kind": {"group": "", "version": "v1", "kind": "Service"},
            "operation": "CREATE",
            "object": {},
        },
    }
).encode()


def connect(server: Server) -> contextlib.closing[http.client.HTTPSConnection]:
    tls = ssl.create_default_context(cafile=server.authority.cert)
    connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=tls, timeout=20)
    return contextlib.closing(connection)


def send_all_but_the_last_byte(connection: http.client.HTTPSConnection) -> None:
    headers = {"Content-Type": "application/json", "Content-Length": str(len(REVIEW))}
    connection.request("POST", "/validate", REVIEW[:-1], headers)


def finish(connection: http.client.HTTPSConnection) -> http.client.HTTPResponse:
    connection.send(REVIEW[-1:])
    reply = connection.getresponse()
    assert json.loads(reply.read())["response"]["allowed"]
    return reply


def listening(server: Server) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) == 0


def test_it_turns_not_ready_and_sends_clients_elsewhere_but_serves() -> None:
    with Server(flags=["--shutdown-delay=1h"]) as server, connect(server) as kept:
        send_all_but_the_last_byte(kept)
        assert not finish(kept).will_close

        server.process.send(signal.SIGTERM)
        wait_until(lambda: server.get("/readyz").status == 503, "readiness to go")
        assert server.get("/healthz").ok

        def told_to_reconnect() -> bool:
            send_all_but_the_last_byte(kept)
            return finish(kept).will_close

        wait_until(told_to_reconnect, "Connection: close")
        assert server.post("/validate", REVIEW).ok
        assert server.process.terminate() == 0  # A second signal ends the delay.


def test_a_request_under_way_is_finished_and_an_idle_client_is_not_waited_for() -> None:
    with Server() as server, connect(server) as slow, connect(server) as idle:
        idle.connect()
        send_all_but_the_last_byte(slow)
        server.process.send(signal.SIGTERM)
        wait_until(lambda: not listening(server), "the port to close")
        assert finish(slow).status == 200
        assert server.process.wait() == 0
        assert server.logs()[-1]["msg"] == "stopped"
