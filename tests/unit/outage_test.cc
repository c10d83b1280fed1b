// `respectBudgetsFor`, `forceDeleteAfter` and `fenceOn`. Times are seconds after the taint.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include "control/guard/eviction_queue.h"
#include "policy/guard/taints.h"
#include "tests/unit/watched_pod.h"

namespace reprieve::notation {
namespace {

constexpr Time kTaintCame = 100'000;

// `with` is a list of words, which OutageScene reads.
struct OutageRow {
  std::string name;
  const char* pod;
  const char* taints;
  Time now;
  std::string_view with;
  std::string expected;

  bool has(std::string_view word) const { return with.find(word) != std::string_view::npos; }
};

struct OutageScene {
  explicit OutageScene(const OutageRow& row)
      : policy(parse_policy(policy_text(fmt::format(
            "mode: {}\nexemptNamespaces: [x]\nguard: {{fenceOn: [off]}}\ndefaults: {{evictAfter: "
            "{{a: 60}}, respectBudgetsFor: 100, forceDeleteAfter: 100, max: {}}}",
            row.has("audit") ? "audit" : "enforce", row.has("max") ? "90" : "never")))),
        now(kTaintCame + row.now) {
    pod.ns = row.has("exempt") ? "x" : "shop";
    pod.node = "edge";
    pod.settings = settings(row.pod);
    pod.status = {.scheduled = 1, .proof = kTaintCame + 1, .ready = !row.has("unready")};
    pod.facts.terminating = row.has("terminating");
    if (pod.facts.terminating && !row.has("forced"))
      pod.status.grace_ends = row.has("for-days") ? 1 : kTaintCame + 30;
    node = {.name = "edge", .taints = taints(row.taints), .ready = Node::Ready::kTrue};
    for (Taint& taint : node.taints) {
      if (taint.added) node.taints_written = *taint.added += kTaintCame;
    }
    if (row.has("silent")) node.ready = Node::Ready::kUnknown;
    if (row.has("sick")) node.ready = Node::Ready::kFalse;
    node.ready_changed = row.has("silent") ? kTaintCame : 1;
    if (row.has("paused")) pauses.push_back({.name = "p"});
    if (row.has("its-namespace")) pauses.push_back({.scope = {{.namespaces = {"shop"}}}});
    if (row.has("other-namespace")) pauses.push_back({.scope = {{.namespaces = {"other"}}}});
    if (row.has("but-off")) pauses.push_back({.scope = {{}, {{.node_taints = {"off"}}}}});
    if (row.has("resumed-at-500")) pauses.push_back({.ended = kTaintCame + 500});
    if (row.has("ran-out-at-500")) pauses.push_back({.until = kTaintCame + 500});
    if (row.has("resumed-at-10")) pauses.push_back({.ended = kTaintCame + 10});
    if (row.has("elsewhere"))
      pauses.push_back({.scope = {{.nodes = {"other"}}}, .ended = kTaintCame + 500});
  }

  Verdict judged(bool manager_is_away = false) const {
    ClusterView view = view_with(policy, std::make_shared<const Node>(node), pauses, now);
    view.manager.away = manager_is_away;
    return verdict(pod, view);
  }

  Policy policy;
  Time now;
  LivePod pod;
  Node node;
  Pauses pauses;
};

std::string show_way(const Verdict& found) {
  constexpr std::array kKinds{"unknown", "stays", "stays", "paused", "blocked"};
  if (found.kind != Verdict::Kind::kGoes) return kKinds.at(static_cast<size_t>(found.kind));
  if (found.way == Verdict::Way::kThroughBudgets)
    return fmt::format("asks until {}", found.budgets_until - kTaintCame);
  return found.way == Verdict::Way::kByForce ? "forced" : "deleted";
}

std::string policy_complaint(std::string_view fields, Features features = {}) {
  try {
    parse_policy(policy_text(fields), features);
    return "";
  } catch (const InputError& error) {
    return error.in("p");
  }
}

}  // namespace

TEST_CASE("respectBudgetsFor, at the gate and in the evictor") {
  const std::vector<OutageRow> rows{
      {"not yet due", "a@60", "a@0", 30, "", "not-due, stays"},
      {"due", "a@60", "a@0", 70, "", "budget, asks until 160"},
      {"an untolerated taint", "", "a@0", 10, "", "budget, asks until 100"},
      {"the wait's last second", "a@60", "a@0", 160, "", "budget, asks until 160"},
      {"the wait is over", "a@60", "a@0", 161, "", "allow, deleted"},
      {"not Ready", "a@60", "a@0", 70, "unready", "allow, deleted"},
      {"audit", "a@60", "a@0", 70, "audit", "allow, deleted"},
      {"exempt", "a@60", "a@0", 70, "exempt", "allow, deleted"},
      {"fenced", "a@60", "a@0 out-of-service@0", 70, "", "allow, deleted"},
      {"within max", "a@60", "a@0", 70, "max", "budget, asks until 90"},
      {"Ready, on a node that is not", "a@60", "a@0", 70, "sick", "allow, deleted"},
      {"past max", "a@60", "a@0", 91, "max", "allow, deleted"},
      {"an operator's time above max gets no more", "a@200", "a@0", 210, "max", "allow, deleted"},
      {"max bounds only managed taints", "", "b@0", 95, "max", "budget, asks until 100"},
      {"paused", "a@60", "a@0", 70, "paused", "paused, paused"},
      {"from a resume", "a@60", "a@0", 510, "resumed-at-500", "budget, asks until 600"},
      {"from an expiry, above max", "a@60", "a@0", 510, "ran-out-at-500 max",
       "budget, asks until 600"},
      {"a pause that ended sooner", "a@60", "a@0", 70, "resumed-at-10", "budget, asks until 160"},
      {"a pause of other pods", "a@60", "a@0", 510, "elsewhere", "allow, deleted"},
  };
  for (const OutageRow& row : rows) {
    INFO(row.name);
    const OutageScene scene(row);
    const auto refusal = scene.judged().refusal;
    CHECK(fmt::format("{}, {}", refusal ? name_of(refusal->why) : "allow",
                      show_way(scene.judged())) == row.expected);
  }
}

TEST_CASE("forceDeleteAfter, of a pod whose grace period ends at 30") {
  const std::vector<OutageRow> rows{
      {"its last second", "", "unreachable@0", 130, "terminating silent", "stays"},
      {"due", "", "unreachable@0", 131, "terminating silent", "forced"},
      {"whatever it tolerates", "*", "unreachable@0", 131, "terminating silent", "forced"},
      {"not Terminating", "*", "unreachable@0", 131, "silent", "stays"},
      {"its node is back", "", "unreachable@0", 131, "terminating", "stays"},
      {"its kubelet answers", "", "not-ready@0", 131, "terminating sick", "stays"},
      {"every node is silent", "", "unreachable:NoSchedule@0", 131, "terminating silent", "stays"},
      {"it was stuck before the node failed", "", "unreachable@0", 100,
       "terminating for-days silent", "stays"},
      {"only a finalizer keeps it", "", "unreachable@0", 131, "terminating forced silent", "stays"},
      {"paused", "", "unreachable@0", 131, "terminating silent paused", "paused"},
      {"the manager is away", "", "unreachable@0", 131, "terminating silent away", "blocked"},
      {"audit", "", "unreachable@0", 131, "terminating silent audit", "stays"},
      {"exempt", "", "unreachable@0", 131, "terminating silent exempt", "stays"},
  };
  for (const OutageRow& row : rows) {
    INFO(row.name);
    const OutageScene scene(row);
    CHECK(show_way(scene.judged(row.has("away"))) == row.expected);
  }
}

TEST_CASE("fenceOn") {
  const std::vector<OutageRow> rows{
      {"off", "", "off:NoSchedule", 0, "silent", "fence"},
      {"off, after a last report", "", "off:PreferNoSchedule", 0, "sick", "fence"},
      {"Ready", "", "off:NoSchedule", 0, "", ""},
      {"no proof", "", "unreachable", 0, "silent", ""},
      {"a hold does not stop it", "unreachable", "off", 0, "silent", "fence"},
      {"a pause does", "", "off", 0, "silent paused", ""},
      {"so does one of a single pod", "", "off", 0, "silent its-namespace", ""},
      {"but not one of other pods", "", "off", 0, "silent other-namespace", "fence"},
      {"already fenced", "", "off out-of-service=nodeshutdown", 0, "silent", ""},
      {"still off", "*", "out-of-service=reprieve", 0, "silent", ""},
      {"back, with a pod left", "", "out-of-service=reprieve", 0, "", ""},
      {"back, with a pod going", "*", "out-of-service=reprieve", 0, "terminating", ""},
      {"back, with a pod that stays", "*", "out-of-service=reprieve", 0, "paused", "unfence"},
      {"heard again, and not Ready", "*", "out-of-service=reprieve", 0, "sick", "unfence"},
      {"heard again, with a pod left", "", "out-of-service=reprieve", 0, "sick", ""},
      {"a pause that excepts the node", "", "off", 0, "silent but-off", "fence"},
      {"a person's fence", "*", "out-of-service=nodeshutdown", 0, "", ""},
  };
  for (const OutageRow& row : rows) {
    INFO(row.name);
    const OutageScene scene(row);
    const FenceStep step =
        fence_step(scene.node, scene.policy.guard, {&scene.pod, 1}, scene.pauses, scene.now);
    constexpr std::array kSteps{"", "fence", "unfence"};
    CHECK(kSteps.at(static_cast<size_t>(step)) == row.expected);
  }
}

TEST_CASE("a pause over the whole node stops a fence even if no pod is left") {
  const std::vector<OutageRow> rows{
      {"a pause of every pod", "", "off", 0, "silent paused", ""},
      {"a pause of one namespace", "", "off", 0, "silent its-namespace", "fence"},
      {"a pause that excepts the node", "", "off", 0, "silent but-off", "fence"},
  };
  for (const OutageRow& row : rows) {
    INFO(row.name);
    const OutageScene scene(row);
    const FenceStep step = fence_step(scene.node, scene.policy.guard, {}, scene.pauses, scene.now);
    CHECK((step == FenceStep::kFence ? "fence" : "") == row.expected);
  }
}

TEST_CASE("pods that budgets refuse take turns, and hold up no other") {
  EvictionQueue queue;
  const auto asks = [](Time due) {
    return Verdict{.kind = Verdict::Kind::kGoes, .due = due, .way = Verdict::Way::kThroughBudgets};
  };
  const auto first = [&] { return queue.lines().at("ns").begin()->id; };
  queue.file(1, "ns", asks(10), 100);
  queue.begin(1);
  queue.tried(1, Obstacle::kBudget, 100, false);
  queue.file(1, "ns", asks(10), 200);
  queue.file(2, "ns", asks(20), 200);
  CHECK(first() == 2);
  queue.file(3, "ns", {.kind = Verdict::Kind::kGoes, .due = 190}, 200);
  CHECK(first() == 3);
  CHECK(queue.counts().overdue == 1);
  CHECK(queue.counts().blocked.at(static_cast<size_t>(Obstacle::kBudget)) == 1);
}

TEST_CASE("a wait for budgets ends on time although the node gets other taints") {
  WatchedPod watched("");
  SUBCASE("it does not tolerate the first") {}
  SUBCASE("it does") { watched.pod.settings = settings("a@0"); }
  watched.policy = parse_policy(policy_text("defaults: {respectBudgetsFor: 100}"));
  watched.pod.status.ready = true;
  watched.taint(0, "a");
  watched.tried(0);
  watched.taint(50, "a b:NoSchedule");
  watched.taint(60, "c a b:NoSchedule");
  CHECK(show_way(verdict(watched.pod, watched.view(70))) == "asks until 100");
  CHECK(show_way(verdict(watched.pod, watched.view(101))) == "deleted");
}

TEST_CASE("a rule takes the guard's times from the defaults, and can turn them off") {
  const Policy policy = parse_policy(
      policy_text("defaults: {respectBudgetsFor: 30m, forceDeleteAfter: 5m}\n"
                  "rules: [{name: a}, {name: b, respectBudgetsFor: 0, forceDeleteAfter: never}]"));
  CHECK(policy.rules()[0].respect_budgets_for == EvictAfter(1800));
  CHECK(policy.rules()[0].force_delete_after == EvictAfter(300));
  CHECK(policy.rules()[1].respect_budgets_for == EvictAfter(0));
  CHECK(policy.rules()[1].force_delete_after.is_never());
}

TEST_CASE("mistakes in the fields for outages") {
  struct Row {
    const char* fields;
    const char* complaint;
    Features features;
  };
  const std::vector<Row> rows{
      {"defaults: {respectBudgetsFor: 1m}", "needs the guard", {.guard = false}},
      {"rules: [{forceDeleteAfter: 1m}]", "needs the guard", {.guard = false}},
      {"guard: {autoPause: [{name: a, for: 1h}]}", "needs the guard", {.guard = false}},
      {"guard: {fenceOn: [a]}", "needs the chart's guard.fencing", {.fencing = false}},
      {"guard: {taintUpTo: 50%}", "needs the guard", {.guard = false}},
      {"guard: {taintUpTo: 50%}", "needs the chart's guard.fencing", {.fencing = false}},
      {"guard: {taintUpTo: 50}", "percentage"},
      {"guard: {taintUpTo: 0%}", "leave the field out"},
      {"rules: [{countFlapsWithin: 1m}]", "needs the guard", {.guard = false}},
      {"defaults: {replaceAfter: 20s}", "needs the guard", {.guard = false}},
      {"defaults: {countFlapsWithin: never}", "0s turns it off"},
      {"guard: {autoPause: [{name: a, for: 1h, ignoreTaints: ['a:NoSchedule']}]}",
       "no value or effect"},
      {"guard: {autoPause: [{name: a, for: 1h, ignoreTaints: ['']}]}", "is not a taint's key"},
      {"defaults: {respectBudgetsFor: never}", "0s turns it off"},
      {"guard: {fenceOn: [unreachable]}", "does not prove that a machine is off"},
      {"guard: {fenceOn: ['a:NoSchedule']}", "give no value or effect"},
      {"guard: {autoPause: [{name: a}]}", "needs the field for"},
      {"guard: {autoPause: [{for: 1h}]}", "needs the field name"},
      {"guard: {autoPause: [{name: Zone, for: 1h}]}", "lower-case"},
      {"guard: {autoPause: [{name: a, for: 1h}, {name: a, for: 1h}]}", "is taken"},
      {"guard: {autoPause: [{name: a, for: 0}]}", "above 0s"},
      {"guard: {autoPause: [{name: a, for: 1h, whenDown: 50}]}", "percentage"},
      {"guard: {autoPause: [{name: a, for: 1h, whenDown: 0%}]}", "percentage"},
      {"guard: {autoPause: [{name: a, for: 1h, minNodes: 0}]}", "from 1"},
      {"guard: {autoPause: [{name: a, for: 1h, per: 'zone=a'}]}", "label key"},
      {"guard: {autoPause: [{name: a, for: 1h, endAfterHealthy: never}]}", "length of time"},
  };
  for (const Row& row : rows) {
    const std::string complaint = policy_complaint(row.fields, row.features);
    INFO(complaint);
    CHECK(complaint.starts_with("p:3: "));
    CHECK(complaint.find(row.complaint) != std::string::npos);
  }
}

}  // namespace reprieve::notation
