"""Child processes that cannot outlive the run, and ports for them."""

import os
import random
import signal
import socket
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.waiting import wait_until

Argument = str | Path
Completed = subprocess.CompletedProcess[str]

_DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL", "--"]
# The kernel sends that signal when the forking *thread* ends, so one lasting thread forks.
_spawner = ThreadPoolExecutor(max_workers=1, thread_name_prefix="spawner")
_claims: list[socket.socket] = []


def free_port() -> int:
    """A loopback port below the ephemeral range, so that no client takes it during a restart.

    This process keeps the UDP port of that number, which tells other test runs that it is taken.
    """
    while True:
        port = random.SystemRandom().randrange(15000, 32000)
        claim = socket.socket(type=socket.SOCK_DGRAM)
        with socket.socket() as probe:
            try:
                claim.bind(("127.0.0.1", port))
                probe.bind(("127.0.0.1", port))
            except OSError:
                claim.close()
                continue
        _claims.append(claim)
        return port


def run(
    command: Sequence[Argument],
    *,
    stdin: str = "",
    check: bool = True,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    timeout: float = 120,
) -> Completed:
    """Runs a command to its end. With `check`, a failure raises and quotes the output."""
    done = subprocess.run(
        [*_DIE_WITH_PARENT, *command],
        input=stdin,
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=timeout,
    )
    if check and done.returncode != 0:
        words = " ".join(map(str, command))
        raise RuntimeError(f"{words} exited {done.returncode}:\n{done.stdout}{done.stderr}")
    return done


class Process:
    """A program in the background. Its standard output and error replace the file `log`."""

    def __init__(
        self, command: Sequence[Argument], log: Path, env: Mapping[str, str] | None = None
    ) -> None:
        self.name = Path(command[0]).name
        self.log = log
        with log.open("wb") as output:
            self._child = _spawner.submit(
                lambda: subprocess.Popen(
                    [*_DIE_WITH_PARENT, *command],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env={**os.environ, **(env or {})},
                    cwd=log.parent,
                )
            ).result()

    @property
    def pid(self) -> int:
        return self._child.pid

    def running(self) -> bool:
        return self._child.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_for(self, ready: Callable[[], object], what: str, timeout: float = 60) -> None:
        """Like wait_until, but gives up when the program exits, and quotes its log."""
        try:
            wait_until(lambda: not self.running() or ready(), what, timeout)
        except TimeoutError as error:
            raise TimeoutError(f"{error}; {self.name} said:\n{self.output()[-4000:]}") from None
        if not self.running():
            raise RuntimeError(f"{self.name} exited {self.wait()}:\n{self.output()[-4000:]}")

    def send(self, number: signal.Signals) -> None:
        self._child.send_signal(number)

    def freeze(self) -> None:
        """Returns when every thread has stopped. They run on for a moment after SIGSTOP is sent."""
        self.send(signal.SIGSTOP)
        stopped = os.WSTOPPED | os.WNOHANG | os.WNOWAIT
        wait_until(lambda: os.waitid(os.P_PID, self.pid, stopped), f"{self.name} to stop")

    def thaw(self) -> None:
        self.send(signal.SIGCONT)

    def wait(self, timeout: float = 30) -> int:
        return self._child.wait(timeout)

    def terminate(self, timeout: float = 30) -> int:
        """Sends SIGTERM and returns the exit status."""
        self.send(signal.SIGTERM)
        return self.wait(timeout)

    def kill(self) -> None:
        self._child.kill()
        self._child.wait()
