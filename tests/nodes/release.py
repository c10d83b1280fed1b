"""Reprieve as the README installs it, with the command and the policy from that page."""

from collections.abc import Sequence

from harness import ROOT, Json, run, tool
from harness.pages import readme_install, readme_policy_text
from nodes.cluster import PATIENCE, RealNodes
from nodes.machine import Machine

NAMESPACE = "reprieve"


def run_readme_command(
    cluster: RealNodes, verb: str = "install", more: Sequence[str] = (), policy: str = ""
) -> None:
    """Waits for the rollout. Only what the page leaves to its reader is filled in."""
    file = cluster.folder / "policy.yaml"
    file.write_text(policy or readme_policy_text())
    words = [
        word.replace("REGISTRY", "localhost").replace("policy.yaml", str(file))
        for word in readme_install()[2:]
        if verb == "install" or word != "--create-namespace"
    ]
    run([tool("helm"), verb, *words, *more], env=cluster.environment(), cwd=ROOT)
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
