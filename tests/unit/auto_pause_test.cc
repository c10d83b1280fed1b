// Which nodes are down, which groups trip, and when a group's Pause comes and goes.
#include "policy/guard/auto_pause.h"

#include <doctest/doctest.h>

#include "tests/unit/notation.h"

namespace reprieve::notation {
namespace {

using Ready = Node::Ready;
constexpr Time kPodWasBound = 1000;

Node troubled_node(Ready ready, std::string_view its_taints, Time written = 0) {
  Node node{.taints = taints(its_taints), .taints_written = written, .ready = ready};
  for (const Taint& taint : node.taints)
    node.taints_written = std::max(node.taints_written, taint.added.value_or(0));
  return node;
}

LivePod bound_pod(std::string_view its_tolerations) {
  LivePod pod;
  pod.settings = settings(its_tolerations);
  pod.status.scheduled = kPodWasBound;
  return pod;
}

GuardPolicy pausing_policy(const std::string& rule) {
  return parse_policy(policy_text("guard: {autoPause: [{name: down, " + rule + "}]}")).guard;
}

// A group of three nodes, its stored Pauses, and a leader.
struct PausedGroup {
  PausedGroup() {
    for (int i = 0; i < 3; ++i) groups.add({}, health);
  }
  void become(NodeHealth next) {
    for (int i = 0; i < 3; ++i) groups.remove({}, health);
    health = next;
    for (int i = 0; i < 3; ++i) groups.add({}, health);
  }
  // Looks once a second, as the leader does.
  void stay(NodeHealth next, Time seconds) {
    become(next);
    for (const Time end = now + seconds; now < end; ++now) {
      for (const Pause& over : leader.review(groups, stored, now))
        *std::ranges::find(stored, over.uid, &Pause::uid) = over;
      for (const Pause& owed : leader.owed(groups, stored, now))
        stored.emplace_back(owed).uid = std::to_string(++made);
    }
  }
  bool is_paused() const { return pause_over({}, nullptr, stored, now) != nullptr; }

  GuardPolicy policy = pausing_policy("for: 100s, endAfterHealthy: 10s");
  NodeGroups groups{policy.auto_pauses};
  NodeHealth health = NodeHealth::kUp;
  GroupOutages leader;
  Pauses stored;
  Time now = 5000;
  int made = 0;
};

}  // namespace

TEST_CASE("whether a node is down") {
  using enum NodeHealth;
  struct Row {
    std::string name;
    Node node;
    const char* pod;
    NodeHealth expected;
  };
  const std::vector<Row> rows{
      {"healthy", troubled_node(Ready::kTrue, ""), "unreachable@60", kUp},
      {"silent, and not tainted yet", troubled_node(Ready::kUnknown, ""), "unreachable@60", kDown},
      {"not Ready", troubled_node(Ready::kFalse, ""), "not-ready@60 unreachable", kDown},
      {"silent, with a pod that only leaves a not-ready node", troubled_node(Ready::kUnknown, ""),
       "not-ready@60 unreachable", kIdle},
      {"new, with a DaemonSet's pod", troubled_node(Ready::kFalse, "not-ready@900"), "*", kIdle},
      {"back, with its taint still on", troubled_node(Ready::kTrue, "unreachable@2000"),
       "unreachable@60", kUp},
      {"tainted by mistake", troubled_node(Ready::kTrue, "a", 2000), "", kDown},
      {"tainted in the second of the binding", troubled_node(Ready::kTrue, "a", 1000), "", kDown},
      {"tainted, with a timer", troubled_node(Ready::kTrue, "a@2000"), "a@600", kDown},
      {"NoSchedule", troubled_node(Ready::kTrue, "a:NoSchedule@2000"), "", kUp},
      {"dedicated", troubled_node(Ready::kTrue, "a", 2000), "a", kUp},
      {"dedicated, with a guest for an hour", troubled_node(Ready::kTrue, "a", 900), "a@3600", kUp},
      {"dedicated, and then tainted", troubled_node(Ready::kTrue, "a@900 b@2000"), "a@3600", kDown},
      {"dedicated, and silent", troubled_node(Ready::kUnknown, "a@900"), "a unreachable@60", kDown},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    NodeTrouble trouble;
    trouble.update(row.node, 3000);
    CHECK(trouble.health(trouble.evicts(bound_pod(row.pod))) == row.expected);
  }
}

TEST_CASE("an undated taint keeps its age when another is written") {
  NodeTrouble trouble;
  trouble.update(troubled_node(Ready::kTrue, "a", 900), 950);
  trouble.update(troubled_node(Ready::kTrue, "a b:NoSchedule", 2000), 2000);
  CHECK_FALSE(trouble.evicts(bound_pod("a@3600")));
  trouble.update(troubled_node(Ready::kTrue, ""), 2100);
  trouble.update(troubled_node(Ready::kTrue, "a", 2200), 2200);
  CHECK(trouble.evicts(bound_pod("a@3600")));
}

TEST_CASE("a Terminating pod counts only if a taint evicted it from a live node") {
  LivePod pod = bound_pod("");
  pod.facts.terminating = true;
  NodeTrouble trouble;
  trouble.update(troubled_node(Ready::kTrue, "a@2000"), 3000);
  CHECK_FALSE(trouble.evicts(pod));
  pod.status.eviction_tried = 2000;
  CHECK(trouble.evicts(pod));
  trouble.update(troubled_node(Ready::kUnknown, "a@2000"), 3000);
  CHECK_FALSE(trouble.evicts(pod));
}

TEST_CASE("whether a group trips") {
  struct Row {
    std::string name;
    std::string rule;
    std::string zone_a;  // A letter for each node: up, down or idle. Zone b has six that are up.
    std::string expected;
  };
  const std::vector<Row> rows{
      {"half", "per: zone", "ddduuu", "down/a"},
      {"less than half", "per: zone", "ddduuuu", ""},
      {"all, but too few", "per: zone", "dd", ""},
      {"a smaller minimum", "per: zone, minNodes: 2", "dd", "down/a"},
      {"new nodes do not dilute it", "per: zone", "dddiiiiiiii", "down/a"},
      {"nor trip it", "per: zone", "uuuiiiiiiii", ""},
      {"one group", "whenDown: 25%", "ddduuu", "down/"},
      {"one group, below", "whenDown: 26%", "ddduuu", ""},
      {"only the nodes selected", "nodeSelector: {matchLabels: {zone: a}}", "ddduuu", "down/"},
      {"nodes without the label are in no group", "per: rack", "dddddd", ""},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    const GuardPolicy policy = pausing_policy("for: 1h, " + row.rule);
    NodeGroups groups(policy.auto_pauses);
    for (const char node : row.zone_a)
      groups.add({{"zone", "a"}}, static_cast<NodeHealth>(std::string_view("udi").find(node)));
    for (int i = 0; i < 6; ++i) groups.add({{"zone", "b"}}, NodeHealth::kUp);
    std::string tripped;
    for (const auto& [key, group] : groups.tripped()) tripped += key;
    CHECK(tripped == row.expected);
  }
}

TEST_CASE("a group's Pause has a valid name, and covers that group") {
  const GuardPolicy policy = pausing_policy(
      "for: 2h, per: zone, nodeSelector: {matchLabels: {pool: x}}, namespaces: [shop], "
      "podSelector: {matchLabels: {app: db}}");
  const Pause pause = NodeGroup{policy.auto_pauses.data(), "West_1.A", 4, 3}.pause(86400);
  CHECK(pause.name == "down-west-1-a-19700102-000000");
  CHECK(pause.scope.text() == "pods with app=db in shop on nodes with pool=x,zone=West_1.A");
  CHECK(pause.reason == "autoPause down: 3 of 4 nodes with zone=West_1.A are down");
  CHECK(pause.until == 86400 + 7200);
  const GuardPolicy endless = pausing_policy("for: never");
  CHECK_FALSE(NodeGroup{endless.auto_pauses.data()}.pause(0).until);
}

TEST_CASE_FIXTURE(PausedGroup, "a group that flaps gets one Pause, which ends once it is healthy") {
  for (int flap = 0; flap < 3; ++flap) {
    stay(NodeHealth::kDown, 5);
    stay(NodeHealth::kUp, 11);
    CHECK(is_paused());
  }
  stay(NodeHealth::kUp, 1);
  CHECK_FALSE(is_paused());
  CHECK(made == 1);
  stay(NodeHealth::kDown, 1);
  CHECK(is_paused());
}

TEST_CASE_FIXTURE(PausedGroup, "a Pause does not return until its group has been healthy") {
  stay(NodeHealth::kDown, 5);
  SUBCASE("it ran out") { stay(NodeHealth::kDown, 100); }
  SUBCASE("it was resumed") { stored[0].ended = now; }
  SUBCASE("it was deleted") { stored.clear(); }
  SUBCASE("it was resumed, and another replica leads") {
    stored[0].ended = now;
    leader = {};
  }
  stay(NodeHealth::kDown, 5);
  stay(NodeHealth::kUp, 5);
  stay(NodeHealth::kDown, 5);
  CHECK(made == 1);
  CHECK_FALSE(is_paused());
  stay(NodeHealth::kUp, 12);
  stay(NodeHealth::kDown, 1);
  CHECK(made == 2);
}

TEST_CASE_FIXTURE(PausedGroup, "an ended Pause is kept until its group has been healthy") {
  stay(NodeHealth::kDown, 120);
  CHECK(stands_for_outage(stored.at(0), policy));
  CHECK_FALSE(stands_for_outage(stored.at(0), {}));
  stay(NodeHealth::kUp, 12);
  CHECK_FALSE(stands_for_outage(stored.at(0), policy));
}

TEST_CASE_FIXTURE(PausedGroup, "a new leader ends a Pause later, never sooner") {
  stay(NodeHealth::kDown, 1);
  stay(NodeHealth::kUp, 9);
  leader = {};
  stay(NodeHealth::kUp, 11);
  CHECK(is_paused());
  stay(NodeHealth::kUp, 1);
  CHECK_FALSE(is_paused());
}

TEST_CASE_FIXTURE(PausedGroup, "a Pause outlives its rule") {
  stay(NodeHealth::kDown, 1);
  groups = NodeGroups();
  stay(NodeHealth::kDown, 50);
  CHECK(is_paused());
}

}  // namespace reprieve::notation
