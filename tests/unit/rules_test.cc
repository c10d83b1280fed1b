// Which rule a pod falls under.
#include <doctest/doctest.h>

#include "tests/unit/admission_chain.h"

namespace reprieve::notation {

TEST_CASE("a rule's match") {
  struct Row {
    std::string match;
    bool matches;
  };
  const std::vector<Row> rows{
      {"{}", true},
      {"{namespaces: [db, shop]}", true},
      {"{namespaces: [sho]}", false},
      {"{namespaces: ['s*p']}", true},
      {"{namespaces: ['shop*p']}", false},
      {"{namespaceSelector: {matchLabels: {env: prod}}}", true},
      {"{namespaceSelector: {matchLabels: {env: dev}}}", false},
      {"{podSelector: {matchLabels: {app: web, tier: db}}}", false},
      {"{podSelector: {matchExpressions: [{key: app, operator: In, values: [db, web]}]}}", true},
      {"{podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [web]}]}}", false},
      {"{podSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}}", true},
      {"{podSelector: {matchExpressions: [{key: app, operator: Exists}]}}", true},
      {"{podSelector: {matchExpressions: [{key: app, operator: DoesNotExist}]}}", false},
      {"{nodeSelector: {matchLabels: {pool: edge}}}", true},
      {"{nodeSelector: {matchLabels: {zone: a}}}", false},
      {"{ownerKinds: [ReplicaSet]}", true},
      {"{ownerKinds: [Deployment]}", true},
      {"{ownerKinds: [StatefulSet, Job]}", false},
      {"{priorityClasses: [critical]}", true},
      {"{priorityClasses: [low]}", false},
      {"{namespaces: [db], podSelector: {matchLabels: {app: web}}}", false},
  };
  for (const Row& row : rows) {
    INFO(row.match);
    AdmissionChain chain("rules: [{name: it, match: " + row.match + "}]");
    Pod& pod = chain.subject.pod;
    pod.labels = {{"app", "web"}};
    pod.pinned_node_labels = {{"pool", "edge"}};
    pod.owner_kind = "ReplicaSet";
    pod.facts.of_deployment = true;
    pod.priority_class = "critical";
    chain.cluster.labels = {{"env", "prod"}};
    CHECK_EQ(mutate(chain.policy, chain.request({}), chain.cluster).rule,
             row.matches ? "it" : "defaults");
  }
}

TEST_CASE("the first match wins, and takes what it leaves out from the defaults") {
  const std::string by_label =
      "- {evictAfter: {m: 1}, match: {podSelector: {matchLabels: {a: b}}}}\n";
  const std::string by_namespace = "- {evictAfter: {m: 2}, match: {namespaces: [shop]}}\n";
  const std::string by_node =
      "- {evictAfter: {m: 4}, match: {nodeSelector: {matchLabels: {c: d}}}}\n";
  const std::string by_nothing = "- {evictAfter: {m: 3}}\n";
  const auto stored = [](const std::string& rules) {
    AdmissionChain chain("defaults: {evictAfter: 9}\nrules:\n" + rules);
    chain.subject.pod.labels = {{"a", "b"}};
    chain.subject.pod.pinned_node_labels = {{"c", "d"}};
    return show(chain.create({}).settings);
  };
  CHECK_EQ(stored(by_label + by_namespace + by_nothing), "not-ready@9 unreachable@9 m@1");
  CHECK_EQ(stored(by_namespace + by_nothing + by_label), "not-ready@9 unreachable@9 m@2");
  CHECK_EQ(stored(by_nothing + by_label + by_namespace), "not-ready@9 unreachable@9 m@3");
  CHECK_EQ(stored(by_node + by_label + by_nothing), "not-ready@9 unreachable@9 m@4");
  CHECK_EQ(stored(by_namespace + by_node + by_nothing), "not-ready@9 unreachable@9 m@2");
}

TEST_CASE("a namespace whose labels cannot be read") {
  AdmissionChain chain(R"(defaults: {evictAfter: 60, min: 30, max: 1h}
rules:
- {match: {namespaces: [db], namespaceSelector: {matchLabels: {a: b}}}, evictAfter: 2d}
- {match: {namespaceSelector: {matchLabels: {a: c}}}, evictAfter: {not-ready: 10, unreachable: 2h}}
- {match: {namespaceSelector: {matchLabels: {a: d}}}, evictAfter: {not-ready: 90}}
)");
  SUBCASE("gives the longest time among the rules that might match") {
    chain.cluster.labels.reset();
    const AdmissionResult verdict = mutate(chain.policy, chain.request({}), chain.cluster);
    CHECK_EQ(show(verdict.change.value_or(EvictionSettings{})), "not-ready@90 unreachable@7200");
    CHECK_EQ(show(verdict.findings),
             "[lookup-failed] could not read the namespace's labels, so the longest time among the "
             "possible rules applies");
    CHECK_EQ(chain.cluster.namespace_lookups, 1);
  }
  SUBCASE("does not deny what the mutating hook gave") {
    chain.cluster.labels = {{"a", "c"}};
    const EvictionSettings given = chain.create({}).settings;
    chain.cluster.labels.reset();
    CHECK_FALSE(validate(chain.policy, chain.request(given), chain.cluster).denies());
  }
}

TEST_CASE("a namespace that cannot be read is no matter unless a rule needs it") {
  AdmissionChain chain(
      "rules: [{match: {namespaces: [db], namespaceSelector: {matchLabels: {a: b}}}}]");
  chain.cluster.labels.reset();
  CHECK_EQ(chain.create({}).codes(), "");
}

TEST_CASE("audit mode says what enforcing would have done") {
  AdmissionChain chain("mode: audit\ndefaults: {evictAfter: 60, max: 2m}");
  const AdmissionResult mutation = mutate(chain.policy, chain.request({}), chain.cluster);
  CHECK(mutation.mode == Mode::kAudit);
  CHECK_EQ(show(mutation.change.value_or(EvictionSettings{})), "not-ready@60 unreachable@60");
  CHECK_EQ(chain.create({}).codes(), "");
  CHECK_EQ(chain.create(settings("not-ready")).codes(), "deny out-of-bounds");
}

}  // namespace reprieve::notation
