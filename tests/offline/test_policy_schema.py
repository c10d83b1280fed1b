"""docs/policy.schema.json says what the policy's reader accepts."""

import json
import re

import jsonschema
import pytest
import yaml

from harness import ROOT, reprieve_binary, run

SCHEMA = json.loads((ROOT / "docs" / "policy.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)

SELECTOR = {
    "matchLabels": {"example.com/a": "b"},
    "matchExpressions": [{"key": "a", "operator": "In", "values": ["b"]}],
}
TIMES = {"evictAfter": "2m", "min": 0, "max": "never"}
TIMES |= {"respectBudgetsFor": "30m", "forceDeleteAfter": "5m", "countFlapsWithin": "10m"}
TIMES |= {"replaceAfter": "20s", "mayPreempt": True}
EVERY_FIELD = {
    "apiVersion": "reprieve/v1",
    "kind": "Policy",
    "mode": "enforce",
    "hold": False,
    "builtinSeconds": 300,
    "exemptNamespaces": ["kube-system"],
    "exemptUsers": ["system:admin"],
    "defaults": TIMES,
    "rules": [
        {
            "name": "db",
            "match": {
                "namespaces": ["team-*"],
                **dict.fromkeys(["namespaceSelector", "podSelector", "nodeSelector"], SELECTOR),
                "ownerKinds": ["StatefulSet"],
                "priorityClasses": ["high"],
            },
            **TIMES,
            "evictAfter": {"example.com/a": "1h"},
            "mode": "warn",
            "hold": True,
        }
    ],
    "checks": dict.fromkeys(SCHEMA["properties"]["checks"]["properties"], "warn"),
    "reconcile": {"earlierPerMinute": 5},
    "guard": {
        "evictionsPerSecond": 5,
        "autoPause": [
            {
                "name": "zone",
                "per": "example.com/zone",
                "whenDown": "50%",
                "minNodes": 3,
                "for": "2h",
                "endAfterHealthy": "2m",
                "namespaces": ["shop"],
                "ignoreTaints": ["example.com/spot-*"],
                **dict.fromkeys(["nodeSelector", "podSelector"], SELECTOR),
            }
        ],
        "fenceOn": ["example.com/off"],
        "taintUpTo": "50%",
    },
}


def places(value, schema, path=()):
    """Each value in a policy, with its path and its part of the schema."""
    while "$ref" in schema:
        schema = SCHEMA["definitions"][schema["$ref"].rpartition("/")[2]]
    yield path, value, schema
    if isinstance(value, list):
        yield from places(value[0], schema["items"], (*path, 0))
    elif "properties" in schema:
        for name, item in value.items():
            yield from places(item, schema["properties"][name], (*path, name))


PLACES = {path: (value, schema) for path, value, schema in places(EVERY_FIELD, SCHEMA)}


def with_value(path, value):
    document = {"root": json.loads(json.dumps(EVERY_FIELD))}
    parent = document
    *steps, last = ("root", *path)
    for step in steps:
        parent = parent[step]
    parent[last] = value
    return document["root"]


def refusal(document):
    """What the reader says against a policy; empty if it is valid."""
    command = [reprieve_binary(), "check", "--policy", "-"]
    done = run(command, stdin=json.dumps(document), check=False)
    return done.stderr.strip() if done.returncode == 2 else ""


def at(test):
    paths = [path for path, (value, schema) in PLACES.items() if test(path, value, schema)]
    return pytest.mark.parametrize("path", paths, ids=lambda path: ".".join(map(str, path)))


def test_both_accept_a_policy_with_every_field():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    VALIDATOR.validate(EVERY_FIELD)
    assert refusal(EVERY_FIELD) == ""


@at(lambda path, value, schema: "properties" in schema)
def test_each_map_has_the_readers_fields_and_no_others(path):
    value, schema = PLACES[path]
    stranger = with_value(path, {**value, "?": 1})
    known = refusal(stranger).partition("the fields are: ")[2].split(", ")
    assert set(known) == set(schema["properties"]) == set(value)
    assert not VALIDATOR.is_valid(stranger)


@at(lambda path, value, schema: "enum" in schema)
def test_each_choice_has_the_readers_words(path):
    known = refusal(with_value(path, "?")).partition("is not one of: ")[2].split(", ")
    assert set(known) == set(PLACES[path][1]["enum"]) - {None}


# What a schema cannot say: how two fields bear on each other, and one field's own exceptions.
BEYOND_A_SCHEMA = "is above max|need values|always injects a number"
SAMPLES = [90, -1, 9223372037, "1h30m", "never", "soon?", "", [], {}, None]


def is_first_selector(path):
    """Or no selector at all. They share one reader and one definition."""
    return not {"nodeSelector", "podSelector"} & set(path[:-1])


@at(lambda path, value, schema: path and "enum" not in schema and is_first_selector(path))
def test_both_judge_a_value_alike(path):
    for sample in SAMPLES:
        document = with_value(path, sample)
        said = refusal(document)
        if not re.search(BEYOND_A_SCHEMA, said):
            assert VALIDATOR.is_valid(document) == (said == ""), (sample, said)


def test_the_policies_in_the_docs_pass_both_with_no_warning():
    pages = [ROOT / "README.md", *(ROOT / "docs").rglob("*.md")]
    blocks = [
        block for page in pages for block in re.findall("```yaml\n(.*?)```", page.read_text(), re.S)
    ]
    policies = [block for block in blocks if "\nkind: Policy\n" in block]
    assert policies
    for text in policies:
        VALIDATOR.validate(yaml.safe_load(text))
        run([reprieve_binary(), "check", "--policy", "-"], stdin=text)
