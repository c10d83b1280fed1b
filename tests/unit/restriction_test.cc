// Admission where the API server has the PodTolerationRestriction plugin.
#include <doctest/doctest.h>

#include "policy/model/draft.h"
#include "tests/unit/admission_chain.h"

namespace reprieve::notation {
namespace {

constexpr const char* kMark = " node.kubernetes.io/memory-pressure:NoSchedule";

AdmissionChain chain_with_requests(std::string_view policy = "") {
  AdmissionChain chain(policy);
  chain.subject.pod.facts.best_effort = false;
  chain.subject.controlled = true;
  return chain;
}

}  // namespace

TEST_CASE("which tolerations the plugin would drop") {
  const std::vector<std::pair<std::string, size_t>> rows{
      {"a@5 b@5", 0},   {"a@5 *@4", 0}, {"a@5 *@5", 1},        {"a *@5", 0},
      {"a@5 *:any", 1}, {"a@5 a@9", 1}, {"a@5 a@5", 2},        {"a=x@5 a@5", 1},
      {"a=x@9 a@5", 0}, {"a=x a=y", 0}, {"a:NoSchedule *", 0}, {"a:NoSchedule a:any", 1}};
  for (const auto& row : rows) {
    INFO(row.first);
    CHECK_EQ(TolerationLimits{.merged = true}.faults_in(tolerations(row.first)), row.second);
    // A long list is indexed.
    std::string padded = row.first;
    for (int i = 0; i < 9; ++i) padded += " pad:Effect" + std::to_string(i);
    const size_t covered_pads = row.first.ends_with("*:any") ? 9 : 0;
    CHECK_EQ(TolerationLimits{.merged = true}.faults_in(tolerations(padded)),
             row.second + covered_pads);
  }
}

TEST_CASE("no list is stored that the plugin would change") {
  struct Row {
    std::string name;
    std::string written;
    std::string stored;
    std::string codes;
  };
  const std::vector<Row> rows{
      {"a longer time goes before a wildcard", "*@60 +evict-after=90",
       "not-ready@90 unreachable@90 *@60", ""},
      {"a shorter one cannot", "*@60 +evict-after=30", "*@60", "restricted"},
      {"a hold adds nothing before a wildcard", "*@60 +evict=false", "*", ""},
      {"a hold comes before a time", "*@60 +evict-after=90 +evict=false", "*", "restricted"},
      {"a wildcard keeps its seconds where forever would cover others",
       "not-ready@90 unreachable@90 *@60 +evict=false", "not-ready unreachable *@60", "restricted"},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    const Outcome outcome = chain_with_requests().create(settings(row.written + kMark));
    CHECK_EQ(show(outcome.settings.tolerations), row.stored + " memory-pressure:NoSchedule");
    CHECK_EQ(outcome.codes(), row.codes);
  }
}

TEST_CASE("under a wildcard for everything, the plugin shows by dropping what was added") {
  AdmissionChain chain = chain_with_requests();
  EvictionSettings first = chain.create(settings("*:any +evict-after=2m")).settings;
  REQUIRE_EQ(show(first.tolerations), "not-ready@120 unreachable@120 *:any");
  first.tolerations = tolerations("*:any");

  const Outcome second = chain.create(first);

  CHECK_EQ(show(second.settings.tolerations), "*:any");
  CHECK_EQ(show(second.findings),
           "[restricted] spec.tolerations: the API server's PodTolerationRestriction does not let "
           "it have the time asked for not-ready, unreachable");
  CHECK_EQ(show(chain.apply(second.settings, "= +evict-after=3m").settings.tolerations), "*:any");
}

TEST_CASE("a held pod cannot be given a toleration that covers what a release gives back") {
  AdmissionChain chain = chain_with_requests();
  const EvictionSettings held =
      chain.create(settings(std::string("+evict=false") + kMark)).settings;
  EvictionSettings covered = held;
  covered.tolerations.push_back(Toleration::exists("", 7200));
  CHECK_EQ(chain.update(held, covered).codes(), "restricted, deny shadowed");
}

TEST_CASE("a hold that leaves the timer running is recorded as an edit, for as long as it lasts") {
  AdmissionChain chain = chain_with_requests();
  const EvictionSettings stored = chain.create(settings(std::string("a@40 *@5") + kMark)).settings;
  chain.cluster.node_taints = {{.key = "a", .added = kNow - 9}, {.key = "b", .added = kNow - 2}};
  const EvictionSettings held = chain.apply(stored, "= +evict=false").settings;
  CHECK(held.state->edited == kNow);
  CHECK(chain.apply(held, "= +evict-after=1h").settings.state->edited == kNow);
}

TEST_CASE("a time that the plugin would drop comes back just above what covers it") {
  const std::vector<std::pair<std::string, std::string>> rows{
      {"a@5 *@60", "a@61 *@60"}, {"a=x@5 a@9", "a=x@10 a@9"}, {"a@90 *@60", "a@90 *@60"}};
  for (const auto& [covered, uncovered] : rows) {
    Tolerations list = tolerations(covered);
    TolerationLimits{.merged = true}.uncover(list);
    CHECK_EQ(show(list), uncovered);
  }
}

TEST_CASE("with no room for a state, nothing is put before a wildcard that might cover it") {
  AdmissionChain chain = chain_with_requests();
  chain.subject.pod.facts.other_annotation_bytes = 256 * 1024 - 30;
  CHECK_EQ(show(chain.create(settings("*:any +evict-after=2m")).settings.tolerations), "*:any");
}

TEST_CASE("a namespace's whitelist never keeps a pod from starting") {
  const std::vector<std::pair<const char*, std::string>> rows{
      {"defaults: {evictAfter: 60}", "not-ready@60 unreachable@60 "},
      {"defaults: {evictAfter: 1h}", "not-ready@300 unreachable@300 restricted"},
      {"hold: true", "not-ready@300 unreachable@300 restricted"}};
  for (const auto& [policy, result] : rows) {
    AdmissionChain chain(policy);
    chain.cluster.whitelist = tolerations("not-ready@300 unreachable@300");
    const Outcome outcome = chain.create({});
    CHECK_EQ(show(outcome.settings) + ' ' + outcome.codes(), result);
  }
}

TEST_CASE("a whitelist that the pod has passed already is not in force") {
  AdmissionChain chain("defaults: {evictAfter: 1h}");
  chain.cluster.whitelist = tolerations("a");
  CHECK_EQ(show(chain.create({}).settings), "not-ready@3600 unreachable@3600");
}

}  // namespace reprieve::notation
