// The proof and the nudge, for a pod that stays although it is due.

#include <algorithm>
#include <array>

#include "policy/guard/verdict.h"

namespace reprieve {
namespace {

Tolerations with_nudge_entry(Tolerations tolerations) {
  const Toleration nudge = Toleration::exists(kNudgeKey, std::nullopt);
  int64_t seconds = 0;
  // PodTolerationRestriction drops an entry unless it is longer than the wildcards that cover it.
  for (const Toleration& entry : tolerations) {
    if (entry.is_wildcard() || entry.same_entry(nudge))
      seconds = std::max(seconds, entry.seconds.value_or(0) % kMaxSeconds);
  }
  auto own = std::ranges::find_if(tolerations, [&](auto& each) { return each.same_entry(nudge); });
  if (own == tolerations.end()) own = tolerations.insert(own, nudge);
  own->seconds = seconds + 1;
  return tolerations;
}

// The first match decides, so the order of two entries matters only if a taint can match both.
Tolerations with_neighbours_swapped(Tolerations tolerations) {
  const auto pair = std::ranges::adjacent_find(tolerations, [](auto& a, auto& b) {
    return a != b && (!a.covers_no_execute() || !b.covers_no_execute() ||
                      (!a.is_wildcard() && !b.is_wildcard() && a.key != b.key));
  });
  if (pair != tolerations.end()) std::iter_swap(pair, pair + 1);
  return tolerations;
}

}  // namespace

bool is_refused(const Verdict& found) {
  // The gate cannot see an automatic pause that the leader has yet to store.
  const bool is_unstored = found.pause != nullptr && found.pause->uid.empty();
  return found.refusal && found.refusal->why != RefusalCode::kLookupFailed && !is_unstored;
}

Upkeep upkeep_for(const LivePod& pod, const Verdict& found) {
  // Most marked pods are deleted at once, by Kubernetes or the evictor, and need no proof.
  constexpr Time kStaysAfter = kControllersTurn + 2;
  if (pod.facts.terminating || found.kind == Verdict::Kind::kUnknown) return {};
  Upkeep upkeep{.needs_nudge = found.kind == Verdict::Kind::kBlocked &&
                               found.obstacle == Obstacle::kNotTried &&
                               !pod.settings.state->retime};
  if (found.proof != pod.status.proof) upkeep.proof = found.proof;
  upkeep.takes_mark_off = pod.status.mark == LivePod::Status::Mark::kSet && is_refused(found);
  if (!is_refused(found) && found.proof != 0) upkeep.conditions_from = found.proof + kStaysAfter;
  return upkeep;
}

std::optional<Tolerations> nudged(const EvictionSettings& settings,
                                  const TolerationLimits& limits) {
  const Tolerations& tolerations = settings.tolerations;
  std::array ways{with_nudge_entry, with_neighbours_swapped};
  if (settings.state->any_hold()) std::ranges::reverse(ways);
  for (const auto way : ways) {
    Tolerations next = way(tolerations);
    if (next != tolerations && next.size() <= kMaxTolerations && !limits.worsens(tolerations, next))
      return next;
  }
  return std::nullopt;
}

bool is_nudge(const EvictionSettings& before, const EvictionSettings& after) {
  return before.tolerations != after.tolerations && before.state == after.state &&
         before.evict == after.evict && before.evict_after == after.evict_after &&
         (after.tolerations == with_nudge_entry(before.tolerations) ||
          after.tolerations == with_neighbours_swapped(before.tolerations));
}

}  // namespace reprieve
