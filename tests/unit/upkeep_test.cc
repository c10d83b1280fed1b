// What the guard's leader writes on pods: the proof, the nudge and the clamp. Times are seconds
// after the taint.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <utility>

#include "policy/change/plan.h"
#include "policy/guard/verdict.h"
#include "tests/unit/watched_pod.h"

namespace reprieve::notation {
namespace {

// A pod with 60 s, which Kubernetes tried to evict on time.
struct RefusedPod : WatchedPod {
  RefusedPod() : WatchedPod("a@60") {
    pauses = {{.name = "p", .uid = "stored"}};
    taint(0, "a");
    tried(60);
  }

  // Makes the leader's writes, and says what they were.
  std::string keep_up(Time at, Time restart = 0) {
    ClusterView seen = view(at);
    seen.manager.started = restart;
    const Upkeep upkeep = upkeep_for(pod, verdict(pod, seen));
    std::vector<std::string_view> done;
    if (upkeep.needs_nudge) done.emplace_back("nudge");
    if (upkeep.conditions_from > seen.now) return "later";
    if (const auto proof = upkeep.proof) {
      done.emplace_back(*proof != 0 ? "prove" : "lapse");
      pod.status.proof = *proof;
    }
    if (upkeep.takes_mark_off) {
      done.emplace_back("unmark");
      pod.status.eviction_tried = 0;
      pod.status.mark = LivePod::Status::Mark::kTakenOff;
    }
    return fmt::format("{}", fmt::join(done, " "));
  }
};

}  // namespace

TEST_CASE_FIXTURE(RefusedPod, "a refused pod gets the proof, until that lapses") {
  CHECK_EQ(keep_up(61), "prove unmark");
  CHECK_EQ(keep_up(62), "");
  SUBCASE("the controller's next try is only taken off") {
    tried(63);
    CHECK_EQ(keep_up(64), "unmark");
  }
  SUBCASE("it outlasts a swap and a change of leader, and lets the evictor act") {
    pod.settings = settings("a@60 b@60");
    taint(70, "b");
    change_leader(80);
    pauses.clear();
    CHECK_EQ(keep_up(90), "");
    CHECK_EQ(verdict(pod, view(90)).kind, Verdict::Kind::kGoes);
  }
  SUBCASE("with no stored record, the node shows that nothing changed") {
    change_leader(80, false);
    CHECK_EQ(keep_up(90), "");
  }
  SUBCASE("it lapses") {
    Time restart = 0;
    SUBCASE("when the taint goes") { taint(70, ""); }
    SUBCASE("when the taint comes again") { taint(70, ""), taint(71, "a"); }
    SUBCASE("when the taints changed unwatched") { taint(70, "a", false); }
    SUBCASE("when the pod is held") { edit(70, "a"); }
    SUBCASE("when it was released") { edit(70, R"(a@60 +state={"v":1,"armed":100070})"); }
    SUBCASE("when it was retimed") {
      edit(70, R"(a@60 +state={"v":1,"armed":100070,"deadline":100075})");
    }
    SUBCASE("when the controller manager restarts") { restart = kTainted + 70; }
    CHECK_EQ(keep_up(80, restart), "lapse");
  }
}

TEST_CASE_FIXTURE(RefusedPod, "the mark stays on a pod that the gate would let go") {
  SUBCASE("no pause covers it") { pauses.clear(); }
  SUBCASE("its pause is not stored yet") { pauses[0].uid.clear(); }
  CHECK_EQ(keep_up(61), "later");
  CHECK_EQ(keep_up(65), "prove");
}

TEST_CASE_FIXTURE(RefusedPod, "a try from an earlier outage proves nothing") {
  taint(70, "");
  SUBCASE("while the node is well") { CHECK_EQ(keep_up(71), "unmark"); }
  SUBCASE("in the next outage") {
    taint(80, "a");
    CHECK_EQ(keep_up(200), "unmark");
    pauses.clear();
    CHECK_EQ(keep_up(201), "nudge");
  }
}

TEST_CASE("a retime that is still unfinished at its deadline is told of, and not nudged") {
  WatchedPod watched(
      R"(a +state={"v":1,"restore":{"a":[60]},"move":{"phase":"cancelled","at":100010,"deadline":100060}})");
  watched.taint(0, "a");
  CHECK_EQ(verdict(watched.pod, watched.view(60)).kind, Verdict::Kind::kPending);
  const Verdict found = verdict(watched.pod, watched.view(100));
  CHECK((found.kind == Verdict::Kind::kBlocked && found.obstacle == Obstacle::kNotTried));
  CHECK_FALSE(upkeep_for(watched.pod, found).needs_nudge);
}

TEST_CASE("a nudge changes the tolerations, and no taint's time") {
  struct Row {
    std::string name;
    const char* before;
    const char* after;
    const char* whitelist = "";
    bool merged = false;
  };
  const std::vector<Row> rows{
      {"it adds an entry", "a@60", "a@60 reprieve/nudge@1"},
      {"and later changes its seconds", "a@60 reprieve/nudge@1", "a@60 reprieve/nudge@2"},
      {"a pod with no tolerations", "", "reprieve/nudge@1"},
      {"a wildcard must not cover it", "*@60", "*@60 reprieve/nudge@61", "", true},
      {"a whitelist forbids it", "a@60 b@9", "b@9 a@60", "a b"},
      {"entries for one taint keep their order", "a@60 a=x@9 b@9", "a@60 b@9 a=x@9", "a b"},
      {"a held pod gets no seconds", R"(a b +state={"v":1,"held":true})", "b a"},
      {"nothing can be done", "a@60", nullptr, "a"},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    const EvictionSettings before = settings(row.before);
    const Tolerations whitelist = settings(row.whitelist).tolerations;
    const auto after = nudged(before, {row.merged, whitelist});
    REQUIRE_EQ(after.has_value(), row.after != nullptr);
    if (!after) continue;
    CHECK(*after == settings(row.after).tolerations);
    CHECK(is_nudge(before, {.tolerations = *after, .state = before.state}));
  }
  CHECK_FALSE(is_nudge(settings("a@60"), settings("a@61 reprieve/nudge@1")));
  CHECK_FALSE(is_nudge(settings("a@60 *@9"), settings("*@9 a@60")));
}

TEST_CASE("the guard retimes a pod whose time got past its max of 600 s") {
  struct Row {
    std::string name;
    const char* pod;
    std::vector<std::pair<Time, const char*>> taints;
    std::optional<Time> deadline;
  };
  const std::vector<Row> rows{
      {"within the bounds", "a@600", {{0, "a"}}, {}},
      {"above them", "a@7200", {{0, "a"}}, 600},
      {"for ever", "a", {{0, "a"}}, 600},
      {"beside a longer time for another taint",
       R"(a@7200 not-ready@900 +state={"v":1,"set":{"not-ready":900}})",
       {{0, "a"}},
       600},
      {"by a wildcard", "*", {{0, "a"}}, 600},
      {"under an unmanaged taint alone", "a@7200 b@7200", {{0, "b"}}, {}},
      {"an unmanaged taint began a longer timer", "a@60 b@7200", {{0, "b"}, {50, "a b"}}, 650},
      {"a shorter timer keeps its end", "a@7200 b@200", {{0, "b"}, {50, "a b"}}, 200},
      {"admission granted it", R"(a@7200 +state={"v":1,"granted":{"a":7200}})", {{0, "a"}}, {}},
      {"and it has been raised since",
       R"(a@9000 +state={"v":1,"granted":{"a":7200}})",
       {{0, "a"}},
       600},
      {"an earlier policy gave it", R"(a@7200 +state={"v":1,"set":{"a":7200}})", {{0, "a"}}, {}},
      {"it is held", R"(a +state={"v":1,"held":true,"restore":{"a":[60]}})", {{0, "a"}}, {}},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    WatchedPod watched(row.pod);
    watched.policy = parse_policy(policy_text("defaults: {evictAfter: {a: 60}, max: 600}"));
    for (const auto& [at, text] : row.taints) watched.taint(at, text);
    const Situation situation = watched.view(100).situation_of(watched.pod, watched.node.get());
    const Plan plan =
        plan_bounds(watched.pod, &watched.policy.defaults, watched.policy, nullptr, situation);
    REQUIRE_EQ(plan.writes(), row.deadline.has_value());
    if (!row.deadline) continue;
    CHECK_EQ(plan.new_deadline, kTainted + *row.deadline);
    CHECK_LE(longest_time_for(resting_tolerations(plan.next), "a").seconds(), 600);
  }
}

TEST_CASE("Kubernetes' own five minutes, above a max of 60 s") {
  WatchedPod watched("not-ready@300 unreachable@300");
  watched.policy = parse_policy(policy_text("defaults: {evictAfter: 40, max: 60}"));
  watched.taint(0, "unreachable");
  const auto planned = [&] {
    return plan_bounds(watched.pod, &watched.policy.defaults, watched.policy, nullptr,
                       watched.view(10).situation_of(watched.pod, watched.node.get()));
  };
  SUBCASE("are not taken for the author's") {
    CHECK_EQ(planned().new_deadline, kTainted + 60);
    CHECK(planned().next.state->chosen.empty());
  }
  SUBCASE("stay under a rule that holds") {
    watched.policy.defaults.hold = true;
    CHECK_FALSE(planned().writes());
  }
}

}  // namespace reprieve::notation
