#include "policy/model/near_miss.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "policy/model/pod.h"

namespace reprieve {
namespace {

// Not node-role.kubernetes.io/*: `master` and `controlplane` are real on some distributions.
constexpr std::array<std::string_view, 10> kTaintsOfKubernetes{
    kNotReady,
    kUnreachable,
    kOutOfService,
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.cloudprovider.kubernetes.io/shutdown"};

constexpr std::array<std::string_view, 9> kNodeLabelsOfKubernetes{
    kZoneLabel,
    "topology.kubernetes.io/region",
    "kubernetes.io/hostname",
    "node.kubernetes.io/instance-type",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
    "beta.kubernetes.io/instance-type"};

constexpr size_t kLongestNearMiss = 64;

bool is_letter_or_digit(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
}

std::string letters_of(std::string_view text) {
  std::string letters = lower_case(text);
  std::erase_if(letters, std::not_fn(is_letter_or_digit));
  return letters;
}

std::string_view name_in(std::string_view key) { return key.substr(key.rfind('/') + 1); }

std::string_view prefix_in(std::string_view key) {
  return key.substr(0, key.size() - std::min(key.size(), name_in(key).size() + 1));
}

// "not-reachable" and "unreachable" both give "reachable". Empty if the name is not a negation.
std::string negated_word(std::string_view name) {
  const std::string letters = letters_of(name);
  for (const std::string_view negation : {"not", "non", "un"}) {
    if (letters.starts_with(negation)) return letters.substr(negation.size());
  }
  return "";
}

bool is_close_name(std::string_view name, std::string_view right) {
  if (is_close(name, right)) return true;
  const std::string word = negated_word(name);
  return !word.empty() && word == negated_word(right);
}

bool names_reprieve(std::string_view prefix) {
  return std::ranges::any_of(split(prefix, '.'),
                             [](auto& part) { return is_close(part, "reprieve"); });
}

}  // namespace

bool is_close(std::string_view word, std::string_view right) {
  if (word.size() > kLongestNearMiss) return false;
  const auto has = std::ranges::count_if(word, is_letter_or_digit);
  const auto needs = std::ranges::count_if(right, is_letter_or_digit);
  const int slips = needs < 6 ? 1 : 2;
  return std::abs(has - needs) <= slips &&
         std::cmp_less_equal(edit_distance(letters_of(word), letters_of(right)), slips);
}

bool is_spelling_of(std::string_view key, std::string_view right) {
  return is_close(name_in(key), name_in(right)) || is_close(key, right);
}

bool is_taint_of_kubernetes(std::string_view key) { return contains(kTaintsOfKubernetes, key); }

std::string_view taint_meant_by(std::string_view key) {
  if (key.size() > kLongestNearMiss || is_taint_of_kubernetes(key)) return {};
  const std::string_view prefix = prefix_in(key);
  if (prefix.empty()) {
    // A bare `shutdown` or `unschedulable` may well be someone's own.
    const std::string letters = letters_of(key);
    for (const std::string_view known : kBuiltinTaints) {
      if (letters == letters_of(name_in(known)) || letters == letters_of(known)) return known;
    }
    return {};
  }
  // People put taints of their own under these prefixes too, so the name must be close as well.
  if (!prefix.ends_with("kubernetes.io") && !is_one_of(prefix, {"node.k8s.io", "k8s.io", "node"}) &&
      !is_close(prefix, prefix_in(kNotReady))) {
    return {};
  }
  for (const std::string_view known : kTaintsOfKubernetes) {
    if (is_close_name(name_in(key), name_in(known))) return known;
  }
  return {};
}

std::string_view node_label_meant_by(std::string_view key) {
  const std::string_view prefix = prefix_in(key);
  if (contains(kNodeLabelsOfKubernetes, key) || prefix == "beta.kubernetes.io") return {};
  const bool borrows_prefix = is_one_of(
      prefix, {"topology", "topology.k8s.io", "k8s.io", "kubernetes.io", "node.kubernetes.io"});
  for (const std::string_view known : kNodeLabelsOfKubernetes) {
    if (!borrows_prefix && !is_close(prefix, prefix_in(known))) continue;
    if (is_close(name_in(key), name_in(known))) return known;
  }
  return {};
}

std::string_view annotation_meant_by(std::string_view key) {
  // It starts as `reprieve` does, or as the API group `eviction.reprieve`.
  constexpr std::string_view kFirstLetters = "rReE";
  if (key.size() < 12 || key.size() > kLongestNearMiss ||
      kFirstLetters.find(key[0]) == std::string_view::npos) {
    return {};
  }
  constexpr std::array kKnown{kEvictAnnotation, kEvictAfterAnnotation, kReplaceAfterAnnotation};
  if (const auto* same = std::ranges::find(kKnown, key); same != kKnown.end()) return *same;
  for (const std::string_view known : kKnown) {
    if (is_close(key, known)) return known;
  }
  if (!names_reprieve(prefix_in(key))) return {};
  const std::string name = letters_of(name_in(key));
  const auto has = [&](std::string_view word) { return name.find(word) != std::string::npos; };
  if (has("replace")) return kReplaceAfterAnnotation;
  if (!has("evict")) return {};
  return has("af") || has("sec") || has("time") || has("delay") ? kEvictAfterAnnotation
                                                                : kEvictAnnotation;
}

}  // namespace reprieve
