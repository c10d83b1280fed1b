#include "policy/model/outage.h"

#include <algorithm>

namespace reprieve {
namespace {

bool has_undated(const Taints& taints) {
  return std::ranges::any_of(taints, [](const Taint& taint) { return !taint.added; });
}

}  // namespace

Taints evicting_taints(const Node& node) {
  Taints taints = filtered(node.taints, &Taint::evicts);
  std::ranges::sort(taints, {}, &Taint::key);
  return taints;
}

void EvictionCounts::add(const EvictionCounts& more) {
  by_kubernetes += more.by_kubernetes;
  by_reprieve += more.by_reprieve;
  kept += more.kept;
  lost += more.lost;
  set_aside += more.set_aside;
  if (first == 0 || (more.first != 0 && more.first < first)) first = more.first;
  last = std::max(last, more.last);
}

EvictionCounts Outage::total() const {
  EvictionCounts all;
  for (const auto& [workload, counts] : workloads) all.add(counts);
  return all;
}

bool Outage::is_failure() const {
  bool tainted = false;
  for (const TaintPeriod& period : periods) {
    if (std::ranges::any_of(period.taints, is_builtin, &Taint::key)) return true;
    tainted = tainted || !period.taints.empty();
  }
  return !tainted;
}

Time Outage::tainted_for(Time now) const {
  Time longest = 0;
  Time run = 0;
  for (size_t i = 0; i < periods.size(); ++i) {
    const Time end = i + 1 < periods.size() ? periods[i + 1].since : ended.value_or(now);
    // Count from the start of the outage: the taint may be much older, if it evicted no pod then.
    const Time length = std::max<Time>(end - std::max(periods[i].since, began), 0);
    run = periods[i].taints.empty() ? 0 : run + length;
    longest = std::max(longest, run);
  }
  return longest;
}

bool Outage::matches(const Node& current) const {
  const Taints& taints = periods.back().taints;
  return current.uid == node_uid && current.ready_changed == ready_changed &&
         evicting_taints(current) == taints &&
         (current.taints_written == taints_written || !has_undated(taints));
}

bool Outage::is_verifiable() const {
  return taints_written != 0 || !has_undated(periods.back().taints);
}

}  // namespace reprieve
