"""The manual's links lead somewhere, and its reference names all that the product has."""

import json
import re

import pytest
import yaml

from harness import CHART, ROOT, reprieve_binary, run, tool

DOCS = ROOT / "docs"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
SOURCES = [
    ROOT / name
    for name in run(["git", "ls-files", "*.cc", "*.h", "*.py"], cwd=ROOT).stdout.splitlines()
]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def links(page):
    for link in re.findall(r"\]\((?!https://)([^)]*)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    found = [(page, *link) for page in PAGES for link in links(page)]
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page, target, anchor in found
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert found
    assert broken == []


def test_every_alert_leads_to_a_heading():
    flags = "prometheusRule.enabled=true,guard.enabled=true,reconcile.enabled=true"
    words = ["template", CHART, "-s", "templates/alerts.yaml", "--set", flags]
    text = run([tool("helm"), *words, "--set", f"prometheusRule.docsUrl={DOCS}/"]).stdout
    rules = yaml.safe_load(text)["spec"]["groups"][0]["rules"]
    assert len(rules) > 20
    for rule in rules:
        page, anchor = rule["annotations"]["runbook_url"].split("#")
        assert anchor in anchors(DOCS / page)


def test_the_index_has_every_page():
    listed = {target for target, _ in links(DOCS / "README.md")}
    assert set(DOCS.glob("*/*.md")) - listed == set()


def test_the_pages_that_the_code_names_exist():
    named = {
        page for each in SOURCES for page in re.findall(r"docs/[a-z/-]+\.md", each.read_text())
    }
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def assert_named(names, *pages):
    """Each name must be a whole word in backticks on one of those pages."""
    spans = [span for page in pages for span in re.findall("`([^`]+)`", prose(DOCS / page))]
    words = {word for span in spans for word in re.split(r"[\s,:=\[]+", span)}
    assert names
    assert set(names) - words == set()


def help_of(*command):
    return run([reprieve_binary(), *command, "--help"]).stdout


def test_every_command_and_flag():
    commands = re.findall(r"^  ([a-z]+) ", help_of(), re.MULTILINE)
    plugin = ("reference/plugin.md", "reference/connecting.md")
    own_page = {"serve": ("reference/server.md",), "check": ("reference/check.md",)}
    assert {"serve", "history"} <= set(commands)
    for command in commands:
        pages = own_page.get(command, plugin)
        spellings = re.findall(r"^ +(-[\w,-]+)", help_of(command), re.MULTILINE)
        flags = set(",".join(spellings).split(",")) - {"-h", "--help"}
        assert_named({command, *flags}, *pages)


def test_every_policy_field():
    def fields(schema):
        if isinstance(schema, list):
            return {name for each in schema for name in fields(each)}
        if not isinstance(schema, dict):
            return set()
        return {*schema.get("properties", {}), *fields(list(schema.values()))}

    pages = ("reference/policy.md", "reference/outage-settings.md", "reference/checks.md")
    text = "".join(prose(DOCS / page) for page in pages)
    names = fields(json.loads((DOCS / "policy.schema.json").read_text()))
    assert {"evictAfter", "ignoreTaints"} <= names
    assert [name for name in names if not re.search(rf"[`.]{name}[`.]", text)] == []


def test_every_chart_value():
    # These hold whatever Kubernetes takes there.
    free = {"resources", "podSecurityContext", "securityContext", "nodeSelector", "labels"}

    def leaves(values, prefix=""):
        for key, value in values.items():
            if isinstance(value, dict) and value and key not in free:
                yield from leaves(value, f"{prefix}{key}.")
            else:
                yield prefix + key

    values = yaml.safe_load((CHART / "values.yaml").read_text())
    assert_named(list(leaves(values)), "reference/chart.md")


def in_product(pattern, *paths):
    files = [file for path in paths for file in ROOT.glob(path)]
    return [found for each in files for found in re.findall(pattern, each.read_text(), re.DOTALL)]


def test_every_metric_and_alert():
    assert_named(
        in_product(r'"(reprieve_\w+)"', "server/*.cc", "control/guard/*"), "reference/metrics.md"
    )
    alerts = in_product(r"alert: (\w+)", "charts/reprieve/templates/alerts.yaml")
    assert_named(alerts, "tasks/monitor.md")


@pytest.mark.parametrize(
    ("table", "source", "pages"),
    [
        ("kCodeNames", "policy/model/finding.h", ["checks", "policy"]),
        ("kRefusalNames", "policy/guard/verdict.h", ["guard"]),
        ("kObstacleNames", "policy/guard/verdict.h", ["guard"]),
        ("kStaysAsideNames", "policy/guard/spares.h", ["spares"]),
        ("kActNames", "policy/guard/spares.h", ["spares"]),
        ("kPauseChangeNames", "policy/model/pause.h", ["server"]),
        ("kEndNames", "policy/model/outage.h", ["resources"]),
        ("kCautionNames", "cli/print/plan_table.h", ["plugin"]),
        ("kLeaderTaskNames", "control/runtime/workers.h", ["metrics"]),
        ("struct Notice ", "cli/print/check_report.h", ["check"]),
    ],
)
def test_every_code(table, source, pages):
    [body] = in_product(rf"{table}(?: = \S+)?\{{(.*?)\}}", source)
    assert_named(re.findall(r'"([a-z-]+)"', body), *(f"reference/{each}.md" for each in pages))


def test_every_reason_for_no_spare():
    codes = in_product(r'NoSpare(?: \w+)?\{\s*"([a-z-]+)"', "policy/guard/spare*")
    assert len(codes) >= 14
    assert_named(codes, "reference/spares.md")


def test_every_concern_and_cause_of_delay():
    sources = [f"report/{name}" for name in ("pod_outlook.cc", "schedule_report.cc")]
    codes = in_product(r'(?:Concern|add\(|push_back\(|return)\s*\{\s*"([a-z-]+)"', *sources)
    codes += in_product(r'= "([a-z-]+)"', "report/schedule_report.h")
    assert len(set(codes)) >= 20
    assert_named(codes, "reference/plugin.md")
