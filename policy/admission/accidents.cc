#include "policy/admission/accidents.h"

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "policy/model/eviction.h"

namespace reprieve {
namespace {

using FirstByIdentity = std::unordered_map<std::string, const Toleration*>;

FirstByIdentity first_by_identity(const Tolerations& tolerations) {
  FirstByIdentity first;
  for (const Toleration& entry : tolerations) first.emplace(entry.identity(), &entry);
  return first;
}

}  // namespace

void put_back(const Tolerations& before, const State& state, Tolerations& requested) {
  const FirstByIdentity old = first_by_identity(before);
  const FirstByIdentity present = first_by_identity(requested);
  std::unordered_map<std::string, int> surplus;
  for (const Toleration& entry : before) ++surplus[entry.identity()];
  for (const Toleration& entry : requested) --surplus[entry.identity()];
  constexpr size_t kMostPutBack = 64;  // Each costs a pass, and the state is anyone's to fill.
  size_t count = 0;
  for (const Toleration& entry : before) {
    if (entry.effect != kNoExecute || !(state.manages(entry.key) || entry.key == kNudgeKey) ||
        old.at(entry.identity()) != &entry) {
      continue;
    }
    // The author may have the same entry, behind the wildcard that Reprieve's was put before.
    const std::string identity = entry.identity();
    if (surplus[identity] <= 0) continue;
    if (++count > kMostPutBack) return;
    Taint taint = typical_taint(entry.key);
    if (entry.op != kExists) taint.value = entry.value;
    const auto cover = first_match(requested, taint);
    const auto known = cover ? old.find(requested[*cover].identity()) : old.end();
    if (known != old.end() && known->second > &entry) {
      requested.insert(requested.begin() + static_cast<ptrdiff_t>(*cover), entry);
      follow_first(std::span(requested).subspan(*cover));
    } else if (!present.contains(identity)) {
      requested.push_back(entry);
      if (cover && known == old.end()) requested.back().seconds = requested[*cover].seconds;
    }
  }
}

void undo_reapply(const Tolerations& before, const TimeByTaint& overridden, const Policy& policy,
                  Tolerations& requested) {
  const auto replaceable = [&](const Toleration& entry) {
    return (is_builtin(entry.key) || overridden.contains(entry.key)) && entry.effect == kNoExecute;
  };
  std::unordered_map<std::string, std::deque<std::optional<int64_t>>> old_seconds;
  for (const Toleration& entry : before) {
    if (replaceable(entry)) old_seconds[entry.pattern()].push_back(entry.seconds);
  }
  // The entries that an overridden one shadows followed it.
  std::unordered_set<std::string> reapplied;
  for (Toleration& entry : requested) {
    const auto old = replaceable(entry) ? old_seconds.find(entry.pattern()) : old_seconds.end();
    if (old == old_seconds.end() || old->second.empty()) continue;
    const auto own = overridden.find(entry.key);
    const std::string& scope = is_builtin(entry.key) ? entry.key : old->first;
    if (own != overridden.end() && own->second == effective_time(entry.seconds))
      reapplied.insert(scope);
    if (policy.looks_builtin(entry) || reapplied.contains(scope))
      entry.seconds = old->second.front();
    old->second.pop_front();
  }
}

EvictionSettings recover_annotations(const EvictionSettings& before, EvictionSettings requested,
                                     Applied applied) {
  if (!before.state.present() || requested.state.present()) return requested;
  requested.state = before.state;
  if (!requested.evict && !applied.evict) requested.evict = before.evict;
  if (!requested.evict_after && !applied.evict_after) requested.evict_after = before.evict_after;
  return requested;
}

}  // namespace reprieve
