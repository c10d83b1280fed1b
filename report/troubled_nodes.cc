#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "report/schedule_report.h"

namespace reprieve {
namespace {

// A mistaken taint may have evicted all of a node's pods already, so a new one counts in any case.
constexpr Time kTaintIsNewFor = 600;

Time last_tainted(const Node& node) {
  Time last = 0;
  for (const Taint& taint : node.taints) {
    if (taint.evicts()) last = std::max(last, taint.added.value_or(node.taints_written));
  }
  return last;
}

void add_node(NodeSet& set, const NodeRef& node, Time since) {
  set.nodes.push_back(node);
  if (since != 0) set.first = set.first == 0 ? since : std::min(set.first, since);
  set.last = std::max(set.last, since);
}

// A label counts if most of the set has it, and it is the zone or most of its nodes are in the set.
void find_shared_label(NodeSet& set, const NodesByName& all) {
  std::map<std::pair<std::string_view, std::string_view>, int64_t> counts;
  for (const NodeRef& node : set.nodes)
    node->labels.for_each([&](auto key, auto value) { ++counts[{key, value}]; });
  std::pair<int64_t, bool> best{INT64_MIN, false};
  for (const auto& [label, inside] : counts) {
    if (2 * inside <= std::ssize(set.nodes)) continue;
    int64_t outside = -inside;
    for (const auto& [name, node] : all)
      outside += node->labels.find(label.first) == label.second ? 1 : 0;
    const bool is_zone = label.first == kZoneLabel;
    const bool all_others_have_it = outside == std::ssize(all) - std::ssize(set.nodes);
    const std::pair rank{inside - outside, is_zone};
    if (all_others_have_it || (!is_zone && (inside < 2 || inside <= outside)) || rank <= best)
      continue;
    best = rank;
    set.label = fmt::format("{}={}", label.first, label.second);
    set.with_label = inside;
    set.others_with_label = outside;
  }
}

}  // namespace

TroubledNodes find_troubled_nodes(const SupposedCluster& cluster,
                                  const std::set<std::string>& evicting) {
  const auto& [nodes, are_all, leaders] = cluster.known();
  const Time now = cluster.view().now;
  TroubledNodes found;
  DownCount silent;
  for (const auto& [name, node] : nodes) {
    silent.add(*node, node->is_down() && node->ready != Node::Ready::kFalse);
    const Time tainted = last_tainted(*node);
    if (node->is_down()) {
      add_node(found.down, node, node->has_failed() ? node->ready_changed : node->taints_written);
    } else if (evicting.contains(name) ||
               (node->has_no_execute_taint() && now <= tainted + kTaintIsNewFor)) {
      add_node(found.tainted, node, tainted);
    }
  }
  if (!are_all) return found;
  find_shared_label(found.down, nodes);
  find_shared_label(found.tainted, nodes);
  found.all = nodes.size();
  found.unmarked = std::max<int64_t>(leaders.count.down - std::ssize(found.down.nodes), 0);
  silent.down += found.unmarked;
  const bool is_one_place = found.down.label.starts_with(kZoneLabel) && found.unmarked == 0 &&
                            found.down.with_label == found.down.nodes.size();
  found.blames_control_plane = silent.down > 2 && silent.is_above(50) && !is_one_place;
  return found;
}

}  // namespace reprieve
