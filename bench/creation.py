"""What a webhook adds to the creation of a pod through a real API server."""

import random
import socket
import statistics
import time

import yaml

from bench import report, reviews, workload
from bench.contenders import Contenders
from harness import CHART, UNREACHABLE, ControlPlane, Json, toleration_seconds, wait_until

_PODS_EACH = 500
_WARM_UP = 100
_NO_WEBHOOK = "No webhook"
_BUILTIN_SECONDS = 300
_CONDITIONS = {"one call": None, "two calls": 1}
_COLLECTION = f"/api/v1/namespaces/{workload.NAMESPACE}/pods"


def _pod_for(arm: str) -> Json:
    made = workload.typical_pod()
    made["metadata"]["labels"]["arm"] = "".join(filter(str.isalpha, arm))
    return made


def _register(cluster: ControlPlane, arm: str, port: int, path: str, **settings: object) -> None:
    """Sends the server the pods of one arm, so that all arms can be measured in turn."""
    selector = {"matchLabels": {"arm": _pod_for(arm)["metadata"]["labels"]["arm"]}}
    url = f"https://127.0.0.1:{port}{path}"
    made = reviews.mutating_webhook(cluster, url, objectSelector=selector, **settings)
    if path == "/validate":
        made["kind"] = "ValidatingWebhookConfiguration"
        del made["webhooks"][0]["reinvocationPolicy"]
    cluster.api.create(made)


def _register_as_chart(
    cluster: ControlPlane, arm: str, port: int, conditions: int | None, **settings: object
) -> None:
    """Both hooks, with the chart's conditions. The last spares a controller's pod a call."""
    rendered = yaml.safe_load_all(cluster.helm("template", "reprieve", CHART).stdout)
    hooks = {each["name"]: each for obj in rendered if obj for each in obj.get("webhooks", [])}
    for hook in ("mutate", "validate"):
        kept = hooks[f"pods.{hook}.reprieve"].get("matchConditions", [])[:conditions]
        _register(cluster, arm, port, f"/{hook}", matchConditions=kept, **settings)


def _register_arms(cluster: ControlPlane, start: Contenders) -> list[str]:
    reprieve = start.reprieve()
    alone = {"Reprieve, mutating": reprieve, "Go": start.go(), "OPA": start.opa()}
    for arm, server in alone.items():
        _register(cluster, arm, server.port, server.path)
    charted = {f"The chart, {calls}": kept for calls, kept in _CONDITIONS.items()}
    for arm, conditions in charted.items():
        _register_as_chart(cluster, arm, reprieve.port, conditions)
    return [*alone, *charted]


def _create(cluster: ControlPlane, arm: str) -> tuple[float, bool]:
    """The milliseconds that one creation took, and whether the pod has the right time."""
    pod = _pod_for(arm)
    started = time.perf_counter()
    response = cluster.api.request("POST", _COLLECTION, pod)
    taken = (time.perf_counter() - started) * 1000
    wanted = _BUILTIN_SECONDS if arm == _NO_WEBHOOK else workload.SECONDS
    return taken, toleration_seconds(response.checked(), UNREACHABLE) == wanted


def _waits_on_a_dead_webhook(cluster: ControlPlane) -> list[list[str]]:
    """The webhook's port is open and never answers. Timeout and failurePolicy are the chart's."""
    rows = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for calls, kept in _CONDITIONS.items():
            arm, port = f"Dead, {calls}", silent.getsockname()[1]
            _register_as_chart(cluster, arm, port, kept, failurePolicy="Ignore", timeoutSeconds=3)
            # The median passes over a creation that came before the hooks were in force.
            waits = [_create(cluster, arm)[0] / 1000 for _ in range(5)]
            rows.append([calls, f"{statistics.median(waits):.2f}"])
    return rows


def main() -> None:
    with reviews.control_plane() as cluster, Contenders(cluster.authority, pinned=False) as start:
        arms = _register_arms(cluster, start)
        wait_until(
            lambda: all(_create(cluster, arm)[1] for arm in arms), "the webhooks' first call"
        )

        times: dict[str, list[float]] = {arm: [] for arm in (_NO_WEBHOOK, *arms)}
        order = list(times)
        shuffle = random.Random(0).shuffle
        for _ in range(_WARM_UP + _PODS_EACH):
            shuffle(order)  # A creation leaves work behind that the next one waits for.
            for arm in order:
                taken, right = _create(cluster, arm)
                if not right:
                    raise RuntimeError(f"{arm}: a pod was stored with the wrong time")
                times[arm].append(taken)
        waits = _waits_on_a_dead_webhook(cluster)

    cuts = {arm: statistics.quantiles(taken[_WARM_UP:], n=100) for arm, taken in times.items()}
    base = cuts[_NO_WEBHOOK][49]
    report.table(
        f"Creating the typical pod, {_PODS_EACH:,} times each",
        ["Webhook", "p50 ms", "Added ms", "p99 ms"],
        [[arm, f"{c[49]:.2f}", f"{c[49] - base:.2f}", f"{c[98]:.2f}"] for arm, c in cuts.items()],
    )
    report.table("With a dead webhook", ["The chart", "Seconds"], waits)


if __name__ == "__main__":
    main()
