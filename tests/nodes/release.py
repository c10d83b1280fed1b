"""Reprieve as the README installs it, with the command from that page."""

import json
from collections.abc import Sequence

from harness import ROOT, Json, run, toleration, tool
from harness.pages import readme_install
from nodes.cluster import PATIENCE, RealNodes
from nodes.machine import Machine

NAMESPACE = "reprieve"
MAINTENANCE = "example.com/maintenance"


def run_readme_command(
    cluster: RealNodes, more: Sequence[str] = (), policy: Json | None = None
) -> None:
    """Waits for the rollout. Only what the page leaves to its reader is filled in.

    `policy` is merged into the recommended one. The replicas tolerate MAINTENANCE, since with two
    nodes they would have nowhere to go.
    """
    file = cluster.folder / "values.json"
    file.write_text(json.dumps({"policy": policy or {}, "tolerations": [toleration(MAINTENANCE)]}))
    words = [word.replace("REGISTRY", "localhost") for word in readme_install()[1:]]
    command = [str(tool("helm")), *words, f"--values={file}", *more]
    run(command, env=cluster.environment(), cwd=ROOT, timeout=PATIENCE)
    wait_rollout(cluster)


def wait_rollout(cluster: RealNodes) -> None:
    command = ["-n", NAMESPACE, "rollout", "status", "deployment/reprieve"]
    run([tool("kubectl"), *command], env=cluster.environment(), timeout=PATIENCE)


def leader(cluster: RealNodes) -> Json | None:
    """Its pod."""
    lease = cluster.api.get(f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/reprieve")
    holder = lease["spec"].get("holderIdentity", "")
    pods = cluster.pods(NAMESPACE)
    return next((each for each in pods if holder.startswith(each["metadata"]["name"])), None)


def replace_replica(cluster: RealNodes, replica: Json, onto: Machine) -> None:
    with cluster.scheduling_only_on(onto):
        cluster.kubectl("delete", "pod", "-n", NAMESPACE, replica["metadata"]["name"])
        cluster.wait_serving(NAMESPACE, 2)
