"""What a webhook adds to the creation of a pod through a real API server."""

import random
import statistics
import time

import yaml

from bench import report, reviews, workload
from bench.contenders import Contender, Contenders
from harness import CHART, UNREACHABLE, ControlPlane, Json, toleration_seconds, wait_until

_PODS_EACH = 500
_WARM_UP = 100
_NO_WEBHOOK = "No webhook"
_BUILTIN_SECONDS = 300
_COLLECTION = f"/api/v1/namespaces/{workload.NAMESPACE}/pods"


def _pod_for(arm: str) -> Json:
    made = workload.typical_pod()
    made["metadata"]["labels"]["arm"] = "".join(filter(str.isalpha, arm))
    return made


def _register(
    cluster: ControlPlane, arm: str, server: Contender, hook: str = "", **settings: object
) -> None:
    """Sends the server the pods of one arm, so that all arms can be measured in turn."""
    selector = {"matchLabels": {"arm": _pod_for(arm)["metadata"]["labels"]["arm"]}}
    url = f"https://127.0.0.1:{server.port}{f'/{hook}' if hook else server.path}"
    made = reviews.mutating_webhook(cluster, url, objectSelector=selector, **settings)
    if hook == "validate":
        made["kind"] = "ValidatingWebhookConfiguration"
        del made["webhooks"][0]["reinvocationPolicy"]
    cluster.api.create(made)


def _register_as_chart(
    cluster: ControlPlane, arm: str, server: Contender, conditions: int | None = None
) -> None:
    """Both hooks, with the chart's conditions. The last spares a controller's pod a call."""
    rendered = yaml.safe_load_all(cluster.helm("template", "reprieve", CHART).stdout)
    hooks = {each["name"]: each for obj in rendered if obj for each in obj.get("webhooks", [])}
    for hook in ("mutate", "validate"):
        kept = hooks[f"pods.{hook}.reprieve"].get("matchConditions", [])[:conditions]
        _register(cluster, arm, server, hook, matchConditions=kept)


def _register_arms(cluster: ControlPlane, start: Contenders) -> list[str]:
    reprieve = start.reprieve()
    alone = {"Reprieve, mutating": reprieve, "Go": start.go(), "OPA": start.opa()}
    for arm, server in alone.items():
        _register(cluster, arm, server)
    charted = {"The chart, one call": None, "The chart, two calls": 1}
    for arm, conditions in charted.items():
        _register_as_chart(cluster, arm, reprieve, conditions)
    return [*alone, *charted]


def _create(cluster: ControlPlane, arm: str) -> tuple[float, bool]:
    """The milliseconds that one creation took, and whether the pod has the right time."""
    pod = _pod_for(arm)
    started = time.perf_counter()
    response = cluster.api.request("POST", _COLLECTION, pod)
    taken = (time.perf_counter() - started) * 1000
    wanted = _BUILTIN_SECONDS if arm == _NO_WEBHOOK else workload.SECONDS
    return taken, toleration_seconds(response.checked(), UNREACHABLE) == wanted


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

    cuts = {arm: statistics.quantiles(taken[_WARM_UP:], n=100) for arm, taken in times.items()}
    base = cuts[_NO_WEBHOOK][49]
    report.table(
        f"Creating the typical pod, {_PODS_EACH:,} times each",
        ["Webhook", "p50 ms", "Added ms", "p99 ms"],
        [[arm, f"{c[49]:.2f}", f"{c[49] - base:.2f}", f"{c[98]:.2f}"] for arm, c in cuts.items()],
    )


if __name__ == "__main__":
    main()
