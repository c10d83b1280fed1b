"""Kubeconfig files. Where kubectl runs too, both programs must send the same or both refuse."""

import base64
import json

import pytest
import yaml

from harness import reprieve_binary, run
from harness.front import kubeconfig
from harness.stand_in import StandIn

both = pytest.mark.parametrize("program", ["reprieve", "kubectl"])
TOKEN = {"token": "t"}
EXEC = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "false"}


@pytest.fixture
def server(tmp_path):
    with StandIn(tmp_path) as running:
        yield running


def sent(server, *flags, **options):
    done = server.list_pods(*flags, **options)
    assert done.returncode == 0, done.stderr
    [request] = server.pod_lists()
    server.requests.clear()
    return request


def who_and_where(request):
    return request.headers["Authorization"], request.path.split("/")[-2]


@both
def test_the_first_file_to_give_a_name_wins(server, program):
    first = kubeconfig(server.cluster, {"token": "first"}, namespace="one")
    del first["clusters"], first["current-context"]
    second = kubeconfig({**server.cluster, "certificate-authority": "../ca.crt"}, TOKEN)
    third = kubeconfig(server.cluster, {"token": "third"}, name="other", namespace="three")
    files = {"a": first, "sub/b": second, "c": third, "empty": ""}
    for name, content in files.items():
        server.write(name, content)
    server.write(".kube/config", kubeconfig(server.cluster, {"token": "home"}))
    merged = {"program": program, "env": {"KUBECONFIG": "missing::empty:a:sub/b:c:a"}}

    assert who_and_where(sent(server, **merged)) == ("Bearer first", "one")
    assert who_and_where(sent(server, "-n", "mine", **merged)) == ("Bearer first", "mine")
    assert who_and_where(sent(server, "--context", "other", **merged)) == ("Bearer third", "three")
    assert who_and_where(sent(server, "--kubeconfig", "c", **merged)) == ("Bearer third", "three")
    assert who_and_where(sent(server, program=program)) == ("Bearer home", "default")


LOGINS = {
    "a token file, with space round it": ({"tokenFile": "token"}, "Bearer filed"),
    "a token file beats a token": ({"token": "t", "tokenFile": "token"}, "Bearer filed"),
    "a token stands in for a missing file": ({"token": "t", "tokenFile": "gone"}, "Bearer t"),
    "a token beats a plugin": ({"token": "t", "exec": EXEC}, "Bearer t"),
    "null is no token": ({"token": None, "tokenFile": "token", "exec": None}, "Bearer filed"),
    "a password": ({"username": "u", "password": "p"}, "Basic dTpw"),
}


@both
@pytest.mark.parametrize("row", LOGINS)
def test_logins(server, program, row):
    user, expected = LOGINS[row]
    server.write(".kube/token", " filed\r\n")
    server.write(".kube/config", kubeconfig(server.cluster, user, namespace=None))
    assert who_and_where(sent(server, program=program)) == (expected, "default")


@both
def test_impersonation_a_path_and_no_compression(server, program):
    cluster = {**server.cluster, "server": server.url + "/prefix/?x", "disable-compression": True}
    user = {"as": "ann", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
    server.write(".kube/config", kubeconfig(cluster, TOKEN | user))
    request = sent(server, program=program)
    assert request.path == "/prefix/api/v1/namespaces/default/pods"
    names = ["User", "Uid", "Group", "Extra-x%2Fy"]
    values = [request.headers.get_all(f"Impersonate-{name}") for name in names]
    assert values == [["ann"], ["7"], ["a", "b"], ["z"]]
    assert "Accept-Encoding" not in request.headers


@both
@pytest.mark.parametrize("scheme", ["http://", ""])
def test_no_credentials_travel_without_tls(tmp_path, program, scheme):
    with StandIn(tmp_path, host=None) as plain:
        cluster = {"server": f"{scheme}127.0.0.1:{plain.server_port}"}
        plain.write(".kube/config", kubeconfig(cluster, {"token": "t", "as": "ann"}))
        headers = sent(plain, program=program).headers
    assert (headers["Authorization"], headers["Impersonate-User"]) == (None, "ann")


SAVED_AS = {
    "JSON indented with tabs": lambda config: json.dumps(config, indent="\t"),
    "CRLF and a byte order mark": lambda config: "\ufeff" + yaml.dump(config, line_break="\r\n"),
    "only the first document": lambda config: yaml.dump_all([config, {"kind": "Other"}]),
    "yes for true": lambda config: yaml.dump(config).replace("verify: true", "verify: YES"),
}


@both
@pytest.mark.parametrize("row", SAVED_AS)
def test_ways_to_save_it(server, program, row):
    cluster = {"server": server.url, "insecure-skip-tls-verify": True}
    server.write(".kube/config", SAVED_AS[row](kubeconfig(cluster, TOKEN, namespace="shop")))
    assert who_and_where(sent(server, program=program)) == ("Bearer t", "shop")


NO_CA = {"certificate-authority": None}
PAIR = {"client-certificate": "../ann.crt", "client-key": "../ann.key"}
NOT_PEM = base64.b64encode(b"text").decode()
# Fields of the cluster, the user, and what Reprieve says.
MISTAKES = {
    "no server": ({"server": ""}, TOKEN, "config:9: server: expected a URL"),
    "a bad port": ({"server": "https://127.0.0.1:x"}, TOKEN, "has no valid port"),
    "a missing CA": ({"certificate-authority": "gone"}, TOKEN, ".kube/gone: cannot be read"),
    "a CA given twice": ({"certificate-authority-data": NOT_PEM}, TOKEN, "is also given"),
    "a CA that is not base64": (NO_CA | {"certificate-authority-data": "!"}, TOKEN, "base64"),
    "a CA that is not PEM": (NO_CA | {"certificate-authority-data": NOT_PEM}, TOKEN, "no PEM"),
    "a CA that is not checked": ({"insecure-skip-tls-verify": True}, TOKEN, "is also given"),
    "a quoted Boolean": (NO_CA | {"insecure-skip-tls-verify": "true"}, TOKEN, "without quotes"),
    "an unknown CA": (NO_CA, TOKEN, "unable to get local issuer|self-signed"),
    "another name": (
        {"tls-server-name": "other.test"},
        TOKEN,
        "TLS: SSL: no alternative certificate",
    ),
    "an ftp proxy": ({"proxy-url": "ftp://127.0.0.1"}, TOKEN, "proxy-url: expected an http"),
    "a list for a token": ({}, {"token": ["t"]}, "token: expected a single value"),
    "a token of two lines": ({}, {"token": "t\r\nX: y"}, "control character"),
    "a missing token file": ({}, {"tokenFile": "gone"}, "gone: cannot be read"),
    "a token and a password": ({}, TOKEN | {"username": "u"}, "a token is also given"),
    "no key": ({}, PAIR | {"client-key": None}, "client-key: is required"),
    "another's key": ({}, PAIR | {"client-key": "../ca.key"}, "does not match the certificate"),
    "a locked key": ({}, PAIR | {"client-key": "../locked.key"}, "has a passphrase"),
    "groups and no user": ({}, TOKEN | {"as-groups": ["a"]}, "as-groups: needs `as`"),
    "a user of two lines": ({}, TOKEN | {"as": "a\nb"}, "as: has a control character"),
    "a removed provider": ({}, {"auth-provider": {"name": "gcp"}}, "use an exec plugin"),
    "an old plugin": ({}, {"exec": EXEC | {"apiVersion": "v1alpha1"}}, "apiVersion: must be"),
    "arguments in one string": ({}, {"exec": EXEC | {"args": "a b"}}, "args: expected a list"),
}


@pytest.mark.parametrize("row", MISTAKES)
def test_mistakes_are_refused_as_by_kubectl(server, row):
    cluster, user, message = MISTAKES[row]
    key = server.authority.issue("ann").key
    run(
        [
            "openssl",
            "pkey",
            "-in",
            key,
            "-aes128",
            "-passout",
            "pass:x",
            "-out",
            key.with_stem("locked"),
        ]
    )
    server.write(".kube/config", kubeconfig(server.cluster | cluster, user))
    done = server.list_pods()
    assert done.returncode == 2
    assert any(each in done.stderr for each in message.split("|")), done.stderr
    if row != "no server":  # kubectl would try localhost:8080.
        assert server.list_pods(program="kubectl").returncode == 1
    assert not server.requests


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no current context in "),
        ("current-context: gone", 'has no context called "gone"'),
        ("a: b\n c: d", "config:2: not valid YAML"),
        ("some words", "config:1: is not a kubeconfig"),
        ("kind: Pod", 'config:1: kind: a kubeconfig\'s is Config, not "Pod"'),
        ("users:\n- name: a\n- name: a", 'config:3: name: another user is also called "a"'),
        ("contexts: {name: a}", "config:1: contexts: expected a list"),
    ],
)
def test_a_bad_file_is_named_with_its_line(server, text, message):
    server.write(".kube/config", text)
    done = server.list_pods()
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_in_a_pod_it_uses_the_service_account(server):
    server.write("account/token", "mounted")
    server.write("account/namespace", "own\n")
    server.write("account/ca.crt", server.authority.cert.read_text())
    # The mount is private to this one command.
    script = """mount -t tmpfs none /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
        cp -r account /var/run/secrets/kubernetes.io/serviceaccount && exec "$0" schedule "$@" """
    address = {"HOST": "127.0.0.1", "PORT": str(server.server_port)}
    env = {f"KUBERNETES_SERVICE_{name}": value for name, value in address.items()}
    env |= {"HOME": str(server.folder), "KUBECONFIG": "", "POD_NAMESPACE": ""}
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, reprieve_binary()]

    run(command, env=env, cwd=server.folder)
    run(command, env=env | {"POD_NAMESPACE": "given"}, cwd=server.folder)
    run([*command, "--as=ann"], env=env, cwd=server.folder)
    assert server.pod_lists()[-1].headers["Impersonate-User"] == "ann"
    run([*command, "--token=flag"], env=env, cwd=server.folder)
    server.write(".kube/config", kubeconfig(server.cluster, TOKEN))
    run(command, env=env, cwd=server.folder)

    expected = [("Bearer mounted", "own"), ("Bearer mounted", "given")]
    expected += [("Bearer mounted", "own"), ("Bearer flag", "own"), ("Bearer t", "own")]
    assert list(map(who_and_where, server.pod_lists())) == expected
