"""Keys and certificates, made by the openssl command and so independent of Reprieve's own."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path

from harness.process import Argument, run


@dataclass(frozen=True)
class KeyPair:
    cert: Path
    key: Path


def make_key(path: Path) -> Path:
    # The API server reads a service account key only in this older format, not as PKCS #8.
    run(["openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", path])
    return path


def _subject_alt_name(host: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(host)}"
    except ValueError:
        return f"DNS:{host}"


class Authority:
    """A CA that keeps its files, and those that it issues, in `folder`."""

    def __init__(self, folder: Path, name: str = "ca", parent: "Authority | None" = None) -> None:
        self._folder = folder
        self._own: KeyPair = self._make(name, parent._signing() if parent else [])
        self.cert = self._own.cert

    def issue(self, name: str, *hosts: str, group: str | None = None) -> KeyPair:
        """A certificate for a server on `hosts`, or for the client `name` in `group`."""
        options = [*self._signing(), "-addext", "basicConstraints=critical,CA:FALSE"]
        if hosts:
            options += ["-addext", "subjectAltName=" + ",".join(map(_subject_alt_name, hosts))]
        return self._make(name, options, group)

    def _signing(self) -> list[Argument]:
        return ["-CA", self._own.cert, "-CAkey", self._own.key]

    def _make(self, name: str, options: list[Argument], group: str | None = None) -> KeyPair:
        pair = KeyPair(self._folder / f"{name}.crt", make_key(self._folder / f"{name}.key"))
        subject = f"/CN={name}" + (f"/O={group}" if group else "")
        request = ["openssl", "req", "-x509", "-days", "2", "-subj", subject]
        run([*request, "-key", pair.key, "-out", pair.cert, *options])
        return pair
