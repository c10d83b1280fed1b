// The reconciler's order and rates, on a clock of the test's own.
#include <doctest/doctest.h>

#include "control/retime/reconciler.h"

namespace reprieve {
namespace {

using namespace std::chrono_literals;

constexpr ReconcileQueue::Instant kBacklogStart = ReconcileQueue::Instant() + 1h;

// How many of 10,000 pods are changed in a minute, by a caller that looks every 50 ms.
int changed_in_a_minute(bool earlier, int earlier_per_minute) {
  ReconcileQueue queue(50);
  for (ReconcileQueue::Id id = 0; id < 10000; ++id)
    queue.needs_change(id, 0, earlier, kBacklogStart);
  int changed = 0;
  for (auto now = kBacklogStart; now <= kBacklogStart + 1min; now += 50ms) {
    while (queue.next_to_change(now, earlier_per_minute)) ++changed;
  }
  return changed;
}

}  // namespace

TEST_CASE("the reconciler keeps to its rates") {
  CHECK_EQ(changed_in_a_minute(false, 0), 3001);
  CHECK_EQ(changed_in_a_minute(true, 0), 0);
  CHECK_EQ(changed_in_a_minute(true, 12), 12);
}

TEST_CASE("the nearest deadline goes first, once every pod on a tainted node has been looked at") {
  ReconcileQueue queue(1000);
  queue.next_to_change(kBacklogStart, 60);
  const auto now = kBacklogStart + 1min;
  queue.needs_change(0, INT64_MAX, false, now);
  queue.needs_change(1, 200, false, now);
  queue.needs_change(2, 50, true, now);
  queue.touch(4, false);
  queue.touch(3, true);
  CHECK_FALSE(queue.next_to_change(now, 60));

  CHECK_EQ(queue.next_to_look_at(now), 3);
  queue.needs_change(3, 100, false, now);
  for (const ReconcileQueue::Id id : {3, 1, 2, 0})
    CHECK_EQ(queue.next_to_change(now, 60).value().id, id);
}

TEST_CASE("a pod that does not come to rest waits longer each time, until a new policy") {
  ReconcileQueue queue(1000);
  auto now = kBacklogStart;
  queue.touch(0, true);
  std::vector<int64_t> changed_at;
  for (; now < kBacklogStart + 20s; now += 1s) {
    if (queue.next_to_look_at(now)) queue.needs_change(0, 0, false, now);
    if (!queue.next_to_change(now, 0)) continue;
    changed_at.push_back((now - kBacklogStart) / 1s);
    queue.done(0, now);
  }
  CHECK_EQ(changed_at, std::vector<int64_t>{0, 1, 3, 7, 15});

  queue.forgive(0);
  queue.needs_change(0, 0, false, now);
  CHECK(queue.next_to_change(now, 0));
}

TEST_CASE("a deleted pod leaves the queue") {
  ReconcileQueue queue(1000);
  queue.needs_change(0, 0, false, kBacklogStart);
  queue.touch(0, true);
  queue.touch_at(0, kBacklogStart);
  queue.forget(0);

  CHECK_FALSE(queue.next_to_look_at(kBacklogStart));
  CHECK_FALSE(queue.next_to_change(kBacklogStart, 0));
}

}  // namespace reprieve
