// When a node's NoExecute taints came and went, as far as anyone knows.

#include <algorithm>

#include "policy/time/deadline.h"

namespace reprieve {

const TaintPeriod& TaintHistory::arrival_period(const Taint& taint) const {
  const auto run = run_of([&](const Taints& taints) {
    return std::ranges::any_of(taints, [&](const Taint& other) {
      return other.key == taint.key && other.value == taint.value;
    });
  });
  return run.empty() ? periods.back() : run.front();
}

bool TaintHistory::came_with_last_write(const Taint& taint) const {
  return taint.added && std::abs(node.taints_written - *taint.added) <= kSameMoment;
}

Interval TaintHistory::arrival_of(const Taint& taint) const {
  const TaintPeriod& came = arrival_period(taint);
  if (came.seen) return {came.since, came.since};
  if (came_with_last_write(taint)) return {*taint.added, *taint.added};
  if (!taint.added) return {0, came.since};
  // Whoever taints a node can write any date. Only the node controller's is sure to be recent.
  const Time by = is_builtin(taint.key) ? *taint.added + kClockSkew : kUnknownTime;
  return {std::min(*taint.added - kClockSkew, came.since), std::min(by, came.since)};
}

TaintPeriod unseen_period(const Node& node, Time now) {
  Taints taints = evicting_taints(node);
  const bool is_dated = !taints.empty() && node.taints_written != 0;
  return {is_dated ? std::min(node.taints_written, now) : now, false, std::move(taints)};
}

TaintHistory history_of(const Node& node, const Outage* stored, Time now) {
  return {node, stored != nullptr ? stored->periods : std::vector{unseen_period(node, now)}};
}

}  // namespace reprieve
