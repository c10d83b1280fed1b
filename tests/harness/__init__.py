"""A real Kubernetes control plane, and Reprieve behind it, for tests, the demo and benchmarks.

with ControlPlane() as cluster, Server(cluster, policy(defaults={"evictAfter": 60})) as server:
    server.register()
    created = cluster.api.create(pod("web", "default"))
    assert toleration_seconds(created, UNREACHABLE) == 60
"""

from harness.api import Api, ApiError, Json, Response, path_of
from harness.chart import CHART, Release
from harness.control_plane import ControlPlane
from harness.evictions import Evictions
from harness.metrics import Metrics
from harness.objects import (
    NOT_READY,
    UNREACHABLE,
    deployment,
    namespace,
    node,
    pod,
    policy,
    taint,
    toleration,
    toleration_seconds,
    unique,
)
from harness.process import Process, free_port, run
from harness.server import Server, Serving
from harness.tools import ROOT, reprieve_binary, tool
from harness.traffic import Traffic
from harness.waiting import wait_until

__all__ = [
    "CHART",
    "NOT_READY",
    "ROOT",
    "UNREACHABLE",
    "Api",
    "ApiError",
    "ControlPlane",
    "Evictions",
    "Json",
    "Metrics",
    "Process",
    "Release",
    "Response",
    "Server",
    "Serving",
    "Traffic",
    "deployment",
    "free_port",
    "namespace",
    "node",
    "path_of",
    "pod",
    "policy",
    "reprieve_binary",
    "run",
    "taint",
    "toleration",
    "toleration_seconds",
    "tool",
    "unique",
    "wait_until",
]
