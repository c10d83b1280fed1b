"""kubectl's global flags, which must do what they do in kubectl; and completion through kubectl."""

import os
import re
import threading

import pytest

from harness import reprieve_binary, run, tool
from harness.front import kubeconfig, listing, refusal
from harness.pki import Authority
from harness.stand_in import StandIn

TOKEN = {"token": "t"}
NO_CA = {"certificate-authority": None}
INSECURE = "--insecure-skip-tls-verify"
PLUGIN = {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "false"}}


@pytest.fixture
def server(tmp_path):
    with StandIn(tmp_path) as running:
        yield running


# Fields of the cluster, the user, the flags, and what is then sent. URL is the server's.
OVERRIDES = {
    "--token": ({}, TOKEN, "--token=flag", "Bearer flag"),
    "--token beats a plugin": ({}, PLUGIN, "--token flag", "Bearer flag"),
    "--user": ({}, TOKEN, "--user other", "Bearer other"),
    "--cluster": ({"server": "https://127.0.0.1:x"}, TOKEN, "--cluster other", "Bearer t"),
    "--server": ({"server": "https://127.0.0.1:x"}, TOKEN, "--server URL", "Bearer t"),
    "-s drops the TLS name": ({"tls-server-name": "a.test"}, TOKEN, "-s URL", "Bearer t"),
    "a TLS name": ({"tls-server-name": "a"}, TOKEN, "--tls-server-name=127.0.0.1", "Bearer t"),
    "a CA, from the working folder": (
        NO_CA | {"insecure-skip-tls-verify": True},
        TOKEN,
        "--certificate-authority ca.crt",
        "Bearer t",
    ),
    "no check drops the CA": (
        {"certificate-authority": "../wrong.crt"},
        TOKEN,
        INSECURE,
        "Bearer t",
    ),
    "a client certificate": (
        {},
        PLUGIN,
        "--client-certificate=ann.crt --client-key=ann.key",
        "ann",
    ),
    "--as": ({}, TOKEN | {"as": "a", "as-groups": ["g"]}, "--as b --as-uid 7", "Bearer t b 7 g"),
    "--as-group": (
        {},
        TOKEN | {"as": "a", "as-groups": ["g"]},
        "--as-group x,y --as-group z",
        "Bearer t a x,y z",
    ),
    "no kubeconfig": (None, None, f"-s URL --token=flag {INSECURE}=true", "Bearer flag"),
    "no time limit": ({}, TOKEN, "--request-timeout=0", "Bearer t"),
}


def configure(server, cluster, user):
    if cluster is None:
        return
    config = kubeconfig(server.cluster | cluster, user)
    other = kubeconfig(server.cluster, {"token": "other"}, name="other", namespace="elsewhere")
    for kind in ("clusters", "users", "contexts"):
        config[kind] += other[kind]
    server.write(".kube/config", config)


@pytest.mark.parametrize("row", OVERRIDES)
def test_a_flag_outranks_the_kubeconfig_as_in_kubectl(server, row):
    cluster, user, text, expected = OVERRIDES[row]
    Authority(server.folder, "wrong")
    server.authority.issue("ann")
    configure(server, cluster, user)
    flags = text.replace("URL", server.url).split()
    for done in (
        server.list_pods(*flags, program="kubectl"),
        server.list_pods(*flags),
        server.reprieve(*flags, "schedule"),
    ):
        assert done.returncode == 0, done.stderr
    names = ["Authorization", "Impersonate-User", "Impersonate-Uid", "Impersonate-Group"]
    sent = [
        each.client or " ".join(value for name in names for value in each.headers.get_all(name, []))
        for each in server.pod_lists()
    ]
    assert sent == [expected] * 3


MISTAKES = {
    "--user gone": 'no user called "gone"',
    "--cluster gone": 'no cluster called "gone"',
    "--server https://127.0.0.1:x": "--server: the URL has no valid port",
    "--certificate-authority gone": "--certificate-authority: /",
    "--certificate-authority wrong.crt": "TLS: ",
    f"--certificate-authority ca.crt {INSECURE}": f"{INSECURE}: a certificate authority is also",
    f"--tls-server-name a.test {INSECURE}=false": "TLS: ",
    "--as-group a": "needs `as`",
    "--request-timeout soon": "--request-timeout: ",
    "--tokn=secret": "unknown flag --tokn. See",
    "-A --bogus value": "unknown flag --bogus. See",
    "-Z": "unknown flag -Z. See",
}


@pytest.mark.parametrize("flags", MISTAKES)
def test_mistakes_are_named_and_kubectl_refuses_them_too(server, flags):
    Authority(server.folder, "wrong")
    configure(server, {}, TOKEN)
    done = server.list_pods(*flags.split())
    assert (done.returncode, MISTAKES[flags] in done.stderr) == (2, True), done.stderr
    assert server.list_pods(*flags.split(), program="kubectl").returncode == 1
    assert not server.requests


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--bogus value hold", "unknown flag --bogus."),
        ("set --bogus", "unknown flag --bogus."),
        ("-n shop hodl -A", 'unknown command "hodl"'),
        ("-n shop", "no command was given"),
    ],
)
def test_an_unknown_word_is_named_before_any_other_fault(server, words, message):
    assert message in server.reprieve(*words.split()).stderr


def test_the_token_flag_beats_a_token_file(server):
    server.write(".kube/token", "filed")
    configure(server, {}, {"tokenFile": "token"})
    server.list_pods("--token=flag")
    assert server.pod_lists()[0].headers["Authorization"] == "Bearer flag"


def test_request_timeout(server):
    configure(server, {}, TOKEN)
    over = threading.Event()
    server.answer = lambda _: over.wait(30) and None
    said = server.list_pods("--request-timeout=1s").stderr
    over.set()
    assert "did not answer in time" in said


def completions(server, line):
    """What kubectl gives the shell: the words, and then whether files are offered too."""
    env = {
        "PATH": f"{reprieve_binary().parent}:{os.environ['PATH']}",
        "KUBECONFIG": str(server.folder / ".kube/config"),
    }
    done = run([tool("kubectl"), "__complete", "reprieve", *line.split(" ")], env=env)
    return " ".join(each.split("\t")[0] for each in done.stdout.splitlines())


def named(*names):
    return [{"metadata": {"name": name}} for name in names]


STORED = {
    "/api/v1/namespaces": named("shop", "db"),
    "/api/v1/nodes": named("edge-7", "edge-8"),
    "/api/v1/namespaces/default/pods": named("web-0", "api-0", "web\x1b[2J"),
    "/api/v1/namespaces/shop/pods": named("cart-0"),
    "/api/v1/namespaces/elsewhere/pods": named("far-0"),
    "/apis/eviction.reprieve/v1/pauses": [
        *named("zone-a"),
        {"metadata": {"name": "zone-b"}, "status": {"ended": "2027-01-04T08:00:00Z"}},
    ],
}
COMPLETIONS = {
    "ho": "hold :4",
    "-n hold rel": "release :4",
    "hold --dry": "--dry-run :4",
    "hold -n ": "shop db :4",
    "--namespace s": "shop :4",
    "hold --namespace=d": "db :4",
    "hold --node edge-7,e": "edge-7,edge-7 edge-7,edge-8 :4",
    "hold --yes w": "web-0 :4",
    "-n shop set --evict-after 1h ": "cart-0 :4",
    "hold --context other ": "far-0 :4",
    "hold -n forbidden ": ":4",
    "hold --context gone ": ":4",
    "resume z": "zone-a :4",
    "pause ": ":4",
    "set --from ": "taint now :4",
    "check --policy ": ":0",
    "check ": ":0",
}


def test_completion(server):
    configure(server, {}, TOKEN)
    server.answer = lambda request: (
        listing("Any", STORED[request.path]) if request.path in STORED else refusal(403, "no")
    )
    assert {line: completions(server, line) for line in COMPLETIONS} == COMPLETIONS


def test_every_command_and_flag_in_the_help_is_completed(server):
    commands = completions(server, "").split()[:-1]
    listed = re.split("subcommands:", server.reprieve("--help").stdout, flags=re.I)[1]
    assert commands == re.findall(r"^  (\w+)", listed, re.M)
    for command in commands:
        described = server.reprieve(command, "--help").stdout
        flags = set(re.findall(r"^ {2,10}(?:-\w, *)?(--[\w-]+)", described, re.M))
        assert "--help" in flags
        assert flags <= set(completions(server, f"{command} --").split())
