"""A control plane on this machine, and two emulated nodes. Every rate and time is the default."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from harness import ControlPlane, Json, node, wait_until
from harness.kubelets import ready_status, serves
from nodes.machine import (
    API_SERVICE,
    BUILT,
    CONTROL_PLANE,
    SERVICES,
    Machine,
    ip,
    make_switch,
)

# Emulation is slow: a pod takes up to half a minute to start.
PATIENCE = 240


class RealNodes(ControlPlane):
    """`steady` never fails, since calls from this machine to a Service go by its kube-proxy."""

    _hosts = (*ControlPlane._hosts, CONTROL_PLANE, API_SERVICE)
    _admission_flag = "--enable-admission-plugins=NodeRestriction"

    def __init__(self) -> None:
        make_switch()
        super().__init__(
            api_server_flags=[
                "--bind-address=0.0.0.0",
                f"--advertise-address={CONTROL_PLANE}",
                "--endpoint-reconciler-type=lease",
                f"--service-cluster-ip-range={SERVICES}",
                "--authorization-mode=Node",
                "--kubelet-preferred-address-types=InternalIP",
                "--kubelet-client-certificate=api-server.crt",
                "--kubelet-client-key=api-server.key",
            ],
            controllers=["*"],
            controller_manager_flags=[
                "--node-monitor-grace-period=50s",
                "--node-startup-grace-period=1m",
                "--root-ca-file=ca.crt",
            ],
            lease_seconds=30,
            toleration_restriction=False,
        )
        self._disks = Path(tempfile.mkdtemp(prefix="machines.", dir=BUILT))
        self.machines: list[Machine] = []

    def __enter__(self) -> Self:
        try:
            for number in (1, 2):
                self.machines.append(Machine(number, self._disks, self._credentials(f"n{number}")))
                self.machines[-1].power_on()
            self.steady, self.frail = self.machines
            ip(f"route add {SERVICES} via {self.steady.address}")
            super().__enter__()
            self.start_scheduler()
            for machine in self.machines:
                self.wait_node(machine, "True")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for machine in self.machines:
            machine.power_off()
        shutil.rmtree(self._disks, ignore_errors=True)
        if self.folder.exists():
            super().__exit__()

    def wait_node(self, machine: Machine, ready: str) -> None:
        def reached() -> bool:
            found = self.api.request("GET", f"/api/v1/nodes/{machine.name}")
            return found.ok and ready_status(found.body) == ready

        wait_until(reached, f"{machine.name} to have Ready={ready}", PATIENCE, 1)

    def taints(self, machine: Machine) -> dict[str, Json]:
        """The NoExecute ones, by key."""
        found = self.api.get(node(machine.name))["spec"].get("taints", [])
        return {each["key"]: each for each in found if each["effect"] == "NoExecute"}

    @contextlib.contextmanager
    def scheduling_only_on(self, machine: Machine) -> Iterator[None]:
        [other] = [each.name for each in self.machines if each is not machine]
        self.kubectl("cordon", other)
        try:
            yield
        finally:
            self.kubectl("uncordon", other)

    def wait_serving(self, ns: str, count: int, on: Machine | None = None) -> list[Json]:
        """Until exactly that many pods are Ready, on the one machine if it is given."""

        def found() -> list[Json] | None:
            ready = [each for each in self.pods(ns) if serves(each)]
            ready = [each for each in ready if not on or each["spec"]["nodeName"] == on.name]
            return ready if len(ready) == count else None

        return wait_until(found, f"{count} Ready pods in {ns}", PATIENCE, 0.5)

    def _credentials(self, name: str) -> dict[str, str]:
        files = {"ca.crt": self.authority.cert.read_text()}
        users = {"kubelet": f"system:node:{name}", "kube-proxy": "system:kube-proxy"}
        for program, user in users.items():
            pair = self.authority.issue(user, group="system:nodes" if name in user else None)
            files[f"{program}.pem"] = pair.cert.read_text() + pair.key.read_text()
            own = {"client-certificate": f"{program}.pem", "client-key": f"{program}.pem"}
            config = json.loads(self.kubeconfig_for(program, own).read_text())
            config["clusters"][0]["cluster"] = {
                "server": f"https://{CONTROL_PLANE}:{self.port}",
                "certificate-authority": "ca.crt",
            }
            files[program] = json.dumps(config)
        return {f"etc/kubernetes/{path}": text for path, text in files.items()}
