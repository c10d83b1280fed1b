"""Somebody else's webhook, which does not answer for the pod deletes of one namespace."""

import contextlib
import json
import threading
import time
from collections.abc import Iterator

from harness import webhooks
from harness.api import Json
from harness.control_plane import ControlPlane
from harness.front import Front, Reply, Request
from harness.objects import unique


@contextlib.contextmanager
def hanging_deletes(cluster: ControlPlane, ns: str) -> Iterator[list[Request]]:
    """Yields the calls that it has been sent."""
    answering = threading.Event()

    def answer(request: Request) -> Reply:
        answering.wait(60)
        review = json.loads(request.body)
        response = {"uid": review.pop("request")["uid"], "allowed": True}
        return Reply(review | {"response": response})

    rule: Json = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    settings = {
        "rules": [rule | {"operations": ["DELETE"]}],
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
            answering.set()
