"""AdmissionReviews as a real API server sends them. They are kept in build/bench."""

import contextlib
import http.server
import json
import ssl
import threading
from collections.abc import Iterator

from bench import workload
from harness import ROOT, ControlPlane, Json, namespace, unique, wait_until, webhooks

KEPT = ROOT / "build" / "bench"

_PODS = {
    "2 KB": workload.bare_pod(),
    "10 KB": workload.typical_pod(),
    "100 KB": workload.typical_pod(210),
    "1 MB": workload.typical_pod(2300),
}


@contextlib.contextmanager
def control_plane() -> Iterator[ControlPlane]:
    with ControlPlane(controller_manager=False) as cluster:
        cluster.api.create(namespace(workload.NAMESPACE))
        yield cluster


def mutating_webhook(cluster: ControlPlane, url: str, **settings: object) -> Json:
    """A configuration that sends pods to `url`, whose certificate is from the cluster's CA."""
    made = webhooks.configurations(unique("bench"), url, cluster.authority.cert, False, settings)[0]
    made["webhooks"][0]["clientConfig"]["url"] = url
    return made


@contextlib.contextmanager
def _recorder(cluster: ControlPlane) -> Iterator[list[bytes]]:
    """Registers a webhook that admits every pod, and lists the bodies that it was sent."""
    bodies: list[bytes] = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            review = json.loads(bodies[-1])
            review["response"] = {"uid": review.pop("request")["uid"], "allowed": True}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_: object) -> None:
            pass

    pair = cluster.authority.issue("recorder", "127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pair.cert, pair.key)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        cluster.api.create(mutating_webhook(cluster, f"https://127.0.0.1:{server.server_port}/"))
        wait_until(lambda: webhooks.send_probe(cluster.api) and bodies, "the first review")
        yield bodies
        server.shutdown()


def captured() -> dict[str, bytes]:
    """The review of each pod's creation, by its rough size."""
    files = {size: KEPT / f"review-{size.replace(' ', '')}.json" for size in _PODS}
    if not all(file.exists() for file in files.values()):
        KEPT.mkdir(parents=True, exist_ok=True)
        with control_plane() as cluster, _recorder(cluster) as bodies:
            for size, pod in _PODS.items():
                cluster.api.create(pod)
                files[size].write_bytes(bodies[-1])
    return {size: file.read_bytes() for size, file in files.items()}
