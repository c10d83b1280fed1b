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

// A record names workloads, so labels and pods' names select by way of the pods that exist now.
class WorkloadFilter {
 public:
  WorkloadFilter(const Caller& caller, const SelectOptions& select)
      : ns_(namespace_of(select, caller)),
        takes_all_(select.names.empty() && select.selector.empty()),
        named_(mapped(select.names, WorkloadName::parse)) {
    if (select.selector.empty() && std::ranges::none_of(named_, &WorkloadName::is_pod)) return;
    SelectOptions on_any_node = select;
    on_any_node.nodes.clear();
    on_any_node.node_selector.clear();
    const Selection present(caller, on_any_node, {.nodes = false});
    present.pods().for_each(
        [&](auto, const LivePod& pod) { of_present_pods_.insert(workload_key(pod)); });
  }

  bool takes_everything() const { return takes_all_ && ns_.empty(); }

  // `key` is NAMESPACE/KIND/NAME.
  bool takes(const std::string& key) const {
    if (!ns_.empty() && !key.starts_with(ns_ + '/')) return false;
    if (takes_all_ || of_present_pods_.contains(key)) return true;
    const std::string workload = key.substr(key.find('/') + 1);
    return std::ranges::any_of(named_, [&](const WorkloadName& each) { return each.is(workload); });
  }

 private:
  const std::string ns_;
  const bool takes_all_;
  std::vector<WorkloadName> named_;
  std::set<std::string> of_present_pods_;
};

// Of a Node that has gone, only the name and the zone are known.
class NodeFilter {
 public:
  NodeFilter(const Caller& caller, const SelectOptions& select)
      : names_(select.nodes.begin(), select.nodes.end()) {
    if (select.node_selector.empty()) return;
    selector_ = parse_selector_syntax(select.node_selector);
    list_if_allowed(caller, core_path("nodes"), [&](Json object) {
      const Node node = read_node(object);
      matches_[node.name] = selects(selector_, node.labels);
    });
  }

  bool takes(const Outage& outage) {
    if (!names_.empty() && !names_.contains(outage.node)) return false;
    if (const auto found = matches_.find(outage.node); found != matches_.end())
      return found->second;
    if (std::ranges::any_of(selector_,
                            [&](const Requirement& each) { return each.key != kZoneLabel; })) {
      ++unknown;
      return false;
    }
    return selects(selector_, outage.zone.empty() ? Labels() : Labels{{kZoneLabel, outage.zone}});
  }

  size_t unknown = 0;

 private:
  const std::set<std::string> names_;
  Selector selector_;
  std::map<std::string, bool> matches_;
};

void keep_selected_workloads(Outage& outage, const WorkloadFilter& filter, History& history) {
  std::erase_if(outage.workloads, [&](const auto& workload) {
    const auto& [name, counts] = workload;
    const bool is_named = name != OutageBook::kOtherWorkloads;
    if (is_named ? filter.takes(name) : filter.takes_everything()) return false;
    (is_named ? history.unselected : history.unnamed) +=
        counts.evicted() + counts.kept + counts.lost;
    return true;
  });
}

void read_past_pauses(Api& api, History& history) {
  history.has_pauses =
      unless_forbidden([&] { history.pauses = list_pauses(api).value_or(Pauses()); });
  std::erase_if(history.pauses, [&](const Pause& pause) {
    return !pause.has_begun(history.now) || pause.end_by(history.now) < history.since;
  });
  std::ranges::stable_sort(history.pauses, {}, &Pause::start);
}

}  // namespace

Time Recoveries::percentile(size_t percent) const {
  return lengths.at((lengths.size() * percent + 99) / 100 - 1);
}

OutageHistory history_of_outages(std::vector<Outage> outages, Time now) {
  std::ranges::stable_sort(outages, {}, &Outage::began);
  OutageHistory history{.incidents = incidents_of(outages),
                        .flapping = flapping_nodes(outages, now)};
  for (const Outage& outage : outages) {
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
  history.outages = std::move(outages);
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
  const WorkloadFilter workloads(caller, select);
  NodeFilter nodes(caller, select);
  std::set<std::string> seen;
  std::vector<Outage> outages;
  const auto keep = [&](Json object) {
    Outage outage = read_outage(object);
    if (outage.ended.value_or(history.now) < history.since || !seen.insert(outage.name).second ||
        !nodes.takes(outage))
      return;
    keep_selected_workloads(outage, workloads, history);
    outages.push_back(std::move(outage));
  };
  visit_outages(caller.api, {}, "", ListFrom::kCache, keep,
                [&](const UnreadableObject& object) { caller.warn("Outage " + object.text()); });
  if (nodes.unknown > 0) {
    caller.warn(fmt::format(
        "--node-selector leaves out the outages of nodes whose labels cannot be read any more: {}",
        nodes.unknown));
  }
  static_cast<OutageHistory&>(history) = history_of_outages(std::move(outages), history.now);
  read_past_pauses(caller.api, history);
  return history;
}

}  // namespace reprieve
