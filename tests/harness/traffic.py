"""A steady stream of new pods, to show that admission never fails while something changes."""

import threading
from typing import Self

from harness.api import Api
from harness.objects import UNREACHABLE, pod, toleration_seconds, unique
from harness.waiting import wait_until


class Traffic:
    """Inside a `with` block, creates up to 40 pods a second."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api = api
        self._namespace = namespace
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.seconds: list[int | None] = []  # What each admitted pod got for `unreachable`.
        self.failures: list[str] = []

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        print(f"{len(self.seconds)} pods admitted, {len(self.failures)} failed")

    def wait_for(self, seconds: int, pods: int = 10) -> None:
        """Waits until that many new pods in a row have been given `seconds`."""
        start = len(self.seconds)
        wait_until(
            lambda: self.failures or self.seconds[start:][-pods:] == [seconds] * pods,
            f"new pods to get {seconds} s",
        )
        assert self.failures == [], self.failures[:3]

    def _run(self) -> None:
        while not self._stopping.wait(0.025):
            try:
                created = self._api.create(pod(unique("traffic"), self._namespace))
                self.seconds.append(toleration_seconds(created, UNREACHABLE))
            except Exception as error:
                self.failures.append(str(error))
