#include "tests/sim/kubernetes_rules.h"

#include <algorithm>

namespace reprieve::sim {
namespace {

Seconds controller_time(int64_t seconds) {
  constexpr int64_t kSecond = 1'000'000'000;
  if (seconds <= 0) return 0;
  const auto nanoseconds = static_cast<int64_t>(static_cast<uint64_t>(seconds) * kSecond);
  return nanoseconds < 0 ? kForever : nanoseconds / kSecond;
}

bool is_superset(const Toleration& wide, const Toleration& entry) {
  if (wide == entry) return true;
  const bool any_key = wide.key.empty() && wide.op == "Exists";
  const bool long_enough = wide.effect != "NoExecute" || !wide.seconds ||
                           (entry.seconds && *entry.seconds <= *wide.seconds);
  return (any_key || wide.key == entry.key) &&
         (wide.effect.empty() || wide.effect == entry.effect) && long_enough &&
         (wide.op == "Exists" || (entry.op == "Equal" && entry.value == wide.value));
}

bool keeps_every_entry(const Tolerations& old, const Tolerations& list) {
  if (old == list) return true;
  return std::ranges::all_of(old, [&](const Toleration& was) {
    return std::ranges::any_of(list, [&](const Toleration& is) {
      return was.key == is.key && was.op == is.op && was.value == is.value &&
             was.effect == is.effect;
    });
  });
}

size_t annotation_bytes(const StoredPod& pod) {
  const auto bytes = [](std::string_view key, const std::optional<std::string>& value) {
    return value ? key.size() + value->size() : 0;
  };
  return bytes("reprieve/evict", pod.evict) + bytes("reprieve/evict-after", pod.evict_after) +
         bytes("reprieve/state", pod.state) +
         (pod.mirror ? bytes("kubernetes.io/config.mirror", "1") : 0) +
         (pod.filler > 0 ? bytes("filler", "") + pod.filler : 0);
}

}  // namespace

Toleration timed_entry(Key key, Seconds seconds) {
  return {taint_of(key).key, "Exists", "", "NoExecute",
          seconds == kForever ? std::nullopt : std::optional(seconds)};
}

bool matches(const Toleration& entry, const Taint& taint) {
  return (entry.key.empty() || entry.key == taint.key) &&
         (entry.effect.empty() || entry.effect == taint.effect) &&
         (entry.op == "Exists" || entry.value == taint.value);
}

const Toleration* deciding_entry(const Tolerations& list, Key key) {
  const Taint& taint = taint_of(key);
  for (const Toleration& entry : list) {
    if (matches(entry, taint)) return &entry;
  }
  return nullptr;
}

Seconds time_of(const Toleration& entry) {
  return entry.seconds ? controller_time(*entry.seconds) : kForever;
}

Seconds time_for(const Tolerations& list, Key key) {
  const Toleration* entry = deciding_entry(list, key);
  return entry != nullptr ? time_of(*entry) : kUntolerated;
}

Seconds time_on(const Tolerations& list, const StoredNode& node) {
  int64_t least = INT64_MAX;
  for (const Taint& taint : node.taints) {
    if (taint.effect != "NoExecute") continue;
    const auto entry = std::ranges::find_if(list, [&](auto& each) { return matches(each, taint); });
    if (entry == list.end()) return kUntolerated;
    least = std::min(least, entry->seconds.value_or(INT64_MAX));
  }
  return least == INT64_MAX ? kForever : controller_time(least);
}

void add_default_tolerations(Tolerations& list) {
  for (const Key key : {kNotReadyKey, kUnreachableKey}) {
    const bool present = std::ranges::any_of(list, [&](const Toleration& entry) {
      return (entry.key.empty() || entry.key == taint_of(key).key) &&
             (entry.effect.empty() || entry.effect == "NoExecute");
    });
    if (!present) list.push_back(timed_entry(key, 300));
  }
}

void merge_memory_pressure(Tolerations& list) {
  list.push_back({"node.kubernetes.io/memory-pressure", "Exists", "", "NoSchedule"});
  Tolerations merged;
  for (auto entry = list.begin(); entry != list.end(); ++entry) {
    const auto covers = [&](const Toleration& other) { return is_superset(other, *entry); };
    const auto exceeds = [&](const Toleration& other) { return other != *entry && covers(other); };
    if (std::ranges::none_of(merged, covers) && std::none_of(entry + 1, list.end(), exceeds)) {
      merged.push_back(*entry);
    }
  }
  list = std::move(merged);
}

bool fits_whitelist(const Tolerations& list, const Tolerations& whitelist) {
  return whitelist.empty() || std::ranges::all_of(list, [&](const Toleration& entry) {
           return std::ranges::any_of(whitelist,
                                      [&](auto& allowed) { return is_superset(allowed, entry); });
         });
}

std::string_view invalid(const StoredPod& pod, const StoredPod* old) {
  if (annotation_bytes(pod) > kAnnotationLimit) return "metadata.annotations: Too long";
  for (const Toleration& entry : pod.tolerations) {
    if (entry.seconds && entry.effect != "NoExecute") return "seconds need the effect NoExecute";
    if (entry.key.empty() && entry.op != "Exists") return "an empty key needs the operator Exists";
    if (entry.op == "Exists" && !entry.value.empty()) return "Exists takes no value";
  }
  if (old != nullptr && !keeps_every_entry(old->tolerations, pod.tolerations)) {
    return "existing toleration can not be modified except its tolerationSeconds";
  }
  return "";
}

}  // namespace reprieve::sim
