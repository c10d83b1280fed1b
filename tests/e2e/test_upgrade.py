"""What the first release stored works with today's build. released/record.py made the fixtures."""

import base64
import contextlib
import json
import re
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.released.record import HERE, MANIFESTS, MOVED_TO, VALUES, layout
from harness import CHART, ControlPlane, Release, pod, run, wait_until
from harness.history import History, settings_of
from harness.outage import OUTAGE, Fleet, sleep_until

OLD_CHART = HERE / "reprieve-0.1.0.tgz"
STORED = json.loads((HERE / "stored.json").read_text())
# A command or a leader that is killed leaves the first few of its writes.
MOVES = {
    f"{name}-{count}-{finisher}": (name, STORED["pods"][name][:count], finisher)
    for name, finishers in [("moved", ["set"]), ("edited", [])]
    for finisher in [*finishers, "sync", "reconciler"]
    for count in range(2, len(STORED["pods"][name]) + 1)
}
AT_REST = [name for name in MANIFESTS if name not in ("moved", "edited")]


def store_keys(release, folder):
    """Fills the Secret and the caBundles as the release did, with new keys. Returns the files."""
    was = STORED["secret"]
    (folder / "empty.cnf").touch()

    def make(name, days, *options):
        subject = was["files"][f"{name}.crt"][1].removeprefix("subject=").replace(" ", "")
        request = ["openssl", "req", "-x509", "-config", "empty.cnf", "-subj", f"/{subject}"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        run([*request, *key, *files, "-days", str(days), *options], cwd=folder)

    def extensions(*texts):
        return [word for text in texts for word in ("-addext", text)]

    authority = ["basicConstraints=critical,CA:TRUE,pathlen:0", "keyUsage=critical,keyCertSign"]
    serving = ["basicConstraints=critical,CA:FALSE", "keyUsage=critical,digitalSignature"]
    serving += ["extendedKeyUsage=serverAuth", f"subjectAltName=DNS:{release.dns_name}"]
    make("ca", 1825, *extensions(*authority))
    make("tls", 90, "-CA", "ca.crt", "-CAkey", "ca.key", *extensions(*serving))

    api, as_release = release.cluster.api, f"?fieldManager={was['manager']}"
    data = {name: base64.b64encode((folder / name).read_bytes()).decode() for name in was["files"]}
    api.patch(release.secret_path + as_release, {"data": data})
    for path in release.configuration_paths:
        trust = {"clientConfig": {"caBundle": data["ca.crt"]}}
        hooks = [{"name": each["name"], **trust} for each in api.get(path)["webhooks"]]
        api.patch(path + as_release, {"webhooks": hooks}, "strategic")
    assert layout(release) == was
    return data


def fields_of(name, write):
    return MANIFESTS[name] | {key: write[key] for key in ("annotations", "tolerations")}


def replay(fleet, name, writes, failed):
    """Makes each write as long after the failure as the release did, with its instants moved."""

    def moved(instant):
        return str(int(instant[0]) - STORED["failed"] + failed)

    for write in writes:
        sleep_until(failed + write["after"])
        annotations = {k: re.sub(r"\d{10}", moved, v) for k, v in write["annotations"].items()}
        steps = {"/metadata/annotations": annotations, "/spec/tolerations": write["tolerations"]}
        patch = [{"op": "add", "path": path, "value": value} for path, value in steps.items()]
        fleet.api.patch(fleet.path(name), patch, "json")


def rights(release):
    """A line for each resource. Verbs come in the order of the rules that give them."""
    words = ["auth", "can-i", "--list", "--as", release.user, "-n", release.namespace]
    lines = release.cluster.kubectl(*words).stdout.splitlines()
    parts = [line.rstrip("]").rpartition("[") for line in lines]
    return sorted((what.split(), sorted(verbs.split())) for what, _, verbs in parts)


@pytest.fixture(scope="module")
def release():
    with ControlPlane() as cluster, Release(cluster, VALUES, 0, OLD_CHART) as installed:
        yield installed


@pytest.fixture(scope="module")
def keys(release, tmp_path_factory):
    return store_keys(release, tmp_path_factory.mktemp("keys"))


@pytest.fixture(scope="module")
def old_rights(release):
    return rights(release)


@pytest.fixture(scope="module")
def upgraded(release, keys, old_rights):
    """The pods, and when their nodes failed. The upgrade comes in the middle of the outage."""
    cluster, ns = release.cluster, release.cluster.create_namespace()
    with (
        History(cluster.api, ns) as history,
        contextlib.closing(Fleet(cluster, ns, history)) as fleet,
    ):
        for name in AT_REST:
            fleet.add(name, **fields_of(name, STORED["pods"][name][-1]))
        for name, (source, writes, finisher) in MOVES.items():
            fleet.add(name, labels={"by": finisher}, **fields_of(source, writes[0]))
        failed = fleet.fail(*MOVES, *(name for name in AT_REST if name.startswith("held")))
        with ThreadPoolExecutor(len(MOVES)) as pool:
            list(pool.map(lambda name: replay(fleet, name, MOVES[name][1][1:], failed), MOVES))

        commands = [
            fleet.launch("set", "-l", "by=set", "--evict-after", str(MOVED_TO), "--yes"),
            fleet.launch("sync", "-l", "by=sync", "--yes"),
        ]
        release.helm("upgrade", CHART, "--reset-then-reuse-values")
        for command in commands:
            assert command.wait(60) == 0, command.output()
        release.start_replicas(2)
        release.wait_serving()
        yield fleet, failed


def test_the_keys_stay_and_are_served(release, keys, upgraded):
    authority, serving = (base64.b64decode(keys[name]).decode() for name in ("ca.crt", "tls.crt"))

    assert release.cluster.api.get(release.secret_path)["data"] == keys
    assert set(release.ca_bundles()) == {authority}
    for replica in release.running():
        assert replica.handshake(authority, release.dns_name) == ssl.PEM_cert_to_DER_cert(serving)


def test_the_server_gains_no_right(release, old_rights, upgraded):
    assert rights(release) == old_rights


@pytest.mark.parametrize("name", MANIFESTS)
def test_the_policy_gives_the_same_tolerations(upgraded, name):
    fleet, _ = upgraded
    created = fleet.api.create(pod("new", fleet.ns, **MANIFESTS[name]), dry_run=True)

    assert created["spec"]["tolerations"] == STORED["pods"][name][0]["tolerations"]


def test_schedule_keeps_its_fields(upgraded):
    found, was = upgraded[0].schedule(), STORED["schedule"]

    assert found.keys() >= was.keys()
    assert found["evictions"][0].keys() >= was["evictions"][0].keys()
    assert {each["name"] for each in found["held"]} == {n for n in AT_REST if n.startswith("held")}


def test_a_move_from_any_phase_ends_at_its_deadline(upgraded):
    fleet, failed = upgraded
    phases = {
        json.loads(writes[-1]["annotations"]["reprieve/state"]).get("move", {}).get("phase")
        for _, writes, _ in MOVES.values()
    }
    assert phases == {"requested", "cancelled", "probing", "armed", None}

    fleet.assert_evicted_at(failed + MOVED_TO, *MOVES)
    assert {name: (fleet.seconds(name), fleet.phase(name)) for name in MOVES} == dict.fromkeys(
        MOVES, (MOVED_TO, None)
    )


def test_pods_at_rest_are_not_written_and_holds_can_be_lifted(upgraded):
    fleet, failed = upgraded
    fleet.assert_stay_past(failed + MOVED_TO, *AT_REST)
    assert {name: len(fleet.evictions.edits(name)) for name in AT_REST} == dict.fromkeys(AT_REST, 1)

    fleet.recover(*AT_REST)
    fleet.reprieve("release", "held-by-command", "held-wildcard", "--yes")
    fleet.api.patch(fleet.path("held-by-policy"), {"metadata": {"labels": {"tier": None}}})

    before_the_hold = STORED["pods"]["held-by-command"][0]["tolerations"]
    assert settings_of(fleet.get("held-by-command"))["tolerations"] == before_the_hold
    assert fleet.seconds("held-wildcard", None) == 80
    wait_until(lambda: fleet.seconds("held-by-policy", OUTAGE) == 10, "the policy's hold to lift")


def test_its_metrics_remain(release, upgraded):
    names = set().union(*(replica.metrics().names() for replica in release.running()))

    assert names >= set(STORED["metrics"])


def test_a_copy_of_its_values_file_still_works(release, upgraded, tmp_path):
    copy = tmp_path / "values.yaml"
    copy.write_text(release.cluster.helm("show", "values", OLD_CHART).stdout)

    release.helm("upgrade", CHART, "-f", copy, "-f", "-", stdin=json.dumps(release.values))

    assert release.roll() == [0, 0]
    release.wait_serving()
