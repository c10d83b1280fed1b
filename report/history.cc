#include "report/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <set>

#include "control/guard/resource_calls.h"
#include "kube/client/api.h"
#include "kube/objects/objects.h"
#include "kube/objects/resources.h"
#include "policy/guard/outage_book.h"
#include "policy/model/labels.h"
#include "report/selection.h"

namespace reprieve {
namespace {

// The node controller can take minutes to mark all the nodes of one failure, but leaves no long
// gap.
constexpr Time kLongestGapInAnIncident = 60;

std::vector<std::vector<size_t>> incidents_of(const std::vector<Outage>& outages) {
  struct Open {
    size_t incident = 0;
    Time last_began = 0;
    std::set<std::string_view> nodes;
  };
  std::vector<std::vector<size_t>> incidents;
  // A round of maintenance taints is no part of a failure that comes in the same minute.
  std::map<bool, Open> by_cause;
  for (size_t i = 0; i < outages.size(); ++i) {
    const Outage& outage = outages[i];
    Open& open = by_cause[outage.is_failure()];
    if (open.nodes.empty() || open.nodes.contains(outage.node) ||
        outage.began > open.last_began + kLongestGapInAnIncident) {
      open = {incidents.size()};
      incidents.emplace_back();
    }
    open.last_began = outage.began;
    open.nodes.insert(outage.node);
    incidents[open.incident].push_back(i);
  }
  return incidents;
}

std::vector<FlappingNode> flapping_nodes(const std::vector<Outage>& outages, Time now) {
  std::map<std::string_view, FlappingNode> by_node;
  for (const Outage& outage : outages) {
    FlappingNode& total = by_node[outage.node];
    total = {outage.node, total.outages + 1, total.seconds_down + outage.length(now), outage.began};
  }
  std::erase_if(by_node,
                [](const auto& each) { return each.second.outages < kOutagesOfAFlappingNode; });
  auto found = mapped(by_node, [](const auto& each) { return each.second; });
  std::ranges::stable_sort(found, std::greater(), &FlappingNode::outages);
  return found;
}

// Returns a test of NAMESPACE/KIND/NAME. A record names workloads, so labels and pods' names select
// by way of the pods that exist now.
auto workload_filter(const Caller& caller, SelectOptions select) {
  const std::string ns = namespace_of(select, caller);
  const bool takes_all = select.names.empty() && select.selector.empty();
  const auto named = mapped(select.names, WorkloadName::parse);
  std::set<std::string> of_present_pods;
  if (!select.selector.empty() || std::ranges::any_of(named, &WorkloadName::is_pod)) {
    select.nodes.clear();
    select.node_selector.clear();
    const Selection present(caller, select, {.nodes = false});
    present.pods().for_each(
        [&](auto, const LivePod& pod) { of_present_pods.insert(workload_key(pod)); });
  }
  return [=, present = std::move(of_present_pods)](const std::string& key) {
    if (key == OutageBook::kOtherWorkloads) return takes_all && ns.empty();
    if (!ns.empty() && !key.starts_with(ns + '/')) return false;
    if (takes_all || present.contains(key)) return true;
    const std::string workload = key.substr(key.find('/') + 1);
    return std::ranges::any_of(named, [&](const WorkloadName& each) { return each.is(workload); });
  };
}

// Returns a test of an Outage's node. Of a Node that has gone, only the name and the zone are
// known, and the test counts in `unknown` the outages that need more.
auto node_filter(const Caller& caller, const SelectOptions& select, size_t& unknown) {
  Selector selector;
  std::map<std::string, bool> matches;
  if (!select.node_selector.empty()) {
    selector = parse_selector_syntax(select.node_selector);
    list_if_allowed(caller, core_path("nodes"), [&](Json object) {
      const Node node = read_node(object);
      matches[node.name] = selects(selector, node.labels);
    });
  }
  return [=, &unknown](const Outage& outage) {
    if (!select.nodes.empty() && !contains(select.nodes, outage.node)) return false;
    if (matches.contains(outage.node)) return matches.at(outage.node);
    if (std::ranges::any_of(selector, [](auto& each) { return each.key != kZoneLabel; })) {
      ++unknown;
      return false;
    }
    return selects(selector, outage.zone.empty() ? Labels() : Labels{{kZoneLabel, outage.zone}});
  };
}

}  // namespace

Time Recoveries::percentile(size_t percent) const {
  return lengths.at((lengths.size() * percent + 99) / 100 - 1);
}

History summed_up(History history) {
  const Time now = history.now;
  std::ranges::stable_sort(history.outages, {}, &Outage::began);
  history.incidents = incidents_of(history.outages);
  history.flapping = flapping_nodes(history.outages, now);
  for (const Outage& outage : history.outages) {
    for (const auto& [name, counts] : outage.workloads) history.workloads[name].add(counts);
    if (!outage.ended || outage.how_ended != Outage::End::kRecovered) continue;
    Recoveries& like = outage.is_failure() ? history.from_failures : history.from_other_taints;
    like.lengths.push_back(outage.length(now));
    const Time tainted = outage.tainted_for(now);
    for (size_t i = 0; i < kUsualTimes.size(); ++i)
      like.would_evict.at(i) += tainted >= kUsualTimes.at(i) ? 1 : 0;
  }
  std::ranges::sort(history.from_failures.lengths);
  std::ranges::sort(history.from_other_taints.lengths);
  return history;
}

History read_history(const Caller& caller, const SelectOptions& select, EvictAfter length) {
  if (!has_guard_resources(caller.api)) {
    throw InputError(
        "this cluster keeps no record of outages: the chart's guard.enabled is off. It also works "
        "in audit mode");
  }
  History history{.now = caller.api.now()};
  history.since = length.is_never() ? 0 : std::max<Time>(history.now - length.seconds(), 0);
  const auto takes_workload = workload_filter(caller, select);
  size_t unknown_nodes = 0;
  const auto takes_node = node_filter(caller, select, unknown_nodes);
  std::set<std::string> seen;
  const auto keep = [&](Json object) {
    Outage outage = read_outage(object);
    if (outage.ended.value_or(history.now) < history.since || !seen.insert(outage.name).second ||
        !takes_node(outage))
      return;
    std::erase_if(outage.workloads, [&](const auto& workload) {
      const auto& [name, counts] = workload;
      if (takes_workload(name)) return false;
      (name == OutageBook::kOtherWorkloads ? history.unnamed : history.unselected) +=
          counts.evicted() + counts.kept + counts.lost;
      return true;
    });
    history.outages.push_back(std::move(outage));
  };
  visit_outages(caller.api, {}, "", ListFrom::kCache, keep,
                [&](const UnreadableObject& object) { caller.warn("Outage " + object.text()); });
  if (unknown_nodes > 0) {
    caller.warn(fmt::format(
        "--node-selector leaves out the outages of nodes whose labels cannot be read any more: {}",
        unknown_nodes));
  }
  history.has_pauses =
      unless_forbidden([&] { history.pauses = list_pauses(caller.api).value_or(Pauses()); });
  std::erase_if(history.pauses, [&](const Pause& pause) {
    return !pause.has_begun(history.now) || pause.end_by(history.now) < history.since;
  });
  std::ranges::stable_sort(history.pauses, {}, &Pause::start);
  return summed_up(std::move(history));
}

}  // namespace reprieve
