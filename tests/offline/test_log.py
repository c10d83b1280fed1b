"""The log never makes admission wait."""

import contextlib
import http.client
import json
import os
import ssl
import threading

from harness import Server, pod, policy, wait_until

# More than the backlog of 4,096 lines. The long user name keeps the pipe from holding the rest.
REVIEWS = 5000
REQUEST = {
    "uid": "log",
    "kind": {"group": "", "version": "v1", "kind": "Pod"},
    "namespace": "shop",
    "operation": "CREATE",
    "userInfo": {"username": "a" * 1000},
    "object": pod("web", "shop"),
}
REVIEW = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": REQUEST}


def test_a_stalled_reader_loses_lines_and_is_told_how_many() -> None:
    server = Server(policy=policy())
    pipe = server.folder / "pipe"
    os.mkfifo(pipe)
    unread = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    server.program = ["sh", "-c", 'exec "$@" 2>pipe', "sh", *server.program]
    with server, open(unread) as log:
        tls = ssl.create_default_context(cafile=server.authority.cert)
        connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=tls, timeout=20)
        with contextlib.closing(connection):
            for _ in range(REVIEWS):
                headers = {"Content-Type": "application/json"}
                connection.request("POST", "/mutate", json.dumps(REVIEW).encode(), headers)
                assert json.load(connection.getresponse())["response"]["allowed"]

        os.set_blocking(unread, True)
        lines = []
        reader = threading.Thread(target=lambda: lines.extend(map(json.loads, log)), daemon=True)
        reader.start()
        try:
            wait_until(lambda: any("count" in line for line in lines), "word of the lost lines")
        finally:
            server.process.terminate()
            reader.join()
    dropped = sum(line["count"] for line in lines if line["msg"] == "log lines dropped")
    assert dropped + sum(line["msg"] == "changed" for line in lines) == REVIEWS
    assert all("time" in line for line in lines)
