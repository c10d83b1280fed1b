// What every part of one simulated run shares: its setup, the time, the trace and the verdict.
#pragma once

#include <fmt/format.h>

#include <initializer_list>
#include <map>
#include <optional>
#include <string>

#include "base/duration.h"
#include "base/io.h"

namespace reprieve::sim {

// SplitMix64, so that a seed means the same with any standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : state_(seed) {}

  uint64_t roll() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }
  size_t below(size_t count) { return roll() % count; }
  bool one_in(size_t count) { return below(count) == 0; }
  template <typename Value>
  Value pick(std::initializer_list<Value> values) {
    return *(values.begin() + below(values.size()));
  }

 private:
  uint64_t state_;
};

// What stays the same through a run.
struct Setup {
  bool reconciler = false;
  bool guard = false;
  bool admission_policies = false;  // From Kubernetes 1.30, the API server enforces a pause too.
  bool toleration_restriction = false;  // The PodTolerationRestriction plugin.
  int whitelist = 0;                    // Which one the second namespace has, if any.
  Time skew = 0;                        // How far the controller manager's clock is ahead.

  bool bare_nodes = false;     // They have no managedFields.
  bool slow_kubelets = false;  // Their clocks are a minute behind.

  // The controller manager runs without leader election, so nothing shows a restart.
  bool no_manager_lease = false;
  bool eviction_off = false;  // Its taint eviction controller is switched off.
  // That controller tries a refused delete again for ever, as kubernetes/kubernetes#141568 has it.
  bool retries = false;

  bool has_leader() const { return reconciler || guard; }
};

struct Failure {
  std::string_view kind;  // "promise/check"
  std::string text;
};

inline constexpr Time kStart = 1'800'000'000;

// How often a thing happened. For an excuse, also how often a check asked for it.
struct Count {
  uint64_t times = 0;
  uint64_t asked = 0;
  double most_percent = 0;
};
using Tally = std::map<std::string_view, Count>;

class Scene {
 public:
  Scene(const Setup& given, std::string* trace, Tally* tally)
      : setup(given), trace_(trace), tally_(tally) {}

  const Setup setup;
  Time now = kStart;  // On the API server's clock.
  std::optional<Failure> failure;

  Time controller_now() const { return now + setup.skew; }
  Clock::time_point instant() const { return Clock::time_point(std::chrono::seconds(now)); }

  bool tracing() const { return trace_ != nullptr && !failure; }
  template <typename... Args>
  void say(fmt::format_string<Args...> format, Args&&... args) {
    if (!tracing()) return;
    *trace_ +=
        fmt::format("{:7} {}\n", now - kStart, fmt::format(format, std::forward<Args>(args)...));
  }

  void count(std::string_view what) {
    if (tally_ != nullptr) ++(*tally_)[what].times;
  }
  // Returns whether an excuse applies. A long run fails if it does so in more than `most_percent`
  // of the checks that ask.
  bool excuses(bool applies, std::string_view why, double most_percent) {
    if (tally_ == nullptr) return applies;
    Count& count = (*tally_)[why];
    count = {count.times + (applies ? 1 : 0), count.asked + 1, most_percent};
    return applies;
  }

  // Only the first counts.
  template <typename... Args>
  void fail(std::string_view kind, fmt::format_string<Args...> format, Args&&... args) {
    if (!failure) failure = {kind, fmt::format(format, std::forward<Args>(args)...)};
  }

 private:
  std::string* trace_;
  Tally* tally_;
};

}  // namespace reprieve::sim
