// What the commands and the reconciler decide for one live pod. Times are seconds after the taint.
#include "policy/change/plan.h"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "control/cache/stored_nodes.h"
#include "kube/objects/objects.h"
#include "policy/change/policy_plan.h"
#include "policy/change/retime.h"
#include "tests/unit/live_notation.h"

namespace reprieve::notation {
namespace {

// "move to 600: a@600", with the tolerations that the pod is left with in the end.
std::string show_plan(const Plan& plan) {
  if (plan.kind == Plan::Kind::kNothing) return "nothing";
  if (!plan.writes())
    return (plan.kind == Plan::Kind::kRefused ? "refused: " : "left: ") + plan.note;
  const Draft draft(plan.next);
  const std::string how = plan.kind == Plan::Kind::kRetime
                              ? fmt::format("move to {}", *plan.new_deadline - kTainted)
                          : draft.state.any_hold() ? "held"
                                                   : "write";
  return how + ": " + show(draft.resting.tolerations);
}

struct SyncRow {
  std::string name;
  const char* policy;
  const char* pod;
  const char* node;
  std::string plan;
  bool allow_earlier = false;
};

void check_sync_plans(const std::vector<SyncRow>& rows) {
  for (const SyncRow& row : rows) {
    INFO(row.name);
    const Policy policy = parse_policy(policy_text(row.policy));
    const Selector everywhere;
    const PolicyView view{policy, everywhere};
    CHECK_EQ(
        show_plan(plan_by_policy(live_pod(row.pod), view,
                                 {kTainted + 100, node_with(row.node).get()}, row.allow_earlier)),
        row.plan);
  }
}

}  // namespace

TEST_CASE("set --evict-after 600, 100 s after the taint") {
  struct Row {
    std::string name;
    const char* pod;
    const char* node;
    std::string plan;
  };
  const std::string builtin = " not-ready@600 unreachable@600";
  const std::vector<Row> rows{
      {"a healthy node needs one write", "a@300", "", "write: a@300" + builtin},
      {"longer", "a@300", "a@0", "move to 600: a@600" + builtin},
      {"shorter", "a@9000", "a@0", "move to 600: a@600" + builtin},
      {"no timeAdded counts from now", "a@300", "a", "move to 700: a@600" + builtin},
      {"a permanent toleration is none of its business", "a", "a@0", "write: a" + builtin},
      {"a managed taint gets it even from forever", R"(a +state={"v":1,"set":{"a":null}})", "a@0",
       "move to 600: a@600" + builtin},
      {"the state alone adds no toleration", R"(+state={"v":1,"set":{"a":5}})", "",
       "write:" + builtin},
      {"a hold stays", "a@300 +evict=false", "a@0", "held: a@600" + builtin},
      {"out of service is never overridden", "*@300", "out-of-service@0",
       "refused: its node is marked out of service, which Reprieve never overrides"},
      {"it adds no toleration to save a pod", "", "a@0",
       "refused: it does not tolerate a taint on its node, and is evicted at once"},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    const NodeRef node = node_with(row.node);
    CHECK_EQ(
        show_plan(plan_set(live_pod(row.pod), {EvictAfter(600)}, {kTainted + 100, node.get()})),
        row.plan);
  }
}

TEST_CASE("sync, 100 s after the taint") {
  const char* usual = "not-ready@300 unreachable@300";
  const char* longer = "defaults: {evictAfter: 600}";
  const char* zero = "defaults: {evictAfter: 0s}";
  const char* held =
      R"(not-ready unreachable +state={"v":1,"heldByPolicy":true,"restore":)"
      R"({"node.kubernetes.io/not-ready":[300],"node.kubernetes.io/unreachable":[300]}})";
  const std::string too_early =
      "refused: the policy would bring its eviction forward to 1970-01-02T03:48:20Z";
  const std::vector<SyncRow> rows{
      {"at the policy", "", usual, "unreachable@0", "nothing"},
      {"a healthy node", zero, usual, "", "write: not-ready@0 unreachable@0"},
      {"longer", longer, usual, "unreachable@0", "move to 600: not-ready@600 unreachable@600"},
      {"shorter", zero, usual, "unreachable@0", too_early},
      {"shorter, if allowed", zero, usual, "unreachable@0", "move to 0: not-ready@0 unreachable@0",
       true},
      {"starting a timer is earlier too", zero,
       R"(not-ready@5 unreachable +state={"v":1,"set":{"node.kubernetes.io/unreachable":null}})",
       "unreachable@0", too_early},
      {"the author's time stays", longer, "not-ready@5 unreachable@500", "unreachable@0",
       "nothing"},
      {"a hold covers the author's time", "hold: true", "not-ready@5 unreachable@500",
       "unreachable@0", "held: not-ready@5 unreachable@500"},
      {"lifting a hold does not smuggle in a shorter time", zero, held, "unreachable@0",
       "write: not-ready@300 unreachable@300"},
      {"audit writes nothing", "mode: audit\nhold: true", usual, "", "left: its rule only audits"},
      {"but it lifts the policy's hold", "mode: audit", held, "",
       "write: not-ready@300 unreachable@300"},
      {"a swap cannot be ruled out, so the longer time stays",
       "defaults: {evictAfter: {not-ready: 1h, unreachable: 12}}",
       R"(not-ready@3600 unreachable@10 +state={"v":1,"set":{"not-ready":3600,"unreachable":10}})",
       "unreachable@0", "move to 3600: not-ready@3600 unreachable@12"},
      {"it counts from a release", longer,
       R"(not-ready@300 unreachable@300 +state={"v":1,"armed":100090})", "unreachable@0",
       "move to 690: not-ready@600 unreachable@600"},
      {"a shadowed -1 is not brought to the front", "",
       R"(not-ready@300 unreachable@300 unreachable@-1 +state={"v":1,"set":{"unreachable":300}})",
       "", "nothing"},
      {"a wildcard that was put in front is an edit, and no sign of a dropped entry", "",
       R"(*@60 not-ready@12 unreachable@12 +evict-after=12s +state={"v":1,"set":)"
       R"({"not-ready":12,"unreachable":12}})",
       "", "nothing"},
      {"an exempt namespace", "exemptNamespaces: [sh*]", usual, "",
       "left: its namespace is exempt"},
      {"a namespace that becomes exempt is released", "exemptNamespaces: [shop]\nhold: true", held,
       "", "write: not-ready@300 unreachable@300"},
      {"it does not guess a rule",
       "rules: [{name: a, match: {namespaceSelector: {matchLabels: {a: b}}}}]", usual, "",
       "refused: its namespace's labels cannot be read"},
  };
  check_sync_plans(rows);
}

TEST_CASE(
    "a namespace that the webhook leaves out is exempt, whether or not its labels are known") {
  const Policy policy = parse_policy(policy_text("hold: true"));
  const Selector covered = parse_selector(
      R"({"matchExpressions":[{"key":"kubernetes.io/metadata.name","operator":"NotIn","values":["shop"]}]})");
  for (const auto& ns :
       {std::shared_ptr<Namespace>(),
        std::make_shared<Namespace>(Namespace{{{"kubernetes.io/metadata.name", "shop"}}})}) {
    CHECK_EQ(show_plan(plan_by_policy(live_pod(""), {policy, covered, ns}, {}, false)),
             "left: its namespace is exempt");
  }
  CHECK_THROWS_AS(parse_selector(R"({"matchLabel":{}})"), InputError);
}

TEST_CASE("a move that outlives its outage gives the next one its full time") {
  LivePod pod = live_pod("a@300");
  pod.settings = plan_set(pod, {EvictAfter(600)}, {kTainted + 100, node_with("a@0").get()}).next;

  const auto aim = [&](const char* node) {
    return aim_of_retime(pod, {kTainted + 500, node_with(node).get()}).value_or(0) - kTainted;
  };
  CHECK_EQ(aim("a@0"), 600);
  CHECK_EQ(aim("a@450"), 1050);
  CHECK_EQ(aim("a"), 1100);
}

TEST_CASE("sync does not move a timer that it cannot know, unless it may be earlier") {
  const Policy policy = parse_policy(policy_text("defaults: {evictAfter: 600}"));
  const Selector everywhere;
  LivePod pod = live_pod("not-ready@300 unreachable@300");
  pod.status.tolerations_written = kTainted + 50;
  const NodeRef node = node_with("unreachable@0");
  const auto plan = [&](bool allow_earlier) {
    return show_plan(
        plan_by_policy(pod, {policy, everywhere}, {kTainted + 100, node.get()}, allow_earlier));
  };
  CHECK(plan(false).starts_with("refused: the policy may bring its eviction forward"));
  CHECK_EQ(plan(true), "move to 600: not-ready@600 unreachable@600");
}

TEST_CASE("sync does not move a timer past the max for a taint that may never have been there") {
  const Policy policy = parse_policy(policy_text("defaults: {evictAfter: 600, max: 600}"));
  const Selector everywhere;
  const NodeRef node = node_with("not-ready@0");
  Node written_since = *node;
  written_since.taints_written = kTainted + 50;
  CHECK(show_plan(plan_by_policy(live_pod("a@7200 not-ready@300 unreachable@300"),
                                 {policy, everywhere}, {kTainted + 100, &written_since}, false))
            .starts_with("refused: its timer may run past"));
}

TEST_CASE("set to a longer time never shortens a timer that the controller has started again") {
  const NodeRef node = node_with("a@0");
  const Situation restarted{kTainted + 500, node.get(), kTainted + 450};
  CHECK(show_plan(plan_set(live_pod("a@300"), {EvictAfter(600)}, restarted))
            .starts_with("move to 755:"));
}

TEST_CASE("a release under a timer that the hold could not cancel is recorded as an edit") {
  const auto edited = [](const char* restore, const char* tolerations) {
    const LivePod pod = live_pod(fmt::format(
        R"({} +evict=false +state={{"v":1,"held":true,"restore":{}}})", tolerations, restore));
    return plan_release(pod, {kTainted + 100, node_with("a@0").get()}).next.state->edited;
  };
  CHECK_EQ(edited(R"({"b":[9]})", "b *@300"), kTainted + 100);
  CHECK_FALSE(edited(R"({"a":[9]})", "a"));
}

TEST_CASE("a pod whose annotations have filled up is released all the same") {
  LivePod pod = live_pod(R"(a +state={"v":1,"held":true,"restore":{"a":[9]}})");
  pod.facts.other_annotation_bytes = 256 * 1024 - 30;
  CHECK_EQ(show_plan(plan_release(pod, {kTainted, node_with("").get()})), "write: a@9");
}

TEST_CASE("a move ends if a toleration that came meanwhile keeps its timer from being cancelled") {
  LivePod pod = live_pod(
      R"(*@12 a node.kubernetes.io/memory-pressure:NoSchedule +state={"v":1,"restore":{"a":[600]},)"
      R"("move":{"phase":"cancelled","at":100010,"deadline":100600}})");
  pod.facts.best_effort = false;
  const Plan plan = plan_finish(pod, {kTainted + 20, node_with("a@0").get()});
  CHECK_EQ(show_plan(plan), "write: *@12 a@600 memory-pressure:NoSchedule");
  CHECK(plan.restricted);
  CHECK_FALSE(plan.next.state->retime);
}

TEST_CASE("a probe's ten years do not stay on an entry that another has pushed back") {
  const LivePod pod = live_pod(R"(a@90 a@315360000 +state={"v":1,"restore":{"a":[600]},)"
                               R"("move":{"phase":"probing","at":100010,"deadline":100600}})");
  CHECK_EQ(show_plan(plan_finish(pod, {kTainted + 20, node_with("a@0").get()})),
           "move to 600: a@90 a@90");
}

TEST_CASE("the way back") {
  const char* short_times =
      R"(not-ready@60 unreachable@60 +state={"v":1,"set":{"not-ready":60,"unreachable":60}})";
  const char* long_times =
      R"(not-ready@900 unreachable@900 +state={"v":1,"set":{"not-ready":900,"unreachable":900}})";
  const char* audit = "mode: audit\ndefaults: {evictAfter: 60, max: 90}";
  std::vector<SyncRow> rows{
      {"the API server's times come back", audit, short_times, "",
       "write: not-ready@300 unreachable@300"},
      {"as the policy says they are", "mode: audit\nbuiltinSeconds: 40", short_times, "",
       "write: not-ready@40 unreachable@40"},
      {"under a rule with no mode too", "mode: audit\nrules: [{evictAfter: 5}]", short_times, "",
       "write: not-ready@300 unreachable@300"},
      {"a rule's own audit writes nothing", "mode: audit\nrules: [{mode: audit}]", short_times, "",
       "left: its rule only audits"},
      {"a pod that was never changed gets nothing", audit, "+evict-after=1h", "",
       "left: its rule only audits"},
      {"a running timer is put off", audit,
       R"(unreachable@200 +state={"v":1,"set":{"unreachable":200}})", "unreachable@0",
       "move to 300: unreachable@300"},
      {"but never brought forward", audit, long_times, "unreachable@0",
       "refused: the policy would bring its eviction forward to " + format_time(kTainted + 300)},
      {"a taint that was not tolerated evicts at once", audit,
       R"(a@600 +state={"v":1,"set":{"a":600}})", "", "write: a@0"},
      {"unless the author has a wildcard", audit, R"(a@600 *@70 +state={"v":1,"set":{"a":600}})",
       "", "write: a@70 *@70"},
      {"a forged state adds no toleration", audit, R"(+state={"v":1,"set":{"a":600}})", "",
       "nothing"},
      {"a clamp is lifted", audit,
       R"(unreachable@90 +state={"v":1,"kept":{"unreachable":90},"clamped":{"unreachable":90},)"
       R"("overridden":{"unreachable":5000}})",
       "", "write: unreachable@5000"},
      {"a time from set stays", audit,
       R"(not-ready@900 a@900 +evict-after=15m +state={"v":1,"set":{"not-ready":900},"kept":{"a":900}})",
       "", "nothing"},
  };
  for (SyncRow& row : rows) row.allow_earlier = true;  // The way back must ignore it.
  check_sync_plans(rows);
}

}  // namespace reprieve::notation
