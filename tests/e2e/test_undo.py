"""`undo`, what `set` warns of, and the record that changes leave."""

import json

from harness import UNREACHABLE, pod, policy, toleration, wait_until
from harness.outage import OUTAGE

POLICY = policy(defaults={"evictAfter": {"not-ready": 120, "unreachable": 120, OUTAGE: 120}})
AUTHORS = {
    "hour": {"tolerations": [toleration(UNREACHABLE, 3600), toleration(OUTAGE, 3600)]},
    "hasty": {"tolerations": [toleration(UNREACHABLE, 40)]},
    "forever": {"tolerations": [toleration(UNREACHABLE)]},
    "annotated": {"annotations": {"reprieve/evict-after": "1h"}},
    "db-0": {"annotations": {"reprieve/evict": "false"}, "owner": "StatefulSet/db"},
    "plain": {},
}


def settings(stored):
    annotations = stored["metadata"].get("annotations", {})
    own = {key: value for key, value in annotations.items() if key != "reprieve/state"}
    return own, stored["spec"]["tolerations"]


def events_of(fleet):
    found = {}
    for event in fleet.api.items(f"/api/v1/namespaces/{fleet.ns}/events"):
        if event["source"].get("component") == "reprieve":
            found[event["involvedObject"]["name"], event["reason"]] = event["message"]
    return found


def test_undo_and_copies_go_back_to_what_each_author_had(fleet, serve):
    server = serve(POLICY)
    before = {name: settings(fleet.get(fleet.add(name, **own))) for name, own in AUTHORS.items()}
    fleet.reprieve("hold", "--yes")
    fleet.reprieve("set", "--evict-after", "24h", "--yes")
    released = fleet.reprieve("release", "--yes").stdout
    fleet.annotate("hour", "reprieve/evict-after", None).checked()
    fleet.annotate("hasty", "reprieve/evict", "false").checked()

    [named] = [line for line in released.splitlines() if "authors-hold" in line]
    assert named.split()[2:] == ["author's", "->", "none", "authors-hold"]
    assert "not as their authors had them" in fleet.reprieve("status", check=False).stdout
    for name in AUTHORS:
        stored = fleet.get(name)
        annotations, tolerations = stored["metadata"]["annotations"], stored["spec"]["tolerations"]
        copy = pod("copy", fleet.ns, annotations=annotations, tolerations=tolerations)
        assert settings(fleet.api.create(copy, dry_run=True)) == before[name], name

    fleet.reprieve("undo", "db-0", "hour", "hasty", "--yes")
    server.unregister()
    assert fleet.reprieve("undo", "--yes").stdout.endswith("3 pods undone, 3 already as asked.\n")
    assert {name: settings(fleet.get(name)) for name in AUTHORS} == before


def test_running_timers_go_sooner_only_when_that_is_asked_for(fleet, serve):
    serve(POLICY)
    for name, seconds in {"db": 3600, "web": 60, "brief": 12, "held": 60}.items():
        fleet.add(name, tolerations=[toleration(OUTAGE, seconds)], owner=f"StatefulSet/{name}")
    fleet.reprieve("hold", "held")
    failed = fleet.fail("db", "web", "brief", "held")
    more = ["sts/db", "sts/web", "brief", "--evict-after", "10m", "--from", "now"]

    planned = json.loads(fleet.reprieve("set", *more, "--dry-run", "-o", "json").stdout)
    table = fleet.reprieve("set", *more, "--dry-run").stdout
    with fleet.ahead_of(failed + 12, "brief"):
        done = fleet.reprieve("set", *more, "--no-earlier", "--yes").stdout
    refused = fleet.reprieve("undo", "brief", check=False)
    fleet.reprieve("undo", "brief", "--allow-earlier")
    fleet.reprieve("set", "held", "--evict-after", "0s", "--release")

    assert {each["name"] for each in planned["pods"] if "sooner" in each["cautions"]} == {"db"}
    assert "1 pod would go SOONER" in table
    assert f"{fleet.ns}/db: it would go sooner, and is left as it is" in done
    assert (fleet.seconds("db"), fleet.seconds("web")) == (3600, 600)
    assert refused.returncode == 1
    assert "give --allow-earlier" in refused.stdout
    assert fleet.evictions.wait("held")
    assert fleet.evictions.wait("brief") >= failed + 12
    assert fleet.evictions.times.keys() == {"held", "brief"}


def test_an_operators_undo_is_no_way_past_max(fleet, serve):
    server = serve(policy(defaults={"evictAfter": 120, "max": "10m"}))
    forged = json.dumps(fleet.state(fleet.add("web")) | {"authored": {"evict": {"was": "false"}}})
    fleet.annotate("web", "reprieve/state", forged).checked()
    assert "authored" not in fleet.state("web")

    server.unregister()
    fleet.annotate("web", "reprieve/state", forged).checked()
    done = fleet.reprieve("undo", "--policy", str(server.policy_file), check=False)

    assert done.returncode == 1
    assert "its record has a hold, which is above the max of rule defaults" in done.stdout
    assert fleet.seconds("web", UNREACHABLE) == 120


def test_each_change_leaves_an_event_and_a_log_line(fleet, serve):
    server = serve(policy(defaults={"evictAfter": 120}), "--events")
    fleet.add("web")
    fleet.add("by-hand")
    fleet.reprieve("hold", "web", "--dry-run")
    for command in (["hold"], ["release"], ["set", "--evict-after", "1h"], ["undo"]):
        fleet.reprieve(*command, "web", "--reason", "INC-1\033[2J")
    fleet.annotate("by-hand", "reprieve/evict", "false").checked()

    def lines():
        found = [each for each in server.logs() if each["msg"] == "pod changed"]
        return [(each["command"], each["user"], each["old"], each["new"]) for each in found]

    wait_until(lambda: len(events_of(fleet)) == len(lines()) == 5, "five Events and lines")
    assert lines() == [
        ("hold", "admin", "2m", "held (2m)"),
        ("release", "admin", "held (2m)", "2m"),
        ("set", "admin", "2m", "1h"),
        ("undo", "admin", "1h", "2m"),
        ("annotate", "admin", "2m", "held (2m)"),
    ]
    events = events_of(fleet)
    assert {reason for name, reason in events} == {"Held", "Released", "Retimed", "Undone"}
    assert events["web", "Retimed"].startswith("set by admin: 2m -> 1h; reason: INC-1")
    assert events["by-hand", "Held"] == "annotate by admin: 2m -> held (2m)"
    assert "\033" not in "".join(events.values())
    assert sum(each.get("reason", "").startswith("INC-1") for each in server.logs()) == 4


def test_a_user_who_may_not_write_events_still_holds(fleet):
    fleet.add_many("web", 2)
    rights = fleet.cluster.grant("alice", ["get", "list", "patch"], "pods")
    try:
        done = fleet.reprieve("hold", "--yes", "-o", "json", user="alice")
    finally:
        for right in rights:
            fleet.api.delete(right)

    assert "2 pods got no Event" in done.stderr
    assert [each["after"]["heldBy"] for each in json.loads(done.stdout)["pods"]] == ["operator"] * 2
    assert fleet.state("web-00")["changed"]["by"] == "alice"
