"""Certificates that the server makes and rotates, and those that it is given."""

import base64
import socket
import ssl
from pathlib import Path

import pytest

from harness import (
    Api,
    ControlPlane,
    Json,
    Release,
    Server,
    Traffic,
    namespace,
    run,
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
    lifetimes = {"tls": {"selfManaged": {"certLifetime": "9s", "caLifetime": "24s"}}}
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


@pytest.mark.parametrize("kept", [0.5, 1], ids=["half-written", "mismatched"])
def test_a_broken_pair_of_files_keeps_the_old_one(kept: float) -> None:
    with Server() as server:
        trusted, old = server.authority.cert.read_text(), server.pair.cert.read_text()
        new = server.authority.issue("new", "127.0.0.1")
        text, logged = new.cert.read_text(), len(server.logs())

        server.pair.cert.write_text(text[: int(len(text) * kept)])
        wait_until(lambda: len(server.logs()) > logged, "a complaint in the log")
        assert server.handshake(trusted) == der(old)

        server.pair.cert.write_text(text)
        server.pair.key.write_text(new.key.read_text())
        wait_until(lambda: server.handshake(trusted) == der(text), "the finished pair")


@pytest.mark.parametrize(("version", "accepted"), [("1_1", False), ("1_2", True), ("1_3", True)])
def test_needs_tls_1_2(version: str, accepted: bool) -> None:
    with Server() as server:
        client = ["openssl", "s_client", "-connect", f"127.0.0.1:{server.port}"]
        done = run([*client, f"-tls{version}", "-cipher", "DEFAULT@SECLEVEL=0"], check=False)
    assert (done.returncode == 0) == accepted
    assert ("alert protocol version" in done.stderr) != accepted


def test_a_client_without_the_right_certificate_is_refused(tmp_path: Path) -> None:
    clients, strangers = Authority(tmp_path, "clients"), Authority(tmp_path, "strangers")
    with Server(flags=["--client-ca", clients.cert]) as server:

        def answered(pair: KeyPair | None) -> bool:
            tls = ssl.create_default_context(cafile=server.authority.cert)
            if pair:
                tls.load_cert_chain(pair.cert, pair.key)
            try:
                plain = socket.create_connection(("127.0.0.1", server.port), timeout=10)
                with tls.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
                    connection.sendall(b"GET / HTTP/1.1\r\nHost: reprieve\r\n\r\n")
                    return connection.recv(4) == b"HTTP"
            except (ssl.SSLError, ConnectionError):
                return False

        assert answered(clients.issue("known"))
        assert not answered(strangers.issue("unknown"))
        assert not answered(None)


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
