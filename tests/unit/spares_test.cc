// When spares start, and the steps that keep the right pods.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "kube/objects/objects.h"
#include "policy/model/pod.h"
#include "tests/unit/watched_pod.h"

namespace reprieve::notation {
namespace {

// Twenty nodes, whose kubelets renew every ten seconds, each at its own moment.
struct WatchedNodes {
  WatchedNodes() {
    leases.set_watching(true, now);
    for (int i = 0; i < 20; ++i) put({.name = std::to_string(i), .ready = Node::Ready::kTrue});
    wait(60);
  }

  void put(const Node& node) { nodes[node.name] = std::make_shared<const Node>(node); }
  void mark(int number) {
    put({.name = std::to_string(number),
         .taints = taints("unreachable:NoSchedule"),
         .ready = Node::Ready::kUnknown,
         .ready_changed = now});
  }
  // The first `silent` nodes do not renew. Each gets its taint, and loses it, at once.
  void wait(Time seconds, int silent = 0) {
    for (const Time end = now + seconds; now < end;) {
      const KubeletLease lease{std::to_string(++now), 40, now};
      for (int i = silent; i < 20; ++i) {
        if ((now + i) % 10 == 0) leases.lease_changed(std::to_string(i), &lease, now);
      }
      for (const std::string& name : courses.review(nodes, leases, taint_after, now)) {
        Node node = *nodes.at(name);
        std::erase_if(node.taints, [](auto& each) { return each.key == kSilentTaint; });
        if (courses.of(name).wants_taint)
          node.taints.push_back({std::string(kSilentTaint), "", std::string(kNoSchedule)});
        put(node);
        most_starting = std::max(most_starting, count(&NodeCourse::may_start_spares));
      }
    }
  }
  int64_t count(bool NodeCourse::*what) const {
    return std::ranges::count_if(nodes, [&](auto& each) { return courses.of(each.first).*what; });
  }

  Time now = kTainted;
  EvictAfter taint_after{20};
  NodesByName nodes;
  NodeView leases;
  NodeCourses courses;
  int64_t most_starting = 0;
};

TEST_CASE("spares start on the Lease alone for up to a tenth of the nodes") {
  for (const int silent : {1, 2, 3, 7}) {
    CAPTURE(silent);
    const int starting = silent <= 2 ? silent : 0;
    WatchedNodes cluster;
    cluster.wait(30, silent);
    CHECK(cluster.count(&NodeCourse::may_start_spares) == starting);
    cluster.wait(30);
    CHECK(cluster.most_starting == starting);
    CHECK(cluster.count(&NodeCourse::is_steady) == 20);
  }
}

TEST_CASE("a marked node's spares wait until the other silent nodes are closed") {
  WatchedNodes cluster;
  cluster.wait(35, 7);
  cluster.mark(0);
  cluster.wait(1, 7);
  CHECK(cluster.count(&NodeCourse::may_start_spares) == 0);
  cluster.wait(7, 7);
  CHECK(cluster.count(&NodeCourse::wants_taint) == 6);
  CHECK(cluster.count(&NodeCourse::may_start_spares) == 1);
}

TEST_CASE("where nodes cannot be tainted, that wait has an end") {
  WatchedNodes cluster;
  cluster.taint_after = EvictAfter::never();
  cluster.wait(50, 2);
  cluster.mark(0);
  cluster.wait(60, 2);
  CHECK(cluster.most_starting == 0);
  cluster.wait(15, 2);
  CHECK(cluster.most_starting == 1);
}

TEST_CASE("with no healthy node, no spare starts and no node is tainted") {
  WatchedNodes cluster;
  cluster.wait(50, 20);
  cluster.mark(0);
  cluster.wait(200, 20);
  CHECK(cluster.most_starting == 0);
  CHECK(cluster.count(&NodeCourse::wants_taint) == 0);
}

// A ReplicaSet whose pods are words such as "old:dead,aside". A pod is Ready and on a healthy node
// unless it is `unready`, `unbound`, or on a node that is `dead`, or `back` for only a minute. One
// that is `new` was made after the others were set aside.
struct Family {
  Family(int64_t replicas, std::string_view text) {
    owners.set->replicas = replicas;
    std::istringstream words{std::string(text)};
    for (std::string word; words >> word;) {
      const auto is = [&](const char* trait) {
        return word.find(trait, word.find(':')) != std::string::npos;
      };
      LivePod& pod = pods.emplace_back(live_pod("not-ready@300 unreachable@300"));
      pod.name = word.substr(0, word.find(':'));
      pod.labels = {{kHashLabel, "h"}};
      pod.facts.of_deployment = true;
      pod.node = is("dead") ? "dead" : is("back") ? "back" : is("unbound") ? "" : "well";
      pod.status.ready = !is("dead") && !is("unready") && !is("unbound");
      pod.status.started = !is("unbound");
      pod.status.created = is("new") ? kTainted - 2000 : 1;
      if (is("aside")) pod.aside = SetAside{kTainted - 2000, is("flapping"), true};
      if (is("spare")) pod.own_cost = "";
      if (is("spare")) pod.deletion_cost = is("dear") ? "5" : kLowestCost;
    }
  }

  SparePlan plan(int64_t room = 100) const {
    const auto course = [](const std::string& node) {
      const bool down = node == "dead";
      return NodeCourse{.is_down = down,
                        .since = kTainted - (node == "well" ? 1000 : 60),
                        .may_start_spares = down,
                        .is_steady = !down};
    };
    const ClusterView view =
        view_with(parse_policy(policy_text("defaults: {replaceAfter: 20s, countFlapsWithin: 10m}")),
                  std::make_shared<const Node>(), {}, kTainted);
    const Neighbours none;
    return plan_spares(pods, {view, course, &owners, &none, room});
  }
  std::string steps() const {
    std::string text;
    for (const SpareStep& step : plan().steps) {
      text += fmt::format("{}{} {}{}", text.empty() ? "" : ", ", step.pod.name, step.name(),
                          step.goes ? " to go" : "");
    }
    return text;
  }

  Owners owners{ReplicaSet{.name = "web-h", .deployment = "web"}, Deployment()};
  std::vector<LivePod> pods;
};

TEST_CASE("the steps for one ReplicaSet") {
  struct Row {
    const char* name;
    int64_t replicas;
    const char* pods;
    const char* steps;
  };
  const std::vector<Row> rows{
      {"a pod on a dead node is set aside", 2, "a: p:dead", "p set-aside"},
      {"its spare is marked, and no older pod", 2, "a: p:dead,aside s:new,unbound", "s marked"},
      {"with a full quota nothing is marked", 2, "a: p:dead,aside", ""},
      {"the spare of an evicted pod stays", 2, "a: s:new,spare", "s unmarked"},
      {"the mark stays until the ReplicaSet has acted", 2, "a: p: s:new,spare", ""},
      {"a pod returns", 2, "a: p:back,aside s:new,spare", "p taken-back"},
      {"a spare is marked first", 2, "a: p:back,aside s:new", "s marked, p taken-back"},
      {"and so is one whose cost was changed", 1, "p:back,aside s:new,spare,dear",
       "s marked, p taken-back"},
      {"not while it is unready", 1, "p:back,aside,unready s:new,spare", ""},
      {"not while a bystander is", 2, "a:unready p:back,aside s:new,spare", ""},
      {"a bystander with no node is no reason to wait", 2, "a:unbound p:back,aside s:new,spare",
       "p taken-back"},
      {"not while its node may flap again", 1, "p:back,aside,flapping s:new,spare", ""},
      {"but once that has been well for long", 1, "p:aside,flapping s:new,spare", "p taken-back"},
      {"a pod that stays unready goes", 1, "p:aside,unready s:new,spare", "p taken-back to go"},
      {"unless its spare is no better", 1, "p:aside,unready s:new,spare,unready", "p taken-back"},
      {"after a scale-down took the spare, the pod goes", 1, "a: p:back,aside",
       "p taken-back to go"},
      {"a spare that returns too uses up no other", 2,
       "a: p:back,aside s:new,back,aside,spare t:new,spare", "p taken-back, s taken-back"},
      {"from six to five, three pods stay aside", 5,
       "a: b: c: p:dead,aside q:dead,aside r:dead,aside s:new,spare t:new,spare", ""},
      {"from two to one, one does", 1, "p:dead,aside q:dead,aside s:new,spare",
       "q taken-back to go"},
      {"a spare that is aside goes first", 1, "p:dead,aside s:new,back,aside,spare t:new,spare",
       "s taken-back to go"},
      {"at zero none does", 0, "p:dead,aside", "p taken-back to go"},
      {"there are never over twice the replicas", 1, "p:dead,aside s:new,dead,spare", ""},
  };
  for (const Row& row : rows) {
    CAPTURE(row.name);
    CHECK(Family(row.replicas, row.pods).steps() == row.steps);
  }
}

TEST_CASE("an old revision's pods are taken back at once, and get no new spares") {
  Family family(2, "p:dead,aside q:dead s:new,spare");
  family.owners.deployment->revision = 2;
  CHECK(family.steps() == "p taken-back to go");
  family.pods.erase(family.pods.begin());
  CHECK(family.steps() == "s unmarked");
}

TEST_CASE("a pod that was bound to a node that was down gets no spare") {
  Family family(1, "p:dead");
  family.pods[0].status.started = false;
  family.pods[0].status.scheduled = kTainted - 30;
  CHECK(family.steps().empty());
}

TEST_CASE("Pending spares are bounded") {
  std::string pods;
  for (int i = 0; i < 80; ++i) pods += fmt::format("p{}:dead ", i);
  CHECK(Family(80, pods).plan().steps.size() == kMostPendingSparesOfASet);
  CHECK(Family(80, pods).plan(3).steps.size() == 3);
  CHECK(Family(81, pods + "q:dead,aside").plan(3).steps.size() == 2);
}

// Every later release must open a pod that is stored like this.
TEST_CASE("the record of version 1 is read whole") {
  const LivePod pod = read_live_pod(JsonParser().parse(R"({"metadata": {
    "namespace": "shop", "name": "web-5d9c-x", "labels": {"pod-template-hash": "set-aside-5d9c"},
    "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "d",
                         "controller": true}],
    "annotations": {"reprieve/set-aside":
      "{\"flapping\":true,\"replicaSet\":\"web-5d9c\",\"since\":\"1970-01-01T00:01:40Z\",\"version\":1}"}}})"));
  REQUIRE(pod.aside);
  CHECK(pod.aside->since == 100);
  CHECK(pod.aside->flapping);
  CHECK(workload_of(pod) == "Deployment/web");
  CHECK(replica_set_of(pod) == "shop/web-5d9c");
  CHECK(pod.labels == Labels{{kHashLabel, "5d9c"}});
}

}  // namespace
}  // namespace reprieve::notation
