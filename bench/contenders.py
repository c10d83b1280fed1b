"""The servers that are compared, all with one certificate and on the same processors."""

import contextlib
import http.client
import os
import re
import ssl
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bench import workload
from bench.reviews import KEPT
from harness import ROOT, Process, free_port, reprieve_binary, run, tool, unique
from harness.pki import Authority
from harness.process import Argument

_RIVALS = ROOT / "bench" / "rivals"
_CPUS = [str(cpu) for cpu in sorted(os.sched_getaffinity(0))]
# The load has a processor of its own, so that it takes no time from a server.
ON_LOAD_CPU = ["taskset", "--cpu-list", _CPUS[-1]]
ON_SERVER_CPU = ["taskset", "--cpu-list", _CPUS[0]]


@dataclass(frozen=True)
class Contender:
    name: str
    process: Process
    port: int
    path: str
    tls: ssl.SSLContext

    def connect(self) -> http.client.HTTPSConnection:
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        connection.connect()
        return connection

    def listening(self) -> bool:
        try:
            self.connect().close()
        except OSError:
            return False
        return True

    def ask(self, review: bytes) -> bytes:
        with contextlib.closing(self.connect()) as connection:
            connection.request("POST", self.path, review, {"Content-Type": "application/json"})
            return connection.getresponse().read()

    def mebibytes(self, field: str) -> float:
        """VmRSS is the resident memory now, and VmHWM the most that it has been."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s+(\d+) kB", status)[0]) / 1024


class Contenders(contextlib.ExitStack):
    """Starts servers, and ends them with the `with` block."""

    def __init__(self, authority: Authority | None = None, *, pinned: bool = True) -> None:
        super().__init__()
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="reprieve-")))
        self._authority = authority or Authority(self._folder)
        self._pair = self._authority.issue("contender", "127.0.0.1")
        self._prefix = ON_SERVER_CPU if pinned else []

    def __enter__(self) -> Self:
        return self

    def reprieve(
        self, rules: int = 100, path: str = "/mutate", baseline: str | None = None
    ) -> Contender:
        """`baseline` is the path of another build."""
        policy = self._folder / f"{unique('policy')}.yaml"
        policy.write_text(workload.policy_of(rules))
        command: list[Argument] = [baseline or reprieve_binary(), "serve", "--policy", policy]
        command += ["--tls-cert", self._pair.cert, "--tls-key", self._pair.key]
        command += ["--metrics-listen", "127.0.0.1:0", "--listen", "ADDRESS"]
        return self._start("Baseline" if baseline else "Reprieve", command, path)

    def floor(self, answer: bytes) -> Contender:
        constant = self._folder / f"{unique('answer')}.json"
        constant.write_bytes(answer)
        program = reprieve_binary().with_name("bench_floor")
        return self._start("Floor", [program, "ADDRESS", self._pair.cert, self._pair.key, constant])

    def go(self) -> Contender:
        program = KEPT / "go-webhook"
        offline = {"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOFLAGS": "", "CGO_ENABLED": "0"}
        own_files = {"GOCACHE": str(KEPT / "go-cache"), "XDG_CONFIG_HOME": str(KEPT / "go-config")}
        go, env = tool("go", "bench"), offline | own_files
        run([go, "telemetry", "off"], env=env)
        run([go, "build", "-o", program, _RIVALS / "webhook.go"], env=env, timeout=600)
        return self._start("Go", [program, "ADDRESS", self._pair.cert, self._pair.key])

    def opa(self) -> Contender:
        command: list[Argument] = [tool("opa", "bench"), "run", "--server", "--addr", "ADDRESS"]
        command += ["--skip-version-check", "--log-level", "error"]
        command += ["--tls-cert-file", self._pair.cert, "--tls-private-key-file", self._pair.key]
        return self._start("OPA", [*command, _RIVALS / "webhook.rego"], "/")

    def _start(self, name: str, command: Sequence[Argument], path: str = "/mutate") -> Contender:
        port = free_port()
        words = [f"127.0.0.1:{port}" if word == "ADDRESS" else word for word in command]
        process = Process([*self._prefix, *words], self._folder / f"{unique(name)}.log")
        self.callback(process.kill)
        tls = ssl.create_default_context(cafile=self._authority.cert)
        contender = Contender(name, process, port, path, tls)
        process.wait_for(contender.listening, f"{name} to listen")
        return contender
