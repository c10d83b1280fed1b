"""The installed chart, with replicas running as its pods would, through a release's life."""

import contextlib
import re

from harness import (
    CHART,
    UNREACHABLE,
    Api,
    ControlPlane,
    Json,
    Release,
    Serving,
    Traffic,
    free_port,
    pod,
    policy,
    toleration_seconds,
    wait_until,
    webhooks,
)
from harness.service_proxy import ServiceProxy
from pressure.wire import Callers

TYPO = "apiVersion: reprieve/v1\nkind: Policy\ndefaults:\n  evictAftr: 1m\n"


def evict_after(seconds: int) -> Json:
    return {"policy": {"defaults": {"evictAfter": seconds}}}


def new_pod_gets(api: Api, ns: str) -> int | None:
    response = api.try_create(pod("new", ns), dry_run=True)
    return toleration_seconds(response.body, UNREACHABLE) if response.ok else None


def sheds_connections(replica: Serving) -> bool:
    with contextlib.closing(Callers(replica)) as callers:
        caller = callers.used()
    return caller.headers["Connection"] == "close"


def test_no_admission_fails_across_upgrade_and_rollback(cluster: ControlPlane, ns: str) -> None:
    with Release(cluster, evict_after(60)) as release, Traffic(cluster.api, ns) as traffic:
        traffic.wait_for(60)
        trusted = release.ca_bundles()

        release.upgrade(evict_after(120))
        traffic.wait_for(120)

        release.upgrade({"webhook": {"timeoutSeconds": 9}, "podLabels": {"round": "2"}})
        assert release.roll() == [0, 0]
        traffic.wait_for(120)
        assert release.ca_bundles() == trusted

        release.helm("rollback", "1")
        traffic.wait_for(60)
        assert release.ca_bundles() == trusted
    assert traffic.failures == []
    assert set(traffic.seconds) == {60, 120}


def test_no_admission_fails_across_a_bad_policy(cluster: ControlPlane, api: Api, ns: str) -> None:
    with Release(cluster, evict_after(60)) as release, Traffic(api, ns) as traffic:
        bad = {"data": {"policy.yaml": TYPO}}
        refusal = api.try_patch(release.policy_path, bad)
        assert not refusal.ok
        assert ":4" in refusal.message
        assert "evictAfter" in refusal.message
        upgrade = release.upgrade({"policy": {"defaults": {"evictAftr": 1}}}, check=False)
        assert upgrade.returncode != 0
        assert "evictAftr" in upgrade.stderr

        # It can still be stored while the hook is out of reach.
        unhook = {"webhooks": [{"name": "policy.validate.reprieve", "$patch": "delete"}]}
        api.patch(release.configuration_paths[1], unhook, "strategic")
        wait_until(lambda: api.try_patch(release.policy_path, bad).ok, "the bad policy to land")
        loaded = "reprieve_policy_last_reload_successful"
        wait_until(
            lambda: not any(replica.metrics().total(loaded) for replica in release.running()),
            "both replicas to refuse it",
        )
        [newcomer] = release.launch_replicas()
        assert newcomer.process.wait() == 2
        assert "evictAftr" in newcomer.process.output()
        strategy = api.get(release.deployment_path)["spec"]["strategy"]
        assert strategy["rollingUpdate"]["maxUnavailable"] == 0
        traffic.wait_for(60)

        good = {"data": {"policy.yaml": policy(defaults={"evictAfter": 90})}}
        api.patch(release.policy_path, good)
        traffic.wait_for(90)

        api.delete(release.policy_path)
        wait_until(
            lambda: all("does not exist" in each.process.output() for each in release.running()),
            "both replicas to miss the ConfigMap",
        )
        traffic.wait_for(90)
    assert traffic.failures == []
    assert set(traffic.seconds) == {60, 90}


def test_recovers_from_an_api_server_restart_with_a_rotated_token() -> None:
    with (
        ControlPlane(controller_manager=False) as cluster,
        Release(cluster, evict_after(60), replicas=0) as release,
    ):
        api = cluster.api
        metadata = {"name": "anchor", "namespace": release.namespace}
        anchor = api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
        first = release.new_token({"apiVersion": "v1", "kind": "Secret", "name": "anchor"})
        replicas = release.start_replicas(2)
        release.wait_serving()
        release.new_token()
        api.delete(anchor)  # The restart then empties the cache in which the first token lives on.

        cluster.stop_api_server()
        try:
            wait_until(
                lambda: all("cannot watch" in replica.process.output() for replica in replicas),
                "both replicas to miss the API server",
            )
            assert all(replica.ready() for replica in replicas)
        finally:
            cluster.start_api_server()
        assert new_pod_gets(api, "default") == 60
        wait_until(lambda: not any(map(sheds_connections, replicas)), "connections to be kept")
        with contextlib.closing(Api(cluster.port, cluster.authority.cert, first)) as stale:
            assert stale.request("GET", "/api").status == 401

        api.patch(
            release.policy_path, {"data": {"policy.yaml": policy(defaults={"evictAfter": 9})}}
        )
        reloads = "reprieve_policy_reloads_total"
        wait_until(
            lambda: all(replica.metrics().total(reloads, result="ok") == 2 for replica in replicas),
            "both replicas to watch the policy again",
        )
        assert new_pod_gets(api, "default") == 9
        api.delete(release.secret_path)
        wait_until(lambda: api.request("GET", release.secret_path).ok, "a write with the new token")


def test_a_replica_that_is_called_but_cannot_reach_the_api_server_steps_aside(cluster, ns) -> None:
    """From Kubernetes 1.37, `Connection: close` no longer steers calls to another replica."""
    with (
        Release(cluster, evict_after(60), replicas=1) as release,
        contextlib.ExitStack() as link,
    ):
        address = ("127.0.0.1", free_port())
        config = cluster.kubeconfig_for("far", {"tokenFile": str(release.token_file)})
        config.write_text(config.read_text().replace(str(cluster.port), str(address[1])))

        def connect() -> None:
            link.enter_context(contextlib.closing(ServiceProxy(address, lambda: [cluster.port])))

        connect()
        [far] = release.start_replicas(1, f"--kubeconfig={config}")
        link.close()
        wait_until(lambda: sheds_connections(far), "it to miss the API server")
        wait_until(lambda: not far.ready(), "it to be unready", 60)
        release.upgrade(evict_after(120))
        wait_until(lambda: new_pod_gets(cluster.api, ns) == 120, "the other replica's answer")

        connect()
        wait_until(far.ready, "it to be ready again", 60)
        assert not sheds_connections(far)


def test_uninstall_leaves_nothing_behind(cluster: ControlPlane, api: Api, ns: str) -> None:
    with Release(cluster, evict_after(60)) as release:
        # The Secret that Helm must remove is then one that the server made.
        api.delete(release.secret_path)
        wait_until(lambda: api.request("GET", release.secret_path).ok, "a new Secret")
        release.uninstall()
        wait_until(lambda: new_pod_gets(api, ns) == 300, "Kubernetes' own default")
        assert [replica.process.terminate() for replica in release.replicas] == [0, 0]

        assert api.items(webhooks.MUTATING) + api.items(webhooks.VALIDATING) == []
        own = "secret,configmap,service,deployment,pdb,serviceaccount,role,rolebinding"
        assert cluster.kubectl("get", own, "-n", release.namespace, "-o", "name").stdout == ""
        shared = "clusterrole,clusterrolebinding,priorityclass,validatingadmissionpolicy"
        assert "reprieve" not in cluster.kubectl("get", shared, "-o", "name").stdout


def test_an_upgrade_undoes_the_emergency_removal(cluster: ControlPlane, api: Api, ns: str) -> None:
    with Release(cluster, evict_after(60), replicas=1) as release:
        kinds = "mutatingwebhookconfiguration,validatingwebhookconfiguration"
        cluster.kubectl("delete", kinds, release.name)
        cluster.kubectl("scale", "deployment/reprieve", "-n", release.namespace, "--replicas=0")
        wait_until(lambda: new_pod_gets(api, ns) == 300, "Kubernetes' own default")
        helm_4 = cluster.helm("version", "--short").stdout.startswith("v4")
        release.helm("upgrade", CHART, "--reset-then-reuse-values", *["--force-conflicts"] * helm_4)
        release.wait_serving()
        assert api.get(release.deployment_path)["spec"]["replicas"] == 2
        assert new_pod_gets(api, ns) == 60


def test_one_upgrade_turns_on_the_reconciler(cluster: ControlPlane, api: Api, ns: str) -> None:
    with Release(cluster, evict_after(60), replicas=1) as release:
        web = api.create(pod("web", ns))
        needs_it = {"defaults": {"evictAfter": 120}, "checks": {"timer-running": "rearm"}}
        assert "rearm" in release.upgrade({"policy": needs_it}, check=False).stderr

        release.upgrade({"policy": needs_it, "reconcile": {"enabled": True}})
        assert release.roll() == [0]
        wait_until(lambda: toleration_seconds(api.get(web), UNREACHABLE) == 120, "it to follow")

        # An alert on a metric that does not exist would never fire. test_runbook.py has those
        # that exist only in an outage.
        alerts = (CHART / "templates" / "alerts.yaml").read_text()
        [leader] = release.running()
        wait_until(lambda: "reprieve_pods_held" in leader.metrics().names(), "the leader's metrics")
        others = "guard_|pause|namespace_|pods_overdue|pods_set_aside"
        always = re.findall(rf"reprieve_(?!{others})\w+", alerts)
        assert set(always) <= leader.metrics().names()
