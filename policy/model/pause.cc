#include "policy/model/pause.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "policy/model/labels.h"

namespace reprieve {

bool PauseSelection::selects(std::string_view ns, const Labels& labels,
                             const std::string& node_name, const Node* node) const {
  return (nodes.empty() || std::ranges::binary_search(nodes, node_name)) &&
         (node == nullptr || reprieve::selects(node_selector, node->labels)) &&
         (node == nullptr || node_taints.empty() || node->has_taint_like(node_taints)) &&
         (namespaces.empty() || any_glob(namespaces, ns)) &&
         reprieve::selects(pod_selector, labels);
}

std::string PauseSelection::text() const {
  std::vector<std::string> parts;
  if (!pod_selector.empty()) parts.push_back("with " + selector_syntax(pod_selector));
  if (!namespaces.empty()) parts.push_back("in " + first_few(namespaces, 3));
  if (!nodes.empty()) parts.push_back("on " + first_few(nodes, 3));
  if (!node_selector.empty()) parts.push_back("on nodes with " + selector_syntax(node_selector));
  if (!node_taints.empty()) parts.push_back("on nodes tainted " + first_few(node_taints, 3));
  return parts.empty() ? "every pod" : "pods " + joined(parts, " ");
}

bool PauseScope::covers(const Pod& pod, const Node* node) const {
  return selects(pod, node) && std::ranges::none_of(except, [&](const PauseSelection& entry) {
           return (node != nullptr || !entry.needs_node()) && entry.selects(pod, node);
         });
}

std::string PauseScope::description() const {
  if (except.empty()) return text();
  const std::string others =
      except.size() > 1 ? fmt::format(" and {} more", except.size() - 1) : "";
  return text() + " (except " + except.front().text() + others + ")";
}

Time last_paused(const Pod& pod, const Node* node, std::span<const Pause> pauses, Time now) {
  Time last = 0;
  for (const Pause& pause : pauses) {
    const Time end = pause.end_by(now);
    if (!pause.has_begun(end) || !pause.scope.selects(pod, node)) continue;
    // A pod that is excepted now may have been covered until `except` was edited.
    last = std::max(last, pause.scope.covers(pod, node) ? end : std::min(pause.except_edited, end));
  }
  return last;
}

const Pause* pause_over(const Pod& pod, const Node* node, std::span<const Pause> pauses, Time now) {
  return first_that(pauses, [&](const Pause& pause) {
    return pause.in_force(now) && pause.scope.covers(pod, node);
  });
}

PauseChange how_it_ended(const Pause& pause, Time now) {
  if (!pause.has_begun(now)) return PauseChange::kCancelled;
  const bool ran_out = pause.until && pause.end_by(now) >= *pause.until;
  return ran_out ? PauseChange::kRanOut : PauseChange::kResumed;
}

void PauseJournal::review(const Pauses& stored, Time last_led, Time now) {
  using enum PauseChange;
  const Time since = std::exchange(has_reviewed_, true) ? 0 : last_led;
  auto before = std::exchange(seen_, {});
  for (const Pause& pause : stored) {
    const auto tell_if = [&](bool is_news, PauseChange change, Time when) {
      if (is_news && when >= since) tell_(change, pause);
    };
    const bool is_new = !seen_.insert(before.extract(pause.uid)).inserted;
    Seen& seen = seen_[pause.uid];
    if (seen.over && pause.is_over(now)) continue;
    tell_if(is_new && pause.start() > pause.created, kScheduled, pause.created);
    tell_if(!seen.begun && pause.has_begun(now), kBegan, pause.start());
    tell_if(pause.except_edited != 0 && pause.scope.except.size() > seen.pause.scope.except.size(),
            kNarrowed, pause.except_edited);
    tell_if(pause.is_over(now), how_it_ended(pause, now), pause.end_by(now));
    seen = {pause, pause.has_begun(now), pause.is_over(now)};
  }
  for (const auto& [uid, gone] : before) {
    if (!gone.over) tell_(kDeleted, gone.pause);
  }
}

}  // namespace reprieve
