"""`reprieve check` in a pull request: custom resources, charts, exclusions and CI's formats."""

import json

import pytest
import yaml

from harness import UNREACHABLE, deployment, pod, policy, reprieve_binary, run, toleration

NEGATIVE = [toleration(UNREACHABLE, -1)]
BAD_POD = yaml.safe_dump(pod("bad", "x", tolerations=NEGATIVE), sort_keys=False)
GOOD_POD = yaml.safe_dump(pod("good", "x"))
CONTAINERS = [{"name": "app", "image": "app"}]


@pytest.fixture
def check(tmp_path):
    def run_check(files, *args, stdin=""):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            text = content if isinstance(content, str) else yaml.safe_dump(content, sort_keys=False)
            (tmp_path / name).write_text(text)
        return run([reprieve_binary(), "check", *args], stdin=stdin, check=False, cwd=tmp_path)

    return run_check


@pytest.fixture
def report(check):
    def read(manifest, **policy_fields):
        files = {"in.yaml": manifest, "policy.yaml": policy(**policy_fields)}
        return json.loads(check(files, "--policy", "policy.yaml", "-o", "json", "in.yaml").stdout)

    return read


def found(report):
    assert report["errors"] == []
    findings = [finding for each in report["objects"] for finding in each["findings"]]
    return [f"{finding['code']} {finding['field']}" for finding in findings]


def custom(spec, kind="Thing", version="example.com/v1", **more):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": spec, **more}


def template(tolerations=NEGATIVE, **metadata):
    return {"metadata": metadata, "spec": {"containers": CONTAINERS, "tolerations": tolerations}}


CUSTOM = {
    "a template": ({"template": template()}, ["negative spec.template.spec.tolerations[0]"]),
    "a list on its own": (
        {"affinity": {"tolerations": NEGATIVE}},
        ["negative spec.affinity.tolerations[0]"],
    ),
    "one of several pools": (
        {"pools": [{"name": "a"}, {"tolerations": NEGATIVE}, {"podTemplate": template()}]},
        [
            "negative spec.pools[1].tolerations[0]",
            "negative spec.pools[2].podTemplate.spec.tolerations[0]",
        ],
    ),
    "a longer name": ({"csiTolerations": NEGATIVE}, ["negative spec.csiTolerations[0]"]),
    "a template's annotation": (
        {"template": template(None, annotations={"reprieve/evict": "no"})},
        ["bad-annotation spec.template.metadata.annotations[reprieve/evict]"],
    ),
    "a template's label": (
        {"template": template(None, labels={"reprieve/evict": "false"})},
        ["misplaced spec.template.metadata.labels[reprieve/evict]"],
    ),
    "a placeholder for the labels": (
        {"template": template(labels="${labels}")},
        ["negative spec.template.spec.tolerations[0]"],
    ),
    "a misspelt field": (
        {"tolerations": [toleration("a", secondz=5)]},
        ["invalid spec.tolerations[0].secondz"],
    ),
    "a DaemonSet inside": (
        {"objects": [custom({"template": template()}, "DaemonSet", "apps/v1")]},
        [],
    ),
    "a policy engine's pattern": ({"tolerations": [{"=(key)": "a", "effect": "No*"}]}, []),
    "a placeholder": ({"tolerations": [toleration("${KEY}", "${SECONDS}")]}, []),
    "another meaning of the word": ({"tolerations": [{"latency": 5}, {"errors": 1}]}, []),
    "a schema": (
        {"openAPIV3Schema": {"default": {"tolerations": NEGATIVE}, "tolerations": {"type": "x"}}},
        [],
    ),
}


@pytest.mark.parametrize("case", CUSTOM)
def test_tolerations_are_judged_wherever_they_are(report, case):
    spec, findings = CUSTOM[case]
    assert found(report(custom(spec, status={"tolerations": NEGATIVE}))) == findings


def test_a_custom_resource_shows_its_place_its_rule_and_what_was_skipped(check):
    manifests = [
        custom({"template": template(None)}, "Rollout"),
        custom({"db": {"tolerations": [toleration(UNREACHABLE, 9)]}}),
        custom({"tolerations": [toleration("a", -1)]}, "ResourceClaim", "resource.k8s.io/v1"),
        custom({"ports": []}, "Service", "v1"),
    ]
    rules = [{"name": "canary", "match": {"ownerKinds": ["Rollout"]}, "evictAfter": 45}]
    files = {"a.json": "\n".join(map(json.dumps, manifests)), "p.yaml": policy(rules=rules)}
    assert check(files, "--policy", "p.yaml", "a.json").stdout.splitlines() == [
        "a.json:1: Rollout default/a at spec.template: rule canary, not-ready 45s, unreachable 45s",
        "a.json:2: Thing default/a at spec.db.tolerations: rule defaults, not-ready 5m, "
        "unreachable 9s",
        "2 objects checked, 0 findings, 2 objects skipped",
    ]


def test_what_the_api_server_refuses_is_reported_even_where_reprieve_does_not_act(report):
    wrong = [toleration("a", 5, effect=None)]
    agent = {**deployment("a", "x", tolerations=wrong), "kind": "DaemonSet"}
    assert found(report(agent)) == ["invalid spec.template.spec.tolerations[0]"]
    assert found(report(pod("a", "kube-system", tolerations=wrong))) == [
        "invalid spec.tolerations[0]"
    ]
    assert found(report(agent, checks={"invalid": "ignore"})) == []


def test_tolerations_under_another_name_or_at_another_depth(report):
    web = deployment("a", "x", Tolerations=NEGATIVE)
    web["spec"]["tolerations"] = [toleration("a")]
    assert found(report(web)) == [
        "invalid spec.template.spec.Tolerations",
        "invalid spec.tolerations",
    ]


def test_an_annotation_on_the_workload_is_misplaced(report):
    web = deployment("a", "x")
    rollout = custom({"template": template(None)}, "Rollout")
    for each in (web, rollout):
        each["metadata"]["annotations"] = {"reprieve/evict-after": "1h"}
        assert found(report(each)) == ["misplaced metadata.annotations[reprieve/evict-after]"]


CHART = {
    "repo/web chart/Chart.yaml": "apiVersion: v2\nname: web\n",
    "repo/web chart/values.yaml": "kind: Deployment\nreplicas: 1\n",
    "repo/web chart/templates/a.yaml": "kind: Pod\nname: {{ .Release.Name }}\n",
    "repo/templates/pod.yaml": GOOD_POD,
}


def test_a_charts_templates_are_skipped_with_the_way_to_check_them(check):
    done = check(CHART, "repo")
    assert done.stderr == (
        "Warning: repo/web chart/templates: a Helm chart's templates were skipped. To check them: "
        "manifests=$(helm template './repo/web chart/') && "
        'printf %s "$manifests" | reprieve check -\n'
    )
    assert done.stdout.startswith("repo/templates/pod.yaml:1: Pod x/good")
    assert done.returncode == 0
    assert "were skipped" in check({}, "repo/web chart/templates/").stderr


def test_a_broken_file_that_is_no_manifest_fails_only_if_it_is_named(check):
    files = {"r/tsconfig.json": '{\n// strict\n"a": [1,,]}', "r/pod.yaml": GOOD_POD}
    assert check(files, "r").returncode == 0
    assert check(files, "r/tsconfig.json").returncode == 2


@pytest.mark.parametrize(
    ("glob", "left"),
    [
        ("tests", ["r/a/latest.yaml", "r/b.yml"]),
        ("tests/", ["r/a/latest.yaml", "r/b.yml"]),
        ("**/tests/**", ["r/a/latest.yaml", "r/b.yml"]),
        ("./r/a", ["r/b.yml"]),
        ("a/*.yaml", ["r/b.yml"]),
        ("*.yaml", ["r/b.yml"]),
        ("?.yml", ["r/a/latest.yaml", "r/a/tests/c.yaml"]),
        ("test", ["r/a/latest.yaml", "r/a/tests/c.yaml", "r/b.yml"]),
    ],
)
def test_exclude(check, glob, left):
    files = dict.fromkeys(["r/a/latest.yaml", "r/a/tests/c.yaml", "r/b.yml"], GOOD_POD)
    for inputs in (["r"], list(files)):
        done = check(files, "-o", "json", "--exclude", "other", "--exclude", glob, *inputs)
        assert [each["file"] for each in json.loads(done.stdout)["objects"]] == left


@pytest.mark.parametrize("text", ["", "---\n# nothing\n", "replicas: 2\n"])
def test_empty_input_gets_a_warning(check, text):
    done = check({}, "-", stdin=text)
    assert done.stderr == "Warning: <stdin>: there is no Kubernetes object in it\n"
    assert done.returncode == 0


def test_a_namespace_that_a_verdict_needs_is_named_once(check):
    rules = [{"match": {"namespaceSelector": {"matchLabels": {"env": "prod"}}}}]
    files = {"p.yaml": policy(rules=rules), "a.yaml": f"{GOOD_POD}---\n{GOOD_POD}"}
    done = check(files, "--policy", "p.yaml", "a.yaml")
    assert done.stderr == (
        "Warning: a.yaml:1: the rule depends on the labels of Namespace x, which was not given, "
        "so the loosest bounds were used. Add it to the input: kubectl get namespace x -o yaml\n"
    )
    assert done.returncode == 0


def test_the_policys_own_warnings_have_their_lines(check):
    text = policy(rules=[{"name": "all"}, {"name": "db", "match": {"ownerKinds": ["Statefulset"]}}])
    done = check({"p.yaml": text}, "--policy", "p.yaml")
    starts = [line.partition("]")[0] for line in done.stdout.splitlines()[:2]]
    assert starts == ["p.yaml:5: warn: [hidden-rule", "p.yaml:8: warn: [unknown-kind"]
    assert done.returncode == 1


ODD = {
    "r/a b,%:\n::error::.yaml": BAD_POD,
    "r/b.yaml": "kind: [",
    "r/c.yaml": pod("c", "x", annotations={"reprieve/evict": "[5%](x) {0}\n::stop-commands::"}),
}


def test_github_annotates_lines_and_text_stays_text(check):
    done = check(ODD, "-o", "github", "./r", "-")
    unreadable, negative, annotation, empty, summary = done.stdout.splitlines()
    assert unreadable.startswith("::error file=r/b.yaml,line=2,title=reprieve unreadable::not val")
    assert negative.startswith(
        r"::error file=r/a b%2C%25%3A\x0a%3A%3Aerror%3A%3A.yaml,line=11,title=reprieve negative::"
        "[negative] spec.tolerations[0]: "
    )
    assert r'"[5%25](x) {0}\x0a::stop-commands::"' in annotation
    assert empty.startswith("::notice file=<stdin>,title=reprieve no-objects::")
    assert (summary, done.returncode) == ("2 objects checked, 2 findings", 2)


def test_sarif(check):
    log = json.loads(check(ODD, "-o", "sarif", "./r").stdout)
    [scan] = log["runs"]
    assert (log["version"], scan["tool"]["driver"]["name"]) == ("2.1.0", "reprieve")
    assert {rule["id"] for rule in scan["tool"]["driver"]["rules"]} == {
        result["ruleId"] for result in scan["results"]
    }
    _, negative, annotation = scan["results"]
    assert (negative["ruleId"], negative["level"]) == ("negative", "error")
    assert negative["locations"] == [
        {
            "physicalLocation": {
                "artifactLocation": {"uri": "r/a%20b%2C%25%3A%0A%3A%3Aerror%3A%3A.yaml"},
                "region": {"startLine": 11},
            }
        }
    ]
    assert "[5%] (x) {{0}}" in annotation["message"]["text"]


def test_a_bad_policy_is_annotated_too(check):
    done = check({"p.yaml": policy(mode="on")}, "--policy", "p.yaml", "-o", "github", "p.yaml")
    assert done.stdout.startswith("::error file=p.yaml,line=3,title=reprieve unreadable::mode: ")
    assert done.returncode == 2


def test_a_lists_items_are_judged_before_its_end_is_read(check):
    """So they need not all be in memory. bench/check_memory.py measures that."""
    item = json.dumps(pod("a", "x"))
    for text in (
        f"apiVersion: v1\nitems:\n- {item}\n- [",
        f'{{"kind": "Service"}} {{"kind": "List", "items": [{item}, [',
        '{"kind": "PodList", "apiVersion": "v1", "items": [{"metadata": {"name": "a"}}, [',
    ):
        done = check({}, "-", "-n", "x", stdin=text)
        assert (done.stdout.startswith("<stdin>:"), done.returncode) == (True, 2)
        assert " Pod x/a: " in done.stdout
