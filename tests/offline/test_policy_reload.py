"""`serve --policy FILE`: the file is followed, and a bad one never replaces a good one."""

import base64
import json
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import UNREACHABLE, Server, Serving, pod, policy, unique, wait_until

TYPO = b"apiVersion: reprieve/v1\nkind: Policy\ndefaults:\n  evictAftr: 1m\n"
RELOADS = "reprieve_policy_reloads_total"
LOADED = "reprieve_policy_last_reload_successful"


def evicting_after(seconds: int) -> str:
    return policy(defaults={"evictAfter": seconds})


def new_pod_gets(server: Server) -> int:
    request = {
        "uid": "reload",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "namespace": "shop",
        "operation": "CREATE",
        "object": pod("web", "shop"),
    }
    review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}
    patch = json.loads(base64.b64decode(server.post("/mutate", review).body["response"]["patch"]))
    [added] = [edit["value"] for edit in patch if edit["path"] == "/spec/tolerations"]
    [seconds] = [entry["tolerationSeconds"] for entry in added if entry["key"] == UNREACHABLE]
    return int(seconds)


def errors(server: Serving) -> list[str]:
    return [line["error"] for line in server.logs() if line["level"] == "error"]


def write_in_place(file: Path, text: str) -> None:
    file.write_text(text)


def keep_the_time(file: Path, text: str) -> None:
    before = file.stat()
    file.write_text(text)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename_over(file: Path, text: str) -> None:
    file.with_suffix(".new").write_text(text)
    file.with_suffix(".new").replace(file)


def swap_as_a_kubelet(file: Path, text: str) -> None:
    version = file.parent / unique("..version")
    version.mkdir()
    (version / file.name).write_text(text)
    (file.parent / "..next").symlink_to(version.name)
    (file.parent / "..next").replace(file.parent / "..data")
    if not file.is_symlink():
        file.unlink()
        file.symlink_to(f"..data/{file.name}")


@pytest.mark.parametrize("write", [write_in_place, keep_the_time, rename_over, swap_as_a_kubelet])
def test_a_changed_file_takes_effect(write: Callable[[Path, str], None]) -> None:
    server = Server(policy="")
    write(server.policy_file, evicting_after(60))
    with server:
        assert new_pod_gets(server) == 60
        [(first, _)] = server.metrics().series("reprieve_policy_info")

        write(server.policy_file, evicting_after(90))
        wait_until(lambda: server.metrics().total(RELOADS, result="ok") == 2, "the reload")
        assert new_pod_gets(server) == 90
        [(second, _)] = server.metrics().series("reprieve_policy_info")
        assert first["hash"] != second["hash"]
        wait_until(lambda: second["hash"] in server.process.output(), "the hash in the log")


# What the file holds, or None if it is missing; and what follows its name in the error.
BAD = {
    "a misspelt field": (TYPO, ":4: "),
    "not YAML": (b"apiVersion: reprieve/v1\nkind: Policy\n\tmode: warn\n", ":3: "),
    "Latin-1": (b"apiVersion: reprieve/v1\nkind: Policy\nmode: \xe9\n", ":"),
    "empty": (b"", ":"),
    "too large": (b"#" * (2 << 20), ": is larger than 1 MiB"),
    "missing": (None, ": cannot be read: No such file"),
}


def spoil(file: Path, content: bytes | None) -> None:
    if content is None:
        file.unlink()
    else:
        file.with_suffix(".new").write_bytes(content)
        file.with_suffix(".new").replace(file)


@pytest.mark.parametrize("case", BAD)
def test_a_bad_policy_at_start_is_an_error_with_its_place(case: str, tmp_path: Path) -> None:
    content, place = BAD[case]
    file = tmp_path / "policy.yaml"
    file.touch()
    spoil(file, content)
    server = Serving(["--policy", file], tmp_path)
    server.launch()
    assert server.process.wait() == 2
    [error] = errors(server)
    assert error.startswith(f"{file}{place}")
    assert content != TYPO or ("evictAftr" in error and "evictAfter" in error)


def test_a_bad_policy_later_is_logged_once_and_the_last_good_one_stays() -> None:
    with Server(policy=evicting_after(60)) as server:
        in_force = server.metrics().series("reprieve_policy_info")
        for count, (content, place) in enumerate(BAD.values(), 1):
            spoil(server.policy_file, content)
            wait_until(lambda count=count: len(errors(server)) == count, "an error in the log")
            assert errors(server)[-1].startswith(f"{server.policy_file}{place}")
            assert new_pod_gets(server) == 60
        metrics = server.metrics()
        assert metrics.series("reprieve_policy_info") == in_force
        assert metrics.total(LOADED) == 0
        assert server.ready()

        server.write_policy(evicting_after(90))
        wait_until(lambda: server.metrics().total(LOADED) == 1, "the good policy")
        assert new_pod_gets(server) == 90
        assert server.metrics().total(RELOADS, result="error") == len(BAD)


def test_a_pipe_is_read_once() -> None:
    server = Server(policy="")
    server.policy_file.unlink()
    os.mkfifo(server.policy_file)
    writer = threading.Thread(
        target=server.policy_file.write_text, args=[evicting_after(60)], daemon=True
    )
    writer.start()
    with server:
        assert new_pod_gets(server) == 60
        # A second read would wait for a writer for ever, and the shutdown for it.
        time.sleep(0.5)
        assert server.process.terminate(timeout=10) == 0


def test_the_log_stays_json_whatever_the_file_is_called(tmp_path: Path) -> None:
    file = tmp_path / os.fsdecode(b'caf\xe9 "\n.yaml')
    file.write_text(evicting_after(60))
    with Server(flags=["--policy", file]) as server:
        server.process.terminate()
        lines = [json.loads(line) for line in server.process.log.read_bytes().splitlines()]
    [source] = [line["source"] for line in lines if line["msg"] == "policy loaded"]
    assert source.endswith('caf\ufffd "\n.yaml')
