// `countFlapsWithin`, for a pod with 60 s. Times are seconds after kTainted.
#include <doctest/doctest.h>

#include "kube/objects/outage_object.h"
#include "policy/guard/forecast.h"
#include "tests/unit/watched_pod.h"

namespace reprieve::notation {
namespace {

struct FlappingNode : WatchedPod {
  FlappingNode() : WatchedPod("a@60 b unreachable@60") {
    load(-1, "defaults: {countFlapsWithin: 600}");
  }

  void load(Time at, std::string_view fields) {
    policy = parse_policy(policy_text(fields));
    book->count_flaps(policy, kTainted + at);
  }
  void flap(Time from, Time to, std::string_view text = "a") {
    taint(from, text);
    taint(to, "");
  }
  Time due(Time at) const { return verdict(pod, view(at)).due - kTainted; }
  Time due_if_tainted(Time at) {
    taint(at, "a");
    return due(at);
  }
};

}  // namespace

TEST_CASE_FIXTURE(FlappingNode, "a node's tainted time adds up") {
  flap(0, 25);
  flap(100, 125);
  CHECK(verdict(pod, view(190)).kind == Verdict::Kind::kStays);
  CHECK(due_if_tainted(200) == 210);
  CHECK(verdict(pod, view(207)).refusal);
  const Verdict found = verdict(pod, view(211));
  CHECK(found.kind == Verdict::Kind::kGoes);
  CHECK(found.deadline.value_or(Deadline()).by_flaps);
  CHECK(read_outage(JsonParser().parse(outage_object(*stored.back()))) == *stored.back());
}

TEST_CASE_FIXTURE(FlappingNode, "a spell leaves the window second by second") {
  flap(0, 40);
  SUBCASE("all of it is inside") { CHECK(due_if_tainted(580) == 600); }
  SUBCASE("it leaves as fast as the new one grows") { CHECK(due_if_tainted(581) == 641); }
}

TEST_CASE_FIXTURE(FlappingNode, "a change of taints long after does not undo what was counted") {
  flap(0, 40);
  CHECK(due_if_tainted(100) == 120);
  taint(2000, "a b");
  CHECK(due(2000) == 120);
}

TEST_CASE_FIXTURE(FlappingNode, "what a flap does not count") {
  flap(0, 40);
  SUBCASE("before the pod was scheduled") { pod.status.scheduled = kTainted + 30; }
  SUBCASE("before it was released") {
    pod.settings.state = StateAnnotation(R"({"v":1,"released":100030})");
  }
  SUBCASE("before the last pause over it ended") { pauses.push_back({.ended = kTainted + 30}); }
  SUBCASE("before the field was loaded") {
    load(50, "defaults: {countFlapsWithin: 700}");
    flap(60, 70);
  }
  SUBCASE("a taint that it tolerates for ever") {
    pod.status.scheduled = kTainted + 30;
    flap(50, 90, "b");
  }
  SUBCASE("a spell whose end nobody saw") {
    pod.status.scheduled = kTainted + 30;
    taint(50, "a");
    taint(90, "", false);
  }
  CHECK(due_if_tainted(100) == 150);
}

TEST_CASE_FIXTURE(FlappingNode, "not-ready and unreachable count only until the node is Ready") {
  set_ready(0, Node::Ready::kUnknown);
  taint(0, "unreachable@0");
  set_ready(10, Node::Ready::kTrue);
  taint(50, "");
  CHECK(due_if_tainted(100) == 150);
}

TEST_CASE_FIXTURE(FlappingNode, "the count goes on") {
  flap(0, 40);
  SUBCASE("through other edits of the policy") {
    load(50, "defaults: {countFlapsWithin: 10m, max: 1h}");
  }
  SUBCASE("under a leader that comes between two failures") { change_leader(50); }
  SUBCASE("under a leader that comes during one") {
    taint(100, "a");
    change_leader(101);
    CHECK(due(102) == 120);
    return;
  }
  CHECK(due_if_tainted(100) == 120);
}

TEST_CASE_FIXTURE(FlappingNode, "flaps bring nothing forward") {
  flap(0, 40);
  taint(100, "a");
  SUBCASE("once the field is gone") { policy = Policy(); }
  SUBCASE("after an edit to a shorter time") { edit(105, "a@45 b unreachable@60"); }
  SUBCASE("for a pod that is paused") { pauses.emplace_back(); }
  CHECK(due(110) == 160);
}

TEST_CASE_FIXTURE(FlappingNode, "in audit mode flaps count only for the log") {
  load(-1, "mode: audit\ndefaults: {countFlapsWithin: 600}");
  flap(0, 40);
  CHECK(due_if_tainted(100) == 160);
  CHECK(verdict_if_enforced(pod, view(100)).value_or(Verdict()).due == kTainted + 120);
}

TEST_CASE_FIXTURE(FlappingNode, "a forecast counts the flaps of a node that is well now") {
  flap(0, 40);
  ClusterView later = view(100);
  later.past_flaps = [&](const Node&) { return stored.back()->flaps; };
  const Taint silence = typical_taint(kUnreachable);
  CHECK(forecast(pod, later, &silence).due == kTainted + 120);
}

}  // namespace reprieve::notation
