// What past outages add up to, and the steps in a Pause's life.
#include "report/history.h"

#include <doctest/doctest.h>

#include "policy/model/pause.h"

namespace reprieve {
namespace {

Outage past_failure(const std::string& node, Time began, Time length) {
  return {.node = node,
          .began = began,
          .ended = began + length,
          .periods = {{began, true, {typical_taint(kUnreachable)}}}};
}

}  // namespace

TEST_CASE("nodes that fail within a minute of each other are one incident") {
  Outage maintenance = past_failure("m", 1010, 5);
  maintenance.periods[0].taints[0].key = "example.com/maintenance";
  const History history =
      summed_up({.now = 2000,
                 .outages = {past_failure("c", 1100, 5), past_failure("a", 1000, 5), maintenance,
                             past_failure("b", 1050, 5), past_failure("a", 1110, 5),
                             past_failure("d", 1200, 5)}});
  const std::vector<std::vector<size_t>> wanted{{0, 2, 3}, {1}, {4}, {5}};
  CHECK(history.incidents == wanted);
}

TEST_CASE("an outage costs pods only for the time that the node was tainted without a break") {
  Outage outage = past_failure("a", 1000, 500);
  const Taints silent{typical_taint(kUnreachable)};
  const Taints unwell{typical_taint(kNotReady)};
  outage.periods = {
      {1000}, {1200, true, silent}, {1250, true, unwell}, {1300}, {1440, true, silent}};
  CHECK(outage.tainted_for(9000) == 100);
  const Recoveries recoveries = summed_up({.now = 9000, .outages = {outage}}).from_failures;
  CHECK(recoveries.would_evict == std::array<size_t, 6>{1, 1, 0, 0, 0, 0});
  CHECK(recoveries.percentile(50) == 500);
}

TEST_CASE("a scheduled pause has covered nothing until it has begun") {
  const Pod pod{.ns = "shop"};
  Pauses pauses{{.created = 10, .from = 100, .until = 200}};
  CHECK(pause_over(pod, nullptr, pauses, 99) == nullptr);
  CHECK(pause_over(pod, nullptr, pauses, 100) != nullptr);
  CHECK(last_paused(pod, nullptr, pauses, 99) == 0);
  CHECK(last_paused(pod, nullptr, pauses, 300) == 200);
  pauses[0].ended = 50;
  CHECK(last_paused(pod, nullptr, pauses, 300) == 0);
}

TEST_CASE("each step of a pause is told once") {
  std::string told;
  PauseJournal journal([&](PauseChange change, const Pause& pause) {
    told.append(pause.uid).append(" ").append(name_of(change)).append("; ");
  });
  const auto news = [&](const Pauses& pauses, Time now) {
    journal.review(pauses, 5, now);
    return std::exchange(told, "");
  };
  Pauses pauses{{.uid = "old", .created = 1},
                {.uid = "soon", .created = 10, .from = 100, .until = 200},
                {.uid = "later", .created = 10, .from = 900}};
  CHECK(news(pauses, 20) == "soon scheduled; later scheduled; ");
  CHECK(news(pauses, 99) == "");
  CHECK(news(pauses, 100) == "soon began; ");
  pauses[0].scope.except.push_back({.namespaces = {"shop"}});
  pauses[0].except_edited = 140;
  pauses[2].ended = 150;
  CHECK(news(pauses, 150) == "old narrowed; later cancelled; ");
  CHECK(news(pauses, 1000) == "soon ran-out; ");
  pauses.push_back({.uid = "brief", .created = 1001, .ended = 1002});
  CHECK(news(pauses, 1003) == "brief began; brief resumed; ");
  CHECK(news({}, 1004) == "old deleted; ");
}

}  // namespace reprieve
