// Which value a new pod gets.
#include <doctest/doctest.h>

#include "tests/unit/admission_chain.h"

namespace reprieve::notation {
namespace {

struct Creation {
  std::string name;
  const char* policy;
  const char* written;
  std::string stored;
  std::string codes;
};

void check_creations(const std::vector<Creation>& rows, bool controlled = false) {
  for (const Creation& row : rows) {
    INFO(row.name);
    AdmissionChain chain(row.policy);
    chain.subject.controlled = controlled;
    const Outcome outcome = chain.create(settings(row.written));
    CHECK_EQ(show(outcome.settings), row.stored);
    CHECK_EQ(outcome.codes(), row.codes);
  }
}

}  // namespace

TEST_CASE("a new pod's tolerations") {
  const char* minute = "defaults: {evictAfter: 60}";
  const char* custom = "defaults: {evictAfter: {not-ready: 1h, unreachable: never, m: 10m}}";
  check_creations({
      {"the policy beats the plugin's 300", minute, "", "not-ready@60 unreachable@60"},
      {"with no policy they stay at 300", "", "", "not-ready@300 unreachable@300"},
      {"each taint has its time", custom, "", "not-ready@3600 unreachable m@600"},
      {"the author's time stays", minute, "not-ready@5", "not-ready@5 unreachable@60"},
      {"the author's forever stays", minute, "unreachable", "unreachable not-ready@60"},
      {"the plugin's entries need not be last", minute,
       "not-ready@300 unreachable@300 gpu:NoSchedule",
       "not-ready@60 unreachable@60 gpu:NoSchedule"},
      {"300 in another shape is the author's", minute, "not-ready=@300",
       "not-ready=@300 unreachable@60"},
      {"300 is the author's where the plugin gives 120", "builtinSeconds: 120", "not-ready@300",
       "not-ready@300 unreachable@300"},
      {"builtinSeconds can differ by taint",
       "builtinSeconds: {not-ready: 20}\ndefaults: {evictAfter: 60}", "unreachable@20",
       "unreachable@20 not-ready@60"},
      {"a wildcard is the author's", minute, "*@10", "*@10"},
      {"a wildcard also decides a custom taint", custom, "*:any", "*:any"},
      {"a wildcard behind the plugin's value is for other taints", minute, "not-ready@300 *",
       "not-ready@60 *"},
      {"a toleration added behind the plugin's wins", minute, "not-ready@300 not-ready@7",
       "not-ready@7 not-ready@7 unreachable@60"},
      {"one that cannot match is joined by one that does", minute, "not-ready=x@5",
       "not-ready=x@5 unreachable@60 not-ready@60", "never-matches"},
      {"so is Gt", minute, "not-ready>1@5", "not-ready>1@5 unreachable@60 not-ready@60",
       "never-matches"},
      {"the author's time for one value leaves the rest to the rule", custom, "m>5@9",
       "m>5@9 not-ready@3600 unreachable m@600"},
      {"an unmanaged taint is untouched", minute, "b@1", "b@1 not-ready@60 unreachable@60"},
      {"warn mode injects", "mode: warn\ndefaults: {evictAfter: 60}", "",
       "not-ready@60 unreachable@60"},
  });
}

TEST_CASE("annotations on a new pod") {
  const char* minute = "defaults: {evictAfter: 60}";
  check_creations({
      {"evict-after beats the rule", minute, "+evict-after=1h",
       "not-ready@3600 unreachable@3600 +evict-after=1h"},
      {"evict-after beats the author's toleration", minute, "not-ready@5 +evict-after=90",
       "not-ready@90 unreachable@90 +evict-after=90"},
      {"evict-after is how to ask for the plugin's value", minute, "+evict-after=5m",
       "not-ready@300 unreachable@300 +evict-after=5m"},
      {"evict-after goes before a wildcard, which gets no seconds", minute, "*:any +evict-after=9",
       "not-ready@9 unreachable@9 *:any +evict-after=9"},
      {"evict-after goes before an entry with no effect", minute, "not-ready:any +evict-after=9",
       "not-ready@9 not-ready:any unreachable@9 +evict-after=9"},
      {"a hold beats evict-after", minute, "+evict=false +evict-after=1h",
       "not-ready unreachable +evict=false +evict-after=1h"},
      {"a hold covers unmanaged taints", minute, "b@5 +evict=0",
       "b not-ready unreachable +evict=0"},
      {"true is no hold", minute, "+evict=True", "not-ready@60 unreachable@60 +evict=True"},
      {"a hold leaves out-of-service alone", minute, "out-of-service@5 +evict=F",
       "out-of-service@5 not-ready unreachable +evict=F"},
      {"a held wildcard keeps its time for out-of-service", minute, "*@30 +evict=false",
       "out-of-service@30 * +evict=false"},
      {"a copy gets today's policy", minute,
       R"(not-ready@9 unreachable@9 +state={"v":1,"set":{"not-ready":9,"unreachable":9}})",
       "not-ready@60 unreachable@60"},
      {"a copy drops an unfinished move", minute,
       R"(a +state={"v":1,"restore":{"a":[7]},"move":{"phase":"cancelled","at":1,"deadline":2}})",
       "a@7 not-ready@60 unreachable@60"},
      {"an unreadable state is left to be refused", minute, "+state=x",
       "not-ready@300 unreachable@300", "deny bad-annotation"},
  });
}

TEST_CASE("the policy's hold on a new pod") {
  const char* brake = "hold: true\ndefaults: {max: 1h}";
  check_creations({
      {"it is above the rule and its max", brake, "", "not-ready unreachable"},
      {"it is above the author's values", brake, "b@5 +evict-after=9 +evict=true",
       "b not-ready unreachable +evict=true +evict-after=9"},
      {"a rule can have it", "rules: [{match: {namespaces: [shop]}, hold: true}]", "",
       "not-ready unreachable"},
      {"it covers no other rule's pods", "rules: [{match: {namespaces: [db]}, hold: true}]", "",
       "not-ready@300 unreachable@300"},
      {"a rule cannot opt out of it", "hold: true\nrules: [{hold: false}]", "",
       "not-ready unreachable"},
      {"what its end would give back must be in bounds", brake, "not-ready",
       "not-ready unreachable", "deny out-of-bounds"},
      {"a copy is released once it has ended", "",
       R"(a +state={"v":1,"heldByPolicy":true,"restore":{"a":[7]}})",
       "a@7 not-ready@300 unreachable@300"},
  });
}

TEST_CASE("a controller's pod is repaired, and never denied") {
  const char* bounded =
      "defaults: {evictAfter: {not-ready: 60, unreachable: 60}, min: 30, max: 1h}";
  check_creations(
      {
          {"negative becomes forever", "", "not-ready@-1", "not-ready unreachable@300", "negative"},
          {"an overflow becomes forever", "", "b@18446744084", "b not-ready@300 unreachable@300",
           "overflow"},
          {"and then the bounds clamp", bounded, "not-ready@-1", "not-ready@3600 unreachable@60",
           "negative, out-of-bounds"},
          {"min clamps", bounded, "not-ready@0", "not-ready@30 unreachable@60", "out-of-bounds"},
          {"a wildcard is clamped from in front", bounded, "*:any",
           "not-ready@3600 unreachable@3600 *:any", "out-of-bounds, out-of-bounds"},
          {"each value of a custom taint is clamped", "defaults: {evictAfter: {m: 9}, max: 1h}",
           "m=x:any", "m=x@3600 m=x:any not-ready@300 unreachable@300 m@9", "out-of-bounds"},
          {"the annotation is clamped", bounded, "+evict-after=never",
           "not-ready@3600 unreachable@3600 +evict-after=1h", "out-of-bounds"},
          {"a hold above max is dropped", bounded, "+evict=false", "not-ready@60 unreachable@60",
           "out-of-bounds"},
          {"what cannot be mended is a warning", "", "b@1 b@2",
           "b@1 b@2 not-ready@300 unreachable@300", "shadowed"},
          {"an unreadable annotation has no effect", "", "+evict=no",
           "not-ready@300 unreachable@300 +evict=no", "bad-annotation"},
          {"an unreadable state is replaced", bounded, "+state=x", "not-ready@60 unreachable@60",
           "bad-annotation"},
          {"warn mode repairs nothing", "mode: warn", "not-ready@-1",
           "not-ready@-1 unreachable@300", "negative"},
          {"a check that only warns repairs nothing", "checks: {negative: warn}", "not-ready@-1",
           "not-ready@-1 unreachable@300", "negative"},
          {"nor does one that is ignored", "defaults: {max: 1h}\nchecks: {out-of-bounds: ignore}",
           "*", "*"},
      },
      true);
}

TEST_CASE("the shapes of real manifests pass untouched under max: 24h") {
  struct Row {
    std::string name;
    const char* written;
    const char* owner;
  };
  const std::vector<Row> rows{
      {"CriticalAddonsOnly with a wildcard for 300 s", "CriticalAddonsOnly:any *@300",
       "ReplicaSet"},
      {"the same on a bare pod", "CriticalAddonsOnly:any *@300", ""},
      {"a dedicated node", "dedicated=gpu not-ready@300 unreachable@300", ""},
      {"a wildcard on a DaemonSet", "*:any not-ready unreachable", "DaemonSet"},
  };
  for (const Row& row : rows) {
    INFO(row.name);
    AdmissionChain chain("defaults: {max: 24h}");
    chain.subject.pod.owner_kind = row.owner;
    chain.subject.controlled = !chain.subject.pod.owner_kind.empty();
    const Outcome outcome = chain.create(settings(row.written));
    CHECK_EQ(show(outcome.settings), row.written);
    CHECK_EQ(outcome.codes(), "");
    chain.make_template();
    chain.subject.controlled = false;
    CHECK_EQ(chain.create(settings(row.written)).codes(), "");
  }
}

TEST_CASE("injection works with the plugin off") {
  AdmissionChain chain("defaults: {evictAfter: {not-ready: 1, unreachable: 2, a: 3}}");
  chain.plugin = false;
  const EvictionSettings stored = chain.create({}).settings;
  CHECK_EQ(show(stored), "not-ready@1 unreachable@2 a@3");
  CHECK_EQ(stored.state.text().value_or(""),
           R"({"v":1,"rule":"defaults","set":{"a":3,"not-ready":1,"unreachable":2}})");
}

TEST_CASE("some pods are left alone") {
  AdmissionChain chain("exemptUsers: ['system:serviceaccount:rook:*']\ndefaults: {evictAfter: 9}");
  Pod& pod = chain.subject.pod;
  SUBCASE("a mirror pod") {
    pod.facts.mirror = true;
    chain.user = "system:node:edge-7";
  }
  SUBCASE("a DaemonSet's") { pod.owner_kind = "DaemonSet"; }
  SUBCASE("a terminating one") { pod.facts.terminating = true; }
  SUBCASE("one in kube-system") { pod.ns = "kube-system"; }
  SUBCASE("an exempt user's") { chain.user = "system:serviceaccount:rook:operator"; }
  const Outcome outcome = chain.create(settings("a@-1"));
  CHECK_EQ(show(outcome.settings), "a@-1 not-ready@300 unreachable@300");
  CHECK_FALSE(outcome.settings.state.present());
  CHECK_EQ(outcome.codes(), "");
}

TEST_CASE("a pod whose annotations are full gets its times and no state") {
  AdmissionChain chain("defaults: {evictAfter: 9}");
  chain.subject.pod.facts.other_annotation_bytes = 256 * 1024 - 10;
  const Outcome outcome = chain.create({});
  CHECK_EQ(show(outcome.settings), "not-ready@9 unreachable@9");
  CHECK_FALSE(outcome.settings.state.present());
  CHECK_EQ(outcome.codes(), "no-room");
}

TEST_CASE("a forged hold is not stored for want of room to correct it") {
  AdmissionChain chain("defaults: {evictAfter: 9, max: 60}");
  chain.subject.controlled = true;
  chain.subject.pod.facts.other_annotation_bytes = 256 * 1024 - 56;
  const Outcome outcome = chain.create(settings(R"(+evict=false +state={"v":1,"held":true})"));
  CHECK_EQ(show(outcome.settings.tolerations), "not-ready@9 unreachable@9");
  CHECK_FALSE(outcome.settings.state->held);
  CHECK_NE(outcome.codes().find("no-room"), std::string::npos);
}

}  // namespace reprieve::notation
