"""A small Kubernetes client: far quicker than kubectl, and safe to share between threads."""

import http.client
import json
import select
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

_PATCH_TYPES = {
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
    "json": "application/json-patch+json",
}


def _collection_of(obj: Json) -> str:
    version, kind = obj["apiVersion"], obj["kind"].lower()
    prefix = f"/apis/{version}" if "/" in version else f"/api/{version}"
    if namespace := obj["metadata"].get("namespace"):
        prefix += f"/namespaces/{namespace}"
    if kind.endswith("y"):
        return f"{prefix}/{kind[:-1]}ies"
    return f"{prefix}/{kind}es" if kind.endswith("s") else f"{prefix}/{kind}s"


def path_of(target: Json | str) -> str:
    """The URL path of an object. A string is already one."""
    if isinstance(target, str):
        return target
    return f"{_collection_of(target)}/{target['metadata']['name']}"


@dataclass(frozen=True)
class Response:
    status: int
    text: str
    warnings: list[str]

    @property
    def ok(self) -> bool:
        return self.status < 300

    @property
    def body(self) -> Json:
        body: Json = json.loads(self.text)
        return body

    @property
    def message(self) -> str:
        """Why the request was refused."""
        return str(self.body.get("message", "")) if self.text.startswith("{") else self.text

    def checked(self) -> Json:
        if not self.ok:
            raise ApiError(self)
        return self.body


class ApiError(Exception):
    def __init__(self, response: Response) -> None:
        super().__init__(f"{response.status}: {response.message}")
        self.status = response.status
        self.message = response.message


class Api:
    """A `target` is an object or its path. `request` and try_* return refusals; others raise."""

    def __init__(self, port: int, ca: Path, token: str) -> None:
        self._port = port
        self._tls = ssl.create_default_context(cafile=ca)
        self._idle: list[http.client.HTTPSConnection] = []
        self.headers = {"Authorization": f"Bearer {token}"}

    def connect(self, timeout: float | None = 60) -> http.client.HTTPSConnection:
        """A connection of the caller's own, as a watch needs."""
        return http.client.HTTPSConnection(
            "127.0.0.1", self._port, context=self._tls, timeout=timeout
        )

    def request(
        self, method: str, path: str, body: object = None, content_type: str = "application/json"
    ) -> Response:
        data = None if body is None else json.dumps(body).encode()
        connection = self._take_connection()
        try:
            connection.request(method, path, data, {**self.headers, "Content-Type": content_type})
            reply = connection.getresponse()
            text = reply.read().decode()
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        # Each header reads: 299 - "text"
        headers = reply.headers.get_all("Warning") or []
        return Response(reply.status, text, [json.loads(h.split(" ", 2)[2]) for h in headers])

    def try_create(self, obj: Json, *, dry_run: bool = False) -> Response:
        return self.request("POST", _collection_of(obj) + ("?dryRun=All" if dry_run else ""), obj)

    def try_patch(self, target: Json | str, patch: object, kind: str = "merge") -> Response:
        return self.request("PATCH", path_of(target), patch, _PATCH_TYPES[kind])

    def create(self, obj: Json, *, dry_run: bool = False) -> Json:
        return self.try_create(obj, dry_run=dry_run).checked()

    def patch(self, target: Json | str, patch: object, kind: str = "merge") -> Json:
        return self.try_patch(target, patch, kind).checked()

    def get(self, target: Json | str) -> Json:
        return self.request("GET", path_of(target)).checked()

    def items(self, path: str) -> list[Json]:
        """A list's items, each with the apiVersion and kind that make it a `target`."""
        listed = self.get(path)
        kind = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
        return [{**kind, **item} for item in listed["items"]]

    def replace(self, obj: Json) -> Json:
        return self.request("PUT", path_of(obj), obj).checked()

    def delete(self, target: Json | str) -> None:
        """Deletes at once, as no kubelet would finish a pod. What is missing is no error."""
        response = self.request("DELETE", path_of(target), {"gracePeriodSeconds": 0})
        if response.status != 404:
            response.checked()

    def set_taints(self, node: str, *taints: Json) -> Json:
        return self.patch(f"/api/v1/nodes/{node}", {"spec": {"taints": list(taints)}})

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _take_connection(self) -> http.client.HTTPSConnection:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return self.connect()
            # An idle connection is readable only when the server has closed it.
            if connection.sock and not select.select([connection.sock], [], [], 0)[0]:
                return connection
            connection.close()
