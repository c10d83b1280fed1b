#include "policy/admission/replacement.h"

#include <algorithm>

namespace reprieve {
namespace {

// For a pod that no taint evicts.
std::optional<Replacement> replacement_of_stayer(const LivePod& pod, const Forecast& forecast) {
  // A DaemonSet's pod belongs to its node, and is never replaced elsewhere.
  if (!pod.left_alone().empty()) return std::nullopt;
  if (pod.settings.state->any_hold() &&
      (forecast.is_on_failed_node() || std::ranges::any_of(forecast.taints(), &Taint::evicts)))
    return Replacement{.held_up_by = {"hold"}};
  if (!forecast.is_on_failed_node()) return std::nullopt;
  return Replacement{.held_up_by = {forecast.no_taint != nullptr ? "no-taint"
                                    : pod.settings.state->move   ? "unfinished"
                                                                 : "never-leaves"}};
}

}  // namespace

bool keeps_serving(const LivePod& pod, const Forecast& forecast) {
  return pod.is_running() && pod.status.ready && !forecast.is_on_failed_node() &&
         !forecast.will_be_evicted();
}

std::optional<Replacement> replacement_of(const LivePod& pod, const Forecast& forecast,
                                          std::span<const Concern> concerns, bool is_in_the_way) {
  const auto has = [&](std::string_view code) {
    return std::ranges::count(concerns, code, &Concern::code) > 0;
  };
  if (!pod.is_running() && !is_in_the_way) return std::nullopt;
  if (pod.is_running() && !forecast.deadline) return replacement_of_stayer(pod, forecast);

  const bool is_forced = has("removed-by-force");
  Replacement next{forecast.deadline ? forecast.deadline->nominal
                   : is_forced       ? forecast.due
                                     : kUnknownTime};
  if (forecast.awaits_taint) next.held_up_by.emplace_back("awaits-taint");
  if (forecast.pause != nullptr) {
    next.starts = std::max(next.starts, forecast.pause->until.value_or(kUnknownTime));
    next.held_up_by.emplace_back("pause");
  }
  if (forecast.kind == Verdict::Kind::kBlocked) {
    next.starts = kUnknownTime;
    next.held_up_by.push_back(name_of(forecast.obstacle));
  }
  if (has("budget-delays")) next.held_up_by.emplace_back("budget");
  if (!is_in_the_way) return next;
  next.held_up_by.emplace_back("stays-terminating");
  if (!is_forced) {
    next.starts = kUnknownTime;
  } else if (forecast.deadline && next.starts != kUnknownTime) {
    next.starts += pod.status.grace_period + forecast.force_delete_after.seconds();
  }
  return next;
}

}  // namespace reprieve
