#include "policy/change/inject.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "policy/change/authorship.h"
#include "policy/model/toleration.h"

namespace reprieve {
namespace {

void repair_seconds(Draft& draft, const Policy& policy, Findings& repairs) {
  Tolerations& tolerations = draft.resting.tolerations;
  const auto is_sound = [](const Toleration& entry) {
    return !entry.seconds || (*entry.seconds >= 0 && *entry.seconds <= kMaxSeconds);
  };
  if (std::ranges::all_of(tolerations, is_sound)) return;
  const std::vector<bool> may_be_forever = draft.limits.may_be_forever(tolerations);
  for (size_t i = 0; i < tolerations.size(); ++i) {
    if (is_sound(tolerations[i])) continue;
    auto& seconds = tolerations[i].seconds;
    const Code code = *seconds < 0 ? Code::kNegative : Code::kOverflow;
    if (policy.action(code) != Action::kDeny || !may_be_forever[i]) continue;
    repairs.push_back({code, toleration_field(i),
                       fmt::format("tolerationSeconds {} was taken to mean forever and removed. "
                                   "Remove it from the template",
                                   *seconds)});
    seconds.reset();
  }
}

Finding clamped(Field field, EvictAfter from, EvictAfter to, const Rule& rule) {
  return {
      Code::kOutOfBounds, std::move(field),
      fmt::format("{} is outside the bounds of rule {}, so this pod got {}. Change the template",
                  from.text(), rule.name, to.text())};
}

void repair_annotations(Draft& draft, const Rule& rule, Findings& repairs) {
  EvictionSettings& settings = draft.resting;
  if (settings.wants_hold() == true && !rule.allows_hold()) {
    settings.evict.reset();
    repairs.push_back({Code::kOutOfBounds, annotation_field(kEvictAnnotation),
                       fmt::format("a hold is above the max of rule {} ({}), so it was dropped. "
                                   "Remove it from the template",
                                   rule.name, rule.max.text())});
  }
  if (const auto wanted = settings.wanted_time(); wanted && !rule.allows_annotation(*wanted)) {
    const EvictAfter bounded = std::clamp(*wanted, rule.min, rule.max);
    auto& record = draft.state.clamped_annotation;
    const bool is_authors = !record || record->is != settings.evict_after;
    record = {is_authors ? settings.evict_after : record->was, bounded.text()};
    settings.evict_after = bounded.text();
    repairs.push_back(clamped(annotation_field(kEvictAfterAnnotation), *wanted, bounded, rule));
  }
}

void repair_bounds(Draft& draft, const std::string& key, const Tolerations& written,
                   const Rule& rule, const Policy& policy, Findings& repairs) {
  Tolerations& list = draft.resting.tolerations;
  std::map<size_t, EvictAfter> bounded;
  for (const size_t index : deciding(list, key)) {
    const EvictAfter time = effective_time(list[index].seconds);
    if (rule.allows(key, time)) continue;
    bounded[index] = std::clamp(time, rule.min, rule.max);
  }
  if (bounded.empty()) return;
  const Taint taint = typical_taint(key);
  const auto catch_all = first_match(list, taint);
  Draft mended = draft;
  Tolerations& entries = mended.resting.tolerations;
  entries.clear();
  for (size_t i = 0; i < list.size(); ++i) {
    entries.push_back(list[i]);
    if (i == catch_all || !bounded.contains(i)) continue;
    entries.back().effect = kNoExecute;
    entries.back().seconds = bounded[i].field();
    if (list[i].effect.empty()) entries.push_back(list[i]);  // It still serves other effects.
  }
  if (catch_all && bounded.contains(*catch_all)) {
    // Applying the pod's manifest again must not be taken for an edit, and refused. And `sync`
    // gives the time back if the pod comes under a rule that allows it.
    if (policy.action(Code::kOutOfBounds) == Action::kClamp) {
      note_overridden(mended, taint);
      mended.state.clamped[key] = bounded[*catch_all];
      if (list[*catch_all].is_wildcard() || list[*catch_all].effect.empty())
        mended.state.overridden[key] = effective_time(list[*catch_all].seconds);
    }
    if (mended.give(taint, bounded[*catch_all])) mended.record_chosen(key, bounded[*catch_all]);
  }
  if (mended.not_given.contains(key) || draft.limits.worsens(list, entries)) {
    draft.not_given.insert(key);
    return;
  }
  const std::vector<size_t> origin = origins(written, list);
  for (const auto& [index, time] : bounded) {
    repairs.push_back(
        clamped(toleration_field(origin[index]), effective_time(list[index].seconds), time, rule));
  }
  draft = std::move(mended);
}

}  // namespace

EvictAfter resting_time(const Draft& draft, std::string_view key) {
  return countdown(draft.resting.tolerations, typical_taint(key)).after;
}

const Toleration* authors_toleration(const Draft& draft, std::string_view key,
                                     const Policy& policy) {
  const Taint taint = typical_taint(key);
  bool behind_ours = false;
  for (const Toleration& entry : draft.resting.tolerations) {
    if (!entry.tolerates(taint)) continue;
    const bool ours = recorded_in(draft.state.set, entry) ||
                      (policy.looks_builtin(entry) && !recorded_in(draft.state.chosen, entry));
    // A wildcard behind a specific entry is meant for other taints.
    if (!ours && !(behind_ours && entry.is_wildcard())) return &entry;
    behind_ours = true;
  }
  return nullptr;
}

void apply_rule(Draft& draft, std::string_view key, const Rule& rule, const Policy& policy) {
  const Toleration* own = authors_toleration(draft, key, policy);
  if (own == nullptr) {
    draft.set(key, rule.evict_after.find(key)->second);
    return;
  }
  // The author's time wins even where an entry that is not theirs stands before it.
  const std::optional<int64_t> seconds = own->seconds;
  bool record = !is_builtin(key) || draft.state.manages(key);
  Tolerations& list = draft.resting.tolerations;
  const Tolerations before = draft.limits.any() ? list : Tolerations();
  for (Toleration& entry : list) {
    const bool ours = policy.looks_builtin(entry) || recorded_in(draft.state.set, entry);
    if (entry.key != key || !ours || &entry == own) continue;
    entry.seconds = seconds;
    record = true;
  }
  if (draft.limits.worsens(before, list)) {
    list = before;
    draft.not_given.emplace(key);
    return;
  }
  if (record) draft.record_chosen(key, effective_time(seconds));
}

void note_overridden(Draft& draft, const Taint& taint) {
  const auto match = first_match(draft.resting.tolerations, taint);
  if (!match) return;
  const Toleration& own = draft.resting.tolerations[*match];
  const bool noted =
      draft.state.overridden.contains(taint.key) && recorded_in(draft.state.chosen, own);
  if (own.key == taint.key && own.effect == kNoExecute && !noted &&
      !recorded_in(draft.state.set, own)) {
    draft.state.overridden[taint.key] = effective_time(own.seconds);
  }
}

void apply_annotation(Draft& draft, std::string_view key, EvictAfter time, const Policy& policy) {
  const Toleration* own = authors_toleration(draft, key, policy);
  if (own != nullptr && own->key == key && own->effect == kNoExecute) {
    draft.state.overridden[std::string(key)] = effective_time(own->seconds);
  }
  draft.set(key, time);
}

void inject(Draft& draft, const Rule& rule, const Policy& policy, Findings* repairs) {
  // A pod may be created as a copy of another. What operators did to the original was for an outage
  // that the copy is not in.
  if (draft.state.authored != Authored()) return_to_author(draft);
  draft.state.last_change.reset();
  const Tolerations written =
      repairs != nullptr && rule.is_bounded() ? draft.resting.tolerations : Tolerations();
  draft.state.timer() = {};  // A copy of a pod has no timer yet.
  draft.state.granted.clear();
  draft.state.rule = rule.name;

  const bool clamps = repairs != nullptr && policy.enforces_bounds();
  if (repairs != nullptr) repair_seconds(draft, policy, *repairs);
  if (clamps) repair_annotations(draft, rule, *repairs);
  draft.state.held = draft.resting.wants_hold().value_or(false);
  draft.state.held_by_policy = rule.hold;
  const auto wanted = draft.resting.wanted_time();
  // The record of a clamp must outlast a second call of the webhook, and a copy of the pod.
  std::erase_if(draft.state.overridden, [&](const auto& authors) {
    const std::string& key = authors.first;
    const auto given = time_in(draft.state.clamped, key);
    return !wanted &&
           (!given || !rule.evict_after.contains(key) || resting_time(draft, key) != *given);
  });
  // The built-in taints first, in the built-in plugin's order.
  for (const bool builtin : {true, false}) {
    for (const auto& [key, time] : rule.evict_after) {
      if (is_builtin(key) != builtin) continue;
      if (wanted && builtin) {
        apply_annotation(draft, key, *wanted, policy);
        continue;
      }
      apply_rule(draft, key, rule, policy);
      if (clamps && rule.is_bounded()) repair_bounds(draft, key, written, rule, policy, *repairs);
    }
  }
  draft.state.authored = as_authored(draft.resting);
}

}  // namespace reprieve
