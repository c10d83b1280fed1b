#include "policy/model/outage.h"

#include <algorithm>

namespace reprieve {
namespace {

bool has_undated(const Taints& taints) {
  return std::ranges::any_of(taints, [](const Taint& taint) { return !taint.added; });
}

}  // namespace

Taints evicting_taints(const Node& node) {
  Taints taints;
  std::ranges::copy_if(node.taints, std::back_inserter(taints), &Taint::evicts);
  std::ranges::sort(taints, {}, &Taint::key);
  return taints;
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
