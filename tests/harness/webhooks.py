"""Webhook configurations that send everything Reprieve judges to a URL, with no filter."""

import base64
from pathlib import Path

from harness.api import Api, Json
from harness.objects import pod

MUTATING = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
VALIDATING = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"

_WRITES = ["CREATE", "UPDATE"]


def _rule(group: str, resources: list[str], operations: list[str] = _WRITES) -> Json:
    return {
        "apiGroups": [group],
        "apiVersions": ["v1"],
        "resources": resources,
        "operations": operations,
    }


def configurations(name: str, url: str, ca: Path, nodes: bool, settings: Json) -> list[Json]:
    """The mutating and the validating one. `settings` overrides fields of both webhooks."""

    def configuration(kind: str, hook: str, fields: Json) -> Json:
        bundle = base64.b64encode(ca.read_bytes()).decode()
        webhook = {
            "name": f"{hook}.{name}.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": "Fail",
            "clientConfig": {"url": f"{url}/{hook}", "caBundle": bundle},
        }
        return {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": f"{kind}WebhookConfiguration",
            "metadata": {"name": name, "labels": {"app.kubernetes.io/name": "reprieve"}},
            "webhooks": [{**webhook, **fields, **settings}],
        }

    judged = [
        _rule("", ["pods", "replicationcontrollers"]),
        _rule("apps", ["deployments", "replicasets", "statefulsets"]),
        _rule("batch", ["jobs", "cronjobs"]),
    ]
    if nodes:
        judged.append(_rule("", ["nodes"], ["UPDATE"]))
    mutated = {"rules": [_rule("", ["pods"])], "reinvocationPolicy": "IfNeeded"}
    return [
        configuration("Mutating", "mutate", mutated),
        configuration("Validating", "validate", {"rules": judged}),
    ]


def send_probe(api: Api) -> bool:
    """Puts a pod through admission without storing it. True if it was admitted."""
    return api.try_create(pod("probe", "default"), dry_run=True).ok
