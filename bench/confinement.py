"""What the policies that confine Reprieve's tokens add to other users' writes."""

import contextlib
import itertools
import random
import statistics
import time
from collections.abc import Callable

from bench import report, reviews, workload
from harness import Api, ControlPlane, Json, node, path_of
from harness.guarded import guarded_release

_ROUNDS = 1000
_WARM_UP = 100
_VALUES = {"guard": {"enabled": True, "fencing": True}, "reconcile": {"enabled": True}}
_ARMS = ("without", "with")
Write = Callable[[int], object]


def _writes(cluster: ControlPlane, api: Api) -> dict[str, Write]:
    for verbs, resource in [(["patch", "update", "create"], "pods"), (["patch"], "pods/status")]:
        cluster.grant("bob", verbs, resource)
    cluster.grant("bob", ["patch"], "nodes")
    typical: Json = workload.typical_pod()
    typical["metadata"]["namespace"] = workload.NAMESPACE
    pod, machine = cluster.api.create(typical), cluster.api.create(node("one"))

    def noting(count: int) -> Json:
        return {"metadata": {"annotations": {"example.com/count": str(count)}}}

    return {
        "Create a pod": lambda _: api.create(typical),
        "Annotate a pod": lambda count: api.patch(pod, noting(count)),
        "Write a pod's status": lambda count: api.patch(
            f"{path_of(pod)}/status", {"status": {"message": str(count)}}
        ),
        "Annotate a Node": lambda count: api.patch(machine, noting(count)),
    }


def main() -> None:
    with contextlib.ExitStack() as stack:
        writes = {}
        for arm in _ARMS:
            cluster = stack.enter_context(reviews.control_plane())
            stack.enter_context(guarded_release(cluster, _VALUES))
            if arm == "without":
                names = [f"reprieve-{each}" for each in ("pods", "nodes", "webhooks", "secret")]
                cluster.kubectl("delete", "validatingadmissionpolicy", *names)
            api = stack.enter_context(contextlib.closing(cluster.api_as("bob")))
            writes[arm] = _writes(cluster, api)

        order = list(itertools.product(writes["with"], _ARMS))
        times: dict[tuple[str, str], list[float]] = {each: [] for each in order}
        shuffle = random.Random(0).shuffle
        for count in range(_WARM_UP + _ROUNDS):
            shuffle(order)
            for name, arm in order:
                started = time.perf_counter()
                writes[arm][name](count)
                times[name, arm].append((time.perf_counter() - started) * 1000)

    rows = []
    for name in writes["with"]:
        free, confined = (statistics.median(times[name, arm][_WARM_UP:]) for arm in _ARMS)
        rows.append([name, f"{free:.2f}", f"{confined:.2f}", f"{confined / free:.2f}"])
    report.table(
        f"Another user's writes, {_ROUNDS:,} times each",
        ["Write", "Without the policies, p50 ms", "With them", "Ratio"],
        rows,
    )


if __name__ == "__main__":
    main()
