#include "policy/guard/outage_book.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "policy/model/pod.h"
#include "policy/time/deadline.h"

namespace reprieve {
namespace {

std::string record_name(const Outage& record) {
  constexpr size_t kLongestPrefix = 240;
  std::string prefix = record.node.substr(0, kLongestPrefix);
  prefix.erase(prefix.find_last_not_of(".-") + 1);
  uint32_t hash = 2166136261U;
  for (const unsigned char c : record.node_uid + std::to_string(record.began))
    hash = (hash ^ c) * 16777619U;
  return fmt::format("{}-{:08x}", prefix, hash);
}

// The API server dates each write of the taints. That date stays right when the watch lags.
Time time_of_write(const Node& before, const Node& after, Time now) {
  const bool dated = after.taints_written != 0 && after.taints_written >= before.taints_written;
  return dated ? std::min(after.taints_written, now) : now;
}

void add_period(Outage& record, TaintPeriod period) {
  auto& periods = record.periods;
  // A period with no taints is dated when it was noticed, which may be later than the next period.
  if (!periods.empty() && periods.back().taints.empty())
    periods.back().since = std::min(periods.back().since, period.since);
  if (!periods.empty()) period.since = std::max(period.since, periods.back().since);
  periods.push_back(std::move(period));
  if (periods.size() <= OutageBook::kMostPeriods) return;
  periods.erase(periods.begin());
  periods.front().seen = false;
}

// What is still known of a node once its Outage has ended.
Outage what_outlasts(const Outage& record) {
  Outage history{.node = record.node,
                 .node_uid = record.node_uid,
                 .zone = record.zone,
                 .ready_changed = record.ready_changed,
                 .taints_written = record.taints_written,
                 .periods = record.periods};
  const auto untainted = [](const TaintPeriod& period) { return period.taints.empty(); };
  auto& periods = history.periods;
  const auto last_break = std::find_if(periods.rbegin() + 1, periods.rend(), untainted);
  periods.erase(periods.begin(), last_break.base());
  return history;
}

}  // namespace

void OutageBook::put(Outage record, bool urgent) {
  if (!record.is_open() && record.periods.back().taints.empty()) {
    entries_.erase(record.node);
    return;
  }
  OutageRef& stored = entries_[record.node].record;
  if (stored && *stored == record) return;
  stored = std::make_shared<const Outage>(std::move(record));
  if (stored->is_open()) changed_(stored, urgent);
}

void OutageBook::end(Outage record, Outage::End how, Time now) {
  if (!record.is_open()) return;
  record.ended = std::max(now, record.began);
  record.how_ended = how;
  changed_(std::make_shared<const Outage>(std::move(record)), true);
}

void OutageBook::node_changed(const NodeRef& before, const NodeRef& after, bool watched,
                              bool evicts_a_pod, Time now) {
  OutageRef known = find(before ? before->name : after->name);
  if (known && (!after || after->uid != known->node_uid)) {
    end(*known, Outage::End::kNodeDeleted, now);
    entries_.erase(known->node);
    known = nullptr;
  }
  if (!after || (!known && !after->is_in_trouble())) return;

  Outage record = known ? *known : Outage{.node = after->name, .node_uid = after->uid};
  // A Node that is registered again may have pods whose timers began under the one before it.
  const bool is_new = !before || before->uid != after->uid;
  const bool missed =
      (!watched || is_new) && !(known && known->matches(*after) && known->is_verifiable());
  if (missed && known && known->ready_changed != after->ready_changed) {
    end(record, Outage::End::kUnseen, now);
    record = what_outlasts(record);
  }
  Taints taints = evicting_taints(*after);
  if (missed) {
    entries_[after->name].first_seen = after;
    add_period(record, unseen_period(*after, now));
  } else if (record.periods.empty() || record.periods.back().taints != taints) {
    const Time since = taints.empty() ? now : time_of_write(*before, *after, now);
    add_period(record, {since, true, taints});
  }
  record.zone = after->labels.find(kZoneLabel).value_or("");
  record.ready_changed = after->ready_changed;
  // Update this date only if the record would not match otherwise, to avoid needless writes.
  if (!record.matches(*after) || !known) record.taints_written = after->taints_written;
  const bool went_down = !is_new && before->ready == Node::Ready::kTrue && after->is_down();
  settle(std::move(record), *after, went_down, evicts_a_pod, Outage::End::kRecovered, now);
}

void OutageBook::pods_changed(const Node& node, bool evicts_a_pod, Time now) {
  const OutageRef known = find(node.name);
  if (known) {
    // The node controller takes its taint off some seconds after a node is Ready again.
    const bool failed_too = known->ready_changed > known->began;
    const auto how = failed_too ? Outage::End::kRecovered : Outage::End::kEmptied;
    if (known->is_open() != evicts_a_pod) settle(*known, node, false, evicts_a_pod, how, now);
  } else if (evicts_a_pod) {
    // The node has failed, and has no taint yet.
    const auto copy = std::make_shared<const Node>(node);
    node_changed(nullptr, copy, false, true, now);
  }
}

void OutageBook::settle(Outage record, const Node& node, bool opens, bool evicts_a_pod,
                        Outage::End how, Time now) {
  if (record.name.empty() && (opens || evicts_a_pod)) {
    record.began = node.has_failed() && node.ready_changed != 0 && opens
                       ? std::min(node.ready_changed, now)
                       : now;
    record.name = record_name(record);
  } else if (record.is_open() && !evicts_a_pod && !node.is_down()) {
    end(record, how, now);
    record = what_outlasts(record);
  }
  put(std::move(record), true);
}

void OutageBook::count(const Pod& pod, int64_t EvictionCounts::*what, Time now) {
  const OutageRef known = find(pod.node);
  if (!known || !known->is_open()) return;
  Outage record = *known;
  // A tenant can give an owner any name, and the record is sent as YAML, which forbids some
  // characters.
  constexpr size_t kLongestWorkload = 400;
  std::string workload = printable(workload_key(pod), kLongestWorkload);
  if (record.workloads.size() >= kMostWorkloads && !record.workloads.contains(workload))
    workload = kOtherWorkloads;
  EvictionCounts one{.first = now, .last = now};
  one.*what = 1;
  record.workloads[workload].add(one);
  put(std::move(record), false);
}

void OutageBook::note_pause(const std::string& node, const std::string& pause) {
  const OutageRef known = find(node);
  if (!known || !known->is_open() || known->pauses.size() >= kMostPauses ||
      contains(known->pauses, pause))
    return;
  Outage record = *known;
  record.pauses.push_back(pause);
  put(std::move(record), false);
}

void OutageBook::adopt(Outage stored, const Node* node, Time now) {
  if (node == nullptr || node->uid != stored.node_uid)
    return end(std::move(stored), Outage::End::kNodeDeleted, now);
  const auto entry = entries_.find(stored.node);
  const bool has_own = entry != entries_.end();
  const NodeRef first_seen = has_own ? entry->second.first_seen : nullptr;
  const Node& at_first = first_seen ? *first_seen : *node;
  // The stored Outage goes on if the node has neither failed nor recovered since it was written.
  if (at_first.ready_changed != stored.ready_changed ||
      (has_own ? !first_seen : !node->has_failed()))
    return end(std::move(stored), Outage::End::kUnseen, now);

  const Outage own = has_own ? *entry->second.record
                             : Outage{.ready_changed = node->ready_changed, .periods = {{now}}};
  const auto unseen =
      std::ranges::find(own.periods.rbegin(), own.periods.rend(), false, &TaintPeriod::seen);
  const bool continues = stored.matches(at_first) && stored.is_verifiable();
  auto next = unseen.base();
  if (!continues && next != own.periods.begin()) --next;
  for (; next != own.periods.end(); ++next) add_period(stored, *next);
  stored.ready_changed = own.ready_changed;
  if (!stored.matches(*node)) stored.taints_written = node->taints_written;
  for (const auto& [workload, counts] : own.workloads) stored.workloads[workload].add(counts);
  // A second stored record of the same node must not be taken for this one's past.
  entries_[stored.node].first_seen = nullptr;
  put(std::move(stored), true);
}

}  // namespace reprieve
