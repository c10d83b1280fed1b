#include "policy/guard/flap_book.h"

#include <algorithm>

namespace reprieve {

bool FlapBook::follow(const Policy& policy, Time now) {
  if (settings_ == policy.flap_settings) return false;
  has_first_settings_ = !settings_;
  settings_ = policy.flap_settings;
  window_ = policy.longest_flap_window().seconds();
  counting_since_ = now;
  spells_.clear();
  return true;
}

void FlapBook::period_ended(const TaintPeriod& period, Time end, const Node& node) {
  // The node controller takes its taint off a while after the node is back, and a watch can lag.
  const auto is_failure = [](const Taint& taint) { return is_builtin(taint.key); };
  if (node.ready == Node::Ready::kTrue && std::ranges::all_of(period.taints, is_failure))
    end = std::min(end, node.ready_changed);
  const Time from = std::max(period.since, counting_since_);
  if (window_ == 0 || period.taints.empty() || end <= from) return;
  std::vector<TaintSpell>& spells = spells_[node.uid];
  spells.push_back({spells.empty() ? from : std::max(from, spells.back().to), end, period.taints});
  for (Taint& taint : spells.back().taints) taint.added.reset();
  trim(spells);
}

bool FlapBook::adopt(const std::string& node_uid, const Flaps& stored) {
  if (!has_first_settings_ || stored.settings != settings_ || stored.spells.empty()) return false;
  std::vector<TaintSpell>& spells = spells_[node_uid];
  const Time first =
      spells.empty() ? counting_since_ : std::min(spells.front().from, counting_since_);
  const auto end = std::ranges::find_if(stored.spells, [&](auto& each) { return each.to > first; });
  if (end == stored.spells.begin()) return false;
  spells.insert(spells.begin(), stored.spells.begin(), end);
  trim(spells);
  return true;
}

void FlapBook::trim(std::vector<TaintSpell>& spells) const {
  // Spells with no gap between them may be one pod's present run, and its window is before that.
  Time unbroken_since = spells.back().to;
  for (auto spell = spells.rbegin(); spell != spells.rend() && spell->to == unbroken_since; ++spell)
    unbroken_since = spell->from;
  const Time oldest = unbroken_since - window_;
  std::erase_if(spells, [&](const TaintSpell& spell) { return spell.to <= oldest; });
  if (spells.size() > kMostSpells) spells.erase(spells.begin(), spells.end() - kMostSpells);
}

Flaps FlapBook::of(const std::string& node_uid) const {
  const auto found = spells_.find(node_uid);
  if (found == spells_.end() || found->second.empty()) return {};
  return {*settings_, found->second};
}

}  // namespace reprieve
