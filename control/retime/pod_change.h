// One pod's way from its plan to the last step of its retime.
#pragma once

#include "control/cache/stored_nodes.h"
#include "control/retime/step_queue.h"
#include "policy/change/plan.h"

namespace reprieve {

enum class PlanFor : uint8_t {
  kRequest,
  kFinishing,  // Someone else has given the pod another time, in the middle of its retime.
};

// Says what a pod needs. It is asked again whenever the pod or its node may have changed, from
// any thread, and may throw ApiError.
using PlanPod = std::function<Plan(const LivePod&, const NodeRef&, PlanFor)>;

struct Outcome {
  enum class Result {
    kChanged,
    kAlready,
    kLeftAlone,
    kNotChanged,
    kUnfinished,  // Its timer was cancelled, and it has no new one.
  };
  Result result = Result::kAlready;
  LivePod pod;  // As last seen.
  EvictionSettings before;
  std::optional<Deadline> old_deadline;
  std::optional<Time> new_deadline;
  Time first_written = 0;
  std::string note;
  std::vector<std::string> warnings;
  bool unreachable = false;  // The API server did not answer.
};

// What the changes of one run share.
struct ChangeContext {
  Api& api;
  RecentNodes nodes{api};
  bool dry_run = false;
  std::stop_token stop;
  // Called just before a cancel is sent. Returns why the cancel cannot be confirmed, or nothing.
  std::function<std::optional<std::string>(const std::string& pod)> cancelling;
  // Give way if someone else retimes the same pod. Two writers would undo each other's cancels.
  bool yields = false;
};

// For one thread at a time.
class PodChange {
 public:
  PodChange(ChangeContext& context, LivePod pod, NodeRef node, PlanPod plan);

  StepResult take(Step step);
  // Ends the change at the step that it has reached.
  StepResult fail(std::string why);
  const Outcome& outcome() const { return outcome_; }

 private:
  StepResult begin();
  Plan plan() const;
  StepResult step_of_retime(Step step);
  StepResult cancel(const EvictionSettings& next);
  StepResult restore();
  StepResult recover(Step step, const ApiError& error);
  // Nothing if the write succeeded. Otherwise, how the step ends.
  std::optional<StepResult> write(const EvictionSettings& next);
  StepResult after_edit(const LivePod& known);
  StepResult vanished(std::string_view how);
  StepResult finish(Outcome::Result result, std::string note);
  // Reads the node afresh, and returns it as it was known.
  NodeRef read_node_again();
  bool may_try_again() { return ++setbacks_ <= kMostSetbacks; }

  static constexpr int kMostSetbacks = 8;
  ChangeContext& context_;
  NodeRef node_;
  PlanPod plan_;
  Outcome outcome_;
  bool in_retime_ = false;
  bool armed_ = false;
  bool overruled_ = false;  // Someone else gave the pod another time in the middle of the retime.
  int setbacks_ = 0;
};

}  // namespace reprieve
