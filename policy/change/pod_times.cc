// The time that a stored pod has for each taint, and where it came from.

#include <fmt/format.h>

#include "base/text.h"
#include "policy/change/authorship.h"
#include "policy/model/draft.h"
#include "policy/model/toleration.h"

namespace reprieve {
namespace {

TimeSource source_of(const Toleration& entry, const std::string& key,
                     const EvictionSettings& settings, const Policy& policy) {
  const EvictAfter time = effective_time(entry.seconds);
  const State& state = *settings.state;
  const bool annotated = settings.wanted_time() == time;
  if (time_in(state.set, key) == time)
    return annotated && is_builtin(key) ? TimeSource::kAnnotation : TimeSource::kRule;
  // `set` gives the annotation's time to other taints too.
  const auto& replaced = state.authored.times;
  if (annotated && replaced && replaced->seconds.contains({entry.pattern(), 0}))
    return TimeSource::kAnnotation;
  return policy.looks_builtin(entry) && time_in(state.chosen, key) != time ? TimeSource::kDefault
                                                                           : TimeSource::kAuthor;
}

}  // namespace

std::vector<TaintTime> taint_times(const EvictionSettings& settings, const Policy& policy) {
  constexpr size_t kMostTaints = 64;  // Each costs a pass over the tolerations.
  const Tolerations list = resting_tolerations(settings);
  std::vector<TaintTime> times;
  const auto add = [&](const Taint& taint, const Toleration* otherwise) {
    const auto match = first_match(list, taint);
    const Toleration* entry = match ? &list[*match] : otherwise;
    times.push_back(entry == nullptr ? TaintTime{taint.key, EvictAfter(0), TimeSource::kUntolerated}
                                     : TaintTime{taint.key, effective_time(entry->seconds),
                                                 source_of(*entry, taint.key, settings, policy)});
  };
  for (const auto key : kBuiltinTaints) add(typical_taint(key), nullptr);
  for (const Toleration& entry : list) {
    if (times.size() == kMostTaints) break;
    if (entry.is_wildcard() || !entry.covers_no_execute() || entry.key == kNudgeKey ||
        contains(times, entry.key, &TaintTime::key)) {
      continue;
    }
    add(entry.own_taint(), &entry);
  }
  return times;
}

std::optional<EvictAfter> time_in(const TimeByTaint& record, std::string_view key) {
  const auto found = record.find(key);
  return found == record.end() ? std::nullopt : std::optional(found->second);
}

bool recorded_in(const TimeByTaint& record, const Toleration& entry) {
  const auto time = time_in(record, entry.key);
  return time && entry.effect == kNoExecute && time->field() == entry.seconds;
}

std::string each_time_text(std::span<const TaintTime> times) {
  return joined(mapped(times, [](const TaintTime& each) {
    return fmt::format("{} {}", short_taint_name(each.key), each.time.text());
  }));
}

std::string times_text(std::span<const TaintTime> times) {
  if (times[0].time != times[1].time) return each_time_text(times);
  const auto custom = times.subspan(kBuiltinTaints.size());
  return times[0].time.text() + (custom.empty() ? "" : ", " + each_time_text(custom));
}

std::string times_text(const EvictionSettings& settings) {
  static const Policy kAny;
  return times_text(taint_times(settings, kAny));
}

std::string sources_text(std::span<const TaintTime> times) {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kTimeSourceNames.size(); ++i) {
    if (contains(times, static_cast<TimeSource>(i), &TaintTime::source))
      names.push_back(kTimeSourceNames.at(i));
  }
  return joined(names);
}

}  // namespace reprieve
