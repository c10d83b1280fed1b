"""Somebody else's webhook, which holds up the pod deletes or evictions of one namespace."""

import contextlib
import json
import threading
import time
from collections.abc import Callable, Iterator

from harness import webhooks
from harness.api import Json
from harness.control_plane import ControlPlane
from harness.front import Front, Reply, Request
from harness.objects import unique


@contextlib.contextmanager
def other_webhook(
    cluster: ControlPlane, ns: str, operation: str, resource: str, called: Callable[[Json], object]
) -> Iterator[list[Request]]:
    """Allows each request once `called` returns. Yields the calls that it has been sent."""

    def answer(request: Request) -> Reply:
        review = json.loads(request.body)
        called(review["request"])
        response = {"uid": review.pop("request")["uid"], "allowed": True}
        return Reply(review | {"response": response})

    rule: Json = {"apiGroups": [""], "apiVersions": ["v1"], "resources": [resource]}
    settings = {
        "rules": [rule | {"operations": [operation]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": ns}},
        "timeoutSeconds": 10,
    }
    with Front(cluster.folder, cluster.authority, answer) as front:
        ca = cluster.authority.cert
        _, hook = webhooks.configurations(unique("other"), front.url, ca, False, settings)
        cluster.api.create(hook | {"metadata": {"name": ns}})
        try:
            time.sleep(1)  # For the API server to load it.
            yield front.requests
        finally:
            cluster.api.delete(f"{webhooks.VALIDATING}/{ns}")


@contextlib.contextmanager
def hanging_deletes(cluster: ControlPlane, ns: str) -> Iterator[list[Request]]:
    answering = threading.Event()
    try:
        with other_webhook(cluster, ns, "DELETE", "pods", lambda _: answering.wait(60)) as calls:
            yield calls
    finally:
        answering.set()
