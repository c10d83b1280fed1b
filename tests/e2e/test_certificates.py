"""Certificates that the server makes and rotates, and those that it is given."""

import base64
import ssl
from pathlib import Path

from harness import (
    Api,
    ControlPlane,
    Json,
    Release,
    Serving,
    Traffic,
    namespace,
    wait_until,
    webhooks,
)
from harness.pki import Authority, KeyPair

MINUTE = {"policy": {"defaults": {"evictAfter": 60}}}


def stored(release: Release) -> dict[str, str]:
    """The Secret's files; none if it is missing."""
    secret = release.cluster.api.request("GET", release.secret_path).body
    return {key: base64.b64decode(text).decode() for key, text in secret.get("data", {}).items()}


def der(pem: str) -> bytes:
    return ssl.PEM_cert_to_DER_cert(pem)


def served(release: Release) -> set[bytes]:
    """What the replicas present on new connections, checked against every caBundle."""
    return {
        replica.handshake(bundle, release.dns_name)
        for bundle in set(release.ca_bundles())
        for replica in release.running()
    }


def tls_secret(name: str, ns: str, pair: KeyPair) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": ns},
        "type": "kubernetes.io/tls",
        "stringData": {"tls.crt": pair.cert.read_text(), "tls.key": pair.key.read_text()},
    }


def test_replicas_that_start_together_agree_on_one_ca(cluster: ControlPlane) -> None:
    with Release(cluster, replicas=4) as release:
        files = stored(release)
        assert files.keys() == {"ca.crt", "ca.key", "tls.crt", "tls.key"}
        assert set(release.ca_bundles()) == {files["ca.crt"]}
        assert served(release) == {der(files["tls.crt"])}


def test_no_admission_fails_while_both_certificates_rotate(cluster: ControlPlane, ns: str) -> None:
    lifetimes = {"tls": {"selfManaged": {"certLifetime": "9s", "caLifetime": "18s"}}}
    with Release(cluster, MINUTE | lifetimes) as release, Traffic(cluster.api, ns) as traffic:
        first_ca = stored(release)["ca.crt"]
        leaves: set[bytes] = set()
        overlaps = []

        # The API server keeps its connections, which would hide a certificate it cannot verify.
        def first_ca_retired() -> bool:
            leaves.update(served(release))
            bundles = release.ca_bundles()
            overlaps.append(all(first_ca in b and b.count("BEGIN") == 2 for b in bundles))
            return not any(first_ca in bundle for bundle in bundles)

        wait_until(first_ca_retired, "the first CA to be retired", timeout=45, interval=0.2)
        traffic.wait_for(60)
        assert any(overlaps)
        assert len(leaves) >= 3
    assert traffic.failures == []


def test_a_lost_secret_or_bundle_is_put_back(cluster: ControlPlane, api: Api, ns: str) -> None:
    with Release(cluster, MINUTE) as release:
        files, trusted = stored(release), release.ca_bundles()
        with Traffic(api, ns) as traffic:
            api.delete(release.secret_path)
            wait_until(lambda: stored(release) == files, "the deleted Secret to return")
            api.patch(release.secret_path, {"data": None})
            wait_until(lambda: stored(release) == files, "the emptied Secret to be filled")
            release.upgrade({"podLabels": {"round": "2"}})
            assert stored(release) == files
            traffic.wait_for(60)
        assert traffic.failures == []

        for path in release.configuration_paths:
            api.patch(path, [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}], "json")
        release.upgrade({"webhook": {"nodes": True}})
        wait_until(lambda: release.ca_bundles() == [*trusted, trusted[0]], "every caBundle")
        release.wait_serving()

        # The server's share in that webhook's fields must not keep Helm from removing it.
        release.upgrade({"webhook": {"nodes": False}})
        assert release.ca_bundles() == trusted


def test_a_secret_that_cannot_be_written_still_serves(cluster: ControlPlane, api: Api) -> None:
    with Release(cluster, replicas=1) as release:
        release.replicas[0].process.kill()
        api.patch(release.secret_path, {"stringData": {"next-ca.key": "junk"}, "immutable": True})
        [replica] = release.start_replicas()
        release.wait_serving()
        wait_until(lambda: "immutable" in replica.process.output(), "the refusal in the log")


def test_a_removed_configuration_does_not_hold_up_a_new_ca(
    cluster: ControlPlane, api: Api, tmp_path: Path
) -> None:
    with Release(cluster, replicas=1) as release:
        api.delete(release.configuration_paths.pop())
        release.replicas[0].process.kill()
        Authority(tmp_path, "next")
        files = {f"next-ca.{end}": (tmp_path / f"next.{end}").read_text() for end in ("crt", "key")}
        api.patch(release.secret_path, {"stringData": files})
        # A short lifetime shortens the wait for clients to trust a CA, too.
        [replica] = release.start_replicas(1, "--ca-lifetime=6s")
        wait_until(lambda: stored(release)["ca.key"] == files["next-ca.key"], "the next CA to sign")
        wait_until(lambda: served(release) == {der(stored(release)["tls.crt"])}, "its certificate")
        assert replica.handshake(files["next-ca.crt"], release.dns_name)


def test_a_bad_name_stops_the_start(cluster: ControlPlane) -> None:
    flags = ["--tls-secret=default/unused", "--tls-dns-name=reprieve.svc:443"]
    replica = Serving([*flags, "--kubeconfig", cluster.kubeconfig], cluster.folder)
    replica.launch()
    assert replica.process.wait() == 2
    assert '--tls-dns-name: "reprieve.svc:443" is not' in replica.logs()[-1]["error"]


def test_starts_again_after_losing_every_key(cluster: ControlPlane, api: Api) -> None:
    with Release(cluster) as release:
        lost = stored(release)["ca.crt"]
        for replica in release.replicas:
            replica.process.kill()
        api.delete(release.secret_path)
        release.start_replicas(2)
        release.wait_serving()
        files = stored(release)
        assert files["ca.crt"] != lost
        assert served(release) == {der(files["tls.crt"])}


def test_a_users_secret_is_served_and_renewed_in_place(
    cluster: ControlPlane, api: Api, ns: str, tmp_path: Path
) -> None:
    authority = Authority(tmp_path)
    tls = {"mode": "secret", "secret": {"name": "mine", "caBundle": authority.cert.read_text()}}
    release = Release(cluster, MINUTE | {"tls": tls}, replicas=1)
    first, second = (authority.issue(name, release.dns_name) for name in ("first", "second"))
    api.create(namespace(release.namespace))
    api.create(tls_secret("mine", release.namespace, first))
    with release, Traffic(api, ns) as traffic:
        assert served(release) == {der(first.cert.read_text())}
        api.replace(tls_secret("mine", release.namespace, second))
        release.mount_volumes()
        wait_until(lambda: served(release) == {der(second.cert.read_text())}, "the new pair")
        traffic.wait_for(60)
    assert traffic.failures == []


def test_the_api_server_can_present_a_client_certificate(tmp_path: Path) -> None:
    clients = Authority(tmp_path)
    pair = clients.issue("kube-apiserver")
    (tmp_path / "webhooks.kubeconfig").write_text(
        "apiVersion: v1\nkind: Config\nusers:\n- name: '*'\n"
        f"  user: {{client-certificate: {pair.cert}, client-key: {pair.key}}}\n"
    )
    (tmp_path / "admission.yaml").write_text(
        "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\nplugins:\n"
        + "".join(
            f"- name: {kind}AdmissionWebhook\n  configuration:\n"
            "    apiVersion: apiserver.config.k8s.io/v1\n    kind: WebhookAdmissionConfiguration\n"
            f"    kubeConfigFile: {tmp_path}/webhooks.kubeconfig\n"
            for kind in ("Mutating", "Validating")
        )
    )
    flags = [f"--admission-control-config-file={tmp_path}/admission.yaml"]
    with ControlPlane(api_server_flags=flags, controller_manager=False) as cluster:
        release = Release(cluster, {"tls": {"clientCAConfigMap": "clients"}}, replicas=1)
        cluster.api.create(namespace(release.namespace))
        source = f"--from-file=ca.crt={clients.cert}"
        cluster.kubectl("create", "configmap", "clients", "-n", release.namespace, source)
        with release:
            assert any(str(arg).startswith("--client-ca=") for arg in release.replicas[0].args)
            assert webhooks.send_probe(cluster.api)
