// `min` and `max`, and who may pass them.
#include <doctest/doctest.h>

#include "policy/guard/verdict.h"
#include "report/pod_review.h"
#include "tests/unit/admission_chain.h"

namespace reprieve::notation {
namespace {

constexpr const char* kBoundedRule =
    "rules: [{name: web, evictAfter: {not-ready: 10, unreachable: 60, m: 60}, min: 30, max: 2m}]";

}  // namespace

TEST_CASE("out-of-bounds on a new pod") {
  struct Row {
    std::string name;
    const char* written;
    std::string messages;
  };
  const std::vector<Row> rows{
      {"the bounds are inclusive", "not-ready@30 unreachable@120", ""},
      {"the policy's own value is never out of bounds", "not-ready@10", ""},
      {"an unmanaged taint has no bounds", "dedicated=gpu b@1", ""},
      {"below min", "unreachable@10",
       "deny [out-of-bounds] spec.tolerations[0]: 10s for unreachable is below the min of rule "
       "web. Ask for 30s or more, or have the policy changed"},
      {"forever is above any max", "m=x",
       "deny [out-of-bounds] spec.tolerations[0]: forever for m is above the max of rule web. Ask "
       "for 2m or less, or have the policy changed"},
      {"a wildcard is overridden, not edited", "not-ready@30 m@30 *:any",
       "deny [out-of-bounds] spec.tolerations[2]: forever for unreachable is above the max of rule "
       "web. Ask for 2m or less in a NoExecute toleration for that taint before this one, or have "
       "the policy changed"},
      {"the annotation is reported once", "+evict-after=1h",
       "deny [out-of-bounds] metadata.annotations[reprieve/evict-after]: 1h is above the max of "
       "rule web. Ask for 2m or less, or have the policy changed"},
      {"a hold is above any max", "+evict=false",
       "deny [out-of-bounds] metadata.annotations[reprieve/evict]: a hold is above the max of rule "
       "web. Remove it, or have the policy changed"},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    AdmissionChain chain(kBoundedRule);
    chain.cluster.has_verb = true;  // It counts only on an update.
    CHECK_EQ(show(chain.create(settings(row.written)).findings), row.messages);
    CHECK_EQ(chain.cluster.access_lookups, 0);
  }
}

TEST_CASE("admission records a time above the max only for a user with the verb") {
  AdmissionChain chain(kBoundedRule);
  const EvictionSettings stored = chain.create({}).settings;
  const Outcome forged = chain.update(
      stored, settings(R"(not-ready@10 unreachable@60 m@60 +state={"v":1,"granted":{"m":999}})"));
  CHECK(forged.settings.state->granted.empty());

  chain.cluster.has_verb = true;
  const EvictionSettings granted = chain.apply(stored, "not-ready@10 unreachable@60 m").settings;
  CHECK(granted.state->granted == TimeByTaint{{"m", EvictAfter::never()}});
  CHECK(chain.create(granted).settings.state->granted.empty());
  CHECK(chain.apply(granted, "not-ready@10 unreachable@60 m@90").settings.state->granted.empty());
}

TEST_CASE("a nudge passes admission untouched, and outlasts an apply") {
  AdmissionChain chain(kBoundedRule);
  chain.cluster.node_taints = taints("m");
  const EvictionSettings stored = chain.create(settings("own@9")).settings;
  EvictionSettings next = stored;
  next.tolerations = nudged(stored, {}).value();
  const Outcome outcome = chain.update(stored, next);
  CHECK(outcome.settings == next);
  CHECK_EQ(outcome.codes(), "");
  CHECK_EQ(chain.cluster.node_lookups, 0);
  const Outcome applied = chain.apply(next, "own@9");
  CHECK_FALSE(applied.denied);
  CHECK_EQ(std::ranges::count(applied.settings.tolerations, kNudgeKey, &Toleration::key), 1);
}

TEST_CASE("the state never lifts a bound") {
  AdmissionChain chain(kBoundedRule);
  CHECK(chain.create(settings(R"(not-ready@300 +state={"v":1,"kept":{"not-ready":300}})")).denied);
  const EvictionSettings stored = chain.create({}).settings;
  const std::vector<const char*> edits{
      R"(not-ready@999 unreachable@60 m@60 +state={"v":1,"set":{"not-ready":999}})",
      R"(not-ready@999 unreachable@60 m@60 +state={"v":1,"kept":{"not-ready":999}})",
      R"(not-ready@10 unreachable@60 m +state={"v":1,"restore":{"m":[60]},)"
      R"("move":{"phase":"requested","at":1800000000,"deadline":1800000060}})",
  };
  for (const char* edit : edits) {
    INFO(std::string(edit));
    CHECK(chain.apply(stored, edit).codes().starts_with("deny out-of-bounds"));
  }
}

TEST_CASE("under a max, what a user without the verb says of the timer is recomputed") {
  AdmissionChain chain(kBoundedRule);
  const EvictionSettings stored = chain.create({}).settings;
  for (const char* forged : {R"("heldByPolicy":true)", R"("held":true)", R"("armed":1800000000)",
                             R"("armed":1800000000,"deadline":1831536000)"}) {
    INFO(std::string(forged));
    const Outcome outcome = chain.apply(stored, std::string(R"(= +state={"v":1,)") + forged + "}");
    CHECK_EQ(outcome.codes(), "");
    CHECK_EQ(show(outcome.settings), show(stored));
    CHECK(outcome.settings.state->timer() == TimerState{});
  }
}

TEST_CASE("the reconciler cannot be handed a move that lifts a bound") {
  const auto written = [](const std::string& phase, Time left) {
    return R"(= +state={"v":1,"move":{"phase":")" + phase + R"(","at":1,"deadline":)" +
           std::to_string(kNow + left) + "}}";
  };
  for (const char* phase : {"requested", "cancelled", "probing", "armed"}) {
    // Too soon, too late, and a timer started afresh, which could be done again and again.
    for (const Time left : {0, 9999, 100}) {
      INFO(std::string(phase), " ", left);
      AdmissionChain chain(kBoundedRule);
      CHECK(chain.apply(chain.create({}).settings, written(phase, left)).denied);
    }
  }

  AdmissionChain chain(std::string(kBoundedRule) + "\nchecks: {timer-running: rearm}");
  const EvictionSettings stored = chain.create({}).settings;
  chain.cluster.node_taints = Taints{{.key = "m", .added = kNow - 50}};
  CHECK(chain.apply(stored, written("requested", 100)).denied);
  CHECK_FALSE(chain.apply(stored, written("requested", 60)).denied);
}

TEST_CASE("a value that is unchanged is never out of bounds") {
  const EvictionSettings old = AdmissionChain().create(settings("not-ready@5")).settings;
  AdmissionChain chain("defaults: {min: 1h}");
  CHECK_EQ(chain.apply(old, "not-ready@5 a@1").codes(), "");
  CHECK_EQ(chain.apply(old, "not-ready@6").codes(), "deny out-of-bounds");
  const Outcome released = chain.apply(chain.apply(old, "= +evict=false").settings, "=");
  CHECK_EQ(show(released.settings), "not-ready@5 unreachable@300");
  CHECK_EQ(released.codes(), "");
}

TEST_CASE("the RBAC verb reprieve passes the bounds on an update") {
  AdmissionChain chain(kBoundedRule);
  const EvictionSettings stored = chain.create({}).settings;
  const std::string start =
      "[out-of-bounds] metadata.annotations[reprieve/evict-after]: 1h is above the max of rule web";
  const auto messages = [&](std::optional<bool> has_verb) {
    chain.cluster.has_verb = has_verb;
    return show(chain.apply(stored, "= +evict-after=1h").findings);
  };
  CHECK_EQ(chain.apply(stored, "= +evict-after=1m").codes(), "");
  CHECK_EQ(chain.cluster.access_lookups, 0);
  CHECK_EQ(messages(false), "deny " + start +
                                ". Ask for 2m or less, or have the policy changed; or ask for the "
                                "RBAC verb reprieve on pods");
  CHECK_EQ(messages(true), start + ". Allowed by your RBAC verb reprieve");
  CHECK_EQ(messages(std::nullopt), start + ". Allowed because your RBAC verbs could not be read");
  chain.cluster.has_verb = true;
  CHECK_EQ(show(chain.apply(stored, "= +evict=false").findings),
           "[out-of-bounds] metadata.annotations[reprieve/evict]: a hold is above the max of rule "
           "web. Allowed by your RBAC verb reprieve");
}

TEST_CASE("out-of-bounds on an edit of a template") {
  struct Row {
    std::string name;
    const char* before;
    const char* after;
    std::string codes;
  };
  const std::vector<Row> rows{
      {"the verb does not count", "", "not-ready@999", "deny out-of-bounds"},
      {"an old fault does not block another edit", "not-ready@999", "not-ready@999 a", ""},
      {"the plugin's value will be replaced", "", "not-ready@300", "looks-builtin"},
      {"the annotation will override a toleration", "", "not-ready@999 +evict-after=1m", ""},
      {"until it is taken away", "not-ready@999 +evict-after=1m", "not-ready@999",
       "deny out-of-bounds"},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    AdmissionChain chain(kBoundedRule);
    chain.make_template();
    chain.cluster.has_verb = true;
    CHECK_EQ(chain.update(settings(row.before), settings(row.after)).codes(), row.codes);
  }
}

TEST_CASE("a repair names the place in the template") {
  AdmissionChain chain("defaults: {max: 1h}");
  chain.subject.controlled = true;
  const Findings findings = chain.create(settings("*:any")).findings;
  REQUIRE_EQ(findings.size(), 2U);
  CHECK_EQ(findings[1].message(),
           "[out-of-bounds] spec.tolerations[0]: never is outside the bounds of rule defaults, so "
           "this pod got 1h. Change the template");
}

TEST_CASE("a bound pod's rule follows its node's labels") {
  AdmissionChain chain(
      "rules: [{name: edge, match: {nodeSelector: {matchLabels: {pool: edge}}}, max: 10m}]");
  const EvictionSettings stored = chain.create({}).settings;
  CHECK_EQ(chain.apply(stored, "= +evict-after=1h").codes(), "");
  chain.cluster.node_labels = {{"pool", "edge"}};
  CHECK_EQ(chain.apply(stored, "= +evict-after=1h").codes(), "deny out-of-bounds");
}

TEST_CASE("a person cannot slip from under a max and back") {
  AdmissionChain chain(
      "defaults: {max: 10m}\nrules: [{match: {podSelector: {matchLabels: {a: b}}}, max: never}]");
  const EvictionSettings usual = chain.create({}).settings;
  const EvictionSettings forever = settings("not-ready unreachable");
  AdmissionRequest request = chain.request(forever, &forever);
  SUBCASE("by adding a DaemonSet") {
    request = chain.request(usual, &usual);
    request.object.pod.owner_kind = "DaemonSet";
  }
  SUBCASE("by removing one") { request.stored->owner_kind = "DaemonSet"; }
  SUBCASE("by a label") { request.stored->labels = {{"a", "b"}}; }
  CHECK(chain.admit(request).denied);
  request.user = "system:serviceaccount:kube-system:generic-garbage-collector";
  CHECK_EQ(chain.admit(request).codes(), "");
}

TEST_CASE("only a kubelet makes a mirror pod") {
  AdmissionChain chain("defaults: {max: 10m}");
  chain.subject.pod.facts.mirror = true;
  CHECK(chain.create(settings("*:any")).denied);
  const EvictionSettings stored = chain.create(settings("not-ready@5 unreachable@5")).settings;
  CHECK(chain.apply(stored, "not-ready unreachable").denied);
}

TEST_CASE("what got past the bounds needs attention") {
  const Policy policy = parse_policy(policy_text("defaults: {max: 10m}"));
  const Selector everywhere;
  const PolicyView view{policy, everywhere};
  LivePod pod{{.ns = "shop", .settings = settings("not-ready unreachable@5")}};
  CHECK(attention_for(pod, &view, {}) == std::vector{Attention::kBeyondBounds});
  pod.owner_kind = "DaemonSet";
  CHECK(attention_for(pod, &view, {}) == std::vector{Attention::kClaimsDaemonSet});
  pod.ns = "kube-system";
  CHECK(attention_for(pod, &view, {}).empty());
}

}  // namespace reprieve::notation
