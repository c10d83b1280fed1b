"""The .deb, the tarball and a build of a fresh clone, installed outside the checkout."""

import base64
import hashlib
import json
import re
import shutil
import tarfile
from pathlib import Path

import pytest
import yaml

from harness import CHART, ROOT, UNREACHABLE, Server, pod, policy, reprieve_binary, run, tool
from harness.credits import assert_credits_all
from harness.stand_in import StandIn
from harness.tools import without_conda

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
        assert server.metrics().total("reprieve_build_info", version=VERSION) == 1
    assert (response["uid"], response["allowed"]) == ("packaged", True)
    patch = json.dumps(json.loads(base64.b64decode(response["patch"])))
    assert UNREACHABLE in patch
    assert '"tolerationSeconds": 4321' in patch


def test_the_deb_installs_and_serves(packages: Path, tmp_path: Path) -> None:
    [deb] = packages.glob(f"reprieve_{VERSION}_*.deb")
    assert "libcurl4" in run(["dpkg-deb", "--field", deb, "Depends"]).stdout
    run(["apt-get", "install", "--simulate", deb])

    # A root of its own holds none of the dependencies, which apt has just checked.
    (tmp_path / "var/lib/dpkg/updates").mkdir(parents=True)
    dpkg = ["dpkg", f"--root={tmp_path}", f"--log={tmp_path}/log"]
    run([*dpkg, "--force-depends,not-root,bad-path", "--install", deb])
    assert_works(tmp_path / "usr/bin")
    assert_credits_all(tmp_path / "usr")


@pytest.fixture(scope="module")
def tarball(packages: Path) -> Path:
    [found] = packages.glob(f"reprieve-{VERSION}-linux-*.tar.gz")
    run(["sha256sum", "--check", f"{found}.sha256"], cwd=packages)
    return found


def unpack(tarball: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    run(["tar", "--extract", "--strip-components=1", "--file", tarball], cwd=folder)


def test_the_tarball_unpacks_and_serves(tarball: Path, tmp_path: Path) -> None:
    unpack(tarball, tmp_path / "a: b")
    assert_works(tmp_path / "a: b/bin")
    assert_credits_all(tmp_path / "a: b")
    assert (tmp_path / "a: b/share/doc/libcurl4/copyright").exists()


def test_the_tarball_runs_in_an_empty_root(tarball: Path, tmp_path: Path) -> None:
    unpack(tarball, tmp_path / "opt/reprieve")
    (tmp_path / "kubectl-reprieve").symlink_to("opt/reprieve/bin/kubectl-reprieve")
    inside = ["unshare", "--map-root-user", f"--root={tmp_path}"]
    assert VERSION in run([*inside, "/kubectl-reprieve", "--version"]).stdout
    completer = "/opt/reprieve/bin/kubectl_complete-reprieve"
    assert run([*inside, completer, "sched"]).stdout.startswith("schedule\t")

    # A name to look up, and the system's roots where Fedora keeps them.
    with StandIn(tmp_path, host="api.test") as server:
        server.write("etc/hosts", "127.0.0.1 api.test\n")
        server.write("etc/nsswitch.conf", "hosts: absent files\n")
        (tmp_path / "etc/pki/tls/certs").mkdir(parents=True)
        shutil.copy(server.authority.cert, tmp_path / "etc/pki/tls/certs/ca-bundle.crt")
        url = f"https://api.test:{server.server_port}"
        run(["env", "-i", *inside, "/kubectl-reprieve", "schedule", "--server", url, "--token=t"])
    [request] = server.pod_lists()
    assert request.headers["Authorization"] == "Bearer t"


def test_krews_manifest_describes_the_tarball(packages: Path, tarball: Path) -> None:
    spec = yaml.safe_load((packages / "reprieve.yaml").read_text())["spec"]
    [platform] = spec["platforms"]
    assert spec["version"] == f"v{VERSION}"
    assert platform["sha256"] == hashlib.sha256(tarball.read_bytes()).hexdigest()
    assert platform["uri"].endswith(f"/{tarball.name}")
    architecture = run(["dpkg", "--print-architecture"]).stdout.strip()
    assert platform["selector"]["matchLabels"] == {"os": "linux", "arch": architecture}
    with tarfile.open(tarball) as archive:
        assert all(each.isfile() or each.isdir() for each in archive), "krew unpacks nothing else"
        assert archive.getmember(
            platform["files"][0]["from"].replace("*", platform["bin"])
        ).isfile()


def test_krew_installs_it(packages: Path, tarball: Path, tmp_path: Path) -> None:
    home = {"KREW_ROOT": str(tmp_path), "KREW_NO_UPGRADE_CHECK": "1"}
    files = [f"--manifest={packages / 'reprieve.yaml'}", f"--archive={tarball}"]
    run([tool("kubectl-krew", "krew"), "install", *files], env=home)
    completer = tmp_path / "bin/kubectl_complete-reprieve"
    completer.symlink_to("kubectl-reprieve")

    assert VERSION in run([tmp_path / "bin/kubectl-reprieve", "--version"]).stdout
    assert run([completer, "sched"]).stdout.startswith("schedule\t")


def test_the_plugin_needs_nothing_of_the_server_or_of_linux() -> None:
    def symbols(which: str, libraries: set[Path]) -> set[str]:
        lines = run(["nm", which, "--portability", *libraries]).stdout.splitlines()
        return {line.split()[0] for line in lines if line.split()[1:2] in (["T"], ["U"])}

    folder = reprieve_binary().parent
    server = {folder / f"lib{name}.a" for name in ("server", "server_http")}
    plugin = set(folder.glob("lib*.a")) - server
    needed = symbols("--undefined-only", plugin)
    assert "curl_multi_poll" in needed
    assert not needed & symbols("--defined-only", server)
    linux = "epoll_|inotify_|eventfd|signalfd|timerfd|accept4|pipe2|ppoll|prctl|mallopt|malloc_trim"
    assert not [name for name in needed if re.match(f"{linux}|sched_.etaff|sigtimedwait", name)]


def test_with_debians_old_httplib_it_serves_but_makes_no_image(tmp_path: Path) -> None:
    old = reprieve_binary().with_name("reprieve_on_system_httplib")
    for name in ("reprieve", "kubectl-reprieve"):
        (tmp_path / name).symlink_to(old)
    assert_works(tmp_path)
    image = [ROOT / "scripts" / "image", "--rootfs", tmp_path / "root"]
    assert "conda-forge" in run(image, env={"REPRIEVE": str(old)}, check=False).stderr


def test_with_no_conda_the_build_warns(tmp_path: Path) -> None:
    bare = without_conda(tmp_path)
    said = run(["cmake", "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja"], env=bare).stderr
    assert "is not the tested one, so this build is only for trying" in " ".join(said.split())


def test_a_fresh_clone_builds_installs_and_serves(tmp_path: Path) -> None:
    clone, prefix = tmp_path / "clone", tmp_path / "prefix"
    run(["git", "clone", "--quiet", ROOT.as_uri(), clone])
    # With the same warning flags, ccache already has every file that is as it was committed.
    cache = (reprieve_binary().parent / "CMakeCache.txt").read_text()
    [werror] = re.findall(r"^REPRIEVE_WERROR:.*", cache, re.MULTILINE)
    run([clone / "scripts" / "build", f"-D{werror}"], timeout=1200)
    (clone / "LICENSE").write_text("terms")
    run(["cmake", "--install", clone / "build", "--prefix", prefix])
    run(["cpack", "-B", tmp_path], cwd=clone / "build")
    [deb], [archive] = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    assert "share/doc/reprieve/LICENSE" in run(["dpkg-deb", "--contents", deb]).stdout
    assert "share/doc/reprieve/LICENSE" in run(["tar", "--list", "--file", archive]).stdout
    built = {"REPRIEVE": str(clone / "build" / "reprieve")}
    run([clone / "scripts" / "image", "--rootfs", tmp_path / "root"], env=built)
    assert (tmp_path / "root/usr/share/doc/reprieve/LICENSE").read_text() == "terms"
    shutil.rmtree(clone)
    assert_works(prefix / "bin")
