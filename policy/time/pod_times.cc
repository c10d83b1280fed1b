#include "policy/time/pod_times.h"

#include <fmt/format.h>

#include <algorithm>

#include "policy/model/draft.h"
#include "policy/model/eviction.h"

namespace reprieve {
namespace {

TimeSource source_of(const Toleration& entry, const std::string& key, const Draft& draft,
                     const Policy& policy) {
  const EvictAfter time = effective_time(entry.seconds);
  const auto has_it = [&](const TimeByTaint& times) {
    const auto found = times.find(key);
    return found != times.end() && found->second == time;
  };
  const State& state = draft.state;
  const bool annotated = draft.resting.wanted_time() == time;
  if (has_it(state.set))
    return annotated && is_builtin(key) ? TimeSource::kAnnotation : TimeSource::kRule;
  // `set` gives the annotation's time to other taints too.
  const auto& replaced = state.authored.times;
  if (annotated && replaced && replaced->seconds.contains({entry.pattern(), 0}))
    return TimeSource::kAnnotation;
  return policy.looks_builtin(entry) && !has_it(state.kept) ? TimeSource::kDefault
                                                            : TimeSource::kAuthor;
}

}  // namespace

std::vector<TaintTime> taint_times(const EvictionSettings& settings, const Policy& policy) {
  constexpr size_t kMostTaints = 64;  // Each costs a pass over the tolerations.
  const Draft draft(settings);
  const Tolerations& list = draft.resting.tolerations;
  std::vector<TaintTime> times;
  const auto add = [&](const Taint& taint, const Toleration* otherwise) {
    const auto match = first_match(list, taint);
    const Toleration* entry = match ? &list[*match] : otherwise;
    times.push_back(entry == nullptr ? TaintTime{taint.key, EvictAfter(0), TimeSource::kUntolerated}
                                     : TaintTime{taint.key, effective_time(entry->seconds),
                                                 source_of(*entry, taint.key, draft, policy)});
  };
  for (const auto key : kBuiltinTaints) add(typical_taint(key), nullptr);
  for (const Toleration& entry : list) {
    if (times.size() == kMostTaints) break;
    if (entry.is_wildcard() || !entry.covers_no_execute() || entry.key == kNudgeKey ||
        std::ranges::count(times, entry.key, &TaintTime::key) > 0) {
      continue;
    }
    add(entry.op == kExists ? typical_taint(entry.key) : Taint{entry.key, entry.value}, &entry);
  }
  return times;
}

std::string times_text(std::span<const TaintTime> times) {
  const bool builtin_agree = times[0].time == times[1].time;
  std::string text = builtin_agree ? times[0].time.text() : "";
  for (const TaintTime& each : times.subspan(builtin_agree ? kBuiltinTaints.size() : 0)) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", short_taint_name(each.key),
                        each.time.text());
  }
  return text;
}

std::string times_text(const EvictionSettings& settings) {
  static const Policy kAny;
  return times_text(taint_times(settings, kAny));
}

std::string sources_text(std::span<const TaintTime> times) {
  std::string text;
  for (size_t i = 0; i < kTimeSourceNames.size(); ++i) {
    if (std::ranges::count(times, static_cast<TimeSource>(i), &TaintTime::source) > 0)
      text.append(text.empty() ? "" : ", ").append(kTimeSourceNames.at(i));
  }
  return text;
}

}  // namespace reprieve
