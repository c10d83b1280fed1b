"""Exec credential plugins, and credentials that change while a command runs."""

import json
import os
import time
from datetime import datetime, timedelta, timezone

import pytest

from harness import pod
from harness.front import kubeconfig, listing, refusal
from harness.stand_in import StandIn, no_pods

V1 = "client.authentication.k8s.io/v1"
BETA = V1 + "beta1"
# It notes how it was run, and prints the file `answer` with RUN replaced by the count of runs.
PLUGIN = """#!/bin/sh
cd "$HOME"
printf '%s\\n' "$KUBERNETES_EXEC_INFO" "$*" "$AWS_PROFILE" > given
echo >> runs
sed "s/RUN/$(wc -l < runs)/" answer
"""


@pytest.fixture
def server(tmp_path):
    with StandIn(tmp_path) as running:
        yield running


def install(server, script=PLUGIN, cluster=None, fields=None, **status):
    config = {"apiVersion": BETA, "command": "./login", **(fields or {})}
    server.write(".kube/login", script)
    status = {"token": "token-RUN", **status}
    server.write(
        "answer", {"apiVersion": config["apiVersion"], "kind": "ExecCredential", "status": status}
    )
    server.write(".kube/config", kubeconfig(server.cluster | (cluster or {}), {"exec": config}))


def tokens(server):
    return [each.headers["Authorization"].removeprefix("Bearer ") for each in server.pod_lists()]


def runs(server):
    return (server.folder / "runs").read_text().count("\n")


def in_two_pages(between=lambda: None):
    def answer(request):
        if request.path.endswith("/pods") and "continue" not in request.query:
            between()
            return listing("Pod", **{"continue": "next"})
        return no_pods(request)

    return answer


CLOUDS = {
    "EKS": {
        "command": "aws",
        "args": ["--region", "eu-west-1", "eks", "get-token", "--cluster-name", "shop"],
        "env": [{"name": "AWS_PROFILE", "value": "on call"}],
    },
    "GKE": {
        "command": "gke-gcloud-auth-plugin",
        "installHint": "Install it\nwith gcloud",
        "provideClusterInfo": True,
    },
    "AKS": {
        "command": "kubelogin",
        "args": ["get-token", "--login", "azurecli", "--server-id", "6dae42f8"],
        "env": None,
        "interactiveMode": "IfAvailable",
        "provideClusterInfo": False,
    },
    "v1": {"command": "other", "apiVersion": V1, "interactiveMode": "Never"},
}


@pytest.mark.parametrize("cloud", CLOUDS)
def test_a_plugin_is_given_what_kubectl_gives_it(server, cloud):
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": [1, "a"]}}
    cluster = {"tls-server-name": "127.0.0.1", "extensions": [extension]}
    install(
        server, cluster=cluster, fields=CLOUDS[cloud], expirationTimestamp="2100-01-01T00:00:00Z"
    )
    folder = server.write(f"bin/{CLOUDS[cloud]['command']}", PLUGIN).parent
    env = {"PATH": f"{folder}:{os.environ['PATH']}", "AWS_PROFILE": "inherited"}
    given = []
    for program in ("reprieve", "kubectl"):
        assert server.list_pods(program=program, env=env).returncode == 0
        info, *rest = (server.folder / "given").read_text().replace("\n\n", "\n", 1).splitlines()
        given.append((json.loads(info), [line for line in rest if line]))
    assert given[0] == given[1]
    assert tokens(server) == ["token-1", "token-2"]


def test_a_plugin_may_give_a_certificate(server):
    pair = server.authority.issue("ann")
    pem = {"clientCertificateData": pair.cert.read_text(), "clientKeyData": pair.key.read_text()}
    install(server, PLUGIN.replace('sed "s/RUN/$(wc -l < runs)/"', "cat"), token="", **pem)
    assert server.list_pods().returncode == 0
    [request] = server.pod_lists()
    assert (request.client, request.headers["Authorization"]) == ("ann", None)


def test_an_expired_token_is_replaced_before_it_is_sent(server):
    expires = datetime.now(timezone(timedelta(hours=5, minutes=30))) + timedelta(seconds=2)
    install(server, expirationTimestamp=expires.isoformat())
    server.answer = in_two_pages(
        lambda: time.sleep(max(expires.timestamp() + 1.1 - time.time(), 0))
    )
    assert server.list_pods().returncode == 0
    assert tokens(server) == ["token-1", "token-2"]


def test_a_wrong_clock_does_not_run_the_plugin_for_every_request(server):
    install(server, expirationTimestamp="2001-01-01T00:00:00Z")
    server.answer = in_two_pages()
    assert server.list_pods().returncode == 0
    assert runs(server) == 1


@pytest.mark.parametrize("then", ["is refused again", "fails"])
def test_a_lost_login_does_not_run_the_plugin_for_every_pod(server, then):
    install(server, PLUGIN + ('[ "$(wc -l < runs)" = 1 ]' if then == "fails" else ""))
    pods = [pod(f"web-{i}", "default") for i in range(100)]

    def answer(request):
        if request.method == "PATCH":
            return refusal(401, "Unauthorized")
        return listing("Pod", pods) if request.path.endswith("/pods") else no_pods(request)

    server.answer = answer
    done = server.reprieve("hold", "--yes")
    assert (done.returncode, runs(server)) == (1, 2)
    assert done.stdout.count("it exited with 1" if then == "fails" else "refused the cred") == 100


def test_a_rotated_certificate_is_read_after_a_401(server):
    old, new = server.authority.issue("old"), server.authority.issue("new")
    files = {"client-certificate": str(old.cert), "client-key": str(old.key)}
    server.write(".kube/config", kubeconfig(server.cluster, files))

    def answer(request):
        if request.client == "new":
            return no_pods(request)
        new.cert.replace(old.cert)
        new.key.replace(old.key)
        return refusal(401, "Unauthorized")

    server.answer = answer
    assert server.list_pods().returncode == 0
    assert [each.client for each in server.pod_lists()] == ["old", "new"]


def printing(**answer):
    return f"#!/bin/sh\necho '{json.dumps(answer)}'"


FAILURES = {
    "not installed": (PLUGIN, {"command": "./gone", "installHint": "Get\nit"}, "directory. Get it"),
    "it fails": ("#!/bin/sh\necho Log in first >&2; exit 3", {}, "Log in first\nreprieve: "),
    "it needs a terminal": (PLUGIN, {"interactiveMode": "Always"}, "it needs a terminal"),
    "it prints no JSON": ("#!/bin/sh\necho hello", {}, "login: not valid JSON"),
    "it never stops printing": (
        "#!/bin/sh\nwhile :; do seq 9999; echo; done",
        {},
        "more than 1 MiB",
    ),
    "another version": (printing(apiVersion=V1), {}, f"the kubeconfig asks for {BETA}"),
    "no token": (printing(status={}), {}, "no token and no certificate"),
    "half a pair": (printing(status={"clientKeyData": "k"}), {}, "and not both"),
    "a bad time": (printing(status={"expirationTimestamp": "soon"}), {}, "is not a time"),
}


@pytest.mark.parametrize("row", FAILURES)
def test_a_failure_names_the_plugin_and_the_cause(server, row):
    script, fields, message = FAILURES[row]
    install(server, script, fields=fields)
    done = server.list_pods()
    assert done.returncode == 2
    assert "credential plugin " in done.stderr and message in done.stderr
    assert not server.requests


def kuberc(policy, *allowed, key="command"):
    listed = {"credentialPluginAllowlist": [{key: each} for each in allowed]} if allowed else {}
    head = {"apiVersion": "kubectl.config.k8s.io/v1beta1", "kind": "Preference"}
    return json.dumps(head | {"credentialPluginPolicy": policy} | listed)


OLD_KUBERC = "apiVersion: kubectl.config.k8s.io/v1alpha1\nkind: Preference\n---\n"
# The kubeconfig's command, the kuberc, and what is said if it may not run. PATH has HOME/bin.
PREFERENCES = {
    "no policy": ("login", kuberc(None), None),
    "AllowAll": ("login", kuberc("AllowAll"), None),
    "DenyAll": ("login", kuberc("DenyAll"), "kuberc:1: credentialPluginPolicy: DenyAll forbids"),
    "DenyAll after an older document": ("login", OLD_KUBERC + kuberc("DenyAll"), "DenyAll"),
    "a listed name": ("login", kuberc("Allowlist", "other", "login"), None),
    "the field as 1.35 spells it": ("login", kuberc("Allowlist", "login", key="name"), None),
    "a name whose path is listed": ("login", kuberc("Allowlist", "HOME/bin/login"), None),
    "a path whose name is listed": ("../bin/login", kuberc("Allowlist", "login"), None),
    "the same name elsewhere": ("./login", kuberc("Allowlist", "login"), "does not have the"),
    "Allowlist with no list": ("login", kuberc("Allowlist"), "need each other"),
    "a list with no policy": ("login", kuberc(None, "login"), "need each other"),
    "a misspelt policy": ("login", kuberc("denyAll"), "is not one of"),
    "a broken file": ("login", "a: b\n c: d", "kuberc:2: not valid YAML"),
}


@pytest.mark.parametrize("row", PREFERENCES)
def test_kuberc_says_which_plugins_may_run(server, row):
    command, preferences, message = PREFERENCES[row]
    install(server, fields={"command": command})
    folder = server.write("bin/login", PLUGIN).parent
    server.write(".kube/kuberc", preferences.replace("HOME", str(server.folder)))
    done = server.list_pods(env={"PATH": f"{folder}:{os.environ['PATH']}"})
    assert (done.returncode, (server.folder / "runs").exists()) == (
        (2, False) if message else (0, True)
    )
    assert (message or "") in done.stderr


def test_which_kuberc_counts(server):
    install(server)
    server.write(".kube/kuberc", kuberc("DenyAll"))
    server.write("open", kuberc("AllowAll"))
    for env in ({"KUBERC": "open"}, {"KUBERC": "off"}, {"KUBECTL_KUBERC": "false"}):
        assert server.list_pods(env=env).returncode == 0
    assert server.list_pods("--token=t").returncode == 0
    assert "DenyAll" in server.list_pods("--kuberc=.kube/kuberc", env={"KUBERC": "open"}).stderr
    assert "gone: cannot be read" in server.list_pods(env={"KUBERC": "gone"}).stderr
    assert runs(server) == 3
