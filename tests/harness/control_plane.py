"""A throwaway etcd, kube-apiserver and kube-controller-manager on loopback."""

import http.client
import json
import re
import secrets
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from harness import objects
from harness.api import Api, Json
from harness.pki import Authority, make_key
from harness.process import Argument, Completed, Process, free_port, run
from harness.tools import kubernetes_version, reprieve_binary, tool
from harness.waiting import wait_until

_RBAC = "rbac.authorization.k8s.io"
_MANAGER = "system:kube-controller-manager"
_CONTROLLER_READY = re.compile(r"Caches are synced.*taint-eviction-controller")


def _election_flags(lease_seconds: int | None) -> list[str]:
    if lease_seconds is None:
        return ["--leader-elect=false"]
    return [
        f"--leader-elect-lease-duration={lease_seconds}s",
        f"--leader-elect-renew-deadline={lease_seconds - 1}s",
        "--leader-elect-retry-period=500ms",
    ]


class ControlPlane:
    """Use it in a `with` block. There is no kubelet or scheduler: give pods a nodeName.

    Flags come after the harness's own, so they override them. `users` have tokens and no rights
    until `grant`; "admin" has every right.

    The node lifecycle and taint eviction controllers always run, and `controllers` names more, as
    in "job". Each has its own service account, unless they have a `shared_identity`. With
    `lease_seconds` the manager holds its Lease, and a restart waits for that to lapse.
    PodTolerationRestriction is on for 1.34, unless `toleration_restriction` says otherwise.
    """

    _hosts: tuple[str, ...] = ("127.0.0.1", "localhost", "kubernetes.default.svc")
    _admission_flag = "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition"

    def __init__(
        self,
        *,
        version: str | None = None,
        api_server_flags: Sequence[str] = (),
        controller_manager: bool = True,
        controller_manager_flags: Sequence[str] = (),
        controllers: Sequence[str] = (),
        shared_identity: bool = False,
        lease_seconds: int | None = None,
        toleration_restriction: bool | None = None,
        users: Sequence[str] = ("alice", "bob"),
    ) -> None:
        self.version = version or kubernetes_version()
        self.api_server_flags = list(api_server_flags)
        if toleration_restriction or (toleration_restriction is None and self.version == "1.34"):
            self.api_server_flags.append("--enable-admission-plugins=PodTolerationRestriction")
        self.controller_manager_flags = [
            "--controllers="
            + ",".join(["nodelifecycle", "taint-eviction-controller", *controllers]),
            f"--use-service-account-credentials={not shared_identity}",
            *_election_flags(lease_seconds),
            *controller_manager_flags,
        ]
        self._wants_controller_manager = controller_manager
        self._processes: dict[str, Process] = {}
        self.etcd_url = f"http://127.0.0.1:{free_port()}"
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.folder = Path(tempfile.mkdtemp(prefix="reprieve-", dir="/dev/shm"))
        self.authority = Authority(self.folder)
        self.tokens = {user: secrets.token_hex(16) for user in ("admin", _MANAGER, *users)}
        self.api = self.api_as("admin")
        self.kubeconfig = self.kubeconfig_for("admin")

    def __enter__(self) -> Self:
        try:
            self._write_credentials()
            self._start_etcd()
            self.start_api_server()
            if self._wants_controller_manager:
                self.start_controller_manager()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.api.close()
        for process in reversed(self._processes.values()):
            process.kill()
        shutil.rmtree(self.folder)

    def process(self, name: str) -> Process:
        """One of etcd, kube-apiserver and kube-controller-manager."""
        return self._processes[name]

    def start_api_server(self) -> None:
        # Cluster IPs are loopback addresses, so a Service is reached by listening on its IP.
        services = f"127.{self.port // 256}.{self.port % 256}.0/24"
        flags = [
            f"--etcd-servers={self.etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--service-cluster-ip-range={services}",
            "--tls-cert-file=api-server.crt",
            "--tls-private-key-file=api-server.key",
            f"--client-ca-file={self.authority.cert}",
            "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=test",
            "--service-account-key-file=service-accounts.key",
            "--service-account-signing-key-file=service-accounts.key",
            self._admission_flag,
        ]
        process = self._start("kube-apiserver", [*flags, *self.api_server_flags])
        process.wait_for(self._api_server_ready, "the API server to be ready")

    def stop_api_server(self) -> None:
        self.process("kube-apiserver").kill()
        self.api.close()

    def restart_api_server(self) -> None:
        self.stop_api_server()
        self.start_api_server()

    def snapshot_etcd(self) -> Path:
        """A copy of its files, as a crash would leave them."""
        self.process("etcd").freeze()
        try:
            return Path(shutil.copytree(self.folder / "etcd", self.folder / objects.unique("etcd")))
        finally:
            self.process("etcd").thaw()

    def restore_etcd(self, snapshot: Path) -> None:
        """Versions go back to those of the snapshot. The API server restarts, as it must."""
        self.stop_api_server()
        self.process("etcd").kill()
        shutil.rmtree(self.folder / "etcd")
        snapshot.rename(self.folder / "etcd")
        self._start_etcd()
        self.start_api_server()

    def start_controller_manager(self) -> None:
        flags = [
            f"--kubeconfig={self.kubeconfig_for(_MANAGER)}",
            "--secure-port=0",
            "--node-monitor-grace-period=1h",
            "--node-startup-grace-period=1h",
        ]
        process = self._start("kube-controller-manager", [*flags, *self.controller_manager_flags])
        process.wait_for(
            lambda: _CONTROLLER_READY.search(process.output()), "the eviction controller to start"
        )

    def stop_controller_manager(self) -> None:
        self.process("kube-controller-manager").kill()

    def restart_controller_manager(self) -> None:
        self.stop_controller_manager()
        self.start_controller_manager()

    def pause_controller_manager(self) -> None:
        self.process("kube-controller-manager").freeze()

    def resume_controller_manager(self) -> None:
        self.process("kube-controller-manager").thaw()

    def start_scheduler(self) -> None:
        flags = [f"--kubeconfig={self.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        self._start("kube-scheduler", flags)

    def api_as(self, user: str) -> Api:
        return Api(self.port, self.authority.cert, self.tokens[user])

    def kubeconfig_for(self, user: str, credentials: Json | None = None) -> Path:
        """Writes a kubeconfig. `credentials` is its `user` entry; by default, the user's token."""
        cluster = {"server": self.url, "certificate-authority": str(self.authority.cert)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": credentials or {"token": self.tokens[user]}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        path = self.folder / f"{objects.unique(user)}.kubeconfig"
        path.touch(mode=0o600)
        path.write_text(json.dumps(config))
        return path

    def grant(self, user: str, verbs: list[str], resource: str, group: str = "") -> list[Json]:
        """Gives a right in every namespace. Returns the role and binding, to delete afterwards."""
        name = objects.unique(user)
        common: Json = {"apiVersion": f"{_RBAC}/v1", "metadata": {"name": name}}
        rule = {"apiGroups": [group], "resources": [resource], "verbs": verbs}
        role = {**common, "kind": "ClusterRole", "rules": [rule]}
        binding = {
            **common,
            "kind": "ClusterRoleBinding",
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": user}],
        }
        created = [self.api.create(role), self.api.create(binding)]
        wait_until(lambda: self.can(user, verbs[0], resource, group=group), f"{user}'s new right")
        return created

    def can(self, user: str, verb: str, resource: str, **attributes: str) -> bool:
        """Asks RBAC. `attributes` are group, namespace, name and subresource."""
        asked = {"verb": verb, "resource": resource, **attributes}
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SubjectAccessReview",
            "metadata": {},
            "spec": {"user": user, "resourceAttributes": asked},
        }
        return bool(self.api.create(review)["status"]["allowed"])

    def create_namespace(self, labels: dict[str, str] | None = None, prefix: str = "test") -> str:
        name = objects.unique(prefix)
        self.api.create(objects.namespace(name, labels))
        return name

    def pods(self, ns: str, app: str = "") -> list[Json]:
        selector = f"?labelSelector=app%3D{app}" if app else ""
        return self.api.items(f"/api/v1/namespaces/{ns}/pods{selector}")

    def environment(self, user: str = "admin") -> Mapping[str, str]:
        """Variables that point a client at this cluster, and away from the user's own files."""
        kubeconfig = self.kubeconfig if user == "admin" else self.kubeconfig_for(user)
        return {"KUBECONFIG": str(kubeconfig), "HOME": str(self.folder)}

    def kubectl(
        self, *args: Argument, stdin: str = "", check: bool = True, user: str = "admin"
    ) -> Completed:
        command = [self._tool("kubectl"), *args]
        return run(command, stdin=stdin, check=check, env=self.environment(user))

    def helm(self, *args: Argument, stdin: str = "", check: bool = True) -> Completed:
        return run([self._tool("helm"), *args], stdin=stdin, check=check, env=self.environment())

    def reprieve(
        self, *args: Argument, stdin: str = "", check: bool = True, user: str = "admin"
    ) -> Completed:
        command = [reprieve_binary(), *args]
        return run(command, stdin=stdin, check=check, env=self.environment(user))

    def _tool(self, name: str) -> Path:
        return tool(name, f"kubernetes-{self.version}")

    def _start(self, name: str, flags: Sequence[str]) -> Process:
        if name in self._processes and self._processes[name].running():
            raise RuntimeError(f"{name} is already running")
        self._processes[name] = Process([self._tool(name), *flags], self.folder / f"{name}.log")
        return self._processes[name]

    def _write_credentials(self) -> None:
        self.authority.issue("api-server", *self._hosts)
        make_key(self.folder / "service-accounts.key")
        with (self.folder / "tokens.csv").open("w") as file:
            for user, token in self.tokens.items():
                group = "system:masters" if user in ("admin", _MANAGER) else "users"
                print(token, user, user, group, sep=",", file=file)

    def _start_etcd(self) -> None:
        peer = f"http://127.0.0.1:{free_port()}"
        flags = [
            "--data-dir=etcd",
            f"--listen-client-urls={self.etcd_url}",
            f"--advertise-client-urls={self.etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            # A lone member still waits out an election before it serves. Each beat costs CPU.
            "--heartbeat-interval=50",
            "--election-timeout=250",
        ]
        process = self._start("etcd", flags)
        process.wait_for(lambda: "serving" in process.output(), "etcd to serve")

    def _api_server_ready(self) -> bool:
        paths = ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"]
        try:
            return all(self.api.request("GET", path).ok for path in paths)
        except (OSError, http.client.HTTPException):
            return False
