"""The files that scripts/release has made. Each architecture's program runs under qemu-user."""

import hashlib
import json
import tarfile

import pytest
import yaml

from harness import ROOT, UNREACHABLE, ControlPlane, Release, pod, run, toleration_seconds

DIST = ROOT / "build-release" / "dist"
VERSION = run([ROOT / "scripts" / "version"]).stdout.strip()
CPUS = {"amd64": "x86_64", "arm64": "aarch64"}
each_architecture = pytest.mark.parametrize("architecture", CPUS)


def tarball(architecture):
    return DIST / f"reprieve-{VERSION}-linux-{CPUS[architecture]}.tar.gz"


def unpack_image(architecture, folder):
    """Returns its configuration."""
    with tarfile.open(DIST / f"reprieve-{VERSION}-image.tar") as archive:

        def blob(descriptor):
            return archive.extractfile("blobs/" + descriptor["digest"].replace(":", "/"))

        [index] = json.load(archive.extractfile("index.json"))["manifests"]
        images = json.load(blob(index))["manifests"]
        [ours] = [each for each in images if each["platform"]["architecture"] == architecture]
        manifest = json.load(blob(ours))
        for layer in manifest["layers"]:
            with tarfile.open(fileobj=blob(layer)) as files:
                files.extractall(folder)
        return json.load(blob(manifest["config"]))


@pytest.fixture(scope="module")
def cluster():
    with ControlPlane(controller_manager=False) as plane:
        yield plane


def test_every_file_has_its_checksum():
    checked = run(["sha256sum", "--check", "SHA256SUMS"], cwd=DIST).stdout.splitlines()
    assert len(checked) == len(list(DIST.iterdir())) - 1 == 9


@each_architecture
def test_the_image_answers_a_real_api_server_under_the_packaged_chart(
    cluster, architecture, tmp_path
):
    root = tmp_path / "root"
    config = unpack_image(architecture, root)
    program = tmp_path / "reprieve"
    entry = root / config["config"]["Entrypoint"][0].lstrip("/")
    program.write_text(f'#!/bin/sh\nexec qemu-{CPUS[architecture]} -L {root} {entry} "$@"\n')
    program.chmod(0o755)
    values = {"policy": {"defaults": {"evictAfter": 4321}}}

    with Release(cluster, values, replicas=0, chart=DIST / f"reprieve-{VERSION}.tgz") as release:
        release.program = program
        [replica] = release.start_replicas()
        release.wait_serving()
        created = cluster.api.create(pod(architecture, "default"))
        assert replica.metrics().total("reprieve_build_info", version=VERSION) == 1
        assert release.pod_spec()["containers"][0]["image"].endswith(f":{VERSION}")

    assert config["architecture"] == architecture
    assert toleration_seconds(created, UNREACHABLE) == 4321


@each_architecture
def test_the_tarballs_plugin_reads_a_cluster(cluster, architecture, tmp_path):
    run(["tar", "--extract", "--strip-components=1", "--file", tarball(architecture)], cwd=tmp_path)
    qemu, lib = f"qemu-{CPUS[architecture]}", tmp_path / "lib" / "reprieve"
    # qemu-user does not follow the launcher's exec, so the two halves are run apart.
    command = [qemu, lib / "ld.so", "--inhibit-cache", "--library-path", lib, lib / "reprieve"]
    assert "No selected pod" in run([*command, "schedule"], env=cluster.environment()).stdout
    (lib / "ld.so").unlink()
    assert "cannot run" in run([qemu, tmp_path / "bin" / "reprieve"], check=False).stderr


@each_architecture
def test_the_deb_runs_on_the_packages_that_it_depends_on(architecture, tmp_path):
    deb = DIST / f"reprieve_{VERSION}_{architecture}.deb"
    run(["dpkg-deb", "--extract", deb, tmp_path])
    depends = run(["dpkg-deb", "--field", deb, "Depends"]).stdout
    sysroot = DIST.parent / f"sysroot-{architecture}"
    command = [f"qemu-{CPUS[architecture]}", "-L", sysroot, tmp_path / "usr/bin/reprieve"]
    assert run([*command, "--version"]).stdout == f"reprieve {VERSION}\n"
    assert all(name in depends for name in ("libc6", "libcurl4", "libssl3", "libsimdjson"))


@each_architecture
def test_krews_manifest_and_the_sbom_describe_it(architecture):
    platforms = yaml.safe_load((DIST / "reprieve.yaml").read_text())["spec"]["platforms"]
    [ours] = [each for each in platforms if each["selector"]["matchLabels"]["arch"] == architecture]
    assert ours["sha256"] == hashlib.sha256(tarball(architecture).read_bytes()).hexdigest()
    assert ours["uri"].endswith(f"/{tarball(architecture).name}")

    bill = json.loads((DIST / f"reprieve-{VERSION}-{architecture}.cdx.json").read_text())
    purls = {each["name"]: each["purl"] for each in bill["components"]}
    assert {"cpp-httplib", "libcli11-dev", "nlohmann-json3-dev", "libc6"} <= purls.keys()
    assert f"arch={architecture}" in purls["libssl3"]
