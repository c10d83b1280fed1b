"""The pods and the policies that the benchmarks use."""

from harness import Json, pod, policy, toleration

NAMESPACE = "shop"
SECONDS = 60


def _container(name: str, variables: int) -> Json:
    return {
        "name": name,
        "image": f"registry.example.com/shop/{name}:2.14.1",
        "args": ["--config", f"/etc/{name}/config.yaml"],
        "env": [
            {"name": f"{name.upper()}_SETTING_{i}", "value": f"https://backend-{i}.shop.svc:8443"}
            for i in range(variables)
        ],
        "ports": [{"name": name, "containerPort": 8000 + len(name)}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "1Gi"}},
        "readinessProbe": {"httpGet": {"path": "/ready", "port": name}},
        "securityContext": {"runAsNonRoot": True, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "config", "mountPath": f"/etc/{name}"}],
    }


def bare_pod() -> Json:
    return pod("web", NAMESPACE, labels={"app": "web"})


def typical_pod(variables: int = 8) -> Json:
    """A Deployment's pod with two sidecars. Each container has that many environment variables."""
    made = pod(
        "",
        NAMESPACE,
        owner="ReplicaSet/web-7d9c6b5f48",
        labels={
            "app": "web",
            "app.kubernetes.io/part-of": "shop",
            "app.kubernetes.io/version": "2.14.1",
            "pod-template-hash": "7d9c6b5f48",
        },
        annotations={"prometheus.io/scrape": "true", "checksum/config": "5f2b" * 16},
        tolerations=[toleration("example.com/spot", effect="NoSchedule")],
        containers=[_container(name, variables) for name in ("web", "proxy", "logger")],
        volumes=[{"name": "config", "configMap": {"name": "web"}}],
        nodeSelector={"kubernetes.io/os": "linux"},
    )
    made["metadata"]["generateName"] = "web-7d9c6b5f48-"
    return made


def _other_match(i: int) -> Json:
    matches: list[Json] = [
        {"namespaces": [f"team-{i}"]},
        {"namespaces": [f"tenant-{i}-*"]},
        {"podSelector": {"matchLabels": {"app": f"app-{i}"}}},
        {"nodeSelector": {"matchLabels": {"pool": f"pool-{i}"}}},
        {"ownerKinds": ["ReplicaSet"], "priorityClasses": [f"class-{i}"]},
    ]
    return matches[i % len(matches)]


def policy_of(rules: int) -> str:
    """Rules of five shapes in turn. Only the last one matches the benchmarks' pods."""
    others = [
        {"name": f"rule-{i}", "match": _other_match(i), "evictAfter": "1h"}
        for i in range(rules - 1)
    ]
    last = {"name": "shop", "match": {"namespaces": [NAMESPACE]}, "evictAfter": SECONDS}
    return policy(rules=[*others, last])
