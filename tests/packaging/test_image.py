"""The container image, run by buildah in a chroot: that needs no engine and no cgroups."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import (
    ROOT,
    UNREACHABLE,
    ControlPlane,
    Release,
    Serving,
    pod,
    run,
    toleration_seconds,
)
from harness.credits import assert_credits_all

RUN = ["buildah", "run", "--isolation=chroot"]


@pytest.fixture(scope="module")
def image(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """Built into a store of its own, so that the user's images are left alone."""
    store = tmp_path_factory.mktemp("containers")
    settings = store / "storage.conf"
    settings.write_text(
        f'[storage]\ndriver = "vfs"\ngraphroot = "{store}/graph"\nrunroot = "{store}/run"\n'
    )
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("CONTAINERS_STORAGE_CONF", str(settings))
        environment.setenv("CONTAINER_TOOL", "buildah")
        yield run([ROOT / "scripts" / "image"]).stdout.strip()
        run(["buildah", "rmi", "--all", "--force"])


@pytest.fixture(scope="module")
def container(image: str) -> str:
    return run(["buildah", "from", "--pull-never", image]).stdout.strip()


def test_credits_what_is_compiled_in(container: str) -> None:
    assert_credits_all(Path(run(["buildah", "mount", container]).stdout.strip(), "usr"))


def test_has_no_shell(container: str) -> None:
    done = run([*RUN, container, "/bin/sh", "-c", "true"], check=False)
    assert done.returncode != 0
    assert "no such file" in done.stderr


def test_runs_as_the_charts_pod(image: str, container: str, tmp_path: Path) -> None:
    config = json.loads(run(["buildah", "inspect", image]).stdout)["OCIv1"]["config"]
    assert config["User"] == "65532:65532"
    values = {"policy": {"defaults": {"evictAfter": 4321}}}
    with (
        ControlPlane(controller_manager=False) as cluster,
        Release(cluster, values, replicas=0) as release,
    ):
        [spec] = release.pod_spec()["containers"]
        assert spec["image"] == image

        # What a kubelet gives a pod; there is no kubeconfig.
        account = tmp_path / "account"
        account.mkdir()
        shutil.copy(release.token_file, account / "token")
        shutil.copy(cluster.authority.cert, account / "ca.crt")
        run(["chmod", "-R", "a+rX", account])
        replica = Serving(spec["args"][1:], tmp_path)
        replica.program = [
            *RUN,
            f"--volume={account}:/var/run/secrets/kubernetes.io/serviceaccount:ro",
            "--env=KUBERNETES_SERVICE_HOST=localhost",
            f"--env=KUBERNETES_SERVICE_PORT={cluster.port}",
            container,
            *config["Entrypoint"],
        ]
        replica.launch()
        release.replicas.append(replica)
        try:
            replica.wait_ready()
            release.wait_serving()
            created = cluster.api.create(pod("web", "default"))
        finally:
            # On SIGTERM buildah ends its child. The harness's SIGKILL would leave it running.
            replica.process.terminate()
        assert toleration_seconds(created, UNREACHABLE) == 4321
