"""`sync` and `status`."""

import pytest

from harness import UNREACHABLE, Release, pod, policy, toleration
from harness.outage import OUTAGE


def outage_policy(seconds):
    return policy(rules=[{"name": "all", "evictAfter": {OUTAGE: seconds, "unreachable": 60}}])


@pytest.fixture
def policy_file(tmp_path):
    def write(text):
        path = tmp_path / "policy.yaml"
        path.write_text(text)
        return str(path)

    return write


def test_sync_changes_only_what_is_the_policys(fleet, policy_file):
    fleet.add("plain")
    fleet.add("edge", {"pool": "edge"})
    fleet.add("own", tolerations=[toleration(UNREACHABLE, 45)])
    fleet.add("annotated", annotations={"reprieve/evict-after": "2m"})
    fleet.add("daemon", owner="DaemonSet/agent")
    fleet.reprieve("set", fleet.add("given"), "--evict-after", "300")
    fleet.reprieve("hold", fleet.add("held"))
    edge = {"name": "edge", "match": {"nodeSelector": {"matchLabels": {"pool": "edge"}}}}
    file = policy_file(policy(defaults={"evictAfter": 60}, rules=[{**edge, "evictAfter": "1h"}]))

    fleet.reprieve("sync", "--policy", file, "--yes")
    synced = fleet.versions()
    fleet.reprieve("sync", "--policy", file, "--yes")

    assert fleet.versions() == synced
    assert {name: fleet.seconds(name, UNREACHABLE) for name in synced} == {
        "plain": 60,
        "edge": 3600,
        "own": 45,
        "annotated": 120,
        "daemon": 300,
        "given": 300,
        "held": None,
    }
    fleet.reprieve("release", "held")
    assert fleet.seconds("held", UNREACHABLE) == 60


def test_sync_moves_timers_and_to_an_earlier_time_only_if_allowed(fleet, serve, policy_file):
    server = serve(outage_policy(5))
    failed = fleet.fail(fleet.add("web"))

    with fleet.ahead_of(failed + 5, "web"):
        server.set_policy(outage_policy(600))
        fleet.reprieve("sync", "--policy", str(server.policy_file))
    server.set_policy(outage_policy(10))
    refused = fleet.reprieve("sync", "--policy", str(server.policy_file), check=False)

    assert refused.returncode == 1
    assert "give --allow-earlier" in refused.stdout
    assert fleet.seconds("web") == 600
    fleet.reprieve("sync", "--policy", str(server.policy_file), "--allow-earlier")
    fleet.assert_evicted_at(failed + 10, "web")


def test_with_no_webhook_both_say_so(fleet):
    status = fleet.reprieve("status", check=False)
    sync = fleet.reprieve("sync", check=False)

    assert (status.returncode, sync.returncode) == (1, 2)
    assert "it is not registered" in status.stdout
    assert "no policy was found in the cluster" in sync.stderr


def test_status_finds_a_wrong_builtin_seconds(fleet, serve):
    serve(policy(builtinSeconds=120))

    done = fleet.reprieve("status", check=False)

    assert done.returncode == 1
    assert "builtinSeconds: {not-ready: 300, unreachable: 300}" in done.stdout
    assert "reads its policy from a file" in done.stdout


def test_the_charts_operator_role_runs_every_command_on_the_clusters_policy(fleet, cluster):
    fleet.add("older")
    subjects = [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": "alice"}]
    values = {"policyText": outage_policy(600), "operatorRole": {"subjects": subjects}}

    def lines(user):
        done = fleet.reprieve("status", user=user, check=False)
        return {line.split()[1]: " ".join(line.split()) for line in done.stdout.splitlines()}

    with Release(cluster, values, replicas=1) as release:
        own = fleet.api.create(pod("replica", release.namespace))
        assert "matches the API server" in lines("admin")["builtinSeconds"]
        seen = lines("alice")
        assert seen["Webhook"].startswith("ok Webhook version")
        assert f"from ConfigMap {release.namespace}/reprieve-policy" in seen["Policy"]
        assert seen["Differ"].startswith("PROBLEM")

        cluster.reprieve("sync", "-A", "--yes", user="alice")
        assert fleet.seconds("older") == 600
        assert fleet.api.get(own) == own
        fleet.fail("older")
        fleet.reprieve("set", "older", "--evict-after", "1h", user="alice")
        fleet.reprieve("hold", "older", user="alice")
        assert "1 held on tainted nodes" in fleet.reprieve("schedule", user="alice").stdout
        assert ", 1 held" in fleet.reprieve("status", user="alice").stdout
        fleet.api.delete(own)
