"""`reprieve check`, on manifests as people have them."""

import codecs
import json

import pytest
import yaml

from harness import (
    CHART,
    NOT_READY,
    UNREACHABLE,
    namespace,
    node,
    pod,
    policy,
    reprieve_binary,
    run,
    taint,
    toleration,
    tool,
)
from harness.objects import WORKLOAD_KINDS, workload

POLICY = policy(
    defaults={"evictAfter": 60, "max": "24h"},
    rules=[
        {"name": "db", "match": {"ownerKinds": ["StatefulSet"]}, "evictAfter": {"a.io/m": "never"}},
        {
            "name": "prod",
            "match": {"namespaces": ["s*"], "namespaceSelector": {"matchLabels": {"env": "prod"}}},
            "evictAfter": "1h",
        },
    ],
)
WEB = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      tolerations:
        - {key: example.com/a, operator: Exists, effect: NoExecute, tolerationSeconds: 90}
        - key: example.com/a
          operator: Exists
          effect: NoExecute
"""
WEB_TREE = yaml.safe_load(WEB)
WEB_JSON = json.dumps(WEB_TREE)
WEB_TIMES = {"example.com/a": 90, NOT_READY: 60, UNREACHABLE: 60}
WEB_MERGED = """\
x-base: &base {key: example.com/a, operator: Exists, effect: NoExecute}
x-timed: &timed {tolerationSeconds: 90}
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {tolerations: [%s, *base]}}}
"""


@pytest.fixture
def check(tmp_path):
    """Runs in a folder that holds policy.yaml and `files`."""

    def run_check(*args, stdin="", files=None):
        for name, content in {"policy.yaml": POLICY, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        command = [reprieve_binary(), "check", "--policy", "policy.yaml", *args]
        return run(command, stdin=stdin, check=False, cwd=tmp_path)

    return run_check


@pytest.fixture
def objects(check):
    def read(content, *args):
        done = check("-o", "json", *args, "in.yaml", files={"in.yaml": content})
        assert json.loads(done.stdout)["errors"] == []
        return json.loads(done.stdout)["objects"]

    return read


def test_it_shows_the_rule_the_times_and_each_finding_with_its_line(check):
    done = check("web.yaml", files={"web.yaml": WEB})
    assert done.stdout.splitlines() == [
        "web.yaml:1: Deployment default/web: rule defaults, not-ready 1m, unreachable 1m, "
        "example.com/a 1m30s",
        "web.yaml:10: deny: [shadowed] spec.template.spec.tolerations[1]: forever never applies: "
        "Kubernetes uses the first match, which is tolerations[0] with 1m30s. Edit that one, or "
        "put the more specific one first",
        "1 object checked, 1 finding",
    ]
    assert done.returncode == 1


def listed(kind, items):
    return {"apiVersion": "v1", "kind": kind, "items": items}


TYPED_LIST = listed("DeploymentList", [{**WEB_TREE, "apiVersion": None, "kind": None}])
TYPED_LIST["apiVersion"] = "apps/v1"
FORMS = {
    "CRLF": WEB.replace("\n", "\r\n"),
    "a byte order mark": codecs.BOM_UTF8 + WEB.encode(),
    "UTF-16, as PowerShell redirects": WEB.encode("utf-16"),
    "files joined by cat": "kind: Secret\n---\n\ufeff" + WEB,
    "empty documents and comments": f"---\n# Source: a\n---\n{WEB}...\n---\n",
    "other kinds": f"kind: Service\nspec: {{tolerations: 5}}\n---\nreplicas: 2\n---\n{WEB}",
    "a chart's values": f"kind: Deployment\ntolerations: [{{key: a}}]\n---\n{WEB}",
    "a hexadecimal number": WEB.replace("90", "0x5A"),
    "an octal number": WEB.replace("90", "0132"),
    "a whole float": WEB.replace("90", "9e1"),
    "a repeated key": WEB.replace("tolerationSeconds", "tolerationSeconds: 1, tolerationSeconds"),
    "a merge key": WEB_MERGED % "{<<: *base, tolerationSeconds: 90}",
    "a list of merges": WEB_MERGED % "{<<: [*base, *timed, {tolerationSeconds: 1}]}",
    "a merge that replaces a key above": WEB_MERGED % "{tolerationSeconds: 1, <<: [*base, *timed]}",
    "JSON": WEB_JSON,
    "JSON with tabs": json.dumps(WEB_TREE, indent="\t"),
    "JSON escapes": WEB_JSON.replace('"name"', r'"x": "\ud83d\ude00 \ud83d \/ \\", "name"'),
    "JSON with raw controls": WEB_JSON.replace('"name"', '"x": "\x7f\x80\x85", "name"'),
    "JSON objects from jq": '{"kind": "Service", "x": "}{\\""}\n' + WEB_JSON + '{"kind": "Secret"}',
    "a List": yaml.safe_dump(listed("List", [{"kind": "Service"}, WEB_TREE])),
    "Lists from jq": json.dumps(listed("List", [])) + json.dumps(listed("List", [WEB_TREE])),
    "a typed list from the API": json.dumps(TYPED_LIST),
    "a typed list with its kind last": json.dumps(TYPED_LIST, sort_keys=True),
    "a typed list with its version last": json.dumps({"kind": "", "items": []} | TYPED_LIST),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(objects, form):
    [web] = objects(FORMS[form])
    assert (web["name"], web["evictAfterSeconds"]) == ("web", WEB_TIMES)
    assert [finding["code"] for finding in web["findings"]] == ["shadowed"]


def test_each_kind_is_judged_under_its_rule(objects):
    manifests = [pod("a", "x"), *(workload(kind, "a", "x") for kind in WORKLOAD_KINDS)]
    found = {each["kind"]: each for each in objects(yaml.safe_dump_all(manifests))}
    rules = dict.fromkeys(["Pod", *WORKLOAD_KINDS], "defaults") | {"StatefulSet": "db"}
    assert {kind: each["rule"] for kind, each in found.items()} == rules
    assert found["StatefulSet"]["evictAfterSeconds"]["a.io/m"] is None


def test_a_dump_of_live_pods_gets_todays_policy(objects):
    state = json.dumps({"v": 1, "set": {"not-ready": 5, "unreachable": 5}})
    given = [toleration(NOT_READY, 5), toleration(UNREACHABLE, 5)]
    pods = [
        pod(
            "web",
            "x",
            owner="ReplicaSet/a",
            tolerations=given,
            annotations={"reprieve/state": state},
        ),
        pod("agent", "x", owner="DaemonSet/a", tolerations=[{"operator": "Exists"}]),
    ]
    web, agent = objects(yaml.safe_dump(listed("List", pods)))
    assert web["evictAfterSeconds"] == {NOT_READY: 60, UNREACHABLE: 60}
    assert (agent["leftAlone"], agent["findings"]) == ("it belongs to a DaemonSet", [])


def test_a_namespace_object_gives_its_labels_wherever_it_stands(objects):
    manifests = [pod("a", "shop"), pod("a", "stage"), pod("a", "secret")]
    manifests += [namespace("shop", {"env": "prod"}), namespace("stage")]
    rules = [each["rule"] for each in objects(yaml.safe_dump_all(manifests))]
    assert rules == ["prod", "defaults", "unknown"]


def test_a_finding_points_at_the_entry_as_it_was_written(objects):
    entries = [{"operator": "Exists"}, toleration("a", 5)]
    manifest = pod("a", "x", tolerations=entries, annotations={"reprieve/evict-after": "1h"})
    [found] = objects(json.dumps(manifest))
    assert [finding["field"] for finding in found["findings"]] == ["spec.tolerations[1]"]


def test_a_warning_is_a_finding_too(check):
    done = check("-", stdin=json.dumps(node("edge", taints=[taint("a")])))
    assert (done.returncode, "<stdin>:1: warn: [reschedule-loop]" in done.stdout) == (1, True)


def test_helm_template_on_standard_input(check):
    rendered = run([tool("helm"), "template", "reprieve", CHART, "-n", "ops"]).stdout
    done = check("-", stdin=rendered)
    assert " Deployment ops/reprieve: rule defaults, " in done.stdout
    assert done.stdout.splitlines()[-1].startswith("2 objects checked, 0 findings, ")
    assert done.returncode == 0


def test_a_folder_is_read_in_depth_and_a_bad_file_hides_no_other(check):
    files = {"k/b/c.yml": WEB, "k/a.json": WEB_JSON, "k/aa.yaml": "kind: [", "k/README.md": "a: ["}
    done = check("k", "-n", "shop", "-o", "json", files=files | {"k/.git/d.yaml": WEB})
    result = json.loads(done.stdout)
    places = [(each["file"], each["namespace"]) for each in result["objects"]]
    assert places == [("k/a.json", "shop"), ("k/b/c.yml", "shop")]
    assert ([error["file"] for error in result["errors"]], done.returncode) == (["k/aa.yaml"], 2)


def test_with_only_a_policy_it_validates_that(check):
    done = check()
    assert (done.returncode, done.stdout.startswith("policy.yaml: valid, 2 rules")) == (0, True)
    done = check(files={"policy.yaml": policy(defaults={"evictAftr": 5})})
    assert (done.returncode, done.stderr) == (
        2,
        'reprieve: policy.yaml:4: unknown field "evictAftr" in defaults; '
        'the nearest is "evictAfter"\n',
    )


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(
    f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]\n" for i in range(1, 30)
)
UNREADABLE = {
    "quoted seconds": (
        WEB.replace("90", '"90"'),
        "9: spec.template.spec.tolerations[0].tolerationSeconds: must be a whole number",
    ),
    "an annotation without quotes": (
        WEB + "    metadata:\n      annotations:\n        reprieve/evict: false\n",
        "15: spec.template.metadata.annotations[reprieve/evict]: must be a string",
    ),
    "no apiVersion": (WEB.partition("\n")[2], "1: apiVersion is missing"),
    "no kind": (WEB.replace("kind: Deployment", "kind:"), "1: kind is missing"),
    "a tab": (WEB.replace("  name", "\tname"), "4: not valid YAML: a tab; indent with"),
    "a kind in lower case": (WEB.replace("Dep", "dep"), '2: kind: "deployment" is not spelled as'),
    "a no-break space after a key": (WEB.replace("e: web", "e:\xa0web"), "4: a no-break space"),
    "no-break spaces to indent": (WEB.replace("  name", "\xa0\xa0name"), "4: a no-break space"),
    "a Helm template": (
        WEB.replace("web", "{{ .Values.name }}"),
        "4: a key is a list or a map; is",
    ),
    "Latin-1": (WEB.replace("web", "wéb").encode("latin-1"), "4: not valid YAML: invalid trailing"),
    "deep nesting": ("[" * 100_000, "1: nested more than 100 levels deep"),
    "an alias bomb": (ALIAS_BOMB, "8: aliases expand to more than 16 MiB"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_unreadable_input_gets_its_place_and_cause(check, case):
    content, error = UNREADABLE[case]
    done = check("in.yaml", files={"in.yaml": content})
    assert done.stderr.startswith(f"reprieve: in.yaml:{error}")
    assert done.returncode == 2


def test_too_many_tolerations_are_one_finding(objects):
    [found] = objects(json.dumps(pod("a", "x", tolerations=[{}] * 15_001)))
    assert [finding["code"] for finding in found["findings"]] == ["too-large"]


def test_a_missing_file_is_an_error(check):
    done = check("absent.yaml")
    assert done.stderr == "reprieve: absent.yaml: cannot be read: No such file or directory\n"
    assert done.returncode == 2


def test_a_rules_name_stays_text_on_the_terminal(check):
    done = check("-", stdin=WEB, files={"policy.yaml": policy(rules=[{"name": "a\u200d\u202eb"}])})
    assert r": rule a\u200d\u202eb, " in done.stdout


def test_names_stay_text_on_the_terminal(check):
    done = check("-", stdin=json.dumps(pod("a\x1b[2J\nb", "x")))
    assert done.stdout.startswith(r"<stdin>:1: Pod x/a\x1b[2J\x0ab: rule defaults")
