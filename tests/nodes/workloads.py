"""Pods that really run, and clients that ask things of them and of admission."""

import http.client
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from harness import UNREACHABLE, Api, Json, namespace, pod, toleration_seconds, unique
from harness.objects import workload
from nodes.cluster import RealNodes

_SERVE_OWN_NAME = "mkdir /www; hostname >/www/index.html; exec httpd -f -p 80 -h /www"


def deploy(cluster: RealNodes, kind: str, name: str, replicas: int = 1, **fields: Any) -> None:
    """In a namespace of the same name, behind a Service. Each pod answers with its own name."""
    web = {"name": "web", "image": "localhost/busybox:1", "command": ["sh", "-c", _SERVE_OWN_NAME]}
    made = workload(kind, name, name, containers=[web], terminationGracePeriodSeconds=1, **fields)
    made["spec"]["replicas"] = replicas
    made["spec"]["template"]["spec"]["automountServiceAccountToken"] = False
    cluster.api.create(namespace(name))
    cluster.api.create(made)
    service = {"apiVersion": "v1", "kind": "Service", "metadata": made["metadata"]}
    cluster.api.create(service | {"spec": {"selector": {"app": name}, "ports": [{"port": 80}]}})


def who_answers(cluster: RealNodes, name: str) -> str | None:
    """The pod that a client of the Service gets, if any."""
    address = cluster.api.get(f"/api/v1/namespaces/{name}/services/{name}")["spec"]["clusterIP"]
    connection = http.client.HTTPConnection(address, timeout=2)
    try:
        connection.request("GET", "/")
        return connection.getresponse().read().decode().strip()
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()


def container_of(running: Json) -> tuple[str, int]:
    [status] = running["status"]["containerStatuses"]
    return status["containerID"], status["restartCount"]


def seconds_of_new_pods(api: Api, count: int, *, dry_run: bool = True) -> list[int | None]:
    """Creates that many at once. No scheduler takes them, so they cost the nodes nothing."""

    def create(name: str) -> int | None:
        made = pod(name, "default", schedulerName="none")
        return toleration_seconds(api.create(made, dry_run=dry_run), UNREACHABLE)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(create, [unique("new") for _ in range(count)]))
