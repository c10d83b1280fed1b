"""An install or an upgrade whose replicas could not start fails, and changes nothing."""

import json

import pytest
import yaml

from harness import CHART, ControlPlane, Release, path_of, wait_until, webhooks
from harness.containers import MISSING_TAG, run_new_jobs
from harness.guarded import leader_of, new_site, pause
from harness.objects import namespace
from harness.pages import readme_install, recommended_values

RECOMMENDED = recommended_values()
# Values, and what the Job or Helm says of them.
MISTAKES = {
    "a typo": ({"policy": {"defaults": {"evictAftr": "1m"}}}, "evictAftr"),
    "a wrong flag": ({"extraArgs": ["--shutdown-delay=soon"]}, "--shutdown-delay"),
    "no such image": ({"image": {"tag": MISSING_TAG}}, "failed"),
    "no such ConfigMap": ({"policy": None, "existingPolicyConfigMap": "mine"}, "policy.yaml"),
}


@pytest.fixture(scope="module")
def cluster():
    with ControlPlane(controllers=["job"]) as plane:
        yield plane


def patience(mistake):
    return "--timeout=3s" if mistake == "no such image" else "--timeout=100s"


def said(release, done):
    return done.stderr + "".join(job.stderr for job in release.jobs[-1:])


def in_force(release):
    api = release.cluster.api
    paths = [*release.configuration_paths, release.policy_path, release.deployment_path]
    return [api.get(path)["metadata"]["resourceVersion"] for path in paths]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_the_readmes_install_fails_and_evictions_go_on(cluster, mistake):
    values, complaint = MISTAKES[mistake]
    release = Release(cluster)
    release.runs_jobs = True
    flags = [
        each for each in readme_install() if each in ("--install", "--create-namespace", "--wait")
    ]
    files = ["-f", CHART / "values-recommended.yaml", "-f", "-"]
    done = release.helm(
        "upgrade", CHART, *flags, *files, patience(mistake), stdin=json.dumps(values), check=False
    )

    assert done.returncode != 0
    assert complaint in said(release, done)
    assert cluster.api.items(webhooks.MUTATING) + cluster.api.items(webhooks.VALIDATING) == []
    with new_site(cluster) as site:
        node = site.add_node()
        site.add_pod("web", node, 0)
        site.fail(node)
        site.wait_gone(["web"])


def test_a_failed_install_is_mended_by_the_same_command(cluster):
    release = Release(cluster)
    release.runs_jobs = True
    command = ["upgrade", CHART, "--install", "--create-namespace"]
    assert release.helm(*command, "--set=policy.mode=audti", check=False).returncode != 0
    release.helm(*command, "--set=policy.mode=audit")
    assert len(cluster.api.items(webhooks.MUTATING)) == 1
    release.uninstall()


@pytest.fixture(scope="module")
def release(cluster):
    made = Release(cluster, RECOMMENDED, replicas=1)
    made.runs_jobs = True
    with made:
        leader_of(made)
        yield made


@pytest.mark.parametrize("mistake", MISTAKES)
def test_an_upgrade_fails_and_changes_nothing(release, mistake):
    values, complaint = MISTAKES[mistake]
    before = in_force(release)
    done = release.upgrade(values, patience(mistake), check=False)

    assert done.returncode != 0
    assert complaint in said(release, done)
    assert in_force(release) == before


def test_an_upgrade_cannot_turn_off_what_the_policy_needs(release):
    done = release.upgrade({"guard": {"fencing": False}}, check=False)
    assert "guard.fenceOn. Set guard.fencing=true" in done.stderr

    # The chart cannot read a ConfigMap of the user's own, but the Job can.
    text = release.cluster.api.get(release.policy_path)["data"]["policy.yaml"]
    command = ["create", "configmap", "own", f"--from-literal=policy.yaml={text}"]
    release.cluster.kubectl(*command, "-n", release.namespace)
    own = {"policy": None, "existingPolicyConfigMap": "own", "guard": {"fencing": False}}
    done = release.upgrade(own, check=False)
    assert done.returncode != 0
    assert "fencing" in said(release, done)


def test_the_api_server_stores_the_admission_policies_as_they_are_written(release):
    """Argo CD shows any difference as out of sync."""
    cluster = release.cluster
    manifest = cluster.helm(
        "get", "manifest", release.name, "--revision=1", "-n", release.namespace
    ).stdout
    written = [each for each in yaml.safe_load_all(manifest) if "AdmissionPolicy" in each["kind"]]
    assert len(written) == 10
    for each in written:
        assert cluster.api.get(each)["spec"] == each["spec"], path_of(each)


def test_status_names_a_pause_from_git_that_selects_no_node(release):
    cluster = release.cluster
    made = cluster.api.create(pause("typo", nodeSelector={"matchLabels": {"zone": "eu-wset-1a"}}))
    status = cluster.reprieve("status", check=False)
    cluster.api.delete(made)
    assert status.returncode == 1
    assert "typo covers less than it seems to" in status.stdout


def test_helm_template_can_be_applied_again_and_with_a_new_policy():
    with ControlPlane(controllers=["job"]) as cluster:
        cluster.api.create(namespace("ops"))
        template = ["template", "reprieve", CHART, "-n", "ops", f"--kube-version={cluster.version}"]
        template += ["-f", CHART / "values-recommended.yaml"]
        for mode in ("audit", "audit", "enforce"):
            manifest = cluster.helm(*template, f"--set=policy.mode={mode}").stdout
            cluster.kubectl("apply", "-f", "-", stdin=manifest)

        jobs = []
        wait_until(lambda: jobs.extend(run_new_jobs(cluster, "ops")) or len(jobs) == 2, "the Jobs")
        assert [job.returncode for job in jobs] == [0, 0]
        assert len(cluster.api.items("/apis/batch/v1/namespaces/ops/jobs")) == 2
