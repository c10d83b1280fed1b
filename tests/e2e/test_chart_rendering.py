"""What `helm template` makes of the chart. Helm is 4 with Kubernetes 1.34, and 3 with 1.30."""

import json
from pathlib import Path

import pytest
import yaml

from harness import CHART, Json, run, tool
from harness.process import Completed

EVERYTHING = {
    "reconcile": {"enabled": True},
    "guard": {"enabled": True},
    "webhook": {"nodes": True},
    "serviceMonitor": {"enabled": True},
    "prometheusRule": {"enabled": True},
    "networkPolicy": {"enabled": True},
    "operatorRole": {"subjects": [{"kind": "Group", "name": "sre"}]},
}

GUARD = {"guard": {"enabled": True}}


def matching(match: Json, **fields: object) -> Json:
    return {"policy": {"rules": [{"match": match}], **fields}}


def template(values: Json, *flags: str, release: str = "reprieve") -> Completed:
    command = [str(tool("helm")), "template", release, str(CHART), "--namespace", "ops"]
    return run([*command, "--values", "-", *flags], stdin=json.dumps(values), check=False)


def render(values: Json, *flags: str, release: str = "reprieve") -> dict[str, Json]:
    """The objects, by KIND/NAME."""
    done = template(values, *flags, release=release)
    assert done.returncode == 0, done.stderr
    objects = [obj for obj in yaml.safe_load_all(done.stdout) if obj]
    return {f"{obj['kind']}/{obj['metadata']['name']}": obj for obj in objects}


def pod_of(objects: dict[str, Json]) -> Json:
    spec: Json = objects["Deployment/reprieve"]["spec"]["template"]["spec"]
    return spec


def webhooks_of(objects: dict[str, Json]) -> dict[str, Json]:
    return {hook["name"]: hook for obj in objects.values() for hook in obj.get("webhooks", [])}


def policy_of(objects: dict[str, Json]) -> str:
    return str(objects["ConfigMap/reprieve-policy"]["data"]["policy.yaml"])


@pytest.mark.parametrize("values", [{}, EVERYTHING, {"tls": {"mode": "certManager"}}])
def test_lints_and_renders_the_same_bytes_each_time(values: Json, tmp_path: Path) -> None:
    file = tmp_path / "values.json"
    file.write_text(json.dumps(values))
    assert "0 chart(s) failed" in run([tool("helm"), "lint", "--strict", CHART, "-f", file]).stdout
    assert template(values).stdout == template(values).stdout != ""


def test_by_default_fails_open_and_leaves_the_system_alone() -> None:
    hooks = webhooks_of(render({}))
    assert {hook["failurePolicy"] for hook in hooks.values()} == {"Ignore"}
    assert {rule["scope"] for hook in hooks.values() for rule in hook["rules"]} == {"Namespaced"}
    assert not any("caBundle" in hook["clientConfig"] for hook in hooks.values())
    for name in ("pods", "pod-updates"):
        assert hooks[f"{name}.mutate.reprieve"]["reinvocationPolicy"] == "IfNeeded"
    assert "matchConditions" not in hooks["pods.mutate.reprieve"]


def test_the_policy_and_nodes_stay_editable_when_failing_closed() -> None:
    hooks = webhooks_of(render({"webhook": {"failurePolicy": "Fail", "nodes": True}}))
    ignoring = {name for name, hook in hooks.items() if hook["failurePolicy"] == "Ignore"}
    assert ignoring == {f"{name}.validate.reprieve" for name in ("policy", "nodes", "pod-labels")}


def test_the_plugin_can_find_an_existing_policy() -> None:
    objects = render({"existingPolicyConfigMap": "mine"})
    metadata = objects["MutatingWebhookConfiguration/reprieve"]["metadata"]
    assert metadata["labels"]["app.kubernetes.io/name"] == "reprieve"
    assert metadata["annotations"]["reprieve/policy-configmap"] == "ops/mine"
    assert "--policy-configmap=ops/mine" in pod_of(objects)["containers"][0]["args"]
    assert "ConfigMap/reprieve-policy" not in objects


def test_large_numbers_stay_whole() -> None:
    values = {
        "policy": {"defaults": {"evictAfter": 9223372036}},
        "reconcile": {"enabled": True, "rate": 1000000},
    }
    objects = render(values)
    assert "evictAfter: 9223372036" in policy_of(objects)
    assert "--reconcile-rate=1000000" in pod_of(objects)["containers"][0]["args"]
    assert objects["PriorityClass/reprieve"]["value"] == 1000000


def test_a_policy_file_keeps_its_comments_and_lines(tmp_path: Path) -> None:
    file = tmp_path / "policy.yaml"
    file.write_text("\n# Ours.\napiVersion: reprieve/v1\n\nkind: Policy\n")
    rendered = policy_of(render({}, "--set-file", f"policyText={file}"))
    assert rendered.splitlines() == file.read_text().splitlines()


def test_a_policy_of_another_version_is_not_relabelled() -> None:
    rendered = policy_of(render({"policy": {"apiVersion": "reprieve/v2", "mode": "warn"}}))
    assert rendered == "apiVersion: reprieve/v2\nkind: Policy\nmode: warn\n"


def test_names_that_look_like_numbers_stay_text() -> None:
    tls = {"mode": "secret", "secret": {"name": "1"}, "clientCAConfigMap": "2"}
    injected = {"annotations": {"example.com/inject": "true"}}
    spec = pod_of(render({"tls": tls, "webhook": injected, "priorityClass": {"name": "3"}}))
    secret, config_map = spec["volumes"]
    assert secret["secret"]["secretName"] == "1"
    assert config_map["configMap"]["name"] == "2"
    assert spec["priorityClassName"] == "3"


@pytest.mark.parametrize("enabled", [False, True])
def test_the_reconciler_brings_its_flags_rights_and_alerts(enabled: bool) -> None:
    objects = render({"reconcile": {"enabled": enabled}, "prometheusRule": {"enabled": True}})
    flags = {"--reconcile", "--reconcile-rate=50", "--lease=ops/reprieve"}
    assert flags & set(pod_of(objects)["containers"][0]["args"]) == (flags if enabled else set())
    rules = objects["Role/reprieve"]["rules"] + objects["ClusterRole/reprieve"]["rules"]
    patched = {name for rule in rules if "patch" in rule["verbs"] for name in rule["resources"]}
    assert patched & {"pods", "leases"} == ({"pods", "leases"} if enabled else set())
    [group] = objects["PrometheusRule/reprieve"]["spec"]["groups"]
    alerts = {rule["alert"] for rule in group["rules"]}
    assert "ReprieveHoldLeftOn" in alerts
    assert ("ReprievePodsLeftHeld" in alerts) == enabled


def rights_of(objects: dict[str, Json], role: str) -> set[str]:
    return {
        f"{verb} {resource}"
        for kind in ("Role", "ClusterRole")
        for rule in objects.get(f"{kind}/{role}", {}).get("rules", [])
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }


def test_the_guard_brings_only_the_rights_that_it_needs() -> None:
    off, on = render({}), render({"guard": {"enabled": True}})
    assert rights_of(on, "reprieve") - rights_of(off, "reprieve") == {
        *("list pods", "watch pods", "get pods", "delete pods", "patch pods", "reprieve pods"),
        *("patch pods/status", "create pods/eviction"),
        *("list nodes", "watch nodes", "create events", "list events", "watch events"),
        *("get leases", "create leases", "patch leases"),
        *("list pauses", "watch pauses", "create pauses", "patch pauses", "delete pauses"),
        "patch pauses/status",
        *("list outages", "create outages", "patch outages", "delete outages"),
        *("get deployments", "get replicasets", "list services", "list networkpolicies"),
        *("list persistentvolumeclaims", "list poddisruptionbudgets"),
        *("update deployments/finalizers", "update replicasets/finalizers"),
    }
    fencing = render({"guard": {"enabled": True, "fencing": True}})
    more = rights_of(fencing, "reprieve") - rights_of(on, "reprieve")
    assert more == {"patch nodes", "list volumeattachments"}
    assert "create pauses" in rights_of(on, "reprieve-operator")
    assert "delete pods" not in rights_of(on, "reprieve-operator")
    assert "pause" not in json.dumps(off).lower()
    assert "evictions.validate.reprieve" not in webhooks_of(off)


@pytest.mark.parametrize("part", ["guard", "reconcile"])
def test_a_token_that_could_not_be_confined_is_refused(part: str) -> None:
    values = {part: {"enabled": True}}
    assert "need Kubernetes 1.30" in template(values, "--kube-version", "1.29.4-eks-1").stderr
    objects = render(values, "--kube-version", "1.30.0-gke.1")
    assert "ValidatingAdmissionPolicyBinding/reprieve-pods" in objects


@pytest.mark.parametrize(
    ("values", "failure_policy"),
    [
        ({}, "Fail"),
        ({"existingPolicyConfigMap": "mine"}, "Fail"),
        ({"policy": {"mode": "audit"}}, "Ignore"),
        ({"policyText": "mode: audit"}, "Ignore"),
        ({"policy": {"mode": "audit", "rules": [{"mode": "enforce"}]}}, "Fail"),
        ({"guard": {"enabled": True, "failurePolicy": "Ignore"}}, "Ignore"),
    ],
)
def test_the_gate_fails_closed_except_in_audit_mode(values: Json, failure_policy: str) -> None:
    hooks = webhooks_of(render({"guard": {"enabled": True}} | values))
    assert hooks["evictions.validate.reprieve"]["failurePolicy"] == failure_policy


def test_with_the_guard_its_own_pods_soon_leave_a_failed_node() -> None:
    own = {"key": "node.kubernetes.io/unreachable", "operator": "Exists"}
    first, *added = pod_of(render({"guard": {"enabled": True}, "tolerations": [own]}))[
        "tolerations"
    ]
    assert (first, [each["tolerationSeconds"] for each in added]) == (own, [15, 15])
    assert "tolerations" not in pod_of(render({}))


def test_a_policy_change_restarts_no_pod() -> None:
    changed = render({"policy": {"mode": "audit"}})
    assert changed["Deployment/reprieve"] == render({})["Deployment/reprieve"]


def test_openshift_can_choose_the_user_or_unset_both_contexts() -> None:
    assert "runAsUser" not in template({}).stdout
    spec = pod_of(render({"podSecurityContext": None, "securityContext": None}))
    assert "securityContext" not in spec
    assert "securityContext" not in spec["containers"][0]


def test_host_network_moves_the_ports() -> None:
    spec = pod_of(render({"hostNetwork": True, "ports": {"webhook": 9443, "metrics": 9080}}))
    assert (spec["hostNetwork"], spec["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert {"--listen=:9443", "--metrics-listen=:9080"} <= set(spec["containers"][0]["args"])


def test_cert_manager_issues_injects_and_is_mounted() -> None:
    objects = render({"tls": {"mode": "certManager"}})
    serving = objects["Certificate/reprieve-serving"]["spec"]
    assert serving["dnsNames"] == ["reprieve.ops.svc"]
    assert serving["secretName"] == pod_of(objects)["volumes"][0]["secret"]["secretName"]
    issuer = objects[f"Issuer/{serving['issuerRef']['name']}"]["spec"]
    assert issuer["ca"]["secretName"] == objects["Certificate/reprieve-ca"]["spec"]["secretName"]
    for kind in ("Mutating", "Validating"):
        annotations = objects[f"{kind}WebhookConfiguration/reprieve"]["metadata"]["annotations"]
        assert annotations["cert-manager.io/inject-ca-from"] == "ops/reprieve-serving"
    rules = objects["Role/reprieve"]["rules"] + objects["ClusterRole/reprieve"]["rules"]
    assert not any("patch" in rule["verbs"] for rule in rules)


def test_the_longest_release_name_gives_valid_names() -> None:
    objects = render({**EVERYTHING, "tls": {"mode": "certManager"}}, release="x" * 53)
    assert max(len(obj["metadata"]["name"]) for obj in objects.values()) <= 63


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replica": 3}, "replica"),
        ({"reconcile": {"enable": True}}, "enable"),
        ({"guard": {"enable": True}}, "enable"),
        ({"reconcile": {"rate": 0}}, "rate"),
        ({"webhook": {"failurePolicy": "ignore"}}, "failurePolicy"),
        ({"tls": {"selfManaged": {"certLifetime": "3 months"}}}, "certLifetime"),
        ({"existingPolicyConfigMap": "ops/mine"}, "existingPolicyConfigMap"),
        ({"webhook": {"excludeNamespaces": ["team-*"]}}, "excludeNamespaces"),
        ({"tls": {"mode": "secret"}}, "tls.mode=secret needs"),
        ({"tls": {"mode": "secret", "secret": {"name": "mine"}}}, "tls.secret.caBundle"),
        ({"policy": {"mode": "warn"}, "existingPolicyConfigMap": "mine"}, "only one of"),
        ({"policy": {"defaults": {"replaceAfter": "20s"}}}, "Set guard.enabled=true"),
        ({"policyText": "rules: [{forceDeleteAfter: 1m}]"}, "Set guard.enabled=true"),
        (GUARD | {"policy": {"guard": {"fenceOn": ["off"]}}}, "Set guard.fencing=true"),
        ({"policy": {"checks": {"timer-running": "rearm"}}}, "Set reconcile.enabled=true"),
        (matching({"podSelector": {"matchLabels": {"version": 1.10}}}), "must be a string"),
        (matching({"namespaces": [2024]}), "rules[0].match.namespaces[0]"),
        (matching({"namespaces": ["gmp-system"]}), "its pods are not sent"),
        (matching({"namespaces": ["kube-system"]}, exemptNamespaces=[]), "webhook.kubeSystem=true"),
        ({"webhook": {"kubeSystem": True}}, "the policy exempts kube-system"),
    ],
)
def test_wrong_values_are_refused(values: Json, complaint: str) -> None:
    done = template(values)
    assert done.returncode != 0
    assert complaint in done.stderr


@pytest.mark.parametrize(
    "values",
    [
        {"policy": {"exemptNamespaces": ["kube-*"]}},
        {"policy": {"guard": None, "defaults": {"evictAfter": 60}}},
        {"webhook": {"kubeSystem": True}, "existingPolicyConfigMap": "mine"},
        matching({"podSelector": {"matchLabels": {"version": "1.10"}}}),
        # The server judges a policy's shape, and says where it is wrong.
        {"policy": {"rules": [{}, {"match": []}], "exemptNamespaces": 5, "defaults": "x"}},
    ],
)
def test_values_that_agree_with_the_policy_are_not(values: Json) -> None:
    assert "Deployment/reprieve" in render(values)
