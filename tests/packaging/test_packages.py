"""The .deb, the tarball and a build of a fresh clone, installed outside the checkout."""

import base64
import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from harness import CHART, ROOT, UNREACHABLE, Server, pod, policy, reprieve_binary, run

VERSION = yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"]
REVIEW = {
    "apiVersion": "admission.k8s.io/v1",
    "kind": "AdmissionReview",
    "request": {
        "uid": "packaged",
        "kind": {"group": "", "version": "v1", "kind": "Pod"},
        "resource": {"group": "", "version": "v1", "resource": "pods"},
        "namespace": "shop",
        "operation": "CREATE",
        "userInfo": {"username": "alice"},
        "object": pod("web", "shop"),
    },
}


@pytest.fixture(scope="module")
def packages(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("packages")
    run(["cpack", "--config", reprieve_binary().parent / "CPackConfig.cmake", "-B", folder])
    return folder


def assert_works(bin_folder: Path) -> None:
    assert VERSION in run([bin_folder / "kubectl-reprieve", "--version"], cwd=Path("/")).stdout
    server = Server(policy=policy(defaults={"evictAfter": 4321}))
    server.program = [bin_folder / "reprieve"]
    with server:
        response = server.post("/mutate", REVIEW).checked()["response"]
    assert (response["uid"], response["allowed"]) == ("packaged", True)
    patch = json.dumps(json.loads(base64.b64decode(response["patch"])))
    assert UNREACHABLE in patch
    assert '"tolerationSeconds": 4321' in patch


def test_the_deb_installs_and_serves(packages: Path, tmp_path: Path) -> None:
    [deb] = packages.glob(f"reprieve_{VERSION}_*.deb")
    assert "libssl" in run(["dpkg-deb", "--field", deb, "Depends"]).stdout
    run(["apt-get", "install", "--simulate", deb])

    # A root of its own holds none of the dependencies, which apt has just checked.
    (tmp_path / "var/lib/dpkg/updates").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={tmp_path}", f"--log={tmp_path}/log"]
    run([*dpkg, "--force-depends,not-root,bad-path", "--install", deb])
    assert_works(tmp_path / "usr/bin")


def test_the_tarball_unpacks_and_serves(packages: Path, tmp_path: Path) -> None:
    [tarball] = packages.glob(f"reprieve-{VERSION}-linux-*.tar.gz")
    run(["sha256sum", "--check", f"{tarball}.sha256"], cwd=packages)
    run(["tar", "--extract", "--strip-components=1", "--file", tarball], cwd=tmp_path)
    assert_works(tmp_path / "bin")


def test_a_fresh_clone_builds_installs_and_serves(tmp_path: Path) -> None:
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run(["git", "clone", "--quiet", ROOT.as_uri(), clone])
    # With the same warning flags, ccache already has every file that is as it was committed.
    cache = (reprieve_binary().parent / "CMakeCache.txt").read_text()
    [werror] = re.findall(r"^REPRIEVE_WERROR:.*", cache, re.MULTILINE)
    run([clone / "scripts" / "build", f"-D{werror}"], timeout=1200)
    run(["cmake", "--install", clone / "build", "--prefix", prefix])
    shutil.rmtree(clone)
    assert_works(prefix / "bin")
