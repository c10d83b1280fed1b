#include "policy/guard/outage_history.h"

#include <algorithm>
#include <set>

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
  std::vector<FlappingNode> found;
  for (const auto& [node, total] : by_node) {
    if (total.outages >= kOutagesOfAFlappingNode) found.push_back(total);
  }
  std::ranges::stable_sort(found, std::greater(), &FlappingNode::outages);
  return found;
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

}  // namespace reprieve
