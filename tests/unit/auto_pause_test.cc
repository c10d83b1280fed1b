// Which nodes are down, which groups trip, and when a group's Pause comes and goes.
#include "policy/guard/auto_pause.h"

#include <doctest/doctest.h>

#include "tests/unit/watched_pod.h"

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

NodeHealth health_of(const Node& node, const LivePod& pod, const OutageRef& record = nullptr,
                     Time now = 3000) {
  NodeTrouble trouble(node, record, now);
  trouble.add(pod);
  return trouble.health();
}

// A letter for each node: up, down, idle (down, with no pod left), tainted, emptied by that taint,
// shut down (down, with the taint `off`), or a space for none.
NodesByName count_nodes(NodeGroups& groups, std::string_view letters, const std::string& zone) {
  NodesByName nodes;
  for (size_t i = 0; i < letters.size(); ++i) {
    const char letter = letters[i];
    if (letter == ' ') continue;
    Node node = troubled_node(
        letter == 'd' || letter == 'i' || letter == 's' ? Ready::kUnknown : Ready::kTrue,
        letter == 't' || letter == 'e' ? "a@2000" : "");
    if (letter == 's') node.taints = taints("off:NoSchedule");
    node.name = zone + std::to_string(i);
    node.labels = {{"zone", zone}};
    NodeTrouble trouble(node, nullptr, 3000);
    if (letter != 'i' && letter != 'e') trouble.add(bound_pod(""));
    groups.add(node, trouble);
    nodes[node.name] = std::make_shared<const Node>(node);
  }
  return nodes;
}

// A group of nodes, its stored Pauses, and a leader.
struct PausedGroup {
  // Looks once a second, as the leader does.
  void stay(std::string_view letters, Time seconds) {
    NodeGroups groups(policy.auto_pauses);
    const NodesByName nodes = count_nodes(groups, letters, "a");
    for (const Time end = now + seconds; now < end; ++now) {
      leader.review(groups, nodes, stored, now, true);
      for (const Pause& owed : leader.owed(now))
        stored.emplace_back(owed).uid = std::to_string(++made);
      leader.review(groups, nodes, stored, now, true);
      for (Pause& pause : stored) leader.bring_up_to_date(pause, now);
      if (leaders_change) leader = {};
    }
  }
  bool is_paused() const { return pause_over({}, nullptr, stored, now) != nullptr; }

  GuardPolicy policy = pausing_policy("for: 100s, endAfterHealthy: 10s");
  GroupOutages leader;
  bool leaders_change = false;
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
    CHECK(health_of(row.node, bound_pod(row.pod)) == row.expected);
  }
}

TEST_CASE("an undated taint keeps its age when another is written") {
  WatchedPod watched("a@3600");
  watched.pod.status.scheduled = kTainted + 50;
  const auto health = [&] {
    return health_of(*watched.node, watched.pod, watched.book->find("edge"), kTainted + 300);
  };
  watched.taint(0, "a");
  watched.taint(100, "a b:NoSchedule");
  CHECK(health() == NodeHealth::kUp);
  watched.taint(150, "");
  watched.taint(200, "a");
  CHECK(health() == NodeHealth::kDown);
}

TEST_CASE("a Terminating pod counts only while it is being stopped for a taint of a live node") {
  LivePod pod = bound_pod("");
  pod.facts.terminating = true;
  pod.status.grace_ends = 3000;
  const Node live = troubled_node(Ready::kTrue, "a@2000");
  CHECK(health_of(live, pod) == NodeHealth::kUp);
  pod.status.mark = LivePod::Status::Mark::kSet;
  CHECK(health_of(live, pod) == NodeHealth::kDown);
  CHECK(health_of(live, pod, nullptr, 3001) == NodeHealth::kUp);
  CHECK(health_of(troubled_node(Ready::kUnknown, "a@2000"), pod) == NodeHealth::kIdle);
}

TEST_CASE("a node that a taint has emptied counts for ten minutes, in rules that ignore failures") {
  const Node tainted = troubled_node(Ready::kTrue, "a@2000");
  const auto after = [](const NodeTrouble& before, const Node& node, Time now) {
    NodeTrouble trouble(node, nullptr, now);
    trouble.follow(before);
    return trouble;
  };
  NodeTrouble with_pod(tainted, nullptr, 2000);
  with_pod.add(bound_pod(""));
  const NodeTrouble emptied = after(with_pod, tainted, 3000);
  CHECK(emptied.taints() == std::vector<std::string>{"a"});
  CHECK(emptied.down_until() == 3600);
  const NodeTrouble later = after(emptied, tainted, 3600);
  CHECK(later.health() == NodeHealth::kEmptied);
  const auto trips = [&](const std::string& ignored) {
    const GuardPolicy policy = pausing_policy("for: 1h, minNodes: 1, ignoreTaints: " + ignored);
    NodeGroups groups(policy.auto_pauses);
    groups.add(tainted, later);
    return !groups.tripped().empty();
  };
  CHECK(trips("[not-ready, unreachable]"));
  CHECK_FALSE(trips("[not-ready]"));
  CHECK_FALSE(trips("[not-ready, unreachable, a]"));
  CHECK(after(later, tainted, 3601).health() == NodeHealth::kUp);
  CHECK(after(emptied, troubled_node(Ready::kTrue, "b@3000"), 3001).health() == NodeHealth::kUp);
  CHECK(after(emptied, troubled_node(Ready::kUnknown, "a@2000"), 3001).health() ==
        NodeHealth::kIdle);
  CHECK(after(NodeTrouble(tainted, nullptr, 2000), tainted, 3000).health() == NodeHealth::kUp);
}

TEST_CASE("a new leader takes a new taint to have emptied its node") {
  const auto counts_until = [](const char* pod, Time now) {
    NodeTrouble trouble(troubled_node(Ready::kTrue, "a@2000"), nullptr, now);
    trouble.add(bound_pod(pod));
    trouble.assume_emptied();
    return trouble.down_until();
  };
  CHECK(counts_until("*", 2100) == 2600);
  CHECK_FALSE(counts_until("*", 2601));
  CHECK_FALSE(counts_until("a", 2100));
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
    count_nodes(groups, row.zone_a, "a");
    count_nodes(groups, "uuuuuu", "b");
    std::string tripped;
    for (const std::string& key : groups.tripped()) tripped += key;
    CHECK(tripped == row.expected);
  }
}

TEST_CASE("a group's Pause has a valid name, and covers that group") {
  const GuardPolicy policy = pausing_policy(
      "for: 2h, per: zone, nodeSelector: {matchLabels: {pool: x}}, namespaces: [shop], "
      "podSelector: {matchLabels: {app: db}}");
  const Pause pause =
      NodeGroup{policy.auto_pauses.data(), "West_1.A", 4, {{"a", {}}, {"b", {}}, {"c", {}}}}.pause(
          86400);
  CHECK(pause.name == "down-west-1-a-19700102-000000");
  CHECK(pause.scope.text() == "pods with app=db in shop on nodes with pool=x,zone=West_1.A");
  CHECK(pause.reason == "autoPause down: 3 of 4 nodes with zone=West_1.A are down");
  CHECK(pause.until == 86400 + 7200);
  const GuardPolicy endless = pausing_policy("for: never");
  CHECK_FALSE(NodeGroup{endless.auto_pauses.data()}.pause(0).until);
}

TEST_CASE_FIXTURE(PausedGroup, "a group that flaps gets one Pause, which ends once it is healthy") {
  for (int flap = 0; flap < 3; ++flap) {
    stay("ddd", 5);
    stay("uuu", 11);
    CHECK(is_paused());
  }
  stay("uuu", 1);
  CHECK_FALSE(is_paused());
  CHECK(made == 1);
  stay("ddd", 1);
  CHECK(is_paused());
}

TEST_CASE_FIXTURE(PausedGroup,
                  "a Pause returns only for nodes that have come back and failed again") {
  stay("ddd", 5);
  SUBCASE("it ran out") { stay("ddd", 100); }
  SUBCASE("it was resumed") { stored[0].ended = now; }
  SUBCASE("it was deleted") { stored.clear(); }
  SUBCASE("it was resumed, and another replica leads") {
    stored[0].ended = now;
    leader = {};
  }
  stay("ddd", 5);
  CHECK(made == 1);
  CHECK_FALSE(is_paused());
  stay("uuu", 5);
  stay("ddd", 1);
  CHECK(made == 2);
  CHECK(is_paused());
}

TEST_CASE_FIXTURE(PausedGroup,
                  "a group that returns, is resumed and fails again gets a second Pause") {
  stay("ddd", 5);
  stay("uuu", 2);
  stored[0].ended = now;
  stay("uuu", 2);
  stay("ddd", 1);
  CHECK(made == 2);
  CHECK(is_paused());
}

TEST_CASE_FIXTURE(PausedGroup, "an ended Pause is kept until its group has been healthy") {
  stay("ddd", 120);
  CHECK(stands_for_outage(stored.at(0), policy));
  CHECK_FALSE(stands_for_outage(stored.at(0), {}));
  stay("uuu", 12);
  CHECK_FALSE(stands_for_outage(stored.at(0), policy));
}

TEST_CASE_FIXTURE(PausedGroup, "a new leader ends a Pause later, never sooner") {
  stay("ddd", 1);
  stay("uuu", 9);
  leader = {};
  stay("uuu", 11);
  CHECK(is_paused());
  stay("uuu", 1);
  CHECK_FALSE(is_paused());
}

TEST_CASE_FIXTURE(PausedGroup, "only recoveries end a Pause") {
  SUBCASE("under one leader") {}
  SUBCASE("under a new leader each second") { leaders_change = true; }
  for (const auto& [tripped, then] : {std::pair{"dddddd", "ddiiii"},
                                      {"dddddd", "dd    "},
                                      {"ddd", "iiiuuuuuu"},
                                      {"tttuuu", "eeeuuu"}}) {
    const std::string letters = then;
    INFO(letters);
    stored.clear();
    leader = {};
    stay(tripped, 1);
    stay(then, 90);
    CHECK(is_paused());
  }
}

TEST_CASE_FIXTURE(PausedGroup, "a Pause ends when none of its nodes is left") {
  stay("ddd", 1);
  stay("   uuu", 1);
  CHECK_FALSE(is_paused());
  CHECK(stored.at(0).nodes_deleted);
  CHECK_FALSE(stored.at(0).healthy);
  CHECK_FALSE(stands_for_outage(stored.at(0), policy));
}

TEST_CASE_FIXTURE(PausedGroup, "a node with an ignored taint does not help to trip the rule") {
  policy = pausing_policy("for: 100s, endAfterHealthy: 10s, ignoreTaints: ['of*']");
  for (const char* letters : {"sssuu", "ssddu", "ssssddduuu"}) stay(letters, 1);
  CHECK(made == 0);
  stay("sdddu", 1);
  REQUIRE(made == 1);
  const Node off{.taints = taints("off:NoSchedule")};
  const Node other;
  CHECK_FALSE(stored[0].scope.covers({}, &off));
  CHECK(stored[0].scope.covers({}, &other));
  stay("sssdu", 90);
  CHECK_MESSAGE(is_paused(), "a node that is shut down has not recovered");
}

TEST_CASE_FIXTURE(PausedGroup, "a node that has failed is ignored before its taint has come") {
  policy = pausing_policy("for: 100s, ignoreTaints: [unreachable, not-ready]");
  stay("ddd", 1);
  CHECK(made == 0);
  stay("ttt", 1);
  CHECK(made == 1);
}

TEST_CASE_FIXTURE(PausedGroup, "an old outage does not use up the Pause that a new one needs") {
  stay("ddduuu", 120);
  SUBCASE("its pods are still there") { stay("dddddd", 1); }
  SUBCASE("they have gone, and another replica leads") {
    leader = {};
    stay("iiiddd", 1);
  }
  SUBCASE("its own nodes recovered, and fail again") {
    stay("uuuuuu", 12);
    stay("ddduuu", 1);
  }
  CHECK(made == 2);
  CHECK(is_paused());
}

TEST_CASE_FIXTURE(PausedGroup, "a Pause that names no nodes is for all that are not Ready") {
  stay("dddddd", 1);
  stored[0].down.reset();
  leader = {};
  SUBCASE("most have lost their pods") { stay("ddiiii", 90); }
  SUBCASE("most have been deleted") { stay("d     ", 90); }
  CHECK(is_paused());
}

TEST_CASE_FIXTURE(PausedGroup, "a Pause outlives its rule") {
  stay("ddd", 1);
  policy = {};
  stay("ddd", 50);
  CHECK(is_paused());
}

}  // namespace reprieve::notation
