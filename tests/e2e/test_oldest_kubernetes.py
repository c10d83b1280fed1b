"""Kubernetes 1.29 has no admission policies, so only the webhook can be installed there."""

from harness import UNREACHABLE, ControlPlane, Release, pod, toleration_seconds


def test_admission_works_and_the_guard_is_refused():
    values = {"policy": {"defaults": {"evictAfter": 60}}}
    with (
        ControlPlane(version="1.29", controller_manager=False) as cluster,
        Release(cluster, values, replicas=1) as release,
    ):
        assert toleration_seconds(cluster.api.create(pod("web", "default")), UNREACHABLE) == 60
        status = cluster.reprieve("status", check=False)
        assert status.returncode == 0, status.stdout + status.stderr
        refused = release.upgrade({"guard": {"enabled": True}}, check=False)
        assert "need Kubernetes 1.30" in refused.stderr
