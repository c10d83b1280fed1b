// `taintUpTo`, and what a command says of a taint that has not come.
#include "policy/guard/early_taints.h"

#include <doctest/doctest.h>

#include "policy/admission/concerns.h"
#include "tests/unit/watched_pod.h"

namespace reprieve::notation {
namespace {

// A letter for each node: up, silent but still marked Ready, unreachable (d), not-ready with a live
// kubelet (n), or unreachable with a kubelet that is back (b).
NodesByName nodes_like(std::string_view letters, size_t zones = 1) {
  NodesByName nodes;
  for (size_t i = 0; i < letters.size(); ++i) {
    Node node{
        .name = std::to_string(i),
        .labels = {{"topology.kubernetes.io/zone", std::to_string(i * zones / letters.size())}},
        .ready = Node::Ready::kTrue};
    if (letters[i] == 'd' || letters[i] == 'b') node.ready = Node::Ready::kUnknown;
    if (letters[i] == 'n') node.ready = Node::Ready::kFalse;
    nodes[std::to_string(i)] = std::make_shared<const Node>(node);
  }
  return nodes;
}

// A leader that lists the Leases every two seconds. Kubelets renew every ten.
struct LeaseWatcher {
  // How many seconds pass until the node may be tainted. Nothing if more than `seconds` do.
  std::optional<Time> stay(const std::string& letters, Time seconds, size_t node = 0) {
    const NodesByName nodes = nodes_like(letters);
    for (const Time began = now; now < began + seconds; now += between_lists) {
      for (size_t i = 0; i < letters.size(); ++i) {
        const std::string name = std::to_string(i);
        if (letters[i] != 's' && letters[i] != 'd') versions[name] = std::to_string((now + i) / 10);
        versions.try_emplace(name, "old");
        if (nodes.at(name)->has_failed()) failed_since.try_emplace(name, now);
      }
      rules.take_leases(versions, now, now);
      rules.count(nodes, percent, now);
      const std::string name = std::to_string(node);
      if (failed_since.contains(name) &&
          rules.may_taint(*nodes.at(name), failed_since.at(name), now))
        return now - began;
    }
    return std::nullopt;
  }

  EarlyTaints rules;
  LeaseVersions versions;
  std::map<std::string, Time> failed_since;
  int percent = 50;
  Time between_lists = 2;
  Time now = kTainted;
};

std::string outlook_for(const std::string& letters, size_t zones, std::string_view fields = "") {
  const ClusterView view = view_with(parse_policy(policy_text(fields)), nullptr, {}, kTainted);
  const TaintOutlook outlook = taint_outlooks(nodes_like(letters, zones), view).at("0");
  CHECK(outlook.comes != outlook.text.starts_with("no taint will come"));
  return outlook.text;
}

}  // namespace

TEST_CASE("when a node may be tainted early") {
  const std::vector<std::tuple<std::string, int, std::optional<Time>>> rows{
      {"duuu", 50, 20},           {"nuuu", 50, 20},           {"dsuu", 50, 20},
      {"dduuu", 40, 20},          {"ddduu", 60, 20},          {"ddduu", 59, std::nullopt},
      {"dssu", 50, std::nullopt}, {"nnnu", 50, std::nullopt}, {"dsss", 100, std::nullopt},
      {"buuu", 50, std::nullopt}, {"suuu", 50, std::nullopt},
  };
  for (const auto& row : rows) {
    INFO(std::get<0>(row));
    LeaseWatcher watcher{.percent = std::get<1>(row)};
    CHECK(watcher.stay(std::get<0>(row), 1000) == std::get<2>(row));
  }
}

TEST_CASE_FIXTURE(LeaseWatcher,
                  "a node that has long been silent is tainted as soon as it is marked") {
  CHECK_FALSE(stay("dsuu", 40, 1));
  CHECK(stay("dduu", 100, 1) == 0);
}

TEST_CASE_FIXTURE(LeaseWatcher,
                  "a cut that begins while the Leases are being followed is noticed") {
  CHECK_FALSE(stay("uduuuu", 100));
  CHECK_FALSE(stay("sdssss", 4));
  CHECK_FALSE(stay("ddssss", 1000));
}

TEST_CASE_FIXTURE(LeaseWatcher, "the stragglers of a recovery get five minutes") {
  CHECK_FALSE(stay("ddss", 100));
  CHECK_FALSE(stay("dddu", 50));
  CHECK(stay("dduu", 1000) >= 300);
}

TEST_CASE_FIXTURE(LeaseWatcher, "lists that are too far apart prove nothing") {
  between_lists = 21;
  CHECK_FALSE(stay("duuu", 1000));
}

TEST_CASE("a new leader reads a mass failure from the nodes' conditions") {
  const auto last = [](std::initializer_list<std::pair<Time, Time>> created_and_ready) {
    NodesByName nodes = nodes_like("d");
    for (const auto& [created, ready] : created_and_ready) {
      nodes[std::to_string(nodes.size())] = std::make_shared<const Node>(
          Node{.ready = Node::Ready::kTrue, .ready_changed = ready, .created = created});
    }
    return last_mass_failure(nodes, 50, 1000);
  };
  CHECK(last({{0, 800}, {0, 900}, {0, 950}}) == 900);
  CHECK(last({{0, 100}, {0, 100}, {0, 950}}) == 0);
  CHECK(last({{0, 600}, {0, 700}, {0, 950}}) == 0);
  CHECK(last({{800, 810}, {900, 910}, {0, 950}}) == 0);
}

TEST_CASE("a node whose evictable pods are all paused is skipped") {
  const Node node{.ready = Node::Ready::kUnknown};
  const ClusterView view =
      view_with({}, nullptr, {{.scope = {{.namespaces = {"shop", "kube-system"}}}}}, kTainted);
  std::vector<LivePod> pods{live_pod("unreachable@60"), live_pod("*")};
  pods[1].ns = "agents";
  CHECK_FALSE(is_worth_tainting(node, pods, view));
  pods.emplace_back(live_pod("unreachable@60")).ns = "kube-system";
  CHECK(is_worth_tainting(node, pods, view));
}

TEST_CASE("what a command says of a taint that has not come") {
  const std::string three_of_five =
      "Kubernetes by default taints no node in a zone with 3 of 5 down. ";
  CHECK(outlook_for("duuuu", 1).empty());
  CHECK(outlook_for("ddduu", 1) ==
        "no taint will come: " + three_of_five +
            "With guard.taintUpTo at 60% or more, Reprieve would taint them");
  CHECK(outlook_for("ddduu", 1, "guard: {taintUpTo: 50%}") ==
        "no taint will come: " + three_of_five +
            "guard.taintUpTo is 50%, and does not act with 60% of all nodes down");
  CHECK(outlook_for("ddduu", 1, "guard: {taintUpTo: 60%}") ==
        three_of_five +
            "guard.taintUpTo has Reprieve taint them about 20s after they stop being Ready");
  CHECK(outlook_for("ddduu", 1, "mode: audit\nguard: {taintUpTo: 60%}").ends_with("only logs"));
  CHECK(outlook_for("ddd", 1, "guard: {taintUpTo: 100%}").find("every node down") !=
        std::string::npos);
  CHECK(outlook_for(std::string(100, 'd') + std::string(200, 'u'), 3)
            .find("in 10s, which takes 16m40s for 100 nodes") != std::string::npos);
  CHECK(outlook_for(std::string(40, 'd') + std::string(20, 'u'), 1).find("in 1m40s,") !=
        std::string::npos);
}

TEST_CASE("a pod stays on a node that no taint will come to") {
  LivePod pod = live_pod("unreachable@3");
  pod.node = "0";
  const NodesByName nodes = nodes_like("ddduu");
  const ClusterView view = view_with({}, nodes.at("0"), {}, kTainted);
  CHECK(forecast(pod, view, nullptr).awaits_taint);
  const TaintOutlooks outlooks = taint_outlooks(nodes, view);
  const Forecast found = forecast(pod, view, nullptr, outlooks);
  CHECK_FALSE(found.deadline);
  CHECK(concerns_of(pod, found, [] { return false; }).at(0).code == "no-taint");
}

}  // namespace reprieve::notation
