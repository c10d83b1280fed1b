// What a command that writes is about to do, and how that went.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>

#include "cli/print/json_output.h"
#include "cli/print/output.h"
#include "control/retime/pod_change.h"
#include "policy/change/plan.h"
#include "report/rights.h"
#include "report/surroundings.h"

namespace reprieve {

// What should be known of one pod's change before agreeing to it.
enum class Caution : uint8_t {
  kEvictedNow,
  kSooner,
  kAuthorsHold,
  kStaysTerminating,
  kPaused,
  kLosesWork
};
inline constexpr std::array<std::string_view, 6> kCautionNames{
    "evicted-now", "sooner", "authors-hold", "stays-terminating", "paused", "loses-work"};
using Cautions = std::set<Caution>;

Cautions cautions_of(const LivePod& pod, const Plan& plan, const ClusterView& view,
                     Surroundings& surroundings, Time now);

inline const TableRow kPlanHeader{"POD", "NODE", "HOLD", "TIME", "EVICTION", "CAUTION"};
TableRow plan_row(const LivePod& pod, const Plan& plan, const Cautions& cautions, Time now);

// The sentences under the table.
class CautionNotes {
 public:
  void add(const LivePod& pod, const Plan& plan, const Cautions& cautions, const ClusterView& view);
  void print(Rights& rights) const;

 private:
  std::map<Caution, size_t, std::greater<>> pods_;
  std::set<std::string> pauses_;
  std::set<std::string> lose_work_;
};

// For the workloads that lose work and whose time gets shorter, as NAMESPACE/KIND/NAME.
void print_loses_work(const std::set<std::string>& workloads);

using PodLines = std::multimap<std::string, std::string>;  // Each pod, with a note.

// How it went, pod by pod.
class Summary {
 public:
  // A pod that was named is a failure if it is left alone.
  Summary(const Selection& selection, bool as_json) : selection_(selection), as_json_(as_json) {}

  void add(const Outcome& outcome, const Cautions& cautions = {});
  // `what` is NAMESPACE/NAME, or NAMESPACE/KIND/NAME.
  void add_failure(const std::string& what, std::string_view why);

  // Pods whose timer may have fired before the write. `is_safe` is given NAMESPACE/NAME.
  bool has_close_calls() const { return !too_late_.empty() || !start_unknown_.empty(); }
  void clear_close_calls(const std::function<bool(const std::string& pod)>& is_safe);

  int status() const;
  // `done` is as "held".
  void print(std::string_view done) const;
  void print_json(JsonOutput& json) const;

 private:
  // Returns the result's name in JSON; empty for a pod that is only counted.
  std::string_view file(const Outcome& outcome);
  std::string_view file_changed(const Outcome& outcome);

  const Selection& selection_;
  const bool as_json_;
  size_t changed_ = 0;
  size_t already_ = 0;
  size_t left_alone_ = 0;
  std::map<std::string, size_t> why_left_alone_;
  PodLines notes_;
  PodLines start_unknown_;
  PodLines too_late_;
  PodLines not_changed_;
  PodLines unfinished_;
  std::map<std::string, size_t> warnings_;
  std::vector<std::string> json_pods_;
};

}  // namespace reprieve
