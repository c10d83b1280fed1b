"""The chart, installed by Helm, with child processes in place of its pods."""

import base64
import json
import os
from pathlib import Path
from typing import Self

from harness import containers, webhooks
from harness.api import Json
from harness.control_plane import ControlPlane
from harness.objects import unique
from harness.process import Completed, free_port
from harness.server import Serving
from harness.service_proxy import ServiceProxy
from harness.tools import ROOT, reprieve_binary
from harness.waiting import repeating, wait_until

CHART = ROOT / "charts" / "reprieve"


def _merged(base: Json, changes: Json) -> Json:
    merged = dict(base)
    for key, value in changes.items():
        nested = key != "policy" and isinstance(value, dict) and key in base
        merged[key] = _merged(base[key], value) if nested else value
    return merged


class Release:
    """Use it in a `with` block, which installs the chart and starts `replicas`, then uninstalls.

    A replica has the Deployment's arguments and volumes, and its ServiceAccount's token. The API
    server reaches it through the Service's cluster IP. failurePolicy is Fail by default. Helm
    leaves out the chart's Jobs, unless `runs_jobs` is set, which needs the Job controller.
    """

    name = "reprieve"

    def __init__(
        self,
        cluster: ControlPlane,
        values: Json | None = None,
        replicas: int = 2,
        chart: Path = CHART,
    ) -> None:
        self.cluster = cluster
        self._first_chart = chart
        self.program = reprieve_binary()  # Of the replicas that start from now on.
        self.namespace = unique("reprieve")
        self.folder = cluster.folder / self.namespace
        self.token_file = self.folder / "token"
        self.replicas: list[Serving] = []
        self._initial_replicas = replicas
        self._proxy: ServiceProxy | None = None
        self._installed = False
        self.runs_jobs = False
        self.jobs: list[Completed] = []  # How each has ended.
        for_tests = {
            "service": {"port": free_port()},  # Only root may listen on 443.
            "webhook": {"failurePolicy": "Fail", "timeoutSeconds": 10},
            "shutdownDelaySeconds": 1,
        }
        self.values = _merged(for_tests, values or {})

        core = f"/api/v1/namespaces/{self.namespace}"
        self.policy_path = f"{core}/configmaps/{self.name}-policy"
        self.secret_path = f"{core}/secrets/{self.name}-tls"
        self.deployment_path = f"/apis/apps/v1/namespaces/{self.namespace}/deployments/{self.name}"
        self.configuration_paths = [
            f"{kind}/{self.name}" for kind in (webhooks.MUTATING, webhooks.VALIDATING)
        ]
        self.dns_name = f"{self.name}.{self.namespace}.svc"
        self.user = f"system:serviceaccount:{self.namespace}:{self.name}"
        self._core = core

    def __enter__(self) -> Self:
        self.folder.mkdir()
        try:
            self._install()
            if self._initial_replicas:
                self.start_replicas(self._initial_replicas)
                self.wait_serving()
        except BaseException as error:
            self.__exit__(error)
            raise
        return self

    def __exit__(self, failure: object = None, *_: object) -> None:
        for replica in self.replicas:
            replica.process.kill()
            # pytest shows it only if the test failed.
            if failure or "PYTEST_CURRENT_TEST" in os.environ:
                print(replica.process.output()[-4000:])
        if self._proxy:
            self._proxy.close()
        if self._installed:
            self.uninstall()

    def helm(self, verb: str, *args: str | Path, stdin: str = "", check: bool = True) -> Completed:
        words = [verb, self.name, *args, "--namespace", self.namespace]
        if not self.runs_jobs:
            return self.cluster.helm(*words, "--no-hooks", stdin=stdin, check=check)
        with repeating(
            lambda _: self.jobs.extend(containers.run_new_jobs(self.cluster, self.namespace)), 0.2
        ):
            return self.cluster.helm(*words, stdin=stdin, check=check)

    def upgrade(self, changes: Json, *flags: str, check: bool = True) -> Completed:
        """Merges `changes` into the values; a new `policy` replaces the old. Restarts nothing."""
        values = _merged(self.values, changes)
        text = json.dumps(values)
        done = self.helm("upgrade", CHART, "--values", "-", *flags, stdin=text, check=check)
        if done.returncode == 0:
            self.values = values
        return done

    def uninstall(self) -> None:
        self._installed = False
        self.helm("uninstall")
        wait_until(lambda: webhooks.send_probe(self.cluster.api), "the webhooks to go")

    def pod_spec(self) -> Json:
        spec: Json = self.cluster.api.get(self.deployment_path)["spec"]["template"]["spec"]
        return spec

    def new_token(self, bound_to: Json | None = None) -> str:
        """Replaces the replicas' token file. A token bound to an object dies with it."""
        token = containers.token_of(self.cluster.api, self.namespace, self.name, bound_to)
        draft = self.token_file.with_suffix(".new")
        draft.write_text(token)
        draft.replace(self.token_file)
        return token

    def mount_volumes(self) -> dict[str, Path]:
        api = self.cluster.api
        return containers.mount_volumes(api, self.namespace, self.pod_spec(), self.folder)

    def launch_replicas(self, count: int = 1, *flags: str) -> list[Serving]:
        """Starts replicas together, without waiting. `flags` override the Deployment's."""
        api = self.cluster.api
        verb, *args = containers.arguments_of(api, self.namespace, self.pod_spec(), self.folder)
        assert verb == "serve"
        kubeconfig = self.cluster.kubeconfig_for("replica", {"tokenFile": str(self.token_file)})
        args += ["--kubeconfig", str(kubeconfig), *flags]
        new = [Serving(args, self.folder) for _ in range(count)]
        for replica in new:
            replica.program = [self.program]
            replica.launch()
        self.replicas += new
        return new

    def start_replicas(self, count: int = 1, *flags: str) -> list[Serving]:
        new = self.launch_replicas(count, *flags)
        for replica in new:
            replica.wait_ready()
        return new

    def running(self) -> list[Serving]:
        return [replica for replica in self.replicas if replica.process.running()]

    def roll(self) -> list[int]:
        """Replaces each replica as the Deployment would. Returns the old ones' exit statuses."""
        statuses = []
        for old in self.running():
            self.start_replicas()
            statuses.append(old.process.terminate())
        return statuses

    def reviews(self, hook: str) -> float:
        return sum(replica.reviews(hook) for replica in self.running())

    def wait_serving(self) -> None:
        """Waits until the API server admits a pod by way of both webhooks."""
        before = {hook: self.reviews(hook) for hook in ("mutate", "validate")}
        wait_until(
            lambda: (
                webhooks.send_probe(self.cluster.api)
                and all(self.reviews(hook) > count for hook, count in before.items())
            ),
            "the API server to call both webhooks",
        )

    def ca_bundles(self) -> list[str]:
        """The PEM that each webhook of both configurations trusts."""
        return [
            base64.b64decode(webhook["clientConfig"].get("caBundle", "")).decode()
            for path in self.configuration_paths
            for webhook in self.cluster.api.get(path)["webhooks"]
        ]

    def _install(self) -> None:
        values = json.dumps(self.values)
        self.helm("install", self._first_chart, "--create-namespace", "--values", "-", stdin=values)
        self._installed = True
        self.new_token()
        service = self.cluster.api.get(f"{self._core}/services/{self.name}")["spec"]
        self._proxy = ServiceProxy(
            (service["clusterIP"], self.values["service"]["port"]),
            lambda: [replica.port for replica in self.running() if replica.ready()],
        )
