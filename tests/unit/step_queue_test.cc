// The order and the timing of the steps of retimes, on a clock of the test's own.
#include "control/retime/step_queue.h"

#include <doctest/doctest.h>

#include <vector>

namespace reprieve {
namespace {

using namespace std::chrono_literals;
using Task = StepQueue::Task;

constexpr StepQueue::Instant kAgendaStart = StepQueue::Instant() + 1h;
constexpr Time kSent = 5000;

void cancel_in(StepQueue& steps, const std::string& pod, Time deadline = 0, bool had_timer = true) {
  steps.add(pod, true);
  REQUIRE_EQ(steps.take(kAgendaStart), Task{pod, Step::kBegin});
  steps.cancelling(pod, kSent);
  steps.record({pod, Step::kBegin},
               had_timer ? StepResult::kCancelled : StepResult::kCancelledNoTimer, kAgendaStart,
               deadline);
}

}  // namespace

TEST_CASE("a confirmed pod is armed and then restored, each after a pause") {
  StepQueue steps(20s);
  cancel_in(steps, "a");
  steps.heard("a", kSent, kAgendaStart);

  CHECK_FALSE(steps.take(kAgendaStart + 900ms));
  CHECK_EQ(steps.take(kAgendaStart + 1s), Task{"a", Step::kArm});
  steps.record({"a", Step::kArm}, StepResult::kArmed, kAgendaStart + 1s);
  CHECK_FALSE(steps.take(kAgendaStart + 2900ms));
  CHECK_EQ(steps.take(kAgendaStart + 3s), Task{"a", Step::kRestore});
}

TEST_CASE("an Event that comes before the answer to the cancel counts") {
  StepQueue steps(20s);
  steps.add("a", true);
  steps.take(kAgendaStart);
  steps.cancelling("a", kSent);
  steps.heard("a", kSent, kAgendaStart);
  steps.record({"a", Step::kBegin}, StepResult::kCancelled, kAgendaStart);

  CHECK_EQ(steps.take(kAgendaStart + 1s), Task{"a", Step::kArm});
}

TEST_CASE("the late Event of an older cancel confirms nothing") {
  StepQueue steps(20s);
  cancel_in(steps, "a");
  steps.heard("a", kSent - 30, kAgendaStart);

  CHECK_FALSE(steps.take(kAgendaStart + 2s));
  CHECK_EQ(steps.take(kAgendaStart + 3s), Task{"a", Step::kProbe});
}

TEST_CASE("every timer is cancelled before any is armed, and healthy pods come last") {
  StepQueue steps(20s);
  cancel_in(steps, "confirmed");
  steps.heard("confirmed", kSent, kAgendaStart);
  steps.add("healthy", false);
  steps.add("running", true);

  for (const char* pod : {"running", "confirmed", "healthy"}) {
    CHECK_EQ(steps.take(kAgendaStart + 1s).value().pod, pod);
  }
}

TEST_CASE("a pod waits while the Events ahead of its own still come") {
  StepQueue steps(20s);
  cancel_in(steps, "a");
  for (auto passed = 1s; passed < 50s; ++passed) {
    steps.heard("other", kSent, kAgendaStart + passed);
    CHECK_FALSE(steps.take(kAgendaStart + passed));
  }
  steps.heard("", kSent + 49, kAgendaStart + 50s);
  CHECK_EQ(steps.take(kAgendaStart + 50s), Task{"a", Step::kProbe});
}

TEST_CASE("probes go a few hundred at a time, the nearest deadline first") {
  StepQueue steps(20s);
  for (Time deadline = 1000; deadline > 0; --deadline)
    cancel_in(steps, std::to_string(deadline), deadline);

  std::vector<std::string> probed;
  while (const auto task = steps.take(kAgendaStart + 3s)) probed.push_back(task->pod);

  REQUIRE_EQ(probed.size(), kMostProbes);
  CHECK_EQ(probed.front(), "1");
  steps.record({"1", Step::kProbe}, StepResult::kFinished, kAgendaStart + 3s);
  CHECK_EQ(steps.take(kAgendaStart + 3s), Task{"301", Step::kProbe});
}

TEST_CASE("under a silent controller a pod is never armed, and is given up on") {
  StepQueue steps(20s);
  cancel_in(steps, "a", 0, false);
  auto now = kAgendaStart;
  int probes = 0;
  for (std::optional<Task> task; task != Task{"a", Step::kGiveUp}; now += 100ms) {
    REQUIRE(now < kAgendaStart + 1min);
    task = steps.take(now);
    REQUIRE(task != Task{"a", Step::kArm});
    if (task == Task{"a", Step::kProbe}) {
      ++probes;
      steps.record(*task, StepResult::kProbed, now);
    } else if (task == Task{"a", Step::kCancelAgain}) {
      steps.record(*task, StepResult::kCancelled, now);
    }
  }
  CHECK_EQ(probes, 3);
  CHECK(now >= kAgendaStart + 20s);
}

}  // namespace reprieve
