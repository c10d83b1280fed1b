"""The installed chart, with replicas running as its pods would, through a release's life."""

import re
import signal

from harness import (
    CHART,
    UNREACHABLE,
    Api,
    ControlPlane,
    Json,
    Release,
    Traffic,
    deployment,
    node,
    pod,
    policy,
    taint,
    toleration,
    toleration_seconds,
    unique,
    wait_until,
    webhooks,
)

TYPO = "apiVersion: reprieve/v1\nkind: Policy\ndefaults:\n  evictAftr: 1m\n"


def evict_after(seconds: int) -> Json:
    return {"policy": {"defaults": {"evictAfter": seconds}}}


def new_pod_gets(api: Api, ns: str) -> int | None:
    response = api.try_create(pod("new", ns), dry_run=True)
    return toleration_seconds(response.body, UNREACHABLE) if response.ok else None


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
    assert traffic.failures == []
    assert set(traffic.seconds) == {60, 90}


def test_sigterm_withdraws_readiness_and_keeps_serving(cluster: ControlPlane, ns: str) -> None:
    values = {**evict_after(60), "shutdownDelaySeconds": 2}
    with Release(cluster, values, replicas=1) as release, Traffic(cluster.api, ns) as traffic:
        traffic.wait_for(60)
        [old] = release.replicas
        release.start_replicas()
        old.process.send(signal.SIGTERM)
        wait_until(lambda: old.get("/readyz").status == 503, "readiness to go")
        assert old.get("/healthz").ok
        assert old.handshake(release.ca_bundles()[0], release.dns_name)
        assert old.process.wait() == 0
        traffic.wait_for(60)
    assert traffic.failures == []


def test_the_charts_rights_cover_every_lookup(cluster: ControlPlane, api: Api) -> None:
    rule = {
        "name": "prod",
        "match": {"namespaceSelector": {"matchLabels": {"env": "prod"}}},
        "evictAfter": "1h",
        "max": "2h",
    }
    with Release(cluster, {"policy": {"rules": [rule]}}, replicas=1) as release:
        ns = cluster.create_namespace({"env": "prod"})
        assert new_pod_gets(api, ns) == 3600

        shadowed = [toleration("example.com/a", 60), toleration("example.com/a", 90)]
        refusal = api.try_create(deployment("web", ns, tolerations=shadowed))
        assert "[shadowed]" in refusal.message

        host = api.create(node(unique("node"), taints=[taint("example.com/a")]))
        web = api.create(pod("web", ns, node=host["metadata"]["name"], tolerations=shadowed[:1]))
        edit = [{"op": "replace", "path": "/spec/tolerations/0/tolerationSeconds", "value": 90}]
        assert "[timer-running]" in api.try_patch(web, edit, "json").message
        api.delete(web)
        api.delete(host)

        idle = api.create(pod("idle", ns))
        allowed = api.try_patch(idle, {"metadata": {"annotations": {"reprieve/evict-after": "3h"}}})
        assert toleration_seconds(allowed.checked(), UNREACHABLE) == 3 * 3600
        api.delete(idle)
        assert release.replicas[0].metrics().total("reprieve_lookup_failures_total") == 0


def test_a_rotated_token_is_read_again(cluster: ControlPlane, api: Api, ns: str) -> None:
    with Release(cluster, replicas=0) as release:
        metadata = {"name": "anchor", "namespace": release.namespace}
        anchor = api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
        first = release.new_token({"apiVersion": "v1", "kind": "Secret", "name": "anchor"})
        release.start_replicas()
        release.wait_serving()

        release.new_token()
        api.delete(anchor)
        stale = Api(cluster.port, cluster.authority.cert, first)
        wait_until(lambda: stale.request("GET", "/api").status == 401, "the old token to die")
        stale.close()

        api.delete(release.secret_path)
        wait_until(lambda: api.request("GET", release.secret_path).ok, "a write with the new token")


def test_recovers_from_an_api_server_restart() -> None:
    with (
        ControlPlane(controller_manager=False) as cluster,
        Release(cluster, evict_after(60)) as release,
    ):
        cluster.stop_api_server()
        try:
            assert all(replica.ready() for replica in release.replicas)
        finally:
            cluster.start_api_server()
        assert new_pod_gets(cluster.api, "default") == 60

        release.upgrade(evict_after(120))
        reloads = "reprieve_policy_reloads_total"
        wait_until(
            lambda: (
                new_pod_gets(cluster.api, "default") == 120
                and len({r.metrics().total(reloads, result="ok") for r in release.replicas}) == 1
            ),
            "both replicas to watch the policy again",
        )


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
        shared = "clusterrole,clusterrolebinding,priorityclass"
        assert "reprieve" not in cluster.kubectl("get", shared, "-o", "name").stdout


def test_an_upgrade_undoes_the_emergency_removal(cluster: ControlPlane, api: Api, ns: str) -> None:
    with Release(cluster, evict_after(60), replicas=1) as release:
        kinds = "mutatingwebhookconfiguration,validatingwebhookconfiguration"
        cluster.kubectl("delete", kinds, release.name)
        wait_until(lambda: new_pod_gets(api, ns) == 300, "Kubernetes' own default")
        release.upgrade({})
        release.wait_serving()
        assert new_pod_gets(api, ns) == 60


def test_one_upgrade_turns_on_the_reconciler(cluster: ControlPlane, api: Api, ns: str) -> None:
    with Release(cluster, evict_after(60), replicas=1) as release:
        web = api.create(pod("web", ns))
        needs_it = {"defaults": {"evictAfter": 120}, "checks": {"timer-running": "rearm"}}
        assert "rearm" in release.upgrade({"policy": needs_it}, check=False).stderr

        release.upgrade({"policy": needs_it, "reconcile": {"enabled": True}})
        assert release.roll() == [0]
        wait_until(lambda: toleration_seconds(api.get(web), UNREACHABLE) == 120, "it to follow")

        # An alert on a metric that does not exist would never fire.
        alerts = (CHART / "templates" / "alerts.yaml").read_text()
        [leader] = release.running()
        wait_until(lambda: "reprieve_pods_held" in leader.metrics().names(), "the leader's metrics")
        assert set(re.findall(r"reprieve_\w+", alerts)) <= leader.metrics().names()
