"""What a kubelet does to run a pod of the chart: its volumes, arguments and token."""

import base64
from pathlib import Path

from harness.api import Api, Json, path_of
from harness.control_plane import ControlPlane
from harness.objects import unique
from harness.process import Completed, run
from harness.tools import reprieve_binary

# An image with this tag cannot be pulled.
MISSING_TAG = "missing"


def _files_of(api: Api, ns: str, volume: Json) -> dict[str, bytes]:
    core = f"/api/v1/namespaces/{ns}"
    if "secret" in volume:
        secret = api.get(f"{core}/secrets/{volume['secret']['secretName']}")
        return {name: base64.b64decode(text) for name, text in secret["data"].items()}
    config = api.request("GET", f"{core}/configmaps/{volume['configMap']['name']}")
    if not config.ok and volume["configMap"].get("optional"):
        return {}
    return {name: text.encode() for name, text in config.checked()["data"].items()}


def mount_volumes(api: Api, ns: str, spec: Json, under: Path) -> dict[str, Path]:
    """Writes or refreshes the pod's volumes with a kubelet's symlink swap; by mount path."""
    volumes = {volume["name"]: volume for volume in spec.get("volumes", [])}
    mounts = {}
    for mount in spec["containers"][0].get("volumeMounts", []):
        folder = mounts[mount["mountPath"]] = under / mount["name"]
        version = folder / unique("..version")
        version.mkdir(parents=True)
        for name, content in _files_of(api, ns, volumes[mount["name"]]).items():
            (version / name).write_bytes(content)
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(f"..data/{name}")
        (folder / "..next").symlink_to(version.name)
        (folder / "..next").replace(folder / "..data")
    return mounts


def arguments_of(api: Api, ns: str, spec: Json, under: Path) -> list[str]:
    """With the paths of the volumes, which it mounts."""
    args: list[str] = spec["containers"][0]["args"]
    for mount_path, folder in mount_volumes(api, ns, spec, under).items():
        args = [arg.replace(mount_path, str(folder)) for arg in args]
    return args


def token_of(api: Api, ns: str, account: str, bound_to: Json | None = None) -> str:
    spec = {"boundObjectRef": bound_to} if bound_to else {}
    path = f"/api/v1/namespaces/{ns}/serviceaccounts/{account}/token"
    return str(api.request("POST", path, {"spec": spec}).checked()["status"]["token"])


def run_new_jobs(cluster: ControlPlane, ns: str) -> list[Completed]:
    """Runs each pod that the Job controller has made in `ns`, and reports how it ended."""
    ended = []
    for pod in cluster.api.items(f"/api/v1/namespaces/{ns}/pods?labelSelector=job-name"):
        spec = pod["spec"]
        if pod["status"]["phase"] != "Pending":
            continue
        if spec["containers"][0]["image"].endswith(f":{MISSING_TAG}"):
            continue
        folder = cluster.folder / pod["metadata"]["uid"]
        kubeconfig = folder / "none"
        if spec.get("automountServiceAccountToken", True):
            token = token_of(cluster.api, ns, spec["serviceAccountName"])
            kubeconfig = cluster.kubeconfig_for("job", {"token": token})
        command = [str(reprieve_binary()), *arguments_of(cluster.api, ns, spec, folder)]
        ended.append(run(command, check=False, env={"KUBECONFIG": str(kubeconfig)}))
        print(ended[-1].stdout, ended[-1].stderr)  # pytest shows it only if the test failed.
        phase = "Failed" if ended[-1].returncode else "Succeeded"
        cluster.api.patch(f"{path_of(pod)}/status", {"status": {"phase": phase}})
    return ended
