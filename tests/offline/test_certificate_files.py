"""TLS with no cluster: certificates from files, from nowhere, and from clients."""

import socket
import ssl
import time
from pathlib import Path

import pytest

from harness import Server, Serving, run, wait_until
from harness.pki import Authority, KeyPair


def der(pem: str) -> bytes:
    return ssl.PEM_cert_to_DER_cert(pem)


def complaints(server: Serving) -> str:
    return "\n".join(str(line) for line in server.logs() if line["level"] != "info")


def answered(server: Serving, trusted: str, client: KeyPair | None = None) -> bool:
    tls = ssl.create_default_context(cadata=trusted)
    if client:
        tls.load_cert_chain(client.cert, client.key)
    try:
        plain = socket.create_connection(("127.0.0.1", server.port), timeout=10)
        with tls.wrap_socket(plain, server_hostname="127.0.0.1") as connection:
            connection.sendall(b"GET / HTTP/1.1\r\nHost: reprieve\r\n\r\n")
            return connection.recv(4) == b"HTTP"
    except (ssl.SSLError, ConnectionError):
        return False


def test_with_no_certificate_it_makes_one_in_memory_and_says_so(tmp_path: Path) -> None:
    server = Serving(["--shutdown-delay=0s"], tmp_path)
    server.start()
    try:
        own = ssl.get_server_certificate(("127.0.0.1", server.port))
        assert server.handshake(own, "localhost") == der(own)
        assert answered(server, own)
    finally:
        assert server.process.terminate() == 0
    assert "self-signed" in complaints(server)
    assert list(tmp_path.iterdir()) == [server.process.log]


def test_a_half_written_or_mismatched_pair_keeps_the_old_one() -> None:
    with Server() as server:
        trusted, old = server.authority.cert.read_text(), server.pair.cert.read_text()
        new = server.authority.issue("new", "127.0.0.1")
        cert, key = new.cert.read_text(), new.key.read_text()
        for file, text, complaint in [
            (server.pair.cert, cert[:300], "the certificate is not whole"),
            (server.pair.cert, cert, "the key does not match"),
            (server.pair.key, key[:100], "the key is not whole"),
        ]:
            file.write_text(text)
            wait_until(lambda said=complaint: said in complaints(server), complaint)
            assert server.handshake(trusted) == der(old)

        server.pair.key.write_text(key)
        wait_until(lambda: server.handshake(trusted) == der(cert), "the finished pair")
        expiry = server.metrics().total("reprieve_certificate_expiry_timestamp_seconds")
        assert expiry == pytest.approx(time.time() + 2 * 86400, abs=600)


@pytest.mark.parametrize(
    ("flag", "name", "complaint"),
    [
        ("--tls-cert", "missing", "missing: cannot be read"),
        ("--tls-key", "ca.key", "ca.key: the key does not match the certificate"),
        ("--client-ca", "ca.key", "ca.key: not whole PEM certificates"),
    ],
)
def test_bad_files_at_start_are_named(flag: str, name: str, complaint: str, tmp_path: Path) -> None:
    pair = Authority(tmp_path).issue("server", "127.0.0.1")
    server = Serving(["--tls-cert", pair.cert, "--tls-key", pair.key, flag, name], tmp_path)
    server.launch()
    assert server.process.wait() == 2
    assert complaint in complaints(server)


@pytest.mark.parametrize(("version", "accepted"), [("1_1", False), ("1_2", True), ("1_3", True)])
def test_needs_tls_1_2(version: str, accepted: bool) -> None:
    with Server() as server:
        client = ["openssl", "s_client", "-connect", f"127.0.0.1:{server.port}"]
        done = run([*client, f"-tls{version}", "-cipher", "DEFAULT@SECLEVEL=0"], check=False)
    assert (done.returncode == 0) == accepted
    assert ("alert protocol version" in done.stderr) != accepted


def test_only_clients_of_the_present_ca_are_answered(tmp_path: Path) -> None:
    first = Authority(tmp_path, "first")
    second = Authority(tmp_path, "second", parent=first)
    third = Authority(tmp_path, "third")
    clients = [each.issue(f"client-{n}") for n, each in enumerate([first, second, third])]
    file = tmp_path / "clients.crt"
    file.write_text(first.cert.read_text())
    with Server(flags=["--client-ca", file]) as server:

        def admitted() -> list[KeyPair | None]:
            trusted = server.authority.cert.read_text()
            return [client for client in [None, *clients] if answered(server, trusted, client)]

        assert admitted() == clients[:1]

        file.write_text("")
        wait_until(lambda: "not whole PEM" in complaints(server), "the empty file to be refused")
        assert admitted() == clients[:1]

        file.write_text(second.cert.read_text() + third.cert.read_text())
        wait_until(lambda: admitted() == clients[1:], "an intermediate and a new CA to be trusted")
